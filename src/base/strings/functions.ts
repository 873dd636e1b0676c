// All that looks inside a string. Each takes settings that are plain JSON, and gives the function. The interpreter
// applies that, and compiled code calls it through the runtime.
export * from './elements.ts';
export * from './hashes.ts';
export { matchWhole, replaceMatches } from './patterns.ts';
export * from './splitters.ts';

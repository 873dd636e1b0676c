// Use as a namespace: `import * as dim from '../dim/index.ts'`.
export * from './calls.ts';
export * from './format.ts';
export * from './polynomial.ts';
export * from './prove.ts';
export * from './symbols.ts';

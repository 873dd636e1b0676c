// The library in Node.
export * from '../api/index.ts';
export { load } from './load.ts';

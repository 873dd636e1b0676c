// The library in Node.
export * from '../api/index.ts';
export { compile, toModule } from './compile.ts';
export { load } from './load.ts';
export { toHtml } from './viewer.ts';

// The library in Node.
export * from '../api/index.ts';
export { bench } from './bench.ts';
export { compile, toModule } from './compile.ts';
export { load } from './load.ts';
export { installedRuntimes } from './onnxruntime.ts';
export { toHtml } from './viewer.ts';

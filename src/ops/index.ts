// Every operator, and the helpers that build them. Use as a namespace: `import * as ops from '../ops/index.ts'`.
export { Constant, Trap } from '../ir/builtins.ts';
export * from './activations.ts';
export * from './arithmetic.ts';
export * from './cast.ts';
export * from './concat.ts';
export * from './control.ts';
export * from './conv.ts';
export * from './list.ts';
export * from './logic.ts';
export * from './matmul.ts';
export * from './pad.ts';
export * from './reduce.ts';
export * from './regions.ts';
export * from './reshape.ts';
export * from './shape.ts';
export * from './sizes.ts';
export * from './slice.ts';
export * from './softmax.ts';

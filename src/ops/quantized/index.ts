// Quantisation, and the operators on quantised tensors. Use as a namespace: `import * as quantized`.
export * from './arithmetic.ts';
export * from './define.ts';
export { FixedGate, FixedInverseRoot, FixedLog, FixedReciprocal, Headroom } from './fixed-functions.ts';
export { MulHigh, RoundingShift } from './fixed-point.ts';
export { RoundToInteger, Scale } from './float-rounding.ts';
export * from './functions.ts';
export * from './gates.ts';
export * from './products.ts';
export * from './quantization.ts';
export * from './reductions.ts';
export * from './resize.ts';
export * from './softmax.ts';
export { Lookup } from './table.ts';
export { WindowSum } from './window-sum.ts';

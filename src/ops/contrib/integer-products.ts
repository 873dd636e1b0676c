// Products of bytes that give floats, as quantisation on the fly leaves them.
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import type { Loose } from '../../ir/schema.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { requireLengths } from '../build/checks.ts';
import { reshape, swapLast } from '../build/shapes.ts';
import { sizeOf } from '../build/sizes.ts';
import { castTo } from '../elementwise/cast.ts';
import { MatMul } from '../nn/matmul.ts';
import { DequantizeLinear, DynamicQuantizeLinear, MatMulInteger } from '../quantized/quantize.ts';
import type { Cell } from '../recurrent/cells.ts';
import { completeActivations } from '../recurrent/listed-activations.ts';
import { directionCount, scanRecurrence } from '../recurrent/operators.ts';
import { withBias } from './activations.ts';
import { domain } from './domain.ts';

/** Codes, their scale and their zero point. */
export type Quantized = readonly [codes: Value, scale: Value, zero?: Value | undefined, ...rest: Loose<Value>];

export function floatProduct(b: Builder, [x, xScale, xZero]: Quantized, [w, wScale, wZero]: Quantized, bias?: Value) {
  const { mul } = arithmetic(b);
  const sums = castTo(b, b.op(MatMulInteger, [x, w, xZero, wZero]), 'float32');
  return withBias(b, castTo(b, mul(sums, mul(widened(b, xScale), widened(b, wScale))), xScale.dtype), bias);
}

export const MatMulIntegerToFloat = defineExtension({
  domain,
  type: 'MatMulIntegerToFloat',
  inputs: ['a:int', 'b:int', 'a_scale', 'b_scale', 'a_zero_point:int?', 'b_zero_point:int?', 'bias?'],
  dtypes: ([, , scale]) => [scale.dtype],
  decompose: (b, [x, w, xScale, wScale, xZero, wZero, bias]) =>
    floatProduct(b, [x, xScale, xZero], [w, wScale, wZero], bias),
});

export const DynamicQuantizeMatMul = defineExtension({
  domain,
  type: 'DynamicQuantizeMatMul',
  inputs: ['a', 'b:int', 'b_scale', 'b_zero_point:int?', 'bias?'],
  decompose(b, [x, w, wScale, wZero, bias]) {
    const [codes, scale, zero] = b.ops(DynamicQuantizeLinear, [x]);
    return floatProduct(b, [codes, scale, zero], [w, wScale, wZero], bias);
  },
});

export const MatMulInteger16 = defineExtension({
  domain,
  type: 'MatMulInteger16',
  inputs: ['a:int', 'b:int'],
  decompose(b, inputs) {
    const dtype = inputs.every((input) => input.dtype === 'uint16') ? 'uint32' : 'int32';
    return b.op(
      MatMul,
      inputs.map((input) => castTo(b, input, dtype)),
    );
  },
});

const roundedToBytes = (b: Builder, x: Value): Value => b.op(DequantizeLinear, b.ops(DynamicQuantizeLinear, [x]));

/** The inputs are quantised all together, and the output of each step before the next one reads it. */
const quantizing = (cell: Cell): Cell => ({
  ...cell,
  project: (b, x) => cell.project(b, roundedToBytes(b, x)),
  step: (b, projected, [h, ...rest]) => cell.step(b, projected, [roundedToBytes(b, h), ...rest]),
});

/** As LSTM, but that its matrices are transposed, with a scale for each direction or for each of their columns. */
export const DynamicQuantizeLSTM = defineExtension({
  domain,
  type: 'DynamicQuantizeLSTM',
  inputs: [
    'X',
    'W:int',
    'R:int',
    'B?',
    'sequence_lens:int?',
    'initial_h?',
    'initial_c?',
    'P?',
    'W_scale',
    'W_zero_point:int',
    'R_scale',
    'R_zero_point:int',
  ],
  attrs: {
    hidden_size: attr.int(),
    direction: attr.oneOf('forward', 'reverse', 'bidirectional'),
    activations: attr.strings([]),
    activation_alpha: attr.floats([]),
    activation_beta: attr.floats([]),
    clip: attr.optional(attr.float()),
    input_forget: attr.bool(false),
  },
  dtypes: ([x]) => [x.dtype, x.dtype, x.dtype],
  decompose(b, inputs, given) {
    const { sub, mul } = arithmetic(b);
    const [x, w, r, bias, lengths, h, c, peepholes, wScale, wZero, rScale, rZero] = inputs;
    const directions = directionCount(given);
    const matrix = (codes: Value, scale: Value, zero: Value) => {
      const byColumn = (parameter: Value) => reshape(b, castTo(b, parameter, x.dtype), [directions, 1, -1]);
      return swapLast(b, mul(sub(castTo(b, codes, x.dtype), byColumn(zero)), byColumn(scale)));
    };
    if (lengths) requireLengths(b, lengths, sizeOf(b, x, 0));
    return scanRecurrence(b, {
      kind: 'LSTM',
      attrs: { ...given, ...completeActivations('LSTM', directions, given), allow_empty: false },
      operands: [x, matrix(w, wScale, wZero), matrix(r, rScale, rZero), bias, lengths, h, c, peepholes],
      wanted: [true, true, true],
      adapt: quantizing,
    });
  },
});

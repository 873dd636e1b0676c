// A machine's dot product takes either signed or unsigned bytes, and activations are kept in that type. A byte and its
// zero point may both move by 128. So whatever makes the other type makes this one, and a FlipSign after it; that sinks
// past whatever only picks elements; and whatever takes a zero point takes the FlipSign in.
import type { DType } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import { producerOf, type Value } from '../../../ir/graph.ts';
import { defineOp, type Op } from '../../../ir/op.ts';
import { tensorType } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { isQuantizedOp, type QuantizedAttrs, quantizationIn, quantizedCount } from '../../../ops/quantized/index.ts';
import { pickedFrom } from '../../../passes/picks.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { pickAfter } from './selection.ts';

const otherType = (dtype: DType): DType => (dtype === 'int8' ? 'uint8' : 'int8');
/** What a byte of this type gains as the other. */
const gainOf = (dtype: DType): number => (dtype === 'int8' ? 128 : -128);

const FlipSign = defineOp({
  name: 'FlipSign',
  inputs: ['x:int'],
  elementwise: true,
  infer: ([x]) => tensorType(otherType(x.dtype), x.shape),
  decompose: (b, [x]) => ops.castTo(b, b.op(ops.Add, [ops.castTo(b, x, 'int32'), gainOf(x.dtype)]), otherType(x.dtype)),
});

const unflipped = (x: Value | undefined): Value | undefined => x && producerOf(x, FlipSign)?.input(0);

function flipped(b: Builder, x: Value): Value {
  const values = x.constant?.numbers();
  if (!x.constant || !values) return unflipped(x) ?? b.op(FlipSign, [x]);
  return b.constant(Tensor.generate(otherType(x.dtype), x.constant.dims, (i) => values[i] + gainOf(x.dtype)));
}

const flippedZero = (b: Builder, zero: Value | undefined, dtype: DType): Value =>
  flipped(b, zero ?? b.scalar(dtype, 0));

/** Those that take the zero point of their first operand as their third. */
const CENTRING = [ops.DequantizeLinear, ops.ConvInteger, ops.MatMulInteger] as Op[];

export const signRules = (wanted: DType): Rule[] => [
  defineRule('quantize-to-other-sign', ops.QuantizeLinear, (node, b) => {
    const { dtype } = node.output;
    const [x, scale, zero] = node.inputs;
    if (dtype !== otherType(wanted) || x?.constant || !quantizationIn(node)) return undefined;
    const zeros = flippedZero(b, zero, dtype);
    return flipped(b, b.copy(node, [x, scale, zeros], { output_dtype: undefined })[0]);
  }),
  defineRule('take-other-sign', CENTRING, (node, b) => {
    const x = unflipped(node.input(0));
    return x && b.copy(node, node.inputs.with(0, x).with(2, flippedZero(b, node.inputs[2], node.input(0).dtype)));
  }),
  defineRule('compute-in-other-sign', 'any', (node, b) => {
    const { op } = node;
    if (!isQuantizedOp(op) || op.definition.seesStored) return undefined;
    const { a_zero, b_zero, y_zero, to } = node.attrs as QuantizedAttrs;
    const sources = node.inputs.slice(0, quantizedCount(op)).map(unflipped);
    const flipsResult = to === otherType(wanted);
    if (!flipsResult && !sources.some(Boolean)) return undefined;
    const moved = (zero: number, moves: unknown) => (moves ? zero - gainOf(wanted) : zero);
    const [y] = b.copy(
      node,
      node.inputs.map((input, i) => sources[i] ?? input),
      {
        a_zero: moved(a_zero, sources[0]),
        b_zero: moved(b_zero, sources[1]),
        y_zero: moved(y_zero, flipsResult),
        to: flipsResult ? wanted : to,
      },
    );
    return flipsResult ? flipped(b, y) : y;
  }),
  defineRule('sink-flipped-sign', 'any', (node, b) => {
    const sources = pickedFrom(node);
    if (!sources?.some(unflipped) || !sources.every((x) => x.constant ?? unflipped(x))) return undefined;
    return pickAfter(b, node, (x) => flipped(b, x)).map((y) => (y.dtype === wanted ? flipped(b, y) : y));
  }),
];

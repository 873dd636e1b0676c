// Integer products on the bytes as they are stored. The zero points are made up for afterwards, in the epilogue:
//
//   Σ (x - zx)(w - zw)  =  Σ x·w  -  zx · Σ (w - zw)  -  zw · Σ x
//
// All of it wraps at 32 bits, so the result is right wherever it fits.
import { type DType, isByte } from '../../base/dtype.ts';
import { aroundAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AttrsOfOp } from '../../ir/op.ts';
import { lengthOf } from '../../ir/types.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { arithmetic, withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { DepthwiseConv } from './integers/depthwise.ts';
import { WideningConv, WideningMatMul } from './operators.ts';

interface SignedWeights {
  readonly levels: Tensor;
  /** For each column, its zero point, unless all are 0. */
  readonly zeros?: Tensor;
  /** For each column, the sum of its levels less their zero point. */
  readonly sums: Tensor;
}

/** `axis` is that of the columns. */
function signedWeights(weights: Tensor, zero: Tensor | undefined, axis: number): SignedWeights {
  const [outer, columns, inner] = aroundAxis(weights.dims, axis);
  const bytes = weights.bytes();
  const isSigned = weights.dtype === 'int8';
  const levels = isSigned ? new Int8Array(bytes.buffer, bytes.byteOffset, bytes.length) : new Int8Array(bytes.length);
  if (!isSigned) for (let i = 0; i < bytes.length; i++) levels[i] = bytes[i] - 128;
  const given = zero?.numbers() ?? [0];
  const zeros = Int32Array.from(
    { length: columns },
    (_, column) => given[column % given.length] - (isSigned ? 0 : 128),
  );
  const sums = zeros.map((centre) => -centre * outer * inner);
  for (let row = 0, at = 0; row < outer; row++)
    for (let column = 0; column < columns; column++) for (let i = 0; i < inner; i++) sums[column] += levels[at++];
  return {
    levels: isSigned ? weights : new Tensor('int8', weights.dims, levels),
    zeros: zeros.some(Boolean) ? new Tensor('int32', [columns], zeros) : undefined,
    sums: new Tensor('int32', [columns], sums),
  };
}

/** The same numbers in the type that the machine's dot product takes, with their zero point as an int32 scalar. */
function shiftedTo(b: Builder, x: Value, zero: Value | undefined, dtype: DType): { x: Value; zero: Value } {
  const { add } = arithmetic(b);
  const centre = zero ? b.op(ops.Reshape, [ops.castTo(b, zero, 'int32'), []]) : b.scalar('int32', 0);
  if (x.dtype === dtype) return { x, zero: centre };
  const shift = dtype === 'uint8' ? 128 : -128;
  return { x: ops.castTo(b, add(ops.castTo(b, x, 'int32'), shift), dtype), zero: add(centre, shift) };
}

/** How an operator multiplies. */
interface Form {
  /** The axis of the weights that has the columns. */
  readonly axis: number;
  /** How many axes of the result come after the columns. */
  readonly trailing: number;
  multiply(x: Value, zero: Value, levels: Tensor): Value;
  /** `Σ x`, ready to broadcast against the result. */
  sum(x: Value, zero: Value): Value;
}

function operandsOf(b: Builder, { inputs }: Node<unknown>, machine: Machine, axis: number) {
  const [given, { constant }, givenZero, weightsZero] = inputs as [Value, Value, Value?, Value?];
  if (!constant || !isByte(given.dtype) || !isByte(constant.dtype) || constant.size === 0) return undefined;
  if ((givenZero && lengthOf(givenZero.tensor) !== 1) || (weightsZero && !weightsZero.constant)) return undefined;
  return {
    ...signedWeights(constant, weightsZero?.constant, axis),
    ...shiftedTo(b, given, givenZero, machine.byteActivations),
  };
}

function onBytes(b: Builder, node: Node<unknown>, machine: Machine, form: Form): Value | undefined {
  const operands = operandsOf(b, node, machine, form.axis);
  if (!operands) return undefined;
  const { sub, mul } = arithmetic(b);
  const { levels, zeros, sums, x, zero } = operands;
  const perColumn = (vector: Tensor) => withTrailingAxes(b, b.constant(vector), form.trailing);
  const centred = sub(form.multiply(x, zero, levels), mul(perColumn(sums), zero));
  return zeros ? sub(centred, mul(form.sum(x, zero), perColumn(zeros))) : centred;
}

const isDepthwise = ([filters, depth]: readonly number[], group: number): boolean =>
  group > 1 && depth === 1 && filters <= 2 * group;

/** It has no depth to take four bytes of. Each weight has a lane to itself, where there is room to take off its zero point. */
function depthwise(b: Builder, node: Node<AttrsOfOp<typeof ops.ConvInteger>>, machine: Machine): Value | undefined {
  const operands = operandsOf(b, node, machine, 0);
  if (!operands) return undefined;
  const { sub, mul } = arithmetic(b);
  const { levels, zeros, sums, x, zero } = operands;
  const taps = levels.size / levels.dims[0];
  const [values, centres] = [levels, zeros].map((tensor) => tensor?.numbers() ?? []);
  const weights = zeros
    ? Tensor.generate('int16', levels.dims, (i) => values[i] - centres[Math.floor(i / taps)])
    : levels;
  const products = b.op(DepthwiseConv, [x, weights, ops.castTo(b, zero, x.dtype)], node.attrs);
  return sub(products, mul(withTrailingAxes(b, b.constant(sums), levels.rank - 2), zero));
}

/** For legalisation, where they go before the operators' own decompositions. */
export const byteProductRules = (machine: Machine): Rule[] => [
  defineRule('matmul-on-bytes', ops.MatMulInteger, (node, b) => {
    if (node.input(1).rank !== 2) return undefined;
    return onBytes(b, node, machine, {
      axis: 1,
      trailing: 0,
      multiply: (x, _, levels) => b.op(WideningMatMul, [x, levels]),
      sum: (x) => b.op(ops.ReduceSum, [ops.castTo(b, x, 'int32'), [-1]], { keepdims: true }),
    });
  }),
  defineRule('conv-on-bytes', ops.ConvInteger, (node, b) => {
    const { group } = node.attrs;
    const dims = node.input(1).constant?.dims;
    if (!dims) return undefined;
    if (isDepthwise(dims, group)) return depthwise(b, node, machine);
    const multiply: Form['multiply'] = (x, zero, levels) =>
      b.op(WideningConv, [x, levels, ops.castTo(b, zero, x.dtype)], node.attrs);
    const ones = () => Tensor.generate('int8', dims.with(0, group), () => 1);
    const groups = () => Tensor.generate('int32', [dims[0]], (filter) => Math.floor(filter / (dims[0] / group)));
    return onBytes(b, node, machine, {
      axis: 0,
      trailing: dims.length - 2,
      multiply,
      sum(x, zero) {
        const sums = multiply(x, zero, ones());
        return group === 1 ? sums : b.op(ops.Gather, [sums, groups()], { axis: 1 });
      },
    });
  }),
];

// Large weights of 16 bits or fewer stay so. Their conversion to float32 becomes an operator that nothing folds, and
// whose result a product or a lookup decodes as it goes.
import { sum } from '../../base/arrays.ts';
import { DTYPES, isInteger } from '../../base/dtype.ts';
import { decoded, type Encoded } from '../../base/encoded.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import type { Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import { sameAttrs } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Region, type Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { isHalf } from '../../loop-ir/math/half.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { canLift } from '../weights/levels.ts';
import type { HalfChains } from './halves.ts';
import { BlockMatMul, EncodedWeights } from './operators.ts';

/** Fewer weights stay in the first cache as float32, where they are faster. */
export const MIN_ENCODED = 4096;
/** A program with memory that lasts decodes those once, so it keeps all that TFLite's converter quantises. */
const MIN_DECODED_ONCE = 1024;

/** Weights that several nodes convert alike are one, so that they are packed once. */
const encodings = new WeakMap<Tensor, Encoded>();

function interned(levels: Tensor, quantization?: Quantization<Tensor>): Encoded {
  const known = encodings.get(levels);
  if (known && sameAttrs({ ...known.quantization }, { ...quantization })) return known;
  const encoded = { levels, quantization };
  encodings.set(levels, encoded);
  return encoded;
}

/** For a tensor of float16 or bfloat16. */
export const encodingOfHalves = (levels: Tensor): Encoded | undefined =>
  levels.dtype === 'bfloat16' || canLift(levels) ? interned(levels) : undefined;

/** Of the result of a DequantizeLinear, or of its transpose where the levels are a transposed constant. */
export function encodingOf(node: Node<{ axis: number; block_size: number }>, least = MIN_ENCODED): Encoded | undefined {
  const [x, scale, zero] = node.inputs as [Value, Value, Value?];
  const perm = x.constant ? undefined : producerOf(x, ops.Transpose)?.attrs.perm;
  const levels = perm ? x.producer?.input(0).constant : x.constant;
  if (!levels || !scale.constant || (zero && !zero.constant) || (perm && node.attrs.block_size > 0)) return undefined;
  if (!isInteger(levels.dtype) || DTYPES[levels.dtype].bits > 8 || levels.size < least) return undefined;

  const scales = ops.castTensor(scale.constant, 'float32');
  const given = scales.size === 1 ? 0 : normalizeAxis(node.attrs.axis, levels.rank);
  const axis = perm?.[given] ?? given;
  const block = scales.size === 1 ? 0 : node.attrs.block_size;
  const length = levels.dims[axis];
  const expected = block ? (levels.size / length) * Math.ceil(length / block) : length;
  const points = zero?.constant?.numbers() ?? [0];
  const isUniform = points.every((point: number) => point === points[0]);
  const zeros = isUniform ? Tensor.scalar(levels.dtype, points[0]) : (zero?.constant as Tensor);
  const isWhole = [1, expected].includes(scales.size) && [1, scales.size].includes(zeros.size);
  return isWhole ? interned(levels, { dtype: levels.dtype, scales, zeros, axis, block }) : undefined;
}

export const encodedWeights = (b: Builder, encoded: Encoded): Value => b.op(EncodedWeights, [], { encoded });

/** They go before folding, which would write the weights out. */
export const encodingRules = (halves: HalfChains, decodesOnce: boolean): Rule[] => [
  defineRule('keep-quantised', ops.DequantizeLinear, (node, b) => {
    const encoded = encodingOf(node, decodesOnce ? MIN_DECODED_ONCE : MIN_ENCODED);
    if (!encoded) return undefined;
    const levels = node.input(0);
    const weights = encodedWeights(b, encoded);
    const ordered = levels.constant ? weights : b.copy(levels.producer as Node, [weights])[0];
    return halves.narrowed(b, ordered, node.output.dtype);
  }),
  defineRule('keep-halves', ops.Cast, ({ operands: [{ constant }], attrs: { to } }, b) => {
    const isLarge = constant && isHalf(constant.dtype) && to === 'float32' && constant.size >= MIN_ENCODED;
    const encoded = isLarge && encodingOfHalves(constant);
    return encoded ? encodedWeights(b, encoded) : undefined;
  }),
];

/** What the weights of a legalised graph would take, were none of them encoded. */
export function weightBytesIn(graph: Region): number {
  const bytesOf = (node: Node) =>
    node.is(EncodedWeights) ? 4 * node.attrs.encoded.levels.size : (node.outputs[0]?.constant?.byteLength ?? 0);
  return sum(graph.allNodes().map(bytesOf));
}

export const VIEWS: readonly AnyOp[] = [ops.Transpose, ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Slice, ops.Split];
const PRODUCTS: readonly AnyOp[] = [ops.MatMul, ops.Conv, BlockMatMul];

/** Whether every kernel that reads the value can decode it. */
export function isOnlyDecoded(value: Value): boolean {
  const decodes = (user: Node, position: number): boolean => {
    const { op, inputs, outputs, regions } = user;
    // What a region captures comes last, among the operands and among its parameters.
    const captured = regions.map(({ params }) => params.at(position - inputs.length));
    if (regions.length > 0) return captured.every((param) => param !== undefined && isOnlyDecoded(param));
    if (VIEWS.includes(op)) return position === 0 && outputs.every(isOnlyDecoded);
    if (user.is(ops.Gather)) return position === 0 && user.attrs.axis === 0 && !user.input(1).constant;
    return position === 1 && PRODUCTS.includes(op);
  };
  return [...value.users].every((user) => user.inputs.every((input, i) => input !== value || decodes(user, i)));
}

/** For a legalised graph. Any other work on weights is better done once, now, than in every call. */
export const decodeAhead = defineRule('decode-ahead', EncodedWeights, ({ output, attrs }, b) =>
  isOnlyDecoded(output) ? undefined : b.constant(decoded(attrs.encoded)),
);

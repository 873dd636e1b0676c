// Computing in another element type, where a kernel lacks the node's own.
import { DTYPES, type DType, isFloat } from '../../../base/dtype.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type AnyOp, operandSpec } from '../../../ir/op.ts';
import { dimsIn } from '../../../ir/types.ts';
import { assertNone, notEqual } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { computedFrom, widerThan } from '../../common/element-types.ts';
import { FoldSegments, Resize2D, Take, UpdateSlice } from '../operators.ts';

const ORDERINGS: readonly AnyOp[] = [ops.Less, ops.LessOrEqual, ops.Greater, ops.GreaterOrEqual];

/** No result of these lies outside the range of their operands. */
const WITHIN_RANGE: readonly AnyOp[] = [
  ...[ops.Max, ops.Min, ops.ReduceMax, ops.ReduceMin, ops.ArgMax, ops.ArgMin, ops.TopK, ops.Where, ops.Sign],
  ...[ops.Equal, ...ORDERINGS, Take, UpdateSlice, Resize2D],
];

const staysInRange = (node: Node): boolean =>
  Boolean(node.op.moves) ||
  WITHIN_RANGE.includes(node.op) ||
  (node.op === FoldSegments && /^m(ax|in)$/.test(String(node.attrs.reduction)));

const isData = ({ op }: Node, position: number): boolean =>
  ['same', 'tensor'].includes(operandSpec(op, position)?.kind ?? '');

/** The node with its data of one type converted. */
export const convertedBy = (node: Node, b: Builder, from: DType, convert: (x: Value) => Value): Value[] | undefined =>
  node.inputs.some((input, i) => input?.dtype === from && isData(node, i))
    ? computedFrom(
        b,
        node,
        node.inputs.map((input, i) => (input?.dtype === from && isData(node, i) ? convert(input) : input)),
      )
    : undefined;

/** The types in which a node gives the very same results, best first. */
export function exactTypesFor(node: Node, dtype: DType): DType[] {
  const wider = widerThan(dtype).filter((each) => each !== 'float64' && each !== 'uint8');
  return isFloat(dtype) || staysInRange(node) ? wider : wider.filter((each) => !isFloat(each));
}

/** Whether a node gives the same in int32, if its operands fit that. */
export const mayNarrow = (node: Node, dtype: DType): boolean =>
  dtype === 'int64' && (staysInRange(node) || node.op === ops.Div || node.op === ops.Mod);

/** Sizes always fit. Any other value stops the model if it does not. */
export function narrowed(b: Builder, x: Value): Value {
  const narrow = ops.castTo(b, x, 'int32');
  const entries = x.constant ? Array.from(x.constant.values(), Number) : dimsIn(x.tensor);
  if (!entries?.every((entry) => typeof entry !== 'number' || Math.abs(entry) < 2 ** 31))
    assertNone(b, notEqual(b, x, ops.castTo(b, narrow, x.dtype)), 'an integer does not fit 32 bits');
  return narrow;
}

/** To these, a constant beyond int32 means what the nearest limit of int32 does. */
const BOUNDING: readonly AnyOp[] = [ops.Slice, ops.While, ops.Min, ops.Max, ops.Clip, ...ORDERINGS];

/** A number of the node's that would change its results if int64 were written as int32. */
export function tooWideIn({ op, operands }: Node): bigint | undefined {
  if (BOUNDING.includes(op)) return undefined;
  return operands
    .flatMap(({ constant }) => (constant?.dtype === 'int64' ? Array.from(constant.values(), BigInt) : []))
    .find((number) => number !== BigInt.asIntN(32, number));
}

/** The type that holds all but the rarest values of one that TFLite hardly computes in. */
export const nearestTo = (dtype: DType): DType | undefined =>
  DTYPES[dtype].bits < 32 ? undefined : dtype === 'uint64' ? 'int64' : 'float32';

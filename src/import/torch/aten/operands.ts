// PyTorch's rules for operands: which type they are computed in, and how axes are counted.
import { range, sameItems } from '../../../base/arrays.ts';
import { DTYPES, type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Dim } from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { Value } from '../../../ir/graph.ts';
import { filled, reshape, type Size, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber } from '../../common/values.ts';
import { type Scalar, Sym, typeOfScalar, valueOfScalar } from '../machine/values.ts';

export type Operand = Value | Scalar;

const categoryOf = (dtype: DType): number => (dtype === 'bool' ? 0 : isFloat(dtype) ? 2 : 1);

/** The smallest type that holds both, as `torch.promote_types`. */
export function promoteTypes(x: DType, y: DType): DType {
  if (x === y) return x;
  if (categoryOf(x) !== categoryOf(y)) return categoryOf(x) > categoryOf(y) ? x : y;
  const [p, q] = [x, y].map((dtype) => DTYPES[dtype]);
  if (p.bits !== q.bits) return p.bits > q.bits ? x : y;
  return isFloat(x) ? 'float32' : 'int16';
}

/** Tensors with axes decide. Those without, and then Python's numbers, count only if they are of a higher category. */
export function resultType(operands: readonly Operand[], floats: DType = 'float32'): DType {
  const tensors = operands.filter((x) => x instanceof Value);
  const scalars = operands.flatMap((x) => (x instanceof Value ? [] : typeOfScalar(x)));
  const isMixed = tensors.some(({ dtype }) => dtype !== tensors[0].dtype);
  const ranked = isMixed
    ? [tensors.filter(({ rank }) => rank > 0), tensors.filter(({ rank }) => rank === 0)]
    : [tensors];
  const tiers = [
    ...ranked.map((tier) => tier.map(({ dtype }) => dtype)),
    scalars.map((dtype) => (isFloat(dtype) ? floats : dtype)),
  ];
  return tiers
    .filter((tier) => tier.length > 0)
    .map((tier) => tier.reduce(promoteTypes))
    .reduce((higher, lower) => (categoryOf(lower) > categoryOf(higher) ? lower : higher));
}

export const asType = (b: Builder, x: Operand, dtype: DType): Value =>
  x instanceof Value ? ops.castTo(b, x, dtype) : valueOfScalar(b, x, dtype);

export const promoted = (b: Builder, operands: readonly Operand[], dtype = resultType(operands)): Value[] =>
  operands.map((x) => asType(b, x, dtype));

export const floatType = (dtype: DType, floats: DType = 'float32'): DType => (isFloat(dtype) ? dtype : floats);

export const asFloat = (b: Builder, x: Value): Value => ops.castTo(b, x, floatType(x.dtype));

export const knownNumber = (x: Scalar, what: string): number =>
  x instanceof Sym ? requireNumber(x.value, what) : Number(x);

export const isExactly = (x: Operand, number: number): boolean => typeof x !== 'object' && Number(x) === number;

/** What is known of a size. */
export const extentOf = (size: Size): Dim | undefined => (typeof size === 'number' ? size : size.tensor.contents?.[0]);

/** A tensor with no axes is taken to have one. */
export const axisOf = (x: Value, dim: number): number => normalizeAxis(dim, Math.max(x.rank, 1));

/** None, or an empty list, stands for all. */
export const axesOf = (x: Value, dims: readonly number[] | undefined): number[] =>
  dims?.length && x.rank > 0 ? dims.map((dim) => axisOf(x, dim)) : range(x.rank);

/** For what works along an axis, and so needs a tensor to have one. */
export function withAnAxis(b: Builder, x: Value, work: (x: Value) => Value): Value {
  return x.rank > 0 ? work(x) : b.op(ops.Reshape, [work(b.op(ops.Unsqueeze, [x, [0]])), []]);
}

/** For a layer that takes one example as well as a batch of this rank. */
export function batched(b: Builder, x: Value, rank: number, work: (x: Value) => Value): Value {
  return x.rank === rank - 1 ? b.op(ops.Squeeze, [work(b.op(ops.Unsqueeze, [x, [0]])), [0]]) : work(x);
}

/** It also says that pieces add up to the whole again, which the algebra of sizes cannot always prove. */
export const shapedLike = (b: Builder, x: Value, like: Value): Value => reshape(b, x, b.op(ops.Shape, [like]));

/** The first, in the shape that all broadcast to. */
export const widest = (b: Builder, values: readonly Value[]): Value =>
  values.reduce((all, x) => b.op(ops.Expand, [all, b.op(ops.Shape, [x])]));

export function expandedLike(b: Builder, x: Value, like: Value): Value {
  if (x.tensor.shape && like.tensor.shape && sameItems(x.shape, like.shape)) return x;
  // Axes of size 1 before all those of `like` are dropped, as an assignment does.
  const spare = x.rank - like.rank;
  const fitted = spare > 0 ? b.op(ops.Squeeze, [x, range(spare)]) : x;
  return b.op(ops.Expand, [fitted, b.op(ops.Shape, [like])]);
}

export function full(b: Builder, sizes: readonly Size[] | Value, value: Operand, dtype: DType): Value {
  const shape = sizes instanceof Value ? sizes : vectorOf(b, sizes);
  if (isExactly(value, 0) || isExactly(value, 1)) return filled(b, dtype, shape, Number(value));
  return b.op(ops.Expand, [asType(b, value, dtype), shape]);
}

export const fullLike = (b: Builder, like: Value, value: Operand, dtype = like.dtype): Value =>
  full(b, b.op(ops.Shape, [like]), value, dtype);

/** The entry of a table for a setting. */
export const chosen = <T>(table: Readonly<Record<string, T>>, key: string | number, what: string): T =>
  Object.hasOwn(table, key) ? table[key] : fail('unsupported', `the ${what} '${key}' is not supported`);

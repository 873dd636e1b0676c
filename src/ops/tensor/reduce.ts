import { range } from '../../base/arrays.ts';
import { DTYPES, type DType, isFloat, limitsOf } from '../../base/dtype.ts';
import { aroundAxis, normalizeAxes, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import type { AxisQuery } from '../../ir/schema.ts';
import { constantType, dimsIn, lengthOf, numbersIn, type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { Operand } from '../../loop-ir/lowering.ts';
import { apartFrom } from '../build/axes.ts';
import { Abs, Add, Exp, Log, Mul, Sqrt, Sub } from '../elementwise/arithmetic.ts';
import { castTo, inFloat32 } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';

const REDUCE_ATTRS = { keepdims: attr.bool(true), noop_with_empty_axes: attr.bool(false) };
type ReduceAttrs = AttrsOf<typeof REDUCE_ATTRS>;

/** The axes that a reduction runs over, in order, unless they are fed at run time. */
export function reducedAxes(rank: number, axes: TensorType | undefined, attrs: ReduceAttrs): number[] | undefined {
  if (!axes || lengthOf(axes) === 0) return attrs.noop_with_empty_axes ? [] : range(rank);
  const given = numbersIn(axes);
  return given && [...new Set(given.flatMap((axis) => normalizeAxes([axis], rank)))].sort((a, b) => a - b);
}

const withoutAxes = (shape: Shape, axes: readonly number[], keep: boolean): Shape =>
  shape.flatMap((extent, axis) => (axes.includes(axis) ? (keep ? [1] : []) : [extent]));

/** The index of an operand, from that of a result and the position on each of the reduced axes. */
function withAxes(index: Index, axes: readonly number[], keep: boolean, inner: Index): Index {
  return axes.reduce((all, axis, i) => all.toSpliced(axis, Number(keep), inner[i]), index);
}

function reducedShape(
  { shape }: TensorType,
  axes: TensorType | undefined,
  attrs: ReduceAttrs,
  context: InferContext,
): Shape | undefined {
  if (!shape) return axes || attrs.keepdims || attrs.noop_with_empty_axes ? undefined : [];
  const known = reducedAxes(shape.length, axes, attrs);
  if (known) return withoutAxes(shape, known, attrs.keepdims);
  const count = attrs.keepdims ? 0 : axes && lengthOf(axes);
  return context.freshShape(count === undefined ? undefined : shape.length - count);
}

const reduction = {
  inputs: ['x', 'axes:int64?'],
  attrs: REDUCE_ATTRS,
  staticInputs: ['axes'],
  mapAxis: (query: AxisQuery, [, axes]: readonly [TensorType, TensorType | undefined], attrs: ReduceAttrs) =>
    apartFrom(query, reducedAxes(query.rank, query.operand === 0 ? axes : undefined, attrs)),
  infer: ([x, axes]: readonly [TensorType, TensorType | undefined], attrs: ReduceAttrs, context: InferContext) =>
    tensorType(x.dtype, reducedShape(x, axes, attrs, context)),
} as const;

interface Fold {
  readonly identity: (dtype: DType) => number | bigint;
  readonly float: (a: number, b: number) => number;
  readonly int: (a: bigint, b: bigint) => bigint;
  readonly lower: (a: Expr, b: Expr) => Expr;
  readonly mean?: boolean;
  readonly symbolic?: (sizes: readonly dim.Dim[]) => dim.Dim | undefined;
}

function fold({ identity, float, int, mean }: Fold, dtype: DType, items: readonly Scalar[]): Scalar {
  const divisor = mean ? items.length : 1;
  if (isFloat(dtype)) return items.reduce<number>((a, b) => float(a, Number(b)), Number(identity(dtype))) / divisor;
  return items.reduce<bigint>((a, b) => int(a, BigInt(b)), BigInt(identity(dtype))) / BigInt(divisor || 1);
}

const WORD = 2 ** 32;
const highWord = (x: Expr): Expr => e.shr(x, 32);
const lowWord = (x: Expr): Expr => e.and(x, WORD - 1);

/** (high × 2^32 + low) / count, towards zero, by long division. `low` is not negative. */
function longQuotient(high: Expr, low: Expr, count: Expr): Expr {
  const carried = e.add(high, highWord(low));
  // Both words take the sign of the whole, so that both round the same way.
  const borrow = e.cast(e.lt(carried, 0), high.dtype);
  const upper = e.add(carried, borrow);
  const lower = e.sub(lowWord(low), e.mul(borrow, WORD));
  return e.add(e.mul(e.div(upper, count), WORD), e.div(e.add(e.mul(e.rem(upper, count), WORD), lower), count));
}

const primitive = (name: string, row: Fold) =>
  defineOp({
    name,
    ...reduction,
    contents([x], _, result) {
      const sizes = lengthOf(result) === 1 ? dimsIn(x) : undefined;
      const size = sizes && row.symbolic?.(sizes);
      return size === undefined ? undefined : [size];
    },
    evaluate([x, given], attrs, { dims }) {
      const axes = reducedAxes(x.rank, given && constantType(given), attrs) ?? [];
      const strides = stridesOf(x.dims);
      const offsetsOver = (reduced: boolean) =>
        stridedOffsets(
          x.dims.map((extent, axis) => (axes.includes(axis) === reduced ? extent : 1)),
          strides,
        );
      const starts = offsetsOver(false);
      const steps = Array.from(offsetsOver(true));
      const values = x.values();
      return Tensor.generate(x.dtype, dims(), (i) =>
        fold(
          row,
          x.dtype,
          steps.map((step) => values[starts[i] + step]),
        ),
      );
    },
    lower([x, given], attrs, context) {
      const axes = reducedAxes(x.shape.length, given, attrs) ?? [];
      const extents = axes.map((axis) => x.shape[axis]);
      const total = (source: Operand, dtype: DType, part = (element: Expr) => element) =>
        context.reduce({
          shape: context.shape,
          sources: [source],
          extents,
          initial: e.literal(dtype, row.identity(dtype)),
          combine: row.lower,
          term: (index, inner) => e.cast(part(source.at(withAxes(index, axes, attrs.keepdims, inner))), dtype),
        });
      const { dtype } = x;
      if (!row.mean) return total(x, dtype);
      const count = (as: DType) => e.cast(e.size(dim.max(dim.product(extents), isFloat(dtype) ? 0 : 1)), as);
      if (isFloat(dtype) || DTYPES[dtype].bits < 64) {
        // The mean of integers fits their type, and their sum need not.
        const summed = isFloat(dtype) ? dtype : 'int64';
        return context.elementwise([total(x, summed)], (sum) => e.cast(e.div(sum, count(summed)), dtype));
      }
      const stored = context.stored(x);
      const sums = [highWord, lowWord].map((word) => total(stored, dtype, word));
      return context.elementwise(sums, (high, low) => longQuotient(high, low, count(dtype)));
    },
  });

const SUM: Fold = { identity: () => 0, float: (a, b) => a + b, int: (a, b) => a + b, lower: e.add };
export const ReduceSum = primitive('ReduceSum', SUM);
export const ReduceMean = primitive('ReduceMean', { ...SUM, mean: true });
export const ReduceProd = primitive('ReduceProd', {
  identity: () => 1,
  float: (a, b) => a * b,
  int: (a, b) => a * b,
  lower: e.mul,
  symbolic: dim.product,
});
export const ReduceMax = primitive('ReduceMax', {
  identity: (dtype) => limitsOf(dtype)[0],
  float: Math.max,
  int: (a, b) => (a > b ? a : b),
  lower: (a, b) => (a.dtype === 'bool' ? e.or(a, b) : e.max(a, b)),
  symbolic: (sizes) => (sizes.length > 0 ? sizes.reduce((a, b) => dim.max(a, b)) : undefined),
});
export const ReduceMin = primitive('ReduceMin', {
  identity: (dtype) => limitsOf(dtype)[1],
  float: Math.min,
  int: (a, b) => (a < b ? a : b),
  lower: (a, b) => (a.dtype === 'bool' ? e.and(a, b) : e.min(a, b)),
  symbolic: (sizes) => (sizes.length > 0 ? sizes.reduce((a, b) => dim.min(a, b)) : undefined),
});

type Formula = (
  b: Builder,
  x: Value,
  sum: (terms: Value) => Value,
  axes: Value | undefined,
  attrs: ReduceAttrs,
) => Value;

const composite = (name: string, formula: Formula) =>
  defineOp({
    name,
    ...reduction,
    decompose: (b, [x, axes], attrs) => formula(b, x, (terms) => b.op(ReduceSum, [terms, axes], attrs), axes, attrs),
  });

/** Computes integers as float64, and narrow floats as float32, in which their squares do not overflow. */
const inexact = (name: string, formula: Formula) =>
  composite(name, (b, x, ...rest) => {
    const working = isFloat(x.dtype) ? x : castTo(b, x, 'float64');
    return castTo(
      b,
      inFloat32(b, [working], (wide) => formula(b, wide, ...rest)),
      x.dtype,
    );
  });

export const ReduceL1 = composite('ReduceL1', (b, x, sum) => sum(b.op(Abs, [x])));
export const ReduceSumSquare = composite('ReduceSumSquare', (b, x, sum) => sum(b.op(Mul, [x, x])));
export const ReduceL2 = inexact('ReduceL2', (b, x, sum) => b.op(Sqrt, [sum(b.op(Mul, [x, x]))]));
export const ReduceLogSum = inexact('ReduceLogSum', (b, x, sum) => b.op(Log, [sum(x)]));
export const ReduceLogSumExp = inexact('ReduceLogSumExp', (b, x, sum, axes, attrs) => {
  // Shifting by the largest term avoids overflow. An infinite shift would give NaN.
  const shift = (keepdims: boolean) => {
    const largest = b.op(ReduceMax, [x, axes], { ...attrs, keepdims });
    return b.op(Where, [b.op(Less, [b.op(Abs, [largest]), Infinity]), largest, 0]);
  };
  return b.op(Add, [b.op(Log, [sum(b.op(Exp, [b.op(Sub, [x, shift(true)])]))]), shift(attrs.keepdims)]);
});

export const REDUCTIONS = [
  ReduceSum,
  ReduceMean,
  ReduceProd,
  ReduceMax,
  ReduceMin,
  ReduceL1,
  ReduceL2,
  ReduceSumSquare,
  ReduceLogSum,
  ReduceLogSumExp,
];

const argExtremum = (name: string, beats: (a: Scalar, b: Scalar) => boolean, lowerBeats: (a: Expr, b: Expr) => Expr) =>
  defineOp({
    name,
    inputs: ['x'],
    attrs: { axis: attr.axis(0), keepdims: attr.bool(true), select_last_index: attr.bool(false) },
    alongAxis: true,
    infer([{ shape }], { axis, keepdims }, context) {
      if (shape) context.requireAtMost(1, shape[axis], `${name} has nothing to choose from`);
      return tensorType('int64', shape && withoutAxes(shape, [axis], keepdims));
    },
    evaluate([x], { axis, select_last_index: last }, { dims }) {
      const [, length, inner] = aroundAxis(x.dims, axis);
      const values = x.values();
      return Tensor.generate('int64', dims(), (position) => {
        const at = (i: number) => values[(Math.floor(position / inner) * length + i) * inner + (position % inner)];
        return range(length).reduce((best, i) => (beats(at(i), at(best)) || (last && at(i) === at(best)) ? i : best));
      });
    },
    lower([given], { axis, keepdims, select_last_index: last }, context) {
      const x = context.stored(given);
      const result = context.allocate('int64', context.shape);
      context.routine((code) =>
        code.forEachInParallel(context.shape, (index) => {
          const at = (i: dim.Dim) => x.at(withAxes(index, [axis], keepdims, [i]));
          const best = code.variable(at(0));
          const place = code.variable(e.size(0));
          code.repeat(x.shape[axis], (i) => {
            const item = code.variable(at(i));
            code.if(last ? e.or(lowerBeats(item, best), e.eq(item, best)) : lowerBeats(item, best), () => {
              code.assign(best, item);
              code.assign(place, e.size(i));
            });
          });
          code.store(result.access(index), e.cast(place, 'int64'));
        }),
      );
      return result;
    },
  });

export const ArgMax = argExtremum(
  'ArgMax',
  (a, b) => a > b,
  (a, b) => e.lt(b, a),
);
export const ArgMin = argExtremum('ArgMin', (a, b) => a < b, e.lt);

import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import * as ops from '../../../ops/index.ts';
import { axesIn, type Call, type Converter, type Converters, takes } from '../call.ts';
import {
  asAxis,
  axisIn,
  flattened,
  type Layout,
  laidOut,
  type Operand,
  rankOf,
  SPECIAL_AXES,
  sampleSizes,
  staticAxes,
  storedAxis,
  withSampleShape,
} from '../operand.ts';

const FOLDS = {
  Sum: ops.ReduceSum,
  LogSum: ops.ReduceLogSumExp,
  Mean: ops.ReduceMean,
  Max: ops.ReduceMax,
  Min: ops.ReduceMin,
  Prod: ops.ReduceProd,
};
const SEARCHES = { Argmax: ops.ArgMax, Argmin: ops.ArgMin };

function axesOf(x: Operand, entry: unknown): number[] {
  const { index, isOrdered } = asAxis(entry);
  if (index === SPECIAL_AXES.all) return range(x.value.rank);
  if (index === SPECIAL_AXES.allStatic) return staticAxes(x);
  if (index !== SPECIAL_AXES.dynamic) return storedAxis(entry, rankOf(x)) < rankOf(x) ? [axisIn(x, entry)] : [];
  return x.dynamic === (isOrdered ? 2 : 1) ? [0] : fail('ill-typed', 'the operand cannot lose that dynamic axis');
}

/** Dynamic axes are dropped whatever `keepdims` says. */
function fold(b: Builder, op: typeof ops.ReduceSum, x: Operand, axes: readonly number[], keepdims: boolean): Operand {
  const lost = axes.filter((axis) => axis < x.dynamic);
  if (lost.length > 0 && x.lengths)
    fail('unsupported', 'a reduction over all axes of rows of unequal length is not supported');
  if (axes.length === 0) return x;
  const folded = b.op(op, [x.value, axes], { keepdims });
  if (lost.length === 0) return laidOut(x, folded);
  const dynamic = (x.dynamic - lost.length) as Layout['dynamic'];
  return { value: keepdims ? b.op(ops.Squeeze, [folded, lost]) : folded, dynamic };
}

function search(b: Builder, op: typeof ops.ArgMax, x: Operand, axes: readonly number[], keepdims: boolean): Operand {
  const along = ({ value }: Operand, axis: number, keeps: boolean) =>
    laidOut(x, ops.castTo(b, b.op(op, [value], { axis, keepdims: keeps }), value.dtype));
  if (axes.length === 1 && axes[0] >= x.dynamic) return along(x, axes[0], keepdims);
  if (axes.length !== rankOf(x) || axes.some((axis) => axis < x.dynamic))
    fail('unsupported', 'a search along some of several axes, or along a dynamic one, is not supported');
  const found = along(flattened(b, x), x.dynamic, false);
  return withSampleShape(b, found, keepdims ? axes.map(() => 1) : []);
}

function reduceElements({ b, attrs }: Call, x: Operand): Operand {
  const axes = [...new Set(axesIn(attrs).flatMap((axis) => axesOf(x, axis)))];
  const keepdims = attrs.bool('reductionKeepDimensions', true);
  const name = attrs.string('reductionOpName');
  return Object.hasOwn(SEARCHES, name)
    ? search(b, attrs.choice('reductionOpName', SEARCHES), x, axes, keepdims)
    : fold(b, attrs.choice('reductionOpName', FOLDS), x, axes, keepdims);
}

/** Without an axis, these cover all the static axes at once. */
const normalizing = (op: typeof ops.Softmax): Converter =>
  takes(1, ({ b, attrs }, x) => {
    if (attrs.has('axis')) return laidOut(x, b.op(op, [x.value], { axis: axisIn(x, attrs.raw('axis')) }));
    const result = laidOut(x, b.op(op, [flattened(b, x).value], { axis: -1 }));
    return rankOf(x) === 1 ? result : withSampleShape(b, result, sampleSizes(b, x));
  });

export const REDUCTIONS: Converters = {
  ReduceElements: takes(1, reduceElements),
  SumAll: takes(1, ({ b }, x) => fold(b, ops.ReduceSum, x, range(x.value.rank), false)),
  Softmax: normalizing(ops.Softmax),
  LogSoftmax: normalizing(ops.LogSoftmax),
  Hardmax: normalizing(ops.Hardmax),
  TopK: takes(1, ({ b, attrs }, x) =>
    b
      .ops(ops.TopK, [x.value, [attrs.int('numItems')]], { axis: axisIn(x, attrs.raw('axis')) })
      .map((value) => laidOut(x, ops.castTo(b, value, x.value.dtype))),
  ),
};

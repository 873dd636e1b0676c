import { product, range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as dim from '../../../dim/index.ts';
import { staticShape } from '../../../ir/types.ts';
import { concat, sizeOf, transpose, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { axesIn, type Call, type Converters, listIn, takes } from '../call.ts';
import {
  axisIn,
  laidOut,
  leaderOf,
  type Operand,
  padded,
  rankOf,
  sampleShape,
  sampleSizes,
  staticAxes,
  storedAxis,
  withRank,
  withSampleShape,
} from '../operand.ts';

function reshape({ b, attrs }: Call, x: Operand): Operand {
  const rank = rankOf(x);
  const bound = (name: string, fallback: number) => (attrs.has(name) ? storedAxis(attrs.raw(name), rank) : fallback);
  const from = rank - bound('endAxis', rank);
  const to = rank - bound('beginAxis', 0);
  if (from < 0 || from > to) fail('ill-typed', 'the axes to reshape are not a range of those that there are');
  const wanted = attrs.ints('newShape').toReversed();
  const fixed = wanted.filter((size) => size >= 0);
  if (wanted.length > fixed.length + 1) fail('unsupported', 'a new shape with several open sizes is not supported');
  const replaced = staticShape(sampleShape(x).slice(from, to));
  const open = replaced && product(fixed) > 0 ? Math.floor(product(replaced) / product(fixed)) : -1;
  const sizes = sampleSizes(b, x).toSpliced(from, to - from, ...wanted.map((size) => (size < 0 ? open : size)));
  return withSampleShape(b, x, sizes);
}

/** An end of 0 is the end of the axis. A negative stride walks the same range from its last element. */
function slice({ b, attrs }: Call, x: Operand): Operand {
  const axes = axesIn(attrs).map((axis) => axisIn(x, axis));
  const perAxis = (name: string, fallback?: number) =>
    attrs.has('axisVec')
      ? attrs.ints(`${name}Vec`, fallback ? repeat(fallback, axes.length) : undefined)
      : [attrs.int(name, fallback)];
  const begins = perAxis('beginIndex');
  const ends = perAxis('endIndex');
  const strides = perAxis('sliceStrides', 1);
  if ([begins, ends, strides].some(({ length }) => length !== axes.length))
    fail('invalid-model', 'the bounds and the axes differ in number');
  const starts = axes.map((_, i) => (strides[i] < 0 ? ends[i] - 1 : begins[i]));
  const stops = axes.map((_, i) =>
    strides[i] >= 0 ? ends[i] || dim.MAX_EXTENT : begins[i] === 0 ? -dim.MAX_EXTENT : begins[i] - 1,
  );
  return laidOut(x, b.op(ops.Slice, [x.value, starts, stops, axes, strides]));
}

/** The parts broadcast along every other axis, the dynamic ones too. */
function splice({ b, attrs, operands }: Call): Operand {
  const leader = leaderOf(operands);
  const widest = Math.max(...operands.map(rankOf));
  const stored = storedAxis(attrs.raw('axis'), widest);
  const rank = Math.max(widest, stored + 1);
  const axis = leader.dynamic + rank - 1 - stored;
  const parts = operands.map((x) => unsqueeze(b, withRank(b, x, rank), range(leader.dynamic - x.dynamic)));
  const donors = range(leader.dynamic + rank).map((i) =>
    i === axis ? undefined : parts.find((x) => x.shape[i] !== 1),
  );
  const broadcast = parts.map((part) => {
    const sizes = donors.map((donor, i) => (donor && part.shape[i] === 1 ? sizeOf(b, donor, i) : 1));
    return sizes.every((size) => size === 1) ? part : b.op(ops.Expand, [part, vectorOf(b, sizes)]);
  });
  return laidOut(leader, concat(b, broadcast, axis));
}

function transposeAxes({ b, attrs }: Call, x: Operand): Operand {
  if (attrs.has('axisVec')) {
    const order = axesIn(attrs).map((axis) => axisIn(x, axis));
    return laidOut(x, b.op(ops.Transpose, [x.value], { perm: [...range(x.dynamic), ...order.reverse()] }));
  }
  const stored = ['axis1', 'axis2'].map((name) => storedAxis(attrs.raw(name), rankOf(x)));
  const value = withRank(b, x, Math.max(...stored) + 1);
  const [i, j] = stored.map((axis) => value.rank - 1 - axis);
  return laidOut(x, transpose(b, value, range(value.rank).with(i, j).with(j, i)));
}

function squeeze({ b, attrs }: Call, x: Operand): Operand {
  const axes = attrs.has('axisVec')
    ? listIn(attrs, 'axisVec').map((axis) => axisIn(x, axis))
    : staticAxes(x).filter((axis) => x.value.shape[axis] === 1);
  return axes.length > 0 ? laidOut(x, b.op(ops.Squeeze, [x.value, axes])) : x;
}

function pad({ b, attrs }: Call, x: Operand): Operand {
  const [heads, feet] = ['paddingHead', 'paddingFoot'].map((name) => attrs.ints(name).toReversed());
  const mode = attrs.int('paddingMode');
  const fill = attrs.float('paddingConstantValue', 0);
  if (heads.length !== rankOf(x) || feet.length !== rankOf(x)) fail('ill-typed', 'the pads do not fit the rank');
  const pads = [heads, feet].flatMap((side) => [...repeat(0, x.dynamic), ...side]);
  if (mode === 0) return laidOut(x, b.op(ops.Pad, [x.value, pads, fill]));
  if (mode === 1) return laidOut(x, b.op(ops.Pad, [x.value, pads], { mode: 'reflect' }));
  if (mode !== 2) fail('unsupported', `paddingMode=${mode} is not supported`);
  // The symmetric mode repeats the edge, which ONNX's reflection does not.
  const mirrored = staticAxes(x).reduce((value, axis, i) => {
    const backwards = (start: number, stop: number) => b.op(ops.Slice, [value, [start], [stop], [axis], [-1]]);
    const head = heads[i] > 0 ? [backwards(heads[i] - 1, -dim.MAX_EXTENT)] : [];
    return concat(b, [...head, value, ...(feet[i] > 0 ? [backwards(-1, -1 - feet[i])] : [])], axis);
  }, x.value);
  return laidOut(x, mirrored);
}

function oneHot({ b, attrs }: Call, x: Operand): Operand {
  attrs.ignore('oneHotOutputSparse');
  const depth = attrs.int('numClass');
  const axis = x.value.rank - storedAxis(attrs.raw('onehotAxis'), rankOf(x) + 1);
  if (axis < x.dynamic) fail('ill-typed', 'the new axis lies beyond the rank');
  // A negative index turns nothing on, where ONNX would count it from the end.
  const indices = ops.castTo(b, b.op(ops.Where, [b.op(ops.Less, [x.value, 0]), depth, x.value]), 'int64');
  return laidOut(x, b.op(ops.OneHot, [indices, depth, Tensor.vector(x.value.dtype, [0, 1])], { axis }));
}

export const SHAPES: Converters = {
  Reshape: takes(1, reshape),
  Slice: takes(1, slice),
  Splice: takes([1, Infinity], splice),
  TransposeAxes: takes(1, transposeAxes),
  Squeeze: takes(1, squeeze),
  Pad: takes(1, pad),
  OneHot: takes(1, oneHot),
  Gather: takes(2, ({ b }, indices, table) => {
    if (table.dynamic > 0) fail('unsupported', 'a table with dynamic axes is not supported');
    return laidOut(indices, b.op(ops.Gather, [table.value, ops.castTo(b, padded(b, indices), 'int64')]));
  }),
  EyeLikeOp: takes(1, ({ b, attrs }, x) => {
    attrs.ignore('OutputSparse');
    return laidOut(x, b.op(ops.EyeLike, [x.value]));
  }),
};

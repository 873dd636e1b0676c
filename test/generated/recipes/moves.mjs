// Operators that only rearrange.
import { range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { scalar, vector } from '../graph/graph.mjs';
import { combine, isFixed, least, productOf, sizeFrom, sizeIn } from '../sizes.mjs';
import { flag, indexType, notable, operandLike, someAxes } from './steps.mjs';

/** Merges two axes, or parts one, or adds one. */
function regrouped(g, dims) {
  const axis = g.between(0, dims.length);
  const divisor = [3, 2].find((n) => axis < dims.length && combine((size) => size % n, dims[axis]) === 0);
  if (divisor && g.chance(0.5))
    return dims.toSpliced(axis, 1, ...g.shuffled([divisor, combine((size) => size / divisor, dims[axis])]));
  if (axis + 1 < dims.length) return dims.toSpliced(axis, 2, productOf(dims.slice(axis, axis + 2)));
  return g.chance(0.5) ? dims.toSpliced(g.between(0, dims.length), 0, 1) : g.shuffled(dims);
}

function bound(g, size, far) {
  if (g.chance(0.2)) return g.pick([far, -far, 1000, -1000]);
  const draw = (length) => g.between(-length - 1, length + 1);
  return g.chance(g.habits.unusual) ? sizeFrom((run) => draw(sizeIn(size, run))) : draw(Math.min(least(size) + 1, 5));
}

/** Sizes that add up to `total`. */
export function partition(g, total, count) {
  const cuts = range(count - 1).map(() => g.between(g.habits.hasEmpty ? 0 : 1, least(total)));
  const ends = [0, ...cuts.sort((a, b) => a - b), total];
  return range(count).map((i) => combine((from, to) => to - from, ends[i], ends[i + 1]));
}

function image(g, type, dimsFor) {
  const block = g.pick([1, 2, 2, 3]);
  const x = operandLike(g, g.dtype(g.typesOf(type)), dimsFor(g.shape(4), block));
  return g.op(type, [x], { blocksize: block, mode: g.maybe('DCR', 'CRD') });
}

const times = (size, factor) => combine((n) => Math.min(n, 3) * factor, size);

export const MOVES = {
  Transpose(g) {
    const x = g.operand('Transpose', 1);
    return g.op('Transpose', [x], { perm: g.chance(0.9) ? g.shuffled(range(x.rank)) : undefined });
  },
  Reshape(g) {
    const x = g.operand('Reshape');
    const dims = g.chance(0.5) ? regrouped(g, x.dims) : regrouped(g, regrouped(g, x.dims));
    const allowzero = g.opset >= 14 ? g.maybe(0, 1) : undefined;
    const copied = dims.map((size, axis) =>
      !allowzero && String(size) === String(x.dims[axis]) && g.chance(0.6) ? 0 : size,
    );
    const open = copied.findIndex((size) => !isFixed(size) || g.chance(0.2));
    return g.op('Reshape', [x, g.numbers(open >= 0 && g.chance(0.85) ? copied.with(open, -1) : copied)], { allowzero });
  },
  Flatten(g) {
    const x = g.operand('Flatten', 1);
    return g.op('Flatten', [x], { axis: g.chance(0.2) ? g.maybe(x.rank) : g.axis(x.rank) });
  },
  Squeeze(g) {
    const x = g.operand('Squeeze', 1);
    const units = range(x.rank).filter((axis) => x.dims[axis] === 1);
    ensure(units.length > 0);
    // Without axes, the rank hangs on the sizes.
    if (g.habits.feedsAxes && g.chance(0.5)) return g.op('Squeeze', [x]);
    return g.op('Squeeze', [x, g.axes(g.some(units).map((axis) => g.axis(x.rank, axis)))]);
  },
  Unsqueeze(g) {
    const x = g.operand('Unsqueeze', 0, 4);
    const count = g.pick([1, 1, 2]);
    const axes = g.shuffled(range(x.rank + count)).slice(0, count);
    return g.op('Unsqueeze', [x, g.axes(axes.map((axis) => g.axis(x.rank + count, axis)))]);
  },
  Slice(g) {
    const x = g.operand('Slice', 1);
    const dtype = g.opset >= 10 ? indexType(g) : 'int64';
    const far = dtype === 'int64' ? 2n ** 63n - 1n : 2 ** 31 - 1;
    const axes = g.maybe(someAxes(g, x.rank), someAxes(g, x.rank)) ?? range(g.between(1, x.rank));
    const steps = axes.map(() => (g.opset >= 10 ? g.pick([1, 1, 1, 2, 3, -1, -1, -2]) : 1));
    const ranges = axes.map((axis, i) => {
      const size = x.dims.at(axis);
      if (g.habits.hasEmpty || g.chance(0.2)) return [bound(g, size, far), bound(g, size, far)];
      return steps[i] > 0
        ? [g.pick([0, 0, least(size) >> 1, -2]), g.pick([far, least(size), least(size) > 2 ? -1 : 99])]
        : [g.pick([-1, far, least(size) >> 1]), g.pick([-far, -99])];
    });
    const [starts, ends] = [0, 1].map((side) =>
      g.numbers(
        ranges.map((pair) => pair[side]),
        dtype,
      ),
    );
    const hasSteps = steps.some((step) => step !== 1) || (g.opset >= 10 && g.chance(0.3));
    const hasAxes = axes.some((axis, i) => axis !== i) || g.chance(0.5);
    return g.op('Slice', [
      x,
      starts,
      ends,
      hasAxes ? g.axes(axes, dtype) : undefined,
      hasSteps ? g.axes(steps, dtype) : undefined,
    ]);
  },
  Split(g) {
    const x = g.operand('Split', 1);
    const axis = g.axis(x.rank);
    const count = g.pick([1, 2, 2, 2, 3]);
    if (g.chance(0.4)) return g.ops('Split', [x], { axis, num_outputs: count }, count);
    return g.ops('Split', [x, g.numbers(partition(g, x.dims.at(axis), count))], { axis }, count);
  },
  Concat(g) {
    const x = g.operand('Concat', 1);
    const axis = g.axis(x.rank);
    const part = () => {
      const dims = g.chance(0.4) ? x.dims : x.dims.with(axis, g.size());
      return g.chance(0.3) ? g.weights(x.dtype, dims) : operandLike(g, x.dtype, dims);
    };
    return g.op('Concat', g.shuffled([x, ...range(g.pick([0, 1, 1, 1, 2, 3])).map(part)]), { axis });
  },
  Pad(g) {
    const x = g.operand('Pad', 1);
    const mode = g.maybe('constant', 'edge', 'reflect', ...(g.opset >= 19 ? ['wrap'] : []));
    const axes = g.opset >= 18 ? g.maybe(someAxes(g, x.rank)) : undefined;
    const amount = () => g.pick([0, 0, 0, 1, 1, 2, 3, -1]);
    const pads = range(2 * (axes?.length ?? x.rank)).map(() =>
      g.chance(g.habits.unusual / 4) ? sizeFrom(amount) : amount(),
    );
    const fill = (mode ?? 'constant') === 'constant' && g.chance(0.5) ? g.weights(x.dtype, []) : undefined;
    return g.op('Pad', [x, g.numbers(pads), fill, axes && g.axes(axes)], { mode });
  },
  CenterCropPad(g) {
    const x = g.operand('CenterCropPad', 1);
    const axes = g.maybe(someAxes(g, x.rank));
    return g.op('CenterCropPad', [x, g.numbers(g.shape(axes?.length ?? x.rank), indexType(g))], { axes });
  },
  Tile(g) {
    const x = g.operand('Tile', 1);
    return g.op('Tile', [x, g.numbers(x.dims.map(() => (g.chance(0.15) ? g.size() : g.pick([1, 1, 2]))))]);
  },
  Expand(g) {
    const x = g.operand('Expand', 0, 4);
    const dims = x.dims.map((size) => (size === 1 ? g.size() : g.pick([1, size])));
    return g.op('Expand', [x, g.numbers(g.pick([dims, dims.slice(1), [g.size(), ...dims]]))]);
  },
  DepthToSpace: (g) => image(g, 'DepthToSpace', ([n, c, h, w], block) => [n, times(c, block * block), h, w]),
  SpaceToDepth: (g) => image(g, 'SpaceToDepth', ([n, c, h, w], block) => [n, c, times(h, block), times(w, block)]),
  ReverseSequence(g) {
    const x = g.operand('ReverseSequence', 2);
    const time = g.between(0, 1);
    const lengths = g.weights('int64', [x.dims[1 - time]], () => g.between(0, least(x.dims[time])));
    return g.op('ReverseSequence', [x, lengths], { time_axis: time, batch_axis: 1 - time });
  },
  Trilu: (g) =>
    g.op('Trilu', [g.operand('Trilu', 2), g.maybe(g.numbers([g.between(-3, 3)], 'int64', []))], {
      upper: g.maybe(0, 1),
    }),
  EyeLike: (g) =>
    g.op('EyeLike', [g.operand('EyeLike', 2, 2)], {
      k: g.maybe(-2, -1, 1, 5),
      dtype: g.maybe(...g.typesOf('EyeLike')),
    }),
  Shape: (g) => g.op('Shape', [g.operand('Shape')], { start: g.maybe(0, 1, -1, -9), end: g.maybe(1, 2, -1, 9) }),
  Size: (g) => g.op('Size', [g.operand('Size')]),
  Constant(g) {
    const forms = [
      { value_float: 1.5 },
      { value_floats: [1, -2.5] },
      { value_int: -3 },
      { value_ints: [2, 2n ** 53n + 1n] },
    ];
    if (g.opset >= 12 && g.chance(0.4)) return g.op('Constant', [], g.pick(forms));
    return g.constant(g.weights(g.dtype(g.typesOf('Constant', 0, 'outputs')), g.shape(g.between(0, 3))));
  },
  ConstantOfShape(g) {
    const dtype = g.dtype(g.typesOf('ConstantOfShape', 0, 'outputs'));
    const shape = g.chance(0.5) ? g.op('Shape', [g.operand('Shape')]) : g.numbers(g.shape(g.between(0, 3)));
    return g.op('ConstantOfShape', [shape], { value: g.maybe(vector(dtype, [notable(g, dtype)])) });
  },
  Range(g) {
    const dtype = g.dtype(g.typesOf('Range'));
    const step = g.pick([1, 1, 2, 3, -1, -2, ...(dtype.startsWith('float') ? [0.5, 0.3] : [])]);
    const start = g.between(-3, 4);
    const limit = combine((count) => start + Math.sign(step) * count, g.size());
    return g.op('Range', [
      g.numbers([start], dtype, []),
      g.numbers([limit], dtype, []),
      g.chance(0.8) ? scalar(dtype, step) : g.numbers([step], dtype, []),
    ]);
  },
  Dropout(g) {
    const x = g.operand('Dropout');
    // It draws only where it trains, and then here it drops nothing.
    const trains = g.opset >= 12 ? flag(g) : undefined;
    const ratio = trains ? g.numbers([0], 'float32', []) : g.maybe(scalar('float32', 0.25));
    const mode = trains === undefined ? trains : g.numbers([trains], 'bool', []);
    return g.ops('Dropout', [x, ratio, mode], {}, g.opset >= 12 ? g.between(1, 2) : 1);
  },
};

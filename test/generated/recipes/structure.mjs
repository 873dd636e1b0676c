// Chains of transposes, reshapes and slices, and the arithmetic on sizes that exporters write around them.
import { invertPermutation, range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { scalar, vector } from '../graph/graph.mjs';
import { isFixed, least } from '../sizes.mjs';
import { dense } from './formulas.mjs';
import { MOVES, partition } from './moves.mjs';
import { arithmetic, extend, FLOATS, operandLike, partnerFor, sizeOf, someAxes } from './steps.mjs';
import { convolution, pool } from './windows.mjs';

const END = 2n ** 63n - 1n;

const chain = (g, types) => range(g.between(2, 3)).map(() => MOVES[g.pick(types)](g));

/** A few steps of arithmetic on the size of an axis. */
function computedSize(g, x, rank) {
  const size = () => sizeOf(g, x, g.between(0, x.rank - 1), rank);
  const dtype = g.pick(['int64', 'int64', 'int64', 'int32', 'float32']);
  const cast = (value, to) => (value.dtype === to ? value : g.op('Cast', [value], { to }));
  const step = (value) => {
    const type = g.pick(['Add', 'Add', 'Sub', 'Sub', 'Mul', 'Div', 'Div', 'Mod', 'Max', 'Min', 'Neg', 'Abs']);
    if (type === 'Neg' || type === 'Abs') return g.op(type, [value]);
    const other = g.chance(0.3) ? cast(size(), dtype) : g.pick([1, 1, 2, 2, 3, 4, -1, -2]);
    return g.op(type, g.chance(0.85) ? [value, other] : [other, value], {
      fmod: dtype === 'float32' ? 1 : g.maybe(0, 1),
    });
  };
  return cast(range(g.between(0, 3)).reduce(step, cast(size(), dtype)), 'int64');
}

const sizesOf = (g, x) =>
  range(x.rank).map((axis) => (isFixed(x.dims[axis]) && g.chance(0.5) ? [x.dims[axis]] : sizeOf(g, x, axis)));
const joined = (g, parts) => g.op('Concat', parts, { axis: 0 });

export const STRUCTURE = {
  /** Steps between a Transpose and its inverse. */
  sandwich(g) {
    const x = g.operand('Transpose', 2);
    const perm = g.shuffled(range(x.rank));
    const y = extend(g, g.between(1, 2), g.op('Transpose', [x], { perm }));
    return g.op('Transpose', [y], { perm: y.rank === x.rank ? invertPermutation(perm) : undefined });
  },
  channelsLast(g) {
    const x = g.operand(FLOATS, 3, 4);
    const perm = [0, x.rank - 1, ...range(x.rank - 2, 1)];
    const first = g.op('Transpose', [x], { perm });
    const y = g.chance(0.7) ? convolution(g, first) : pool(g, g.pick(['MaxPool', 'AveragePool']), first);
    const last = g.op('Transpose', [y], { perm: invertPermutation(perm) });
    return g.chance(0.3) ? dense(g, g.op('Flatten', [last])) : last;
  },
  transposedProduct(g) {
    const x = g.operand('MatMul', 2, 2);
    const y = g.op('MatMul', g.shuffled([g.op('Transpose', [x]), operandLike(g, x.dtype, x.dims)]));
    return g.op('Add', g.shuffled([y, partnerFor(g, y)]));
  },
  reshapes: (g) => chain(g, ['Reshape', 'Reshape', 'Flatten', 'Squeeze', 'Unsqueeze', 'Transpose']),
  slices: (g) => chain(g, ['Slice', 'Slice', 'Concat', 'Split', 'Pad']),
  reshapesAround(g) {
    const x = g.operand(FLOATS, 1);
    const y = g.op(g.pick(['Relu', 'Neg', 'Softmax']), [MOVES[g.pick(['Reshape', 'Flatten', 'Unsqueeze'])](g)]);
    return g.op('Reshape', [y, g.op('Shape', [x])]);
  },
  flattenedProduct(g) {
    const x = g.operand(FLOATS, 3, 4);
    const y = dense(g, g.op('Reshape', [x, joined(g, [[-1], sizeOf(g, x, x.rank - 1)])]));
    return g.op('Reshape', [y, joined(g, [...sizesOf(g, x).slice(0, -1), [g.pick([-1, y.dims[1]])]])]);
  },
  reshapedReduction(g) {
    const type = g.pick(['ReduceSum', 'ReduceMean', 'ReduceMax', 'ReduceProd', 'ReduceL2']);
    const x = g.operand(type, 1);
    const axes = someAxes(g, x.rank);
    const keepdims = g.between(0, 1);
    return g.op(keepdims ? 'Squeeze' : 'Unsqueeze', [g.op(type, [x, axes], { keepdims }), g.chance(0.8) ? axes : [0]]);
  },
  sharedOut(g) {
    const x = g.operand('Slice', 1);
    const axis = g.between(0, x.rank - 1);
    const [first, second] = partition(g, least(x.dims[axis]), 3);
    const cuts = [0, first, first + second, g.pick([END, least(x.dims[axis])])];
    const parts = range(3).map((i) => g.op('Slice', [x, [cuts[i] + (g.chance(0.1) ? 1 : 0)], [cuts[i + 1]], [axis]]));
    return g.chance(0.6) ? g.op('Concat', g.chance(0.7) ? parts : g.shuffled(parts), { axis }) : parts;
  },
  oneSlice(g) {
    const x = g.operand('Slice', 1);
    const axis = g.between(0, x.rank - 1);
    const at = g.pick([0, 1, -1, -2]);
    return g.op('Squeeze', [g.op('Slice', [x, [at], [at + 1 || END], [axis]]), [axis]]);
  },
  stack(g) {
    const x = g.operand('Concat', 0, 3);
    const axis = g.between(0, x.rank);
    const parts = [x, ...range(g.between(1, 2)).map(() => operandLike(g, x.dtype, x.dims))];
    const y = g.op(
      'Concat',
      parts.map((part) => g.op('Unsqueeze', [part, [axis]])),
      { axis },
    );
    return g.chance(0.4) ? g.op('Gather', [y, scalar('int64', g.between(0, 1))], { axis }) : y;
  },
  repeated(g) {
    const x = g.operand('Add');
    const shape = g.op('Shape', [x]);
    const other = g.chance(0.3)
      ? g.op('ConstantOfShape', [shape], { value: vector(x.dtype, [g.between(0, 2)]) })
      : g.op('Expand', [partnerFor(g, x), shape]);
    return g.op(g.pick(['Add', 'Mul', 'Sub', 'Less']), g.shuffled([other, g.chance(0.7) ? x : partnerFor(g, x)]));
  },

  computedSize: (g) => computedSize(g, g.operand('Shape', 1), g.between(0, 1)),
  computedReshape(g) {
    const x = g.operand('Reshape', 1);
    const sizes = sizesOf(g, x);
    const kept = g.between(0, x.rank - 1);
    const rest = g.chance(0.5) ? [-1] : sizes.slice(kept).reduce((a, b) => g.op('Mul', [a, b]));
    const target = g.pick([[...sizes.slice(0, kept), rest], g.shuffled(sizes), [...sizes, [1]]]);
    return g.op('Reshape', [x, joined(g, target)], { allowzero: target.includes(rest) ? undefined : g.maybe(1) });
  },
  computedSlice(g) {
    const x = g.operand('Slice', 1);
    ensure(g.opset >= 10);
    const size = () => computedSize(g, x, 1);
    const [start, end, step] = g.pick([
      () => [[0], size(), 1],
      () => [size(), [END], g.between(1, 2)],
      () => [size(), size(), 1],
      () => [size(), [-END], -1],
    ])();
    return g.op('Slice', [x, start, end, [g.axis(x.rank)], [step]]);
  },
  computedPad(g) {
    const x = g.operand('Pad', 1);
    ensure(g.opset >= 11);
    const pads = range(2 * x.rank).map(() => [0]);
    return g.op('Pad', [x, joined(g, pads.with(g.between(0, pads.length - 1), computedSize(g, x, 1)))], {
      mode: g.maybe('edge'),
    });
  },
  computedRepeats(g) {
    const x = g.operand('Tile', 1, 3);
    const size = computedSize(g, x, 1);
    const ones = x.dims.map(() => [1]);
    if (g.chance(0.5)) return g.op('Expand', [x, joined(g, [size, ...ones])]);
    return g.op('Tile', [x, joined(g, ones.with(g.between(0, x.rank - 1), size))]);
  },
  positions(g) {
    const x = g.operand('Gather', 1);
    const axis = g.between(0, x.rank - 1);
    const size = g.chance(0.7) ? sizeOf(g, x, axis, 0) : computedSize(g, x, 0);
    const steps = g.op(
      'Range',
      g.pick([
        [0, size, 1],
        [1, size, 2],
        [size, 0, -1],
        [-1, size, 1],
      ]),
    );
    const moved = g.chance(0.4) ? g.op(g.pick(['Sub', 'Div', 'Mod', 'Min']), [steps, g.pick([1, 2, -2])]) : steps;
    return g.chance(0.7) ? g.op('Gather', [x, moved], { axis }) : moved;
  },
  bySize(g) {
    const x = g.operand(FLOATS, 1);
    const size = computedSize(g, x, g.between(0, 1));
    if (g.chance(0.5)) return arithmetic(g).div(x, g.op('Cast', [size], { to: x.dtype }));
    return g.op('Where', [g.op(g.pick(['Equal', 'Less', 'Greater']), [size, g.between(0, 3)]), x, partnerFor(g, x)]);
  },
};

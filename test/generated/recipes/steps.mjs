// What recipes share. A recipe is a function that adds a few nodes through a builder, which is always called `g`.
import { range } from '../../../src/base/arrays.ts';
import { isFloat } from '../../../src/base/dtype.ts';
import { ensure } from '../builder.mjs';
import { scalar } from '../graph/graph.mjs';
import { isFixed, least, sameSize, sizeIn } from '../sizes.mjs';

const MAX_TRIES = 6;

/** One recipe for each of some operators. */
export const forEach = (types, recipe) =>
  Object.fromEntries(
    types
      .trim()
      .split(/\s+/)
      .map((type) => [type, (g) => recipe(g, type)]),
  );

/** Adds some steps, and gives the latest tensor. They take `from` as their operand, for choice. */
export function extend(g, steps, from = undefined) {
  if (from) g.values.push(from);
  for (let left = steps, tries = 0; left > 0 && tries < steps * MAX_TRIES; tries++) {
    const recipe = g.weighted(g.habits.recipes);
    if (g.attempt(() => recipe(g))) left--;
  }
  return g.values.findLast(({ dims }) => dims);
}

export const FLOATS = ['float16', 'float32', 'float64'];
export const flag = (g) => g.maybe(0, 1, 1);
export const positive = (g) => () => g.between(1, 12) / 4;
export const someAxes = (g, rank) => g.some(range(rank)).map((axis) => g.axis(rank, axis));
export const indexType = (g) => g.pick(['int64', 'int64', 'int32']);

/** The numbers that rules look for, and their neighbours. */
export const notable = (g, dtype) =>
  isFloat(dtype)
    ? g.pick([0, 1, 1, -1, 2, 2, 3, 0.5, -0.25, 6, 10, 0.1, 255, 1e-5, ...(g.habits.edges ?? [])])
    : g.pick([0, 1, 1, 2, 2, 3, 5, 7, ...(dtype.startsWith('int') ? [-1, -1, -2, -3] : [])]);

/** A shape that broadcasts to that of `x`. */
export const narrowed = (g, x) => x.dims.slice(g.between(0, x.rank)).map((size) => (g.chance(0.6) ? size : 1));

/** A constant, for the most part, that broadcasts against `x` and seldom enlarges it. */
export function constantFor(g, x) {
  if (x.dtype !== 'string' && g.chance(0.4)) return scalar(x.dtype, notable(g, x.dtype));
  const dims = narrowed(g, x).map((size) => (isFixed(size) ? size : 1));
  const same = x.dtype !== 'string' && g.chance(0.2) ? notable(g, x.dtype) : undefined;
  return g.weights(x.dtype, g.chance(0.06) ? [g.pick([1, 2]), ...dims] : dims, same === undefined ? same : () => same);
}

const broadcasts = (a, b) =>
  a.data.every(({ dims }, run) =>
    dims.every((n, axis) => n === 1 || [n, 1, undefined].includes(b.data[run].dims[axis + b.rank - a.rank])),
  );

/** Anything that broadcasts against `x`, either way. */
export function partnerFor(g, x, dtype = x.dtype) {
  const earlier = g.pick(g.values.filter((other) => other.dims && other.dtype === dtype && broadcasts(other, x)));
  if (earlier && g.chance(earlier === x ? 0.15 : 0.6)) return earlier;
  if (dtype === x.dtype && g.chance(0.55)) return constantFor(g, x);
  const widened = narrowed(g, x).map((size, i, all) =>
    x.dims.at(i - all.length) === 1 && g.chance(0.3) ? g.size() : size,
  );
  return g.weights(dtype, widened);
}

export const sameShape = (a, b) => a.length === b.length && a.every((size, axis) => sameSize(size, b[axis]));

/** An operand of just this type and shape. */
export function operandLike(g, dtype, dims) {
  const earlier = g.earlier((value) => value.dims && value.dtype === dtype && sameShape(value.dims, dims));
  return earlier && g.chance(0.6) ? earlier : g.shaped(dtype, dims);
}

/** Indices into an axis. `lengthAt` gives its size for each position. From opset 11 on they may count from the end. */
export function indices(g, dtype, dims, lengthAt) {
  const mayBeNegative = g.opset >= 11 && g.chance(0.5);
  const isFed = g.chance(0.4);
  const element = (run, i) => {
    const length = isFed ? sizeIn(lengthAt(i), run) : least(lengthAt(i));
    ensure(length > 0);
    return g.between(mayBeNegative ? -length : 0, length - 1);
  };
  return isFed ? g.input(dtype, dims, element) : g.weights(dtype, dims, element);
}

/** The size of an axis as the graph computes it, as a scalar or a vector of one. */
export function sizeOf(g, x, axis, rank = 1) {
  if (rank === 1 && g.opset >= 15 && g.chance(0.4)) return g.op('Shape', [x], { start: axis, end: axis + 1 });
  const shape = g.op('Shape', [x]);
  if (rank === 1 && g.chance(0.4)) return g.op('Slice', [shape, [axis], [axis + 1]]);
  const size = g.op('Gather', [shape, scalar('int64', axis)]);
  return rank === 0 ? size : g.op('Unsqueeze', [size, [0]]);
}

/** `add(x, y)` and its like. Those that commute take their operands in either order. */
export const arithmetic = (g) => ({
  add: (...operands) => g.op('Add', g.shuffled(operands)),
  mul: (...operands) => g.op('Mul', g.shuffled(operands)),
  sub: (x, y) => g.op('Sub', [x, y]),
  div: (x, y) => g.op('Div', [x, y]),
});

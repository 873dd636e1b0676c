// What is chosen once for a whole graph. Most graphs lack most of the hard cases, so that one does not hide the next.
import { range } from '../../src/base/arrays.ts';
import { DTYPES, isFloat, limitsOf } from '../../src/base/dtype.ts';
import { RUNS } from './sizes.mjs';

/** The newest that onnxruntime reads. */
export const NEWEST_OPSET = 27;

const FLOAT_EDGES = [
  [Number.NaN],
  [Number.NaN, Infinity, -Infinity],
  [Infinity, -Infinity],
  [-Infinity],
  [0, -0],
  [0, -0, 1, -1],
  [0.5, 1.5, 2.5, -0.5, -2.5, 0.49999997],
  [20, -20, 88, -88, 100, -104],
  [2 ** 24, 2 ** 24 + 2, -(2 ** 23) - 1, 2 ** 31, 3e9],
  [1e-4, -1e-7, 1e-10],
  [1e30, -3e38, 1e-30],
];
const LARGE_INTEGERS = [2n ** 24n + 1n, 2n ** 31n, -(2n ** 31n) - 1n, 2n ** 32n + 1n, 2n ** 53n + 1n];
const WORDS = ['', 'a', 'A', 'the', 'a b', ' b  c ', 'a,b,,c', 'Cat', '12', 'é'];

function openSize(random, mayBeEmpty) {
  const sizes = [random.between(2, 5), random.pick([1, 1, 2, 3, 4]), random.pick([1, 3, 6, 7, 9, 17])];
  return mayBeEmpty ? sizes.with(random.between(1, 2), 0) : random.shuffled(sizes);
}

export function habitsOf(random) {
  const hasEmpty = random.chance(0.2);
  return {
    opset: random.chance(0.02) ? 6 : random.between(7, NEWEST_OPSET),
    float: random.weighted([
      ['float32', 8],
      ['float64', 1],
      ['float16', 1],
    ]),
    /** How often an operand is of whatever type the operator takes. */
    anyType: random.pick([0, 0.1, 0.1, 0.7]),
    /** Strings and the narrow types, which compiled code need not take. */
    rareTypes: random.chance(0.12),
    /** Whether axes and steps may be fed, which compiled code need not take either. */
    feedsAxes: random.chance(0.06),
    /** How often what is usually a constant is fed, and the other way about. */
    unusual: random.pick([0, 0.1, 0.1, 0.4]),
    hasEmpty,
    openSizes: range(random.pick([0, 1, 2, 2, 3])).map((i) => openSize(random, hasEmpty && i === 0)),
    /** Floats are multiples of this, which makes ties and exact results. */
    grain: random.pick([0, 0, 0, 1, 0.5]),
    edges: random.chance(0.4) ? random.pick(FLOAT_EDGES) : undefined,
  };
}

function ordinaryElement(random, { grain }, dtype) {
  const { kind } = DTYPES[dtype];
  if (kind === 'string') return random.pick(WORDS);
  if (kind === 'bool') return random.between(0, 1);
  if (kind === 'float') return grain ? random.between(-4, 4) * grain : random.uniform(-2, 2);
  return random.between(kind === 'int' ? -5 : 0, 6);
}

function edgeElement(random, { edges }, dtype) {
  if (isFloat(dtype)) return random.pick(edges);
  const [low, high] = limitsOf(dtype).map(BigInt);
  return random.pick([low, high, high - 1n, ...LARGE_INTEGERS.filter((n) => n > low && n < high)]);
}

/** A function that draws the elements of one tensor. The first run has no edges, so that it shows plain mistakes. */
export function elementsOf(random, habits, dtype) {
  const hasEdges = habits.edges && dtype !== 'string' && random.chance(0.6);
  const rates = RUNS.map((run) => (hasEdges ? run * 0.15 : 0));
  return (run) => (random.chance(rates[run]) ? edgeElement : ordinaryElement)(random, habits, dtype);
}

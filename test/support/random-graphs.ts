// Random well-typed graphs, with regions and the dynamic dimensions B and T, for property tests.
import fc from 'fast-check';
import { product } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import * as dim from '../../src/dim/index.ts';
import { Builder } from '../../src/ir/builder.ts';
import { eraseDeadNodes, setResults } from '../../src/ir/edit.ts';
import { printGraph } from '../../src/ir/print.ts';
import { tensorType } from '../../src/ir/types.ts';
import { argumentsFor, expectClose, randomSource, randomTensor } from './graphs.ts';
import { PLAIN_STEPS, REGION_STEPS } from './random-steps.ts';

const [B, T] = [dim.named('B'), dim.named('T')];
const SHAPES = [
  [B, 4],
  [B, T, 3],
  [B, 2, T, 3],
  [B, 3, 1, 2],
  [2, 3, 4],
  [1, 2, 3, 4],
  [3, 3],
  [T, B],
];
const MAX_ELEMENTS = 600;
const MAX_DEPTH = 2;

function drawFrom(seed) {
  const random = randomSource(seed);
  const below = (n) => Math.floor(random() * n);
  return {
    below,
    chance: (p) => random() < p,
    pick: (items) => items[below(items.length)],
    shuffled: (items) =>
      items
        .map((item) => [random(), item])
        .sort(([p], [q]) => p - q)
        .map(([, item]) => item),
    tensor: (dims) => randomTensor('float32', dims, random),
  };
}

/** Whether a value has a small size that follows from B and T. */
function isUsable({ tensor: { shape } }) {
  const dims = shape?.map((extent) => dim.substitute(extent, (symbol) => (symbol === B || symbol === T ? 4 : symbol)));
  return dims?.every((extent) => typeof extent === 'number') && dims.length <= 5 && product(dims) <= MAX_ELEMENTS;
}

function contextFor(b, draw, values, flag, depth) {
  const context = {
    b,
    draw,
    values,
    flag,
    within: (inner) => contextFor(inner, draw, [...values], flag, depth + 1),
    extend(start, count) {
      let x = start;
      for (let tries = 0, made = 0; made < count && x.rank > 0 && tries < 20; tries++) {
        const y = draw.pick(depth < MAX_DEPTH && draw.chance(0.1) ? REGION_STEPS : PLAIN_STEPS)(context, x);
        if (!y || !isUsable(y)) continue;
        values.push(y);
        x = y;
        made++;
      }
      return x;
    },
  };
  return context;
}

/** The first seed picks the inputs, and each of the others adds steps, so a list with fewer is a smaller graph. */
function graphFromSeeds([first, ...seeds]) {
  const b = new Builder();
  const values = ['x', 'z'].map((name, i) =>
    b.region.addParam(tensorType('float32', drawFrom(first + i).pick(SHAPES)), name),
  );
  const flag = b.region.addParam(tensorType('bool', []), 'flag');
  const ends = new Set();
  for (const draw of seeds.map(drawFrom)) {
    const x = draw.chance(0.7) ? values.at(-1) : draw.pick(values);
    if (draw.chance(0.9)) ends.delete(x);
    ends.add(contextFor(b, draw, values, flag, 0).extend(x, 1 + draw.below(2)));
  }
  setResults(b.region, [...ends]);
  eraseDeadNodes(b.region);
  return b.region;
}

const seed = fc.noShrink(fc.noBias(fc.nat()));

/** `build()` gives a new copy of the graph, and `args(sizes)` its arguments. A failure prints the graph. */
export const randomGraphs = fc.array(seed, { minLength: 2, maxLength: 14, size: 'max' }).map((seeds) => ({
  build: () => graphFromSeeds(seeds),
  args: (sizes) => argumentsFor(graphFromSeeds(seeds), sizes, { flag: Tensor.scalar('bool', sizes.T % 2) }),
  toString: () => `graphFromSeeds([${seeds}])\n${printGraph(graphFromSeeds(seeds), { maxElements: 8 })}`,
}));

/** Sizes at which every random graph is valid. They take both sides of each If. */
export const RANDOM_SIZES = [
  { B: 2, T: 5 },
  { B: 1, T: 2 },
  { B: 3, T: 1 },
];

/** For `fc.assert`. RANDOM_RUNS and RANDOM_SEED make a longer or another search. */
export const searchOptions = (runs) => ({
  numRuns: Number(process.env.RANDOM_RUNS ?? runs),
  seed: Number(process.env.RANDOM_SEED ?? 1),
});

/** Sums cancel, so an error is judged against the largest element of its tensor. */
export function expectRoundingOnly(actual, expected, label) {
  const largest = [...expected.data].reduce((most, n) => (Number.isFinite(n) ? Math.max(most, Math.abs(n)) : most), 1);
  expectClose(actual, expected, { rtol: 0, atol: 1e-4 * largest, label });
}

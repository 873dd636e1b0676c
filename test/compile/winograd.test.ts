// Convolutions by Winograd's method: their results, their rounding, and where the plain sums are kept.
import { expect, test } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { seededStream } from '../../src/base/random.ts';
import { compile, toModule } from '../../src/node/index.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { runReference } from '../../src/pipelines/reference.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { dequantized, halves } from './encodings.ts';
import { describeCompiled, kernelsIn, modelFrom } from './support.ts';

/** Weights are otherwise packed when compiling. */
const isTransform = ({ template }) => template === 'pack';
const transforms = (model) => kernelsIn(toProgram(model).run).some(isTransform);

/** The last is too small to gain, and so takes the plain product. */
const IMAGES = [
  { N: 13, T: 22 },
  { N: 16, T: 9 },
  { N: 3, T: 61 },
  { N: 1, T: 2 },
];
const SIGNALS = [
  { N: 2, T: 101 },
  { N: 1, T: 240 },
  { N: 1, T: 3 },
];
const row = (params, conv, sizes, options) => [
  `%x: float32[${params}]`,
  `%c = Conv(%x, ${conv}) Relu(%c)`,
  { sizes, options, takes: isTransform, atol: 1e-4 },
];

describeCompiled("Winograd's method", [
  row('2, 32, N, T', 'random[32, 32, 3, 3], random[32], pads=[1, 1, 1, 1]', IMAGES),
  row('1, 35, N, T', 'random[45, 35, 3, 3], pads=[2, 3, 2, 3], dilations=[2, 3]', IMAGES),
  row('1, 24, N, T', 'random[32, 24, 5, 5], pads=[2, 2, 2, 2]', IMAGES),
  row('1, 48, N, T', 'random[48, 48, 3, 3], pads=[1, 1, 1, 1], strides=[2, 1]', IMAGES),
  row('1, 32, 3, N, T', 'random[32, 32, 3, 3, 3], pads=[1, 1, 1, 1, 1, 1]', IMAGES),
  // So many weights that they are transformed a panel at a time.
  row('1, 96, N, T', 'random[83, 96, 3, 3], pads=[1, 1, 1, 1]', IMAGES, { threads: 3 }),
  row('N, 64, T', 'random[64, 64, 3], pads=[2, 0]', SIGNALS, { threads: 2 }),
  row('N, 48, T', 'random[50, 48, 7], pads=[15, 15], dilations=[5]', SIGNALS),
  row('N, 48, T', 'random[48, 48, 11], pads=[5, 5]', SIGNALS),
]);

const encodedRow = (channels, weights, options) => [
  `%x: float32[1, ${channels}, N, T]`,
  `${weights} Conv(%x, %w, pads=[1, 1, 1, 1])`,
  { sizes: IMAGES, options, takes: isTransform, atol: 1e-4 },
];
const ENCODED = [
  encodedRow(35, `%w = Cast(${halves('float16', 37, 35, 3, 3)}, to="float32")`),
  encodedRow(96, dequantized('int8', [83, 96, 3, 3], [83], ', axis=0'), { threads: 2 }),
];

describeCompiled("Winograd's method on encoded weights", ENCODED);

test('encoded weights stay so', () => {
  const [params, nodes] = ENCODED[1];
  expect(toProgram(modelFrom(params, nodes)).weights.bytes).toBeLessThan(1.1 * 88 * 96 * 9);
});

/** Its last patches are cut short, whatever their size. */
const IMAGE = '%x: float32[1, 32, 17, 17]';
const convolutionBy = (weights) => modelFrom(IMAGE, `Conv(%x, ${weights}, pads=[1, 1, 1, 1])`);
const LEARNT = convolutionBy('random[32, 32, 3, 3]');

async function resultsFor(change) {
  const feeds = feedsOf(LEARNT, argumentsFor(LEARNT.graph, {}));
  change(feeds.x.data);
  const runner = await compile(LEARNT, { target: process.env.TEST_TARGET });
  return [runner.run(feeds).y0.data, runReference(LEARNT, feeds).y0.data];
}

test('its rounding is that of float32', async () => {
  expect(transforms(LEARNT)).toBe(true);
  const [actual, exact] = await resultsFor(() => {});
  expect(Math.hypot(...actual.map((value, i) => value - exact[i])) / Math.hypot(...exact)).toBeLessThan(1e-6);
});

test.each([Number.NaN, Infinity, -Infinity, 3e38, -1e12, -1e9, 1e6, 65535])(
  'an input of %d is in just the results that it reaches',
  async (value) => {
    for (const at of [0, 5 * 17 + 6, 32 * 17 * 17 - 1]) {
      const [actual, exact] = await resultsFor((data) => data.fill(value, at, at + 1));
      const isClose = (result, i) =>
        Object.is(result, exact[i]) || Math.abs(result / exact[i] - 1) < 1e-5 || Math.abs(result - exact[i]) < 1e-4;
      expect(actual.every(isClose)).toBe(true);
    }
  },
);

test('inputs that are all large need no plain product, which would give other bits', async () => {
  const [small] = await resultsFor(() => {});
  const [large] = await resultsFor((data) => data.set(data.map((value) => value * 2 ** 20)));
  expect(large).toEqual(small.map((value) => value * 2 ** 20));
});

test('whole numbers are summed exactly', () => {
  const weights = Array.from({ length: 32 * 32 * 9 }, (_, i) => ((i * 89) % 255) - 127);
  expect(transforms(convolutionBy(`float32[32, 32, 3, 3]{${weights}}`))).toBe(false);
});

test('the weights do not grow', () => {
  expect(toProgram(LEARNT).weights.bytes).toBe(4 * 32 * 32 * 9);
});

test('C for a microcontroller has the plain product alone', async () => {
  const sourceFor = async (cpu) => (await toModule(LEARNT, { target: 'c', cpu })).get('model.c');
  expect(await sourceFor('neon')).toMatch(/void pack\d/);
  expect(await sourceFor('scalar')).not.toMatch(/void pack\d/);
});

test.each(range(12, 1))('a convolution of seed %d agrees with the interpreter', async (seed) => {
  const next = seededStream(seed);
  const below = (count) => Math.floor(next() * count);
  const pick = (...choices) => choices[below(choices.length)];
  const axes = range(pick(1, 2)).map((_, __, { length: rank }) => {
    const taps = rank === 1 ? pick(2, 3, 4, 5, 6, 9, 13) : pick(2, 3, 3, 4, 5);
    const dilation = pick(1, 1, 2, 7);
    const length = (taps - 1) * dilation + (rank === 1 ? 90 + below(40) : 12 + below(6));
    return { taps, dilation, length, before: pick(1, 2), after: pick(0, 3) };
  });
  const all = (name) => axes.map((axis) => axis[name]);
  const channels = pick(41, 48);
  const model = modelFrom(
    `%x: float32[${pick(1, 2)}, ${channels}, ${all('length')}]`,
    `Conv(%x, random[${pick(38, 40)}, ${channels}, ${all('taps')}],
      dilations=[${all('dilation')}], pads=[${all('before')}, ${all('after')}])`,
  );
  const feeds = feedsOf(model, argumentsFor(model.graph, {}));
  const runner = await compile(model, { target: process.env.TEST_TARGET });
  expectClose(runner.run(feeds).y0, runReference(model, feeds).y0, { atol: 1e-4 });
});

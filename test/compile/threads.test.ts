// However a kernel is cut into parts, its results are those of one thread, to the bit.
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { compile } from '../../src/node/index.ts';
import { toProgram } from '../../src/pipelines/compile.ts';
import { describeWithCompiler } from '../backend/native/support.ts';
import { argumentsFor, feedsOf } from '../support/graphs.ts';
import { scratchFolder } from '../support/onnx.ts';
import { kernelsIn, modelFrom } from './support.ts';

/** Each is large by another axis, so that another loop is divided. */
const SIZES = [
  { B: 1, N: 300, T: 70 },
  { B: 6, N: 5, T: 900 },
  { B: 1, N: 2, T: 3 },
  { B: 1, N: 1, T: 40_000 },
  { B: 50, N: 17, T: 33 },
  { B: 2, N: 0, T: 9 },
];
const MIXED = modelFrom(
  '%x: float32[B, N, T], %y: float32[B, T, 20], %z: float32[B, N, 24]',
  `%s = Softmax(%x) %p = MatMul(%s, %y) %t = Transpose(%x, perm=[1, 0, 2]) %u = Tanh(%t)
   %w = MatMul(%z, random[24, 2100]) return %p, %u, %w`,
);
const LOOKUP = modelFrom('%x: float32[8, 64], %i: int32[N]', '%g = Gather(%x, %i) Tanh(%g)');

test('kernels of open sizes are shared, in as many parts as those sizes decide', () => {
  const kernels = kernelsIn(toProgram(modelFrom('%x: float32[N, T]', 'Softmax(%x)'), { threads: 4 }).run);
  expect(kernels.map(({ parts }) => typeof parts?.count)).toEqual(kernels.map(() => 'object'));
});

test('fixed sizes decide when compiling', () => {
  const countsFor = (shape) =>
    kernelsIn(toProgram(modelFrom(`%x: float32[${shape}]`, 'Tanh(%x)'), { threads: 4 }).run).map(
      ({ parts }) => parts?.count,
    );
  expect([100, 100_000, 10_000_000].flatMap(countsFor)).toEqual([undefined, 4, 16]);
});

function testsOf(target) {
  test.each([3, 'auto'])('%s threads give the bits of one', async (threads) => {
    const alone = await compile(MIXED, { target });
    const shared = await compile(MIXED, { target, threads });
    for (const size of SIZES) {
      const feeds = feedsOf(MIXED, argumentsFor(MIXED.graph, size));
      const expected = alone.run(feeds);
      for (const [name, { data }] of Object.entries(shared.run(feeds)))
        expect(Buffer.from(data.buffer).equals(Buffer.from(expected[name].data.buffer)), name).toBe(true);
    }
    for (const runner of [alone, shared]) runner.dispose();
  });

  test('an index that is out of range in any part fails the call, and no later one', async () => {
    expect(kernelsIn(toProgram(LOOKUP, { threads: 2 }).run).every(({ parts }) => parts)).toBe(true);
    const runner = await compile(LOOKUP, { target, threads: 2 });
    const x = { data: new Float32Array(512).fill(0.5), dims: [8, 64] };
    const run = (indices) => runner.run({ x, i: { data: indices, dims: [indices.length] } }).y0.data;
    const valid = new Int32Array(8000).fill(7);
    for (let at = 0; at < valid.length; at += 499) {
      expect(() => run(valid.with(at, 8))).toThrow(/an index is out of range/);
      expect(run(valid).every((value) => Math.abs(value - Math.tanh(0.5)) < 1e-6)).toBe(true);
    }
    runner.dispose();
  });
}

describe('in WebAssembly', () => testsOf('wasm'));

describeWithCompiler('in native code', () => {
  beforeEach(() => {
    vi.stubEnv('XDG_CACHE_HOME', scratchFolder()());
    vi.stubEnv('CFLAGS', '-O1 -Wall -Wextra -Werror');
  });
  afterEach(() => vi.unstubAllEnvs());
  testsOf('native');
});

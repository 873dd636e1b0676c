import { describe, expect, test } from 'vitest';
import { bench } from '../../src/analysis/bench/index.ts';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { argumentsFor, feedsOf } from '../support/graphs.ts';
import { describeCompiled, modelFrom } from './support.ts';

const count = ({ T }) => ({ n: Tensor.scalar('int64', T - 4) });

describeCompiled('loops and branches', [
  // Its steps take the weights forwards and backwards in turn.
  [
    '%h: float32[1, 110], %xs: float32[T, 1, 110]',
    `Scan(%h, %xs, states=1, sliced=1) (%a: float32[1, 110], %x: float32[1, 110]) {
      %p = MatMul(%a, random[110, 440]) %t = Sigmoid(%p) %i, %j, %k, %l = Split(%t, axis=1, num_outputs=4)
      %gate = Mul(%i, %j) %other = Mul(%k, %l) %both = Sub(%gate, %other) %mixed = Mul(%both, float32[]{0.1}) %next = Add(%mixed, %x)
      return %next, %t
    }`,
    { atol: 1e-4 },
  ],
  [
    '%h: float32[N, 6], %c: float32[N, 6], %xs: float32[T, N, 6]',
    `Scan(%h, %c, %xs, states=2, sliced=1, reverse=true) (%a: float32[N, 6], %b: float32[N, 6], %x: float32[N, 6]) {
      %p = MatMul(%a, random[6, 6]) %s = Add(%p, %x) %t = Tanh(%s) %u = Add(%t, %b) return %u, %a, %t
    }`,
  ],
  [
    '%x: float32[N, 2], %n: int64[]',
    `While(%n, bool[]{1}, %x, states=1) (%i: int64[], %s: float32[?, 2]) {
      %sum = ReduceSum(%s, [0]) %t = Tanh(%sum) %more = Concat(%t, %s, axis=0) return bool[]{1}, %more
    }`,
    { given: count },
  ],
  [
    '%x: float32[N]',
    `While(_, bool[]{1}, %x, states=1) (%i: int64[], %s: float32[N]) {
      %next = Mul(%s, float32[]{1.3}) %size = ReduceL1(%next, keepdims=false) %go = Less(%size, float32[]{500}) return %go, %next, %s
    }`,
  ],
  [
    '%x: float32[T, 3], %n: int64[]',
    `While(%n, bool[]{1}, %x, states=1) (%i: int64[], %s: float32[T, 3]) {
      %at = Reshape(%i, [1, 1]) %next = ScatterND(%s, %at, random[1, 3], reduction="add") return bool[]{1}, %next
    }`,
    { given: count },
  ],
  [
    '%x: float32[N, T]',
    `%e = Exp(%x) %size = Size(%x) %big = Greater(%size, int64[]{30})
    %y = If(%big, %e) (%a: float32[N, T]) { %r = Concat(%a, %a, axis=0) return %r } (%a: float32[N, T]) { %r = Neg(%a) return %r }
    return %y, %e`,
  ],
]);

/** Twelve layers, each of whose results is stored, on as many rows as the data says. */
const LAYERS = range(12).map((i) => `%p${i} = MatMul(%h${i}, random[8, 8]) %h${i + 1} = Tanh(%p${i})`);
const ON_FED_ROWS = [
  '%x: float32[1, 8], %n: int64[1]',
  `%rows = Abs(%n) %dims = Concat(%rows, [8], axis=0) %h0 = Expand(%x, %dims) ${LAYERS.join(' ')}`,
];

test('buffers whose sizes depend on the data share their memory', async () => {
  const rows = 2 ** 15;
  const feeds = {
    x: { data: new Float32Array(8), dims: [1, 8] },
    n: { data: BigInt64Array.of(BigInt(rows)), dims: [1] },
  };
  const { memoryBytes } = await bench(modelFrom(...ON_FED_ROWS), { feeds, seconds: 0.001, profile: false });
  expect(memoryBytes / (32 * rows)).toBeLessThan(3.5);
});

describeCompiled('shapes that depend on data', [
  [...ON_FED_ROWS, { given: ({ T }) => ({ n: Tensor.vector('int64', [T]) }) }],
  [
    '%x: float32[N, T]',
    '%p = Greater(%x, float32[]{0}) %i = NonZero(%p) %t = Transpose(%i, perm=[1, 0]) GatherND(%x, %t)',
  ],
  ['%x: int32[N, T], %k: int64[1]', '%more = Add(%k, [1]) TopK(%x, %more)'],
  ['%x: int64[T, 2]', 'Unique(%x, axis=0, sorted=false)'],
  ['%b: float32[2, T, 4], %s: float32[2, N, T]', 'NonMaxSuppression(%b, %s, [4], float32[1]{0.1}, float32[1]{-0.5})'],
]);

describe('a failure in the data leaves the model usable', () => {
  const int = (...values) => Tensor.vector('int64', values);
  test.each([
    ['Gather(%x, %i)', int(0, 4), /index is out of range/],
    ['Gather(%x, %i)', int(2 ** 32, 0), /index is out of range/],
    ['%at = Reshape(%i, [2, 1]) ScatterND(%x, %at, random[2])', int(-5, 0), /index is out of range/],
    ['Reshape(%x, %i)', int(65536, 65536), /does not fit/],
    ['Reshape(%x, %i)', int(3, -1), /differ|does not fit/],
    ['%c = ConstantOfShape(%i) Sin(%c)', int(2 ** 20, 2 ** 20), /do not fit in 2 GiB/],
    ['ConstantOfShape(%i)', int(-1, 2), /negative/],
    ['Div([1, 2], %i)', int(0, 1), /divided by zero/],
  ])('%s', async (nodes, bad, message) => {
    const model = modelFrom('%x: float32[4], %i: int64[2]', nodes);
    const runner = await compile(model);
    const run = (i) => runner.run(feedsOf(model, argumentsFor(model.graph, {}, { i })));
    const before = run(int(2, 2));
    expect(() => run(bad)).toThrow(
      expect.objectContaining({ code: 'runtime', message: expect.stringMatching(message) }),
    );
    expect(run(int(2, 2))).toEqual(before);
  });
});

test('a decaying state ends at zero, and not among the denormals', async () => {
  const model = modelFrom(
    '%h: float32[5], %xs: float32[T]',
    'Scan(%h, %xs, states=1, sliced=1) (%s: float32[5], %x: float32[]) { %n = Mul(%s, float32[]{0.75}) return %n }',
  );
  const { y0 } = (await compile(model)).run(feedsOf(model, argumentsFor(model.graph, { T: 500 })));
  expect([...y0.data]).toEqual([0, 0, 0, 0, 0]);
});

test('all that cannot be compiled is listed at once', async () => {
  const model = modelFrom(
    '%x: float32[N, 2], %axes: int64[1], %s: float8e4m3fn[1]',
    '%a = ReduceSum(%x, %axes) %b = Cast(%s, to="float32") return %a, %b',
  );
  await expect(compile(model)).rejects.toThrow(/'axes' of ReduceSum[\s\S]*cannot hold float8[\s\S]*`pins: /);
});

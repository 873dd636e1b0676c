// Wrong indices, lengths and sizes. Compiled code must do as the interpreter does, or stop and stay usable.
import { describe, expect, test } from 'vitest';
import { isError } from '../../src/base/errors.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { compile, runReference } from '../../src/node/index.ts';
import { argumentsFor, expectClose, feedsOf } from '../support/graphs.ts';
import { modelFrom } from './support.ts';

const SMALL = [-7n, -2n, -1n, 0n, 3n, 4n];
/** Each looks sound once it is cut to 32 bits, or makes a sum or a product that does. */
const HUGE = [2n ** 30n, 2n ** 31n - 1n, 2n ** 32n + 1n, 2n ** 63n - 1n].flatMap((n) => [n, -n]);
/** `TEST_TARGET=native` holds C to the same, and needs a compiler. */
const target = process.env.TEST_TARGET ?? 'wasm';
const limits = { tensor: 2 ** 20 };

const X = '%x: float32[N, 4]';
const fed = (...sizes) => `%i: int64[${sizes}]`;

/** Parameters, nodes, and sound values for `i`. Each of those is made wrong in turn. */
const ROWS = [
  [`${X}, ${fed()}`, '%y = Gather(%x, %i)', [1]],
  [`${X}, ${fed(2)}`, '%y = Gather(%x, %i, axis=1)', [1, 3]],
  [`${X}, ${fed(1, 2)}`, '%y = GatherElements(%x, %i, axis=1)', [1, 3]],
  [`${X}, ${fed(1, 2)}`, '%y = GatherND(%x, %i)', [1, 3]],
  [`${X}, ${fed(1, 2)}`, '%y = ScatterND(%x, %i, float32[1]{9})', [1, 3]],
  [`${X}, ${fed(1, 2)}`, '%y = ScatterElements(%x, %i, float32[1, 2]{8, 8}, axis=1)', [1, 3]],
  [`${X}, ${fed(2)}`, '%y = Slice(%x, %i, int64[2]{3, 4})', [1, 1]],
  [`${X}, ${fed(2)}`, '%y = Slice(%x, int64[2]{2, 3}, %i, int64[2]{0, 1}, int64[2]{-1, -2})', [0, 0]],
  [`${X}, ${fed(2)}`, '%y = Reshape(%x, %i)', [-1, 2]],
  [`${X}, ${fed(3)}`, '%y = Reshape(%x, %i, allowzero=true)', [3, 1, 4]],
  [`${X}, ${fed(3)}`, '%y = Expand(%x, %i)', [2, 1, 4]],
  [`${X}, ${fed(2)}`, '%y = Tile(%x, %i)', [2, 1]],
  [`${X}, ${fed(4)}`, '%y = Pad(%x, %i)', [1, 0, -1, 2]],
  [`${X}, ${fed(4)}`, '%y = Pad(%x, %i, mode="reflect")', [1, 0, -1, 2]],
  [`${X}, ${fed(2)}`, '%a, %b = Split(%x, %i, axis=1, num_outputs=2)', [1, 3]],
  [`${X}, ${fed(1)}`, '%a, %b = TopK(%x, %i)', [2]],
  [`${X}, ${fed()}`, '%y = Trilu(%x, %i)', [1]],
  [`${X}, ${fed(3)}`, '%y = ReverseSequence(%x, %i, batch_axis=0, time_axis=1)', [1, 4, 2]],
  [`${fed(2)}`, '%y = ConstantOfShape(%i)', [2, 3]],
  [`${fed()}`, '%y = Range(int64[]{0}, %i, int64[]{2})', [5]],
  [`${fed()}`, '%y = HannWindow(%i)', [5]],
  [`${X}, ${fed(2)}`, '%y = CenterCropPad(%x, %i)', [2, 5]],
  [`${fed()}`, '%y = OneHot(int64[2]{0, 1}, %i, float32[2]{0, 1})', [3]],
  [`${fed(2)}`, '%y = OneHot(%i, int64[]{3}, float32[2]{0, 1})', [0, 2]],
  [`%x: float32[1, 1, 2], ${fed(1, 1, 2)}`, '%y = MaxUnpool(%x, %i, kernel_shape=[2], strides=[2])', [0, 3]],
  [`%x: float32[1, 1, N], ${fed(3)}`, '%y = Resize(%x, _, _, %i)', [1, 1, 5]],
  [`%x: float32[2, 1, 4, 4], ${fed(1)}`, '%y = RoiAlign(%x, float32[1, 4]{0, 0, 3, 3}, %i)', [1]],
  [`${X}, ${fed(3)}`, '%y = NegativeLogLikelihoodLoss(%x, %i)', [0, 3, 1]],
  [
    `%x: float32[N, 2, 4], ${fed(2)}`,
    '%n = Cast(%i, to="int32") %y, %h = GRU(%x, random[1, 6, 4], random[1, 6, 2], _, %n, hidden_size=2)',
    [3, 1],
  ],
];

function outcomeOf(run) {
  try {
    return run();
  } catch (error) {
    if (!isError(error, 'runtime', 'ill-typed', 'invalid-input', 'limit')) throw error;
    return undefined;
  }
}

describe('a wrong value', () => {
  for (const [params, nodes, sound] of ROWS) {
    test(nodes, async () => {
      const model = modelFrom(params, nodes);
      const { shape } = model.graph.params.at(-1);
      const feeds = (values) => feedsOf(model, argumentsFor(model.graph, {}, { i: Tensor.of('int64', shape, values) }));
      const runner = await compile(model, { target });
      const expectAlike = (got, want, label) => {
        for (const name in want) expectClose(got[name], want[name], { label });
      };
      const right = runReference(model, feeds(sound));
      for (const values of sound.flatMap((_, at) => [...SMALL, ...HUGE].map((wrong) => sound.with(at, wrong)))) {
        const want = outcomeOf(() => runReference(model, feeds(values), { limits }));
        const got = outcomeOf(() => runner.run(feeds(values)));
        const isHuge = values.some((value) => HUGE.includes(value));
        if (got && want) expectAlike(got, want, `${values}`);
        else if (got || !isHuge) expect(Boolean(got), `whether it runs on ${values}`).toBe(Boolean(want));
        expectAlike(runner.run(feeds(sound)), right, `after ${values}`);
      }
    });
  }
});

describe('overflow', () => {
  const ints = (...values) => ({ data: BigInt64Array.from(values, BigInt), dims: [values.length] });
  const zeros = (...dims) => ({ data: new Float32Array(dims.reduce((a, b) => a * b)), dims });

  test('sizes whose product or sum wraps round are refused', async () => {
    const nodes = `
      %c = Expand(float32[]{1}, %i) %f = Flatten(%c, axis=0)
      %a, %b, %d, %e, %g = Split(%x, %j, num_outputs=5)
      return %f, %a, %b, %d, %e, %g`;
    const runner = await compile(modelFrom('%i: int64[2], %j: int64[5], %x: float32[N]', nodes), { target });
    const sound = { i: ints(2, 3), j: ints(1, 1, 1, 1, 2), x: zeros(6) };
    const most = 2 ** 30 - 2;
    for (const wrong of [{ i: ints(2 ** 16, 2 ** 16 + 1) }, { j: ints(most, most, most, most, 14) }])
      expect(() => runner.run({ ...sound, ...wrong })).toThrow(/too large/);
    expect(runner.run(sound).y0.dims).toEqual([1, 6]);
  });

  test('arithmetic on shapes keeps its 64 bits, and an empty input cannot overflow an axis', async () => {
    const nodes = '%s = Shape(%x) %p = Mul(%s, int64[]{1000000000}) %t = Tile(%x, int64[2]{4, 1}) return %p, %t';
    const runner = await compile(modelFrom('%x: float32[N, T]', nodes), { target });
    expect(() => runner.run({ x: zeros(2 ** 30 + 1, 0) })).toThrow(/too large/);
    expect([...runner.run({ x: zeros(5, 7) }).y0.data]).toEqual([5_000_000_000n, 7_000_000_000n]);
  });
});

describe('maxSteps', () => {
  const countdown = () =>
    modelFrom(
      '%n: float32[]',
      `%last = While(_, bool[]{1}, %n, states=1) (%t: int64[], %s: float32[]) {
        %next = Sub(%s, float32[]{1})
        %zero = Equal(%next, float32[]{0})
        %going = Not(%zero)
        return %going, %next
      }
      return %last`,
    );
  const options = { maxSteps: 10 };

  test.each(['reference', target])('stops a loop that never ends, in %s', async (target) => {
    const model = countdown();
    const runner = target === 'reference' ? undefined : await compile(model, { ...options, target });
    const run = (n) => {
      const feeds = { n: { data: Float32Array.of(n), dims: [] } };
      return runner ? runner.run(feeds) : runReference(model, feeds, options);
    };
    for (const n of [-1, 11]) expect(() => run(n)).toThrow(/more than 10 steps, which is the bound that was set on it/);
    expect(run(10).y0.data[0]).toBe(0);
  });

  test('must be a count', () => expect(compile(countdown(), { maxSteps: 0 })).rejects.toMatchObject({ code: 'usage' }));
});

test.each([
  ['%x: float32[30000, 30000]', '%y = Relu(%x)'],
  ['%x: float32[70000]', '%y = Tile(%x, int64[1]{70000})'],
])('tensors that cannot fit are refused when compiling: %s, %s', (params, nodes) =>
  expect(compile(modelFrom(params, nodes))).rejects.toMatchObject({ code: 'limit' }),
);

test.each([
  [[3], [0, 4, 1], ': 4'],
  [[3], [0, -5, 1], ': -5'],
  [[1], [7], ': 7'],
  [[2], [0, 2 ** 40], ''],
])('a bad index among %j names its node and its value', async (dims, values, shown) => {
  const model = await compile(modelFrom(`${fed(dims)}`, 'Gather(random[4, 2], %i)'), { target });
  const run = (indices) => model.run({ i: { data: BigInt64Array.from(indices, BigInt), dims } });
  expect(() => run(values)).toThrow(new RegExp(`Gather.*: an index is out of range${shown}$`));
  expect(run(values.map(() => 0)).y0.dims).toEqual([...dims, 2]);
});

// One of each template, with open sizes on either side of its edges.
import { expect, test } from 'vitest';
import { range } from '../../../src/base/arrays.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { modelFrom } from '../../compile/support.ts';
import { feedsOf, randomSource } from '../../support/graphs.ts';
import { describeOnGpu, expectLikeOnnxruntime, onGpu } from './support.ts';

const SIZES = [
  { N: 3, T: 9 },
  { N: 70, T: 21 },
  { N: 1, T: 4 },
];
const MANY = range(11);

describeOnGpu('kernels', () => {
  test.each([
    ['%x: float32[N, 38]', '%p = MatMul(%x, random[38, 13]) Tanh(%p)'],
    ['%q: float32[1, 2, N, 8], %k: float32[1, 2, T, 8]', '%y = Attention(%q, %k, %k, is_causal=true) return %y'],
    ['%x: float32[T, N, 3]', '%y, %h = GRU(%x, random[1, 24, 3], random[1, 24, 8], hidden_size=8)'],
    ['%x: float32[N, T]', '%b = Less(%x, float32[]{0}) %i = NonZero(%b) return %b, %i'],
    // More buffers than can be bound.
    [MANY.map((i) => `%x${i}: float32[N, 4]`).join(', '), `Sum(${MANY.map((i) => `%x${i}`)})`],
  ])('(%s) %s', (params, nodes) => expectLikeOnnxruntime(modelFrom(params, nodes), SIZES));

  test('more workgroups than lie along one side', async () => {
    const runner = await onGpu(modelFrom('%x: int32[N]', 'Neg(%x)'));
    const data = new Int32Array(64 * 65536 + 1).fill(7);
    const { y0 } = await runner.run({ x: { data, dims: [data.length] } });
    expect(y0.data.findIndex((value) => value !== -7)).toBe(-1);
    runner.dispose();
  });
});

describeOnGpu('arithmetic that WGSL lacks or leaves open', () => {
  const random = randomSource(3);
  const word = () => BigInt(Math.floor(random() * 2 ** 32));
  const pairsOf = (edges, make) => [
    ...edges.flatMap((a) => edges.map((b) => [a, b])),
    ...range(2000).map(() => [make(), make()]),
  ];

  async function expectExact(dtype, pairs, operations) {
    const nodes = Object.keys(operations).map((call, i) => `%y${i} = ${call}`);
    const model = modelFrom(
      `%a: ${dtype}[N], %b: ${dtype}[N]`,
      `${nodes.join('\n')} return ${nodes.map((_, i) => `%y${i}`)}`,
    );
    const [a, b] = [0, 1].map((side) =>
      Tensor.vector(
        dtype,
        pairs.map((pair) => pair[side]),
      ),
    );
    const results = Object.values(await (await onGpu(model)).run(feedsOf(model, [a, b])));
    for (const [i, [call, exact]] of Object.entries(operations).entries()) {
      const expected = results[i].data.map((_, k) => exact(a.data[k], b.data[k]));
      const wrong = range(a.size).filter((k) => !Object.is(results[i].data[k], expected[k]));
      expect(wrong.slice(0, 3).map((k) => [call, pairs[k], results[i].data[k], expected[k]])).toEqual([]);
    }
  }

  test('int64', () => {
    const make = () => BigInt.asIntN(64, (word() << 32n) | word()) >> (word() % 63n) || 1n;
    return expectExact('int64', pairsOf([1n, -1n, 2n ** 32n, 2n ** 63n - 1n, -(2n ** 63n)], make), {
      'Sub(%a, %b)': (a, b) => a - b,
      'Mul(%a, %b)': (a, b) => a * b,
      'Div(%a, %b)': (a, b) => a / b,
      'Cast(%a, to="float64")': Number,
    });
  });

  test('float64', () => {
    const edges = [0, 0.5, 1, 2.5, 5e-324, 1e-310, 1.7e308, Infinity].flatMap((x) => [x, -x]);
    const make = () => (random() - 0.5) * 2 ** Math.round(random() ** 4 * 1000 * Math.sign(random() - 0.5));
    return expectExact('float64', pairsOf([...edges, Number.NaN], make), {
      'Add(%a, %b)': (a, b) => a + b,
      'Mul(%a, %b)': (a, b) => a * b,
      'Div(%a, %b)': (a, b) => a / b,
      'Sqrt(%a)': Math.sqrt,
      'Floor(%a)': Math.floor,
      'Less(%a, %b)': (a, b) => Number(a < b),
      'Cast(%a, to="float32")': Math.fround,
    });
  });

  test('float32', () => {
    const make = () => (random() - 0.5) * 2 ** Math.round(random() * 60 - 30);
    return expectExact('float32', pairsOf([1, -3, 6, 49, Infinity, Number.NaN], make), {
      'Div(%a, %b)': (a, b) => a / b,
      'Div(%a, float32[]{49})': (a) => a / 49,
      'Sqrt(%a)': Math.sqrt,
      'Max(%a, %b)': Math.max,
    });
  });
});

import { afterEach, describe, expect, test, vi } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { compareModels, compile, installedRuntimes, load, sampleFeeds, verify } from '../../src/node/index.ts';
import * as ops from '../../src/ops/index.ts';
import { modelOf, randomSource, randomTensor } from '../support/graphs.ts';
import { onnxFile, onnxGraph, parseOnnx } from '../support/onnx.ts';
import { runInOnnxruntime } from '../support/onnxruntime.ts';

const planted = vi.hoisted(() => ({ rule: undefined }));

// The simplifier gets one more rule, which does what each test plants.
vi.mock('../../src/passes/simplify/algebra.ts', async (original) => {
  const module = await original();
  const rule = { name: 'planted', apply: (node, b) => planted.rule?.(node, b) };
  return { ...module, algebraRules: [...module.algebraRules, rule] };
});
afterEach(() => {
  planted.rule = undefined;
  vi.restoreAllMocks();
});

const random = randomSource(5);
const WEIGHTS = Object.fromEntries(
  Object.entries({ w1: [4, 6], b1: [6], w2: [6, 5], b2: [5], w3: [5, 3] }).map(([name, dims]) => [
    name,
    randomTensor('float32', dims, random),
  ]),
);
const NODES = [
  ...['copy = Identity(x)', 'negated = Neg(copy)', 'back = Neg(negated)', 'first = MatMul(back, w1)'],
  ...['biased = Add(first, b1)', 'bent = Erf(biased)', 'second = MatMul(bent, w2)', 'shifted = Add(second, b2)'],
  ...['less = Neg(shifted)', 'more = Neg(less)', 'squashed = Tanh(more)', 'y = MatMul(squashed, w3)'],
];
const fileWith = (changes = {}, nodes = NODES) =>
  onnxFile(onnxGraph('x: float32[N, T, 4]', nodes, 'y', { ...WEIGHTS, ...changes }));
const statuses = ({ checks }) => Object.fromEntries(checks.map(({ stage, status }) => [stage, status]));
const nudged = (tensor, by) => Tensor.generate('float32', tensor.dims, (i) => tensor.data[i] + (i === 1 ? by : 0));

test('a sound model passes every stage, at several sizes of each dimension', async () => {
  const result = await verify(await load(fileWith()), { runtimes: installedRuntimes() });
  expect(statuses(result)).toEqual({
    simplified: 'passed',
    written: 'passed',
    compiled: 'passed',
    onnxruntime: 'passed',
  });
  expect(result.samples).toEqual([{ x: [1, 5, 4] }, { x: [2, 7, 4] }, { x: [3, 9, 4] }]);
  expect(result).toMatchObject({ passed: true, finding: undefined });
});

describe('a wrong rewrite', () => {
  const erfAsTanh = (node, b) => (node.is(ops.Erf) ? b.op(ops.Tanh, node.inputs) : undefined);

  test('is named, with its node, and a small model shows it', async () => {
    planted.rule = erfAsTanh;
    const model = await load(fileWith());
    const { passed, finding } = await verify(model, { reproduce: true });
    expect(passed).toBe(false);
    expect(finding).toMatchObject({
      stage: 'simplified',
      node: { name: 'bent', op: 'Erf' },
      rewrite: { rule: 'planted', node: { name: 'bent' } },
    });
    expect(finding.rewrite.number).toBeGreaterThan(1);
    expect((await verify(model, { rewrites: { stopAfter: finding.rewrite.number - 1 } })).passed).toBe(true);

    const { bytes, feeds } = finding.reproduction;
    expect(parseOnnx(bytes).graph.node.map(({ op_type }) => op_type)).toEqual(['Erf']);
    expect((await verify(await load(bytes), { feeds })).finding.rewrite.rule).toBe('planted');
  });

  test('is found where it needs two nodes, and errs by a thousandth', async () => {
    planted.rule = (node, b) =>
      node.is(ops.Tanh) && node.input(0).producer?.is(ops.Add)
        ? b.op(ops.Sub, [b.op(ops.Mul, [b.op(ops.Sigmoid, [b.op(ops.Mul, [node.input(0), 2.002])]), 2]), 1])
        : undefined;
    const { finding } = await verify(await load(fileWith()), { reproduce: true });
    expect(finding).toMatchObject({ node: { name: 'squashed' }, rewrite: { rule: 'planted' } });
    expect(parseOnnx(finding.reproduction.bytes).graph.node).toHaveLength(4);
  });

  test('is not excused by an ArgMax or a quantiser after it', async () => {
    planted.rule = erfAsTanh;
    const weights = { w: randomTensor('float32', [4, 200]), scale: Tensor.scalar('float32', 0.02) };
    for (const last of ['y = QuantizeLinear(h, scale)', 'y = ArgMax(h)']) {
      const nodes = ['bent = Erf(x)', 'h = MatMul(bent, w)', last];
      const model = await load(onnxFile(onnxGraph('x: float32[30, 4]', nodes, 'y', weights)));
      expect((await verify(model)).finding).toMatchObject({ node: { name: 'bent' }, rewrite: { rule: 'planted' } });
    }
  });
});

test('a wrong kernel fails only the compiled stage, and no rewrite is blamed', async () => {
  vi.spyOn(ops.Erf, 'lower').mockImplementation(ops.Tanh.lower);
  const result = await verify(await load(fileWith()));
  expect(statuses(result)).toEqual({ simplified: 'passed', written: 'passed', compiled: 'failed' });
  expect(result.finding).toMatchObject({ node: { name: 'bent' }, rewrite: undefined });
});

test('a stage that breaks fails, and one that refuses is skipped', async () => {
  const broken = async (model, options) => ({ ...(await compile(model, options)), run: () => JSON.parse('{') });
  expect(statuses(await verify(await load(fileWith()), { compiler: broken })).compiled).toBe('failed');
  const strings = await verify(modelOf('(%s: string[N]) { %y, %i, %j, %k = Unique(%s) return %y }'), {
    onnx: { opset: 20 },
  });
  expect([strings.passed, statuses(strings).compiled]).toEqual([true, 'skipped']);
});

describe('two models', () => {
  test.each([
    ['w1', 'first'],
    ['w2', 'second'],
    ['b2', 'shifted'],
    ['w3', 'y'],
  ])('a change to one element of %s is traced to %s', async (weight, name) => {
    const other = await load(fileWith({ [weight]: nudged(WEIGHTS[weight], 0.01) }));
    expect(await compareModels(await load(fileWith()), other)).toMatchObject({
      passed: false,
      finding: { node: { name } },
    });
  });

  test('need share no name, node or layout', async () => {
    const nodes = [
      ...['t = Transpose(in)', 'p = MatMul(w1, t)', 'q = Transpose(p)', 'r = Add(q, b1)', 's = Erf(r)'],
      ...['u = Gemm(s, w2, b2)', 'v = Tanh(u)', 'out = MatMul(v, w3)'],
    ];
    const w1 = WEIGHTS.w1.transpose([1, 0]);
    const other = (changes) =>
      load(onnxFile(onnxGraph('in: float32[7, 4]', nodes, 'out', { ...WEIGHTS, w1, ...changes })));
    const model = await load(onnxFile(onnxGraph('x: float32[N, 4]', NODES, 'y', WEIGHTS)));
    expect(await compareModels(model, await other())).toMatchObject({
      passed: true,
      samples: [{ x: [7, 4] }, { x: [7, 4] }],
    });
    expect((await compareModels(model, await other({ w2: nudged(WEIGHTS.w2, 0.01) }))).finding.node.name).toBe(
      'second',
    );
  });

  test('are not taken to agree where only positions do', async () => {
    const nodes = ['h = MatMul(x, w2)', 'k = ArgMax(h)', 'y = GatherElements(h, k)'];
    const { w2 } = WEIGHTS;
    const from = (w) => load(onnxFile(onnxGraph('x: float32[9, 6]', nodes, 'y', { w2: w })));
    expect((await compareModels(await from(w2), await from(nudged(w2, 0.002)))).finding.node.name).toBe('h');
  });

  test('that break a tie differently agree, as far as rounding lets them', async () => {
    // (a + b) + c against a + (b + c): which is larger is up to the last bit.
    const sums = ['ab = Add(a, b)', 'left = Add(ab, c)', 'bc = Add(b, c)', 'right = Add(a, bc)'];
    const inputs = ['a', 'b', 'c'].map((name) => `${name}: float32[200]`).join('; ');
    const scaled = ['scaled = Mul(left, near)', 'y = Greater(scaled, right)'];
    const near = { near: Tensor.scalar('float32', 1 + 2 ** -23) };
    const [one, two] = await Promise.all(
      [scaled, ['y = Greater(left, right)']].map((last) =>
        load(onnxFile(onnxGraph(inputs, [...sums, ...last], 'y', near))),
      ),
    );
    const { passed, checks } = await compareModels(one, two);
    expect([passed, checks[0].outputs[0].verdict]).toEqual([true, 'rounding']);
  });
});

test('recorded outputs check the import', async () => {
  const model = await load(fileWith());
  const feeds = sampleFeeds(model, { sizes: { N: 2, T: 3 } });
  const recordedFrom = async (file) => verify(model, { feeds, expected: await runInOnnxruntime(file, feeds) });
  expect(statuses(await recordedFrom(fileWith())).recorded).toBe('passed');
  const wrong = await recordedFrom(fileWith({ b1: nudged(WEIGHTS.b1, 0.01) }));
  expect(wrong).toMatchObject({ passed: false, checks: [{ stage: 'recorded', status: 'failed' }, {}, {}, {}] });
});

test('random outputs are compared by shape, and those that are all NaN get a warning', async () => {
  const { passed, checks, notices } = await verify(
    modelOf(`(%x: float32[N]) {
      %noise = RandomUniformLike(%x)
      %y = Add(%x, %noise)
      %zero = Sub(%x, %x)
      %nan = Div(%zero, %zero)
      %t = Tanh(%x)
      return %y, %nan, %t
    }`),
  );
  expect([passed, ...checks[0].outputs.map(({ verdict }) => verdict)]).toEqual([true, 'random', 'same', 'same']);
  expect(notices).toMatchObject(
    [/'y0' is random/, /'y1' is all NaN/].map((text) => ({ message: expect.stringMatching(text) })),
  );
});

test('dropout that can be switched on hides nothing while it is off', async () => {
  planted.rule = (node, b) => (node.is(ops.Erf) ? b.op(ops.Tanh, node.inputs) : undefined);
  const nodes = ['bent = Erf(x)', 'y = Dropout(bent, rate, training)'];
  const graph = onnxGraph('x: float32[N, 9]; training: bool[]', nodes, 'y', { rate: Tensor.scalar('float32', 0.5) });
  const model = await load(onnxFile(graph));
  expect((await verify(model)).finding).toMatchObject({ node: { name: 'bent' } });
  planted.rule = undefined;
  expect(await verify(model)).toMatchObject({ passed: true, notices: [] });
});

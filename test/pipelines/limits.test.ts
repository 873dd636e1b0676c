import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { expect, onTestFinished, test, vi } from 'vitest';
import { range } from '../../src/base/arrays.ts';
import { encodeText } from '../../src/base/bytes.ts';
import { LIMIT_NAMES, limitOf } from '../../src/base/limits.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { load, runReference, sampleFeeds, toOnnx, verify, whyNoStream } from '../../src/node/index.ts';
import { loadWith } from '../../src/pipelines/load.ts';
import { openSource } from '../../src/pipelines/read/sources.ts';
import { fixture } from '../support/cases.ts';
import { filesIn } from '../support/files.ts';
import { modelOf } from '../support/graphs.ts';
import { node, onnxFile, onnxGraph } from '../support/onnx.ts';

const past = (name) => ({
  code: 'limit',
  message: expect.stringMatching(new RegExp(`the limit '${name}'.*limits: { ${name}: N }`, 's')),
});

/** Each function calls the next so many times, and the last is a Neg. */
function onnxCalls(depth, calls) {
  const functions = range(depth).map((i) => ({
    domain: 'my',
    name: `F${i}`,
    input: ['v0'],
    output: [`v${calls}`],
    node: range(calls).map((k) => node(`v${k + 1} = ${i + 1 < depth ? `my.F${i + 1}` : 'Neg'}(v${k})`)),
  }));
  return onnxFile(onnxGraph('x: float32[2]', ['y = my.F0(x)'], 'y'), { functions });
}

const PLACEHOLDER = `node { name: "x" op: "Placeholder"
  attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {} } } }`;

function tensorFlowCalls(depth, calls) {
  const result = (k) => (k === 0 ? 'a' : `n${k - 1}:y:0`);
  const functions = range(depth).map(
    (i) => `function {
      signature { name: "F${i}" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
      ${range(calls).map((k) => `node_def { name: "n${k}" op: "${i + 1 < depth ? `F${i + 1}` : 'Neg'}" input: "${result(k)}" }`)}
      ret { key: "y" value: "${result(calls)}" } }`,
  );
  return encodeText(`${PLACEHOLDER} node { name: "y" op: "F0" input: "x" } library { ${functions.join(' ')} }`);
}

const repeated = (size) =>
  encodeText(`${PLACEHOLDER} node { name: "y" op: "Add" input: "x" input: "c" }
    node { name: "c" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
      attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: ${size} } } float_val: 1 } } } }`);

const unpacking = onnxFile(onnxGraph('x: float32', [node('y = Split(x)', { num_outputs: 2 ** 30 })], 'y'));

const ZEROS = onnxFile(onnxGraph('x: float32[1]', ['y = Add(x, w)'], 'y', { w: Tensor.zeros('float32', [2 ** 18]) }));

test.each([
  ['nodes', 'ONNX functions', onnxCalls(40, 2)],
  ['nodes', 'TensorFlow functions', tensorFlowCalls(40, 2)],
  ['nesting', 'ONNX functions', onnxCalls(3000, 1)],
  ['nesting', 'TensorFlow functions', tensorFlowCalls(3000, 1)],
  ['nesting', 'protobuf text', encodeText('node { '.repeat(1e4))],
  ['nesting', 'JSON', encodeText(`{"class_name": "Sequential", "config": ${'['.repeat(1e5)}${']'.repeat(1e5)}}`)],
  ['tensor', 'a count of results', unpacking],
  ['expansion', 'a repeated value', repeated(2 ** 30)],
])('the limit on %s stops %s', (name, _, bytes) => expect(load(bytes)).rejects.toMatchObject(past(name)));

test.each([
  ['nodes', 20, 1000, onnxCalls(5, 2)],
  ['nesting', undefined, 200, onnxCalls(120, 1)],
  ['nesting', undefined, 200, tensorFlowCalls(120, 1)],
  ['expansion', 2 ** 19, 2 ** 21, gzipSync(ZEROS)],
  ['expansion', 2 ** 19, 2 ** 21, zipSync({ 'm.onnx': ZEROS })],
  ['tensor', 2 ** 19, 2 ** 21, repeated(2 ** 18)],
])('%s: what %s refuses, %s lets in, though both calls are under way at once', async (name, low, high, bytes) => {
  const under = (value) => load(bytes, { limits: { [name]: value } });
  const outcomes = await Promise.allSettled([under(low), under(high), under(low)]);
  expect(outcomes).toMatchObject([{ reason: past(name) }, { status: 'fulfilled' }, { reason: past(name) }]);
});

const counting = (steps) =>
  modelOf(`(%x: float32[]) {
    %n = While(int64[]{${steps}}, bool[]{1}, float32[]{1}, states=1) (%t: int64[], %s: float32[]) {
      %next = Cos(%s)
      %going = Less(%next, float32[]{2})
      return %going, %next
    }
    %y = Add(%x, %n)
    return %y
  }`);

test('a loop over constants is folded up to the limit, and is left a loop past it', async () => {
  const loopsAt = async (steps) => (await toOnnx(counting(steps), { limits: { folding: 50 } })).report.operators.Loop;
  expect([await loopsAt(50), await loopsAt(2 ** 40)]).toEqual([undefined, 1]);
});

test('unrolling stops at its limit', async () => {
  const scan = modelOf(`(%h: float32[2], %xs: float32[20, 2]) {
    %last = Scan(%h, %xs, states=1, sliced=1) (%s: float32[2], %x: float32[2]) { %n = Mul(%s, %x) return %n }
    return %last }`);
  await expect(toOnnx(scan, { rnn: 'unroll', limits: { unrolling: 20 } })).rejects.toMatchObject(past('unrolling'));
  expect((await toOnnx(scan, { rnn: 'unroll' })).report.operators.Mul).toBe(20);
});

test('the interpreter refuses a large result before it works on it', () => {
  const model = modelOf('() { %y = Tile(float32[1]{1}, int64[1]{2000000000}) return %y }');
  expect(() => runReference(model, {})).toThrow(/the limit 'tensor'/);
});

test.each([{ node: 5 }, { nodes: -1 }])('%o is a wrong call', (limits) =>
  expect(load(ZEROS, { limits })).rejects.toMatchObject({ code: 'usage' }),
);

test('a load that waits for a file holds up no other, and each keeps its own limits', async () => {
  const files = await openSource(filesIn(fixture('tensorflow', 'tfjs_graph')));
  let arrive = () => {};
  const arrival = new Promise((resolve) => {
    arrive = resolve;
  });
  const open = (path) => (path.endsWith('.bin') ? arrival : Promise.resolve()).then(() => files.folder.open(path));
  const slowly = (limits) => loadWith(async () => ({ ...files, folder: { ...files.folder, open } }), '', { limits });
  const outcomeOf = (loading) =>
    loading.then(
      () => 'loaded',
      ({ code }) => code,
    );
  const waiting = [{ nodes: 1 }, {}, { nodes: 2 }, { nodes: 1e4 }].map(slowly).map(outcomeOf);
  const others = [{}, { nodes: 1 }, { expansion: 1e9 }].map((limits) => load(gzipSync(onnxCalls(2, 2)), { limits }));
  expect(await Promise.all(others.map(outcomeOf))).toEqual(['loaded', 'limit', 'loaded']);
  arrive();
  expect(await Promise.all(waiting)).toEqual(['limit', 'loaded', 'limit', 'loaded']);
  expect(limitOf('nodes')).toBe(1_000_000);
});

test('the limits of a load are in force for nothing else, while it waits or after it', async () => {
  const model = await load(onnxFile(onnxGraph('x: float32[1000]', ['y = Neg(x)'], 'y')));
  const files = await openSource(onnxCalls(1, 1));
  const seen = new Set();
  const slowly = (list) => async (path) => {
    await new Promise((resolve) => setTimeout(resolve, 5));
    seen.add(limitOf('tensor'));
    return list(path);
  };
  const folder = { ...files.folder, list: slowly(files.folder.list) };
  const limits = { tensor: 1000 };
  const waiting = loadWith(async () => ({ ...files, folder }), '', { limits });
  await load(onnxCalls(1, 1), { limits });
  expect(sampleFeeds(model).x.dims).toEqual([1000]);
  const [verification] = await Promise.all([verify(model), load(onnxCalls(1, 1), { limits }), waiting]);
  expect(verification.checks.map(({ status }) => status)).toEqual(['passed', 'passed', 'passed']);
  expect([...seen]).toEqual([2 ** 32]);
});

test('loads with limits wait for no timer', async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const outcomes = await Promise.allSettled([1, 100].map((nodes) => load(onnxCalls(2, 2), { limits: { nodes } })));
  expect(outcomes).toMatchObject([{ reason: past('nodes') }, { status: 'fulfilled' }]);
});

test('verify reads what it wrote under its own limits', async () => {
  const nested = (depth) =>
    depth === 0
      ? '%y0 = Neg(%x0) return %y0'
      : `%y${depth} = If(%c${depth}, %c${depth}, %x${depth})
          (%c${depth - 1}: bool[], %x${depth - 1}: float32[]) { ${nested(depth - 1)} }
          (%c: bool[], %x: float32[]) { return %x }
        return %y${depth}`;
  const model = modelOf(`(%c4: bool[], %x4: float32[]) { ${nested(4)} }`);
  const written = async (nesting) =>
    (await verify(model, { limits: { nesting }, onnx: { optimize: false } })).checks.find(
      ({ stage }) => stage === 'written',
    );
  expect(await written(10)).toMatchObject({ status: 'passed' });
  expect(await written(2)).toMatchObject({ reason: expect.stringContaining("the limit 'nesting'") });
});

test('whyNoStream heeds its limits', () => {
  const model = modelOf('(%x: float32[T, 2]) { %y = CumSum(%x, int64[]{0}) return %y }');
  expect(whyNoStream(model, { timeAxes: { x: 0 } })).toBeUndefined();
  expect(whyNoStream(model, { timeAxes: { x: 0 }, limits: { tensor: 1 } })).toMatchObject(past('tensor'));
});

test('the manual gives every limit and every error code', () => {
  const manual = readFileSync('docs/limits.md', 'utf8');
  for (const name of LIMIT_NAMES)
    expect(manual).toMatch(new RegExp(`\\| \`${name}\` +\\| ${limitOf(name).toLocaleString('en')} `));
  for (const [, code] of readFileSync('src/base/errors.ts', 'utf8').matchAll(/^ {2}\| '(.*)'/gm))
    expect(manual).toContain(`| \`${code}\``);
});

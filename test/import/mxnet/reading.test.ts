import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { UnspoolError } from '../../../src/base/errors.ts';
import { parseLiteral } from '../../../src/codec/mxnet/literals.ts';
import { decodeSymbol } from '../../../src/codec/mxnet/symbol.ts';
import { nameOf } from '../../../src/import/mxnet/names.ts';
import { operatorsRead } from '../../../src/import/mxnet/operators/index.ts';
import { formatType } from '../../../src/ir/types.ts';
import { load, runReference } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { expectClose } from '../../support/graphs.ts';

const [SYMBOL, PARAMS] = ['model-symbol.json', 'model-0000.params'];
const bytesOf = (name, file) => new Uint8Array(readFileSync(fixture('mxnet', name, file)));
const encode = (json) => new TextEncoder().encode(JSON.stringify(json));
const graphOf = (name) => JSON.parse(readFileSync(fixture('mxnet', name, SYMBOL), 'utf8'));
const messagesOf = ({ notices }) => notices.map(({ message }) => message).join('\n');
const inputsOf = ({ inputs, graph }) => inputs.map(({ name }, i) => `${name}: ${formatType(graph.params[i].type)}`);

/** A chain of operators on one variable, each given as its name and its attributes. */
function chain(steps, options = { shapes: { x: ['N', 4] } }, attrs = {}) {
  const nodes = steps.map(([op, given], i) => ({ op, name: `n${i}`, attrs: given, inputs: [[i, 0]] }));
  const variable = { op: 'null', name: 'x', attrs, inputs: [] };
  return load(encode({ nodes: [variable, ...nodes], heads: [[steps.length, 0]] }), options);
}

test.each([
  ['64', 64],
  ['-1e-05', -1e-5],
  ['3L', 3],
  ['-inf', -Infinity],
  ['True', true],
  ['false', false],
  ['None', null],
  ['relu', 'relu'],
  ['()', []],
  ['(3,)', [3]],
  ['[3,2]', [3, 2]],
  [' (3L, 2L) ', [3, 2]],
  ['(None, -1)', [null, -1]],
])('the attribute %s', (text, value) => expect(parseLiteral(text)).toEqual(value));

test('every operator appears in a recorded case', () => {
  const nodesIn = ({ nodes }) => nodes.flatMap((node) => [node, ...node.subgraphs.flatMap(nodesIn)]);
  const recorded = new Set(
    readdirSync(fixture('mxnet')).flatMap((name) => nodesIn(decodeSymbol(bytesOf(name, SYMBOL))).map(nameOf)),
  );
  expect(operatorsRead().filter((op) => !recorded.has(nameOf({ op })))).toEqual([]);
});

describe('finding the files', () => {
  const name = 'gluon_classifier';
  const [symbol, params, others] = [bytesOf(name, SYMBOL), bytesOf(name, PARAMS), bytesOf('dense', PARAMS)];
  const expectClassifier = (model) => expectCaseResults(readCase('mxnet', name), (feeds) => runReference(model, feeds));

  test.each([PARAMS, 'model', ''])("from the path '%s'", async (file) =>
    expectClassifier(await load(fixture('mxnet', name, file))),
  );

  test('the last epoch is read, and named', async () => {
    const model = await load({ 'a-symbol.json': symbol, 'a-9.params': others, 'a-0010.params': params });
    expect(messagesOf(model)).toContain("'a-0010.params'");
    await expectClassifier(model);
  });

  test('names need not match', async () => {
    await expectClassifier(await load({ 'deploy.json': symbol, 'iter_1000.params': params }));
    await expectClassifier(await load(symbol, { weights: params }));
  });

  test('missing weights do not become inputs', async () => {
    await expect(load(symbol)).rejects.toThrow(/no parameter file.*net_conv0_weight.*`weights`/s);
    await expect(load(symbol, { weights: others })).rejects.toThrow(/lacks 'net_conv0_weight'/);
    await expect(load(params)).rejects.toThrow(/-symbol.json, is missing/);
  });

  test.each([
    [{ __shape__: '(300, 0)' }, /is float32\[300, \?\] in the graph, and float32\[\d+, \d+\] in the weights/],
    [{ __dtype__: '1' }, /is float64\[.*\] in the graph, and float32\[.*\] in the weights/],
  ])('weights that their variable does not describe are refused (%#)', async (declared, message) => {
    const graph = graphOf(name);
    const variable = graph.nodes.findLast((node) => node.name.endsWith('weight'));
    Object.assign(variable.attrs, declared);
    await expect(load(encode(graph), { weights: params })).rejects.toThrow(message);
  });

  test('weights of another size are refused', async () => {
    const graph = graphOf(name);
    graph.nodes.find(({ op }) => op === 'Convolution').attrs.num_filter = '5';
    await expect(load(encode(graph), { weights: params })).rejects.toThrow(/conv0.*where its attributes give/);
  });
});

describe('inputs and outputs', () => {
  test.each([
    ['gluon_classifier', ['data: float32[N, 3, H, W]']],
    ['channels_last', ['x: float32[N, H, W, 3]']],
    ['gluon_tagger', ['data: float32[N, T]']],
    ['fused_gru', ['x: float32[T, N, 4]', 'gru_h: float32[6, gru_h_N, 3]']],
  ])('the weights of %s imply its inputs', async (name, inputs) =>
    expect(inputsOf(await load(fixture('mxnet', name)))).toEqual(inputs),
  );

  test('a saved shape serves where nothing else does, and gives way to the user', async () => {
    const saved = { __shape__: '(0, 4)', __dtype__: '4' };
    expect(inputsOf(await chain([['abs']], {}, saved))).toEqual(['x: int32[?, 4]']);
    expect(inputsOf(await chain([['abs']], { shapes: { x: [5] } }, saved))).toEqual(['x: int32[5]']);
  });

  test('a shape that nothing implies is asked for', () =>
    expect(chain([['relu']], {})).rejects.toMatchObject({
      code: 'unknown-rank',
      hint: expect.stringContaining('`shapes: { x: '),
    }));

  test('where the shape that was worked out does not fit, it is asked for', async () => {
    const graph = graphOf('version_0_11');
    graph.nodes.find(({ op }) => op === 'BatchNorm').attr = { axis: '4' };
    await expect(load(encode(graph), { weights: bytesOf('version_0_11', PARAMS) })).rejects.toThrow(/'data'.*`shapes`/);
  });

  test('a graph cut in two gives the same result', async () => {
    const [{ path, sets }, cut] = [readCase('mxnet', 'gluon_classifier'), 'net_pool0_fwd_output'];
    const middle = await runReference(await load(path, { outputs: [cut] }), sets[0].in);
    const rest = await load(path, { inputs: [cut] });
    expect(inputsOf(rest)).toEqual([`${cut}: float32[N, 4, H, W]`]);
    expectClose(Object.values(await runReference(rest, middle))[0], Object.values(sets[0].out)[0]);
    await expect(load(path, { outputs: ['net_pool0'] })).rejects.toThrow(/no tensor.*net_pool0_fwd_output/s);
  });
});

describe('what is not read', () => {
  test('every unknown operator is listed, with those in a loop that is out of reach', async () => {
    const graph = graphOf('foreach');
    graph.nodes.find(({ op }) => op === '_mul_scalar').op = 'Custom';
    graph.nodes.find(({ op }) => op === '_foreach').subgraphs[0].nodes.find(({ op }) => op === 'tanh').op = 'gamma';
    const weights = bytesOf('foreach', PARAMS);
    await expect(load(encode(graph), { ...readCase('mxnet', 'foreach').options, weights })).rejects.toThrow(
      /Custom.*gamma/s,
    );
  });

  test.each([
    ['Dropout', { mode: 'always' }, /mode='always'/],
    ['relu', { gain: '2' }, /gain=2/],
    ['SliceChannel', { num_outputs: '1000000000' }, /'num_outputs' is 1000000000/],
    ['SliceChannel', { num_outputs: '3' }, /no 3 equal parts/],
    ['Reshape', { shape: '(0, 0, 0)' }, /more than 2 axes/],
    ['Reshape', { shape: '(0, two)' }, /'shape' must be of kind ints/],
    ['elemwise_add', {}, /operand 1 is missing/],
  ])('%s with %j', (op, attrs, message) => expect(chain([[op, attrs]])).rejects.toThrow(message));

  test('a size left to be inferred is never taken for 1', async () => {
    const zeros = { op: '_ones', name: 'ones', attrs: { shape: '(0, 3)' }, inputs: [] };
    const total = { op: 'sum', name: 'total', inputs: [[0, 0]] };
    for (const head of [0, 1])
      await expect(load(encode({ nodes: [zeros, total], heads: [[head, 0]] }))).rejects.toThrow(/cannot be inferred/);
  });
});

describe('damaged files', () => {
  /** Loads, and reads every weight. It may succeed, but only our own errors may stop it. */
  async function attempt(name, files) {
    const { options } = readCase('mxnet', name);
    try {
      const model = await load({ [SYMBOL]: bytesOf(name, SYMBOL), [PARAMS]: bytesOf(name, PARAMS), ...files }, options);
      for (const node of model.graph.allNodes()) node.attrs.value?.data;
      return true;
    } catch (error) {
      if (!(error instanceof UnspoolError) || error.code === 'internal') throw error;
      return false;
    }
  }

  test.each([SYMBOL, PARAMS])('%s, cut off anywhere', async (file) => {
    const bytes = bytesOf('version_0_8', file);
    for (let end = 0; end < bytes.length; end += Math.ceil(bytes.length / 40))
      expect(await attempt('version_0_8', { [file]: bytes.subarray(0, end) }), `at ${end}`).toBe(false);
  });

  test.each(['version_0_11', 'sparse_parameters'])('the parameters of %s, with a byte changed', async (name) => {
    const bytes = bytesOf(name, PARAMS);
    const outcomes = new Set();
    for (let at = 0; at < Math.min(bytes.length, 360); at += 3)
      outcomes.add(await attempt(name, { [PARAMS]: bytes.with(at, 0xf1) }));
    expect(outcomes).toEqual(new Set([true, false]));
  });

  test.each(['foreach', 'fused_lstm'])('the graph of %s, with a value changed', async (name) => {
    const text = JSON.stringify(graphOf(name));
    const replacements = ['null', '-1', '"-1"', '"(9, 9)"', '[]', '{}', '"1e99"'];
    const values = [...text.matchAll(/(?<=[:,[])("[^"]*"(?!:)|\d+)/g)];
    let refused = 0;
    for (const [i, { 0: value, index }] of values.entries()) {
      const changed = text.slice(0, index) + replacements[i % replacements.length] + text.slice(index + value.length);
      if (!(await attempt(name, { [SYMBOL]: new TextEncoder().encode(changed) }))) refused++;
    }
    expect(refused).toBeGreaterThan(values.length / 3);
  });
});

import { expect, test } from 'vitest';
import { load, runReference, toOnnx } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { expectClose } from '../../support/graphs.ts';
import { runInOnnxruntime } from '../../support/onnxruntime.ts';

const open = (path, options = {}) => load(fixture('tensorflow', path), options);
const names = (ports) => ports.map(({ name }) => name);
const messages = ({ notices }) => notices.map(({ message }) => message).join('\n');
const failure = (code, text) => ({ code, message: expect.stringMatching(text) });

test.each(['', 'checkpoint', 'model-2', 'model-2.meta', 'model-2.index', 'model-2.data-00001-of-00002'])(
  "a checkpoint is found from '%s'",
  async (name) => {
    const model = await open(`training_checkpoint/${name}`);
    await expectCaseResults(readCase('tensorflow', 'training_checkpoint'), (feeds) => runReference(model, feeds));
  },
);

test('what was found is said', async () => {
  expect(messages(await open('training_checkpoint'))).toMatch(/outputs .* 'probabilities:0'\..*\n.*inputs .* 'x:0'\./);
  expect(messages(await open('keras_with_table'))).toBe('');
});

test('a cut keeps the names as typed, and its two halves make the whole', async () => {
  const { sets, path } = readCase('tensorflow', 'training_checkpoint');
  const front = await load(path, { inputs: ['x:0'], outputs: ['Relu'] });
  const back = await load(path, { inputs: ['Relu'], outputs: ['probabilities'] });
  const { probabilities } = await runReference(back, await runReference(front, sets[0].in));
  expectClose(probabilities, sets[0].out['probabilities:0']);
  expect((await toOnnx(back)).report.inputs).toEqual([{ name: 'Relu', type: 'float32[?, 4]' }]);
});

test('one output of a signature leaves out what the others need', async () => {
  const { report } = await toOnnx(await open('functions', { outputs: ['chosen'] }));
  expect(names(report.outputs)).toEqual(['chosen']);
  expect(report.operators).not.toHaveProperty('Loop');
});

test('tags are a set, and a lone signature needs no name', async () => {
  const model = await open('saved_model_1/model', { tag: 'gpu,eval' });
  const { y } = await runReference(model, { x: { data: Float32Array.of(1, -2, 3), dims: [1, 3] } });
  expect([...y.data]).toEqual([-1, 2, -3]);
});

test('a placeholder keeps its default unless it is named, pinned or told not to', async () => {
  const { path, sets } = readCase('tensorflow', 'training_switch');
  const [{ in: feeds, out }] = sets;
  const doubled = { ...out['y:0'], data: out['y:0'].data.map((y) => 2 * y) };
  const gain = { data: Float32Array.of(4), dims: [] };
  const run = async (options, extra = {}) =>
    (await runReference(await load(path, options), { ...feeds, ...extra }))['y:0'];
  expectClose(await run({ pins: { gain: 4 } }), doubled);
  expectClose(await run({ inputs: ['x:0', 'gain'] }, { gain }), doubled);
  expectClose(await run({ ignoreDefaults: ['gain'] }, { 'gain:0': gain }), doubled);
  expectClose(await run({ inputs: ['x:0', 'gain'], useDefaults: ['gain'] }), out['y:0']);
  expectClose(
    await run({ inputs: ['x:0', 'training'] }, { training: { data: Uint8Array.of(0), dims: [] } }),
    out['y:0'],
  );
});

test('inputs and outputs can be renamed, and laid out as NCHW', async () => {
  const { path, sets } = readCase('tensorflow', 'training_switch');
  const channelsFirst = ({ type, data, dims: [n, h, w, c] }) => ({
    type,
    dims: [n, c, h, w],
    data: data.map((_, i) => data[i - (i % (c * h * w)) + (i % (h * w)) * c + (Math.floor(i / (h * w)) % c)]),
  });
  const options = { renameInputs: ['image'], renameOutputs: ['map'], inputsAsNchw: ['x'], outputsAsNchw: ['map'] };
  const { map } = await runInOnnxruntime(await load(path), { image: channelsFirst(sets[0].in['x:0']) }, options);
  expectClose(map, channelsFirst(sets[0].out['y:0']));
});

test.each([
  [{ renameInputs: ['a'] }, 'usage', /2 inputs, and you give 1 name.*\n.*'x:0', 'n:0'/],
  [{ renameOutputs: ['a', 'x:0'] }, 'usage', /a name of its own/],
  [{ inputsAsNchw: ['z'] }, 'unknown-name', /no input 'z'/],
  [{ outputsAsNchw: ['h'] }, 'invalid-input', /only four axes/],
])('%j is refused', async (options, code, text) => {
  const model = await open('nested_frames/model.pb', { inputs: ['x:0', 'n:0'] });
  await expect(toOnnx(model, options)).rejects.toMatchObject(failure(code, text));
});

test.each([
  ['nested_frames/model.pb', { outputs: ['grwn'] }, 'unknown-name', /nearest names are 'grown'/],
  ['nested_frames/model.pb', { inputs: ['x:1'] }, 'unknown-name', /no result 'x:1'/],
  ['nested_frames/model.pb', { outputs: ['while/add'] }, 'unsupported', /cannot be cut inside a loop/],
  ['nested_frames/model.pb', { useDefaults: ['n'] }, 'unknown-name', /not a PlaceholderWithDefault/],
  ['assignments/model', { outputs: ['cond/ReadVariableOp'] }, 'unsupported', /inside a branch that assigns/],
  ['cut_past_decoding/model.pb', {}, 'unsupported', /DecodeWav.*\n.*`inputs: \['decoded:0'\]`$/],
  ['graph_with_checkpoint/model.pb', {}, 'needs-constant', /not frozen.*`weights`/],
  ['graph_with_checkpoint/weights.index', {}, 'io', /'weights.meta' is missing/],
  ['saved_model_1/model', {}, 'unknown-name', /'echo', 'scores'.*`signature`/],
  ['saved_model_1/model', { tag: 'train' }, 'unknown-name', /'serve', 'eval,gpu'.*`tag`/],
  ['no_signature', {}, 'unknown-name', /2 traces\n.*`concreteFunction`/],
  ['../tensorflow-parts/custom_operators', {}, 'unsupported', /Qr.*\n.*Dawsn/],
])('%s with %j says what is wrong', async (path, options, code, text) => {
  await expect(open(path, options)).rejects.toMatchObject(failure(code, text));
});

test('a placeholder that an old graph calls a scalar takes the shape that it is given', async () => {
  const graph = (op, version = '') =>
    new TextEncoder().encode(`
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {} } } }
      node { name: "y" op: "${op}" input: ["x", "x"] } ${version}`);
  const typeIn = async (source, shapes) => (await toOnnx(await load(source, { shapes }))).report.inputs[0].type;
  expect(await typeIn(graph('Add'))).toBe('float32[]');
  expect(await typeIn(graph('Add'), { x: [2, 3] })).toBe('float32[2, 3]');
  expect(await typeIn(graph('MatMul'), { 'x:0': [2, 2] })).toBe('float32[2, 2]');
  expect(await typeIn(graph('MatMul'))).toBe('float32[?, ?]');
  await expect(typeIn(graph('Add', 'versions { producer: 27 }'), { x: [2, 3] })).rejects.toThrow(/does not fit/);
});

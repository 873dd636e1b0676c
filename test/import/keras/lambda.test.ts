import { readFileSync } from 'node:fs';
import { unzipSync } from 'fflate';
import { describe, expect, test } from 'vitest';
import { MINORS } from '../../../src/codec/python/opcode-table.ts';
import { load, runReference } from '../../../src/node/index.ts';
import { BYTECODE, lambdaModel } from '../../support/bytecode.mjs';
import { expectCaseResults, readCase } from '../../support/cases.ts';

/** The files of a recorded model, with each function as another Python compiled it. */
function recompiled(path, codes) {
  const files = unzipSync(readFileSync(path));
  const model = JSON.parse(Buffer.from(files['config.json']).toString());
  const lambdas = model.config.layers.filter(({ class_name }) => class_name === 'Lambda');
  expect(lambdas.length).toBeGreaterThan(5);
  // The text is edited, since writing it again would turn 3.0 into 3.
  const saved = lambdas.map(({ config }) => JSON.stringify(config.function).match(/"[\w+/=\\]{60,}"/)[0]);
  const text = saved.reduce(
    (json, code, i) => json.replace(code, JSON.stringify(codes[lambdas[i].name])),
    Buffer.from(files['config.json']).toString(),
  );
  return { ...files, 'config.json': Buffer.from(text) };
}

test('every Python that is read has been recorded', () => {
  expect(Object.keys(BYTECODE)).toEqual(MINORS.map((minor) => `3.${minor}`));
});

describe.each(Object.entries(BYTECODE))('bytecode of Python %s', (_, codes) => {
  test.each(['k2.22_lambdas', 'k3.16_lambdas'])('gives what Keras gave in %s', async (name) => {
    const recorded = readCase('keras', name);
    const model = await load(recompiled(recorded.path, codes));
    await expectCaseResults(recorded, (feeds) => runReference(model, feeds));
  });

  test.each([
    ['branch', /the instruction POP_JUMP_(FORWARD_)?IF_FALSE/],
    ['comprehension', /the instruction (LOAD_CLOSURE|MAKE_CELL|GET_ITER|LOAD_FAST_AND_CLEAR)/],
    ['helper', /the global 'preprocess'/],
    ['system', /calls 'tf\.io\.read_file'/],
    ['equality', /applies == to a tensor and 0/],
    ['open_size', /the static size of an open axis/],
    ['mixture', /mixes types in \*/],
  ])('is refused for a %s', (name, message) => expect(load(lambdaModel(codes[name]))).rejects.toThrow(message));
});

const codes = BYTECODE['3.6'];

test('the bytes may be saved as characters, as Keras 2.0 did', async () => {
  const model = await load(lambdaModel(atob(codes.root), { version: '2.0.4' }));
  const x = { type: 'float32', dims: [1, 4, 6], data: new Float32Array(24).fill(9).fill(-1, 1) };
  expect([...runReference(model, { x }).f.data.slice(0, 2)]).toEqual([3, 0]);
});

test.each([
  ['root', '3.16.0', /whether K is keras\.ops/],
  ['resize', '2.15.0', /whether tf is TensorFlow 1 or 2/],
])('the module behind a name is not guessed: %s', async (name, version, message) => {
  const file = lambdaModel(codes[name], { version });
  await expect(load(file)).rejects.toThrow(message);
  expect((await load(file, { accept: ['assumed-module'] })).notices).toMatchObject([{ code: 'assumed-module' }]);
});

test('a function that mixes rows is not given the steps of a TimeDistributed as one batch', async () => {
  const wrap = (layer) => ({ class_name: 'TimeDistributed', config: { name: 'steps', trainable: true, layer } });
  await expect(load(lambdaModel(codes.rows, { version: '3.16.0', wrap }))).rejects.toThrow(/element by element/);
});

test('bytes that no Python 3 wrote are named as such', async () => {
  await expect(load(lambdaModel(codes.root.slice(0, 40)))).rejects.toThrow(/damaged, or is not from Python 3\.5 to/);
});

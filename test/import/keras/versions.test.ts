import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { readAll, sourceOf } from '../../../src/base/bytes.ts';
import { openZip } from '../../../src/codec/zip.ts';
import { inspect, load, runReference } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';

const loadApart = (name, options = {}) =>
  load(readCase('keras-files', name).path, { weights: fixture('keras-files', name, 'model.weights.h5'), ...options });

const expectRecorded = (name, model) =>
  expectCaseResults(readCase('keras-files', name), (feeds) => runReference(model, feeds));

describe('an architecture that names no version', () => {
  test.each(['k3.15_stack_apart', 'k3.16_stack_apart', 'k3.15_sequential_apart', 'k3.16_sequential_apart'])(
    'is read as its spelling shows: %s',
    async (name) => expectRecorded(name, await loadApart(name)),
  );

  test('asks for the version where that decides a result', async () => {
    const name = 'k3.8_attention_apart';
    await expect(loadApart(name)).rejects.toThrow(/which Keras wrote it \(3\.4 to 3\.8\).*\n.*`kerasVersion`/);
    expect(inspect(await loadApart(name, { keepBlocked: true })).obstacles.read).toHaveLength(1);
    await expectRecorded(name, await loadApart(name, { kerasVersion: '3.8' }));
  });

  test('takes the version of its weights', async () => {
    const { path } = readCase('keras', 'k3.8_early_masks');
    const architecture = Buffer.from(readAll(await openZip(sourceOf(readFileSync(path))).open('config.json')));
    const model = await load(architecture, { weights: path });
    await expectCaseResults(readCase('keras', 'k3.8_early_masks'), (feeds) => runReference(model, feeds));
  });
});

test('a version that is none, or that the file denies, is a wrong call', async () => {
  const { path } = readCase('keras', 'k3.16_stateful');
  await expect(load(path, { kerasVersion: 'new' })).rejects.toMatchObject({ code: 'usage' });
  await expect(load(path, { kerasVersion: '3.8' })).rejects.toThrow(/Keras 3\.16\.0 wrote it, and not 3\.8/);
});

describe('a file that names no modules', () => {
  const saved = (keras_version, layer) => {
    const input = { class_name: 'InputLayer', config: { name: 'x', batch_input_shape: [null, 3] } };
    return Buffer.from(JSON.stringify({ class_name: 'Sequential', config: { layers: [input, layer] }, keras_version }));
  };

  test.each([
    ['2.15.0', 'Softmax', {}, "always saves 'axis'"],
    ['2.15.0', 'Dropout', { keep: 0.5 }, "always saves 'rate'"],
    ['2.2.4', 'LayerNormalization', { epsilon: 1e-6 }, "always saves 'axis'"],
    ['2.8.0', 'UnitNormalization', { axis: -1 }, 'came with Keras 2.9'],
    ['2.15.0', 'RMSNormalization', { axis: -1, epsilon: 1e-6 }, 'came with Keras 3.0'],
  ])("from Keras %s holds someone's own %s", async (version, class_name, settings, sign) => {
    const file = saved(version, { class_name, config: { name: 'y', ...settings } });
    await expect(load(file)).rejects.toThrow(new RegExp(`custom layer.*${sign}`));
  });

  test('may hold a Rescaling with no offset, as TensorFlow 2.2 saves it', async () => {
    const model = await load(saved('2.3.0-tf', { class_name: 'Rescaling', config: { name: 'y', scale: 0.5 } }));
    const x = { type: 'float32', data: Float32Array.of(2, 4, 6), dims: [1, 3] };
    expect([...runReference(model, { x }).y.data]).toEqual([1, 2, 3]);
  });

  test("holds someone's own activation, where its Keras had none of that name", async () => {
    const layer = { class_name: 'Activation', config: { name: 'y', activation: 'gelu' } };
    await expect(load(saved('2.2.4', layer))).rejects.toThrow(
      /'gelu' is custom.*\n.*`accept: \['assumed-activation'\]`/,
    );
    expect((await load(saved('2.2.4', layer), { accept: ['assumed-activation'] })).notices).toHaveLength(1);
    expect((await load(saved('2.4.0', layer))).notices).toEqual([]);
  });
});

import { describe, expect, test } from 'vitest';
import { modelIn } from '../../../src/api/handles.ts';
import { range, sum } from '../../../src/base/arrays.ts';
import { compile, load, runReference } from '../../../src/node/index.ts';
import { readCase } from '../../support/cases.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const ENGINES = {
  reference: async (model) => (feeds) => runReference(model, feeds),
  onnxruntime: (model) => onnxruntimeRunner(modelIn(model), {}, 'all'),
  async wasm(model) {
    const compiled = await compile(model);
    return (feeds) => compiled.run(feeds);
  },
};

const meanOf = (values) => sum(values) / values.length;

function describeDraws({ data }) {
  const values = [...data];
  const mean = meanOf(values);
  const levels = [...new Set(values.map((value) => value.toFixed(4)))].sort();
  // The three axes after the batch have 4 elements each.
  const sharesDraws = (stride) =>
    values.every((value, i) => Math.floor(i / stride) % 4 === 0 || value === values[i - stride]);
  return {
    mean,
    spread: Math.sqrt(meanOf(values.map((value) => (value - mean) ** 2))),
    pattern: { levels: levels.length > 2 ? 'many' : levels, shared: range(3).map((axis) => sharesDraws(4 ** axis)) },
  };
}

describe('layers that are called with training=True', () => {
  const { path, sets } = readCase('keras-files', 'k3.16_noise');
  const [{ in: feeds, out: recorded }] = sets;

  test.each(Object.keys(ENGINES))("draw from Keras's distributions, afresh in each call: %s", async (engine) => {
    const run = await ENGINES[engine](await load(path));
    const first = structuredClone(await run(feeds));
    const second = await run(feeds);
    for (const [name, draws] of Object.entries(recorded)) {
      const want = describeDraws(draws);
      const got = describeDraws(first[name]);
      expect(got.pattern, name).toEqual(want.pattern);
      // The layer with the fewest draws has 192, so this is over six standard errors.
      expect(Math.abs(got.mean - want.mean), name).toBeLessThan(want.spread / 1.5);
      expect(Math.abs(got.spread / want.spread - 1), name).toBeLessThan(0.12);
      expect(second[name].data, name).not.toEqual(first[name].data);
    }
    // These two read one tensor at one rate, and must not share their draws.
    const droppedBy = ({ data }) => [...data].map((value) => value <= 0);
    expect(droppedBy(first.plain)).not.toEqual(droppedBy(first.alpha));
  });

  const trained = (class_name, settings, shape) => {
    const layers = [
      { class_name: 'InputLayer', name: 'x', config: { batch_input_shape: shape } },
      { class_name, name: 'y', config: settings, inbound_nodes: [[['x', 0, 0, { training: true }]]] },
    ];
    const config = { layers, input_layers: [['x', 0, 0]], output_layers: [['y', 0, 0]] };
    return Buffer.from(JSON.stringify({ class_name: 'Functional', config, keras_version: '2.15.0' }));
  };

  test('need leave to drop a seed', async () => {
    const file = trained('Dropout', { rate: 0.5, seed: 1 }, [null, 3]);
    await expect(load(file)).rejects.toThrow(/`accept: \['random-seed'\]`/);
    expect((await load(file, { accept: ['random-seed'] })).notices).toMatchObject([{ code: 'random-seed' }]);
  });

  test('are refused where we lack what they then do', async () => {
    const file = trained('RandomFlip', { mode: 'horizontal' }, [null, 3, 3, 1]);
    await expect(load(file)).rejects.toThrow(/augmentation is not supported under training=True/);
    const recurrent = readCase('keras-files', 'k2.22_recurrent_dropout');
    await expect(load(recurrent.path)).rejects.toThrow(/dropout of a recurrent layer is not supported under training/);
  });
});

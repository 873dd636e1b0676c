import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { unzipSync, zipSync } from 'fflate';
import { describe, expect, onTestFinished, test } from 'vitest';
import { modelIn } from '../../../src/api/handles.ts';
import { load, runReference } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { expectClose } from '../../support/graphs.ts';
import { runInOnnxruntime } from '../../support/onnxruntime.ts';

const expectResults = (recorded, model) => expectCaseResults(recorded, (feeds) => runReference(model, feeds));

const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder)
      .filter((name) => name !== 'assets')
      .map((name) => [name, readFileSync(join(folder, name))]),
  );

const reversed = (json) =>
  json && typeof json === 'object' && !Array.isArray(json) ? Object.fromEntries(Object.entries(json).reverse()) : json;

/** The same JSON as editors and Windows may save it. */
const VARIANTS = {
  'with a byte-order mark and CRLF': (text) =>
    Buffer.from(`\ufeff${JSON.stringify(JSON.parse(text), null, 2).replaceAll('\n', '\r\n')}`),
  'with its keys reordered': (text) => Buffer.from(JSON.stringify(JSON.parse(text, (_, item) => reversed(item)))),
};

describe.each(Object.entries(VARIANTS))('JSON %s', (_, rewrite) => {
  test.each([
    ['tfjs_differences', '.'],
    ['k3.16_sharded', 'model'],
  ])('%s', async (name, folder) => {
    const files = Object.entries(filesIn(fixture('keras', name, folder)));
    const changed = files.map(([path, bytes]) => [path, path.endsWith('.json') ? rewrite(String(bytes)) : bytes]);
    await expectResults(readCase('keras', name), await load(Object.fromEntries(changed)));
  });
});

test('TF.js weights are found under the scopes that TensorFlow has numbered', async () => {
  const files = filesIn(fixture('keras', 'tfjs_differences', '.'));
  const json = JSON.parse(String(files['model.json']));
  for (const weight of json.weightsManifest[0].weights) weight.name = weight.name.replace(/\/\w+$/, '_7$&');
  const model = await load({ ...files, 'model.json': Buffer.from(JSON.stringify(json)) });
  await expectResults(readCase('keras', 'tfjs_differences'), model);
});

test.each([
  ['tfjs_differences', '.', 'group1-shard2of2.bin'],
  ['k3.16_sharded', 'model', 'model_00001.weights.h5'],
])('a missing shard of %s is named', async (name, folder, shard) => {
  const { [shard]: _, ...rest } = filesIn(fixture('keras', name, folder));
  await expect(load(rest)).rejects.toThrow(`'${shard}' belongs to the model and is missing`);
});

describe.each([
  ['k2.22_apart', 'weights.h5'],
  ['k3.16_apart', 'model.weights.h5'],
])('an architecture and its weights, apart: %s', (name, file) => {
  const [recorded, weights] = [readCase('keras-files', name), fixture('keras-files', name, file)];

  test('load together', async () => expectResults(recorded, await load(recorded.path, { weights })));

  test('are found side by side, unless two files would fit', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'unspool-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    copyFileSync(recorded.path, join(folder, 'net.json'));
    copyFileSync(weights, join(folder, 'net_weights.h5'));
    await expectResults(recorded, await load(join(folder, 'net.json')));
    await expectResults(recorded, await load(join(folder, 'net_weights.h5')));
    copyFileSync(weights, join(folder, 'net.h5'));
    await expect(load(join(folder, 'net.json'))).rejects.toThrow(/no weights/);
  });

  test('load where the architecture was dumped as a string', async () => {
    const quoted = Buffer.from(JSON.stringify(readFileSync(recorded.path, 'utf8')));
    await expectResults(recorded, await load(quoted, { weights }));
  });

  test('each alone is named for what it is', async () => {
    await expect(load(readFileSync(recorded.path))).rejects.toThrow(/no weights\n.*`weights`/);
    await expect(load(readFileSync(weights))).rejects.toThrow(/only weights/);
  });

  test("another model's weights are refused", async () => {
    const other = fixture('keras', 'k3.16_stateful', 'model.keras');
    await expect(load(recorded.path, { weights: other })).rejects.toThrow(/may belong to another model/);
  });
});

describe.each(['k2.22_custom', 'k3.16_custom'])('custom layers: %s', (name) => {
  const recorded = readCase('keras-files', name);
  const Gate = {
    weights: ['scale'],
    sublayers: () => ({ inner: { class_name: 'Dense', config: { units: 3, activation: 'sigmoid' } } }),
    build: ({ inputs: [x], weights, config, op, call }) =>
      op('Max', [op('Mul', [op('Mul', [call('inner', x), x]), weights.scale]), config.floor]),
  };
  const double = { build: ({ inputs: [x], op }) => op('Mul', [x, 2]) };

  test('are listed, with the way out', async () => {
    const listed = /'tower\/gate'.*Gate' is a custom layer.*model\.export\('saved_model'\)/s;
    await expect(load(recorded.path)).rejects.toThrow(listed);
  });

  test('can be registered', async () => {
    await expectResults(recorded, await load(recorded.path, { layers: { 'Demo>Gate': Gate, double } }));
  });

  test('can be cut around', async () => {
    const before = await load(recorded.path, { outputs: ['stem'] });
    expect([before.inputs, before.outputs]).toMatchObject([[{ name: 'x' }], [{ name: 'stem' }]]);
    const after = await load(recorded.path, { inputs: ['double'], shapes: { double: ['N', 3] } });
    expect([after.inputs, after.outputs]).toMatchObject([[{ name: 'double' }], [{ name: 'head' }]]);
    await expect(load(recorded.path, { outputs: ['stew'] })).rejects.toThrow(/no layer 'stew'\n.*'stem'/);
  });
});

test("an archive's members may come in any order", async () => {
  const recorded = readCase('keras', 'k3.16_defaults');
  const members = { 'notes.txt': new Uint8Array(9000), ...unzipSync(readFileSync(recorded.path)) };
  await expectResults(recorded, await load(zipSync(members, { level: 0 })));
});

describe('a cut after a masking layer', () => {
  const { path, sets } = readCase('keras-files', 'k3.16_cut');

  test('takes the mask as an input', async () => {
    const model = await load(path, { inputs: ['frames'], outputs: ['steps'] });
    expect(model.inputs).toMatchObject([{ name: 'frames' }, { name: 'frames_mask' }]);
    for (const { frames, steps } of sets.map((set) => set.out)) {
      const data = Uint8Array.from({ length: frames.data.length / 2 }, (_, step) => frames.data[2 * step] !== 0);
      const frames_mask = { type: 'bool', data, dims: frames.dims.slice(0, 2) };
      expectClose(runReference(model, { frames, frames_mask }).steps, steps);
    }
  });

  test('does without a mask that no output depends on', async () => {
    expect((await load(path, { inputs: ['frames'], outputs: ['rows'] })).inputs).toMatchObject([{ name: 'frames' }]);
  });
});

test('16-bit layers go unrounded only where that is accepted', async () => {
  const { path, sets } = readCase('keras', 'k3.16_half_rounding');
  const model = await load(path, { accept: ['wider-floats'] });
  expect(model.notices).toMatchObject([{ code: 'wider-floats' }]);
  expectClose(runReference(model, sets[0].in)[model.outputs[0].name], sets[0].in.x, { atol: 1e-3 });
});

describe('an architecture', () => {
  const sequential = (...layers) => {
    const input = { class_name: 'InputLayer', config: { name: 'x', batch_input_shape: [null, 3] } };
    return Buffer.from(
      JSON.stringify({ class_name: 'Sequential', config: [input, ...layers], keras_version: '2.2.4' }),
    );
  };

  test('has a setting or an activation that is not understood named', async () => {
    const odd = { class_name: 'Flatten', config: { name: 'flat', order: 'F' } };
    await expect(load(sequential(odd))).rejects.toThrow(/'flat'.*order="F" is not supported/);
    const custom = { class_name: 'Activation', config: { name: 'act', activation: 'snake' } };
    await expect(load(sequential(custom))).rejects.toThrow(/activation 'snake' is custom/);
  });

  test("does not take someone's own class for the built-in one of its name", async () => {
    await expect(load(sequential({ class_name: 'Flatten', module: 'mine', config: {} }))).rejects.toThrow(
      /custom layer/,
    );
  });
});

test('the state of a stateful layer is among the outputs of its ONNX', async () => {
  const { path, sets } = readCase('keras', 'k3.16_stateful');
  const results = await runInOnnxruntime(modelIn(await load(path)), sets[0].in);
  expect(Object.keys(results).slice(-3)).toEqual(['state_out.0', 'state_out.1', 'state_out.2']);
});

test.each([
  ['keras', 'k3.16_stateful'],
  ['keras', 'k2.22_cudnn'],
])('a file that is cut off or damaged gets one of our errors: %s/%s', async (family, name) => {
  const bytes = readFileSync(readCase(family, name).path);
  for (let step = 1; step < 40; step++) {
    const at = Math.floor((bytes.length * step) / 40);
    await expect(load(bytes.subarray(0, at))).rejects.toMatchObject({ name: 'UnspoolError' });
    const outcome = await load(Buffer.from(bytes).fill(0xfe, at, at + 16)).catch((error) => error);
    expect(outcome.inputs ?? outcome.code).toBeDefined();
  }
});

test('attention that was quantised, of which the file says nothing, is refused for that', async () => {
  const { path } = readCase('keras-files', 'k3.16_quantised_attention');
  await expect(load(path)).rejects.toThrow(/the weights are quantised, and the file does not say how/);
});

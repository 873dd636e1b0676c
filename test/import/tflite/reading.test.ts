import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { modelIn } from '../../../src/api/handles.ts';
import { sourceOf } from '../../../src/base/bytes.ts';
import { UnspoolError } from '../../../src/base/errors.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { TfliteFile } from '../../../src/codec/tflite/file.ts';
import { load, runReference, toOnnx } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { expectClose } from '../../support/graphs.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const pathOf = (name) => fixture('tflite', name, 'model.tflite');
const namesOf = (ports) => ports.map(({ name }) => name);
const messagesOf = ({ notices }) => notices.map(({ message }) => message).join('\n');

describe('entry points', () => {
  test('serving_default is read, and the other signatures are named', async () => {
    const model = await load(pathOf('signatures'));
    expect([namesOf(model.inputs), namesOf(model.outputs)]).toEqual([['x'], ['doubled']]);
    expect(messagesOf(model)).toContain("'grow'");
  });

  test('a mistyped signature or tensor gets the choices', async () => {
    await expect(load(pathOf('signatures'), { signature: 'grew' })).rejects.toThrow(/no signature 'grew'.*'grow'/s);
    await expect(load(pathOf('products'), { outputs: ['CONV_3D'] })).rejects.toThrow(/no tensor.*'CONV_3D_23'/s);
  });

  test('a cut keeps only what lies between its ends', async () => {
    const [{ out }] = readCase('tflite', 'products').sets;
    const model = await load(pathOf('products'), { inputs: ['CONV_3D_23'], outputs: ['CONV_3D_TRANSPOSE_27'] });
    expect(namesOf(model.inputs)).toEqual(['CONV_3D_23']);
    const results = await runReference(model, { CONV_3D_23: out.CONV_3D_23 });
    expectClose(results.CONV_3D_TRANSPOSE_27, out.CONV_3D_TRANSPOSE_27);
  });

  test.each(['variables', 'svdf'])('a cut of %s keeps the assignments that its output depends on', async (name) => {
    const [set] = readCase('tflite', name).sets;
    const last = namesOf((await load(pathOf(name), { resetState: true })).outputs).at(-1);
    const results = await runReference(await load(pathOf(name), { outputs: [last] }), set.in);
    expectClose(results[last], set.out[last]);
  });

  /** The results of the last of two calls, with the state fed back. */
  async function secondCall(model, feeds) {
    const state = Object.entries(await runReference(model, feeds)).filter(([name]) => name.startsWith('state_out'));
    const fedBack = state.map(([name, value]) => [name.replace('_out', '_in'), value]);
    return runReference(model, { ...feeds, ...Object.fromEntries(fedBack) });
  }

  test.each(['variables', 'svdf', 'lstm_stack'])('a cut of %s keeps its state as the whole does', async (name) => {
    const [set] = readCase('tflite', name).sets;
    const whole = await secondCall(await load(pathOf(name)), set.in);
    for (const output of Object.keys(set.out)) {
      const cut = await load(pathOf(name), { outputs: [output] });
      expectClose((await runReference(cut, set.in))[output], set.out[output]);
      expectClose((await secondCall(cut, set.in))[output], whole[output]);
    }
  });

  test('a cut between two layers with state leaves out the first', async () => {
    const [set] = readCase('tflite', 'lstm_stack').sets;
    const [below, above] = [17, 32].map((index) => `UNIDIRECTIONAL_SEQUENCE_LSTM_${index}`);
    const model = await load(pathOf('lstm_stack'), { inputs: [below], outputs: [above] });
    expect(namesOf(model.inputs)).toEqual([below]);
    expectClose((await runReference(model, { [below]: set.out[below] }))[above], set.out[above]);
  });

  test('a variable tensor is fed as an input, and gives its last value as an output', async () => {
    const [set] = readCase('tflite', 'lstm_stack').sets;
    const { state33: last } = await runReference(await load(pathOf('lstm_stack'), { outputs: ['state33'] }), set.in);
    expectClose(last, Tensor.of('float32', last.dims, set.out.ADD_36.data.map(Math.tanh)));

    const fed = await load(pathOf('lstm_stack'), { inputs: ['state33'], outputs: ['ADD_34'] });
    const state33 = Tensor.of('float32', last.dims, set.out.ADD_34.data.map(Math.tanh));
    expectClose((await runReference(fed, { ...set.in, state33 })).ADD_34, set.out.ADD_36);
  });

  test('only variables become state', async () => {
    const states = async (name) =>
      namesOf(modelIn(await load(pathOf(name))).outputs).filter((port) => /^state_out/.test(port));
    expect([await states('variables'), await states('tables')]).toEqual([['state_out.0', 'state_out.1'], []]);
  });
});

describe('quantisation', () => {
  test('a LEAKY_RELU lies directly between conversions, where onnxruntime fuses it', async () => {
    const outputs = namesOf((await load(pathOf('rounding'))).outputs).filter((name) => name.startsWith('LEAKY_RELU'));
    const { report } = await toOnnx(await load(pathOf('rounding'), { outputs }));
    expect(Object.keys(report.operators).sort()).toEqual(['DequantizeLinear', 'LeakyRelu', 'QuantizeLinear']);
  });

  // Without the rounding between layers, a result drifts from the interpreter's by a few more steps.
  test.each([
    ['int8_per_channel', 3],
    ['int8_per_tensor', 3],
    ['int16', 4],
    ['uint8', 1],
    ['dynamic_range', 0.02],
    ['hybrid', 1e-5],
  ])('%s is computed in floats under dequantize', async (name, atol) => {
    const { bytes, report } = await toOnnx(await load(pathOf(name), { dequantize: true }));
    expect(Object.keys(report.operators).filter((type) => /quantize/i.test(type))).toEqual([]);
    await expectCaseResults({ ...readCase('tflite', name), atol }, await onnxruntimeRunner(bytes));
  });

  test('weights stay integers in the written file', async () => {
    const sizeOf = async (dequantize) =>
      (await toOnnx(await load(pathOf('int8_per_channel'), { dequantize }))).bytes.length;
    expect((await sizeOf(true)) - (await sizeOf(false))).toBeGreaterThan(4096);
  });
});

describe('what cannot be read', () => {
  test('every obstacle is listed at once, inside a loop that follows one too', async () => {
    const error = await load(fixture('refused.tflite')).catch((thrown) => thrown);
    expect(error.code).toBe('unsupported');
    for (const part of ['SecretSauce', 'FlexSvd', 'STABLEHLO_CBRT', 'activation TANH', 'no activation'])
      expect(error.message).toContain(part);
  });

  test('a file that is cut off says so', async () => {
    for (const name of ['sparse', 'signatures', 'appended_weights']) {
      const bytes = readFileSync(pathOf(name));
      for (const length of [8, 30, bytes.length >> 2, bytes.length >> 1, bytes.length - 12])
        await expect(load(bytes.subarray(0, length))).rejects.toThrow(/cut off/);
    }
  });

  test.each(['sparse', 'detection', 'variables', 'flex'])(
    '%s with a wrong byte loads, or gives our own error',
    async (name) => {
      const bytes = readFileSync(pathOf(name));
      const codes = new Set();
      for (let i = 0; i < 40; i++) {
        const damaged = new Uint8Array(bytes).with(8 + ((i * 7919 * 4) % (bytes.length - 8)), [255, 0, 3, 127][i % 4]);
        const error = await load(damaged).then(
          () => undefined,
          (thrown) => thrown,
        );
        if (error) expect(error).toBeInstanceOf(UnspoolError);
        codes.add(error?.code);
      }
      expect(codes).toContain('invalid-model');
      expect(codes).not.toContain('internal');
    },
  );

  test('tables that are shared without end are refused', () => {
    // Every subgraph is the one table, whose tensors are all one table. The words after the header are vtables.
    const count = 2000;
    const pointers = (to) => [count, ...Array.from({ length: count }, (_, i) => to + 4 * (count - i))];
    const [vtables, model] = [[0x0008_000a, 0, 4, 0x0008_0006, 4, 0x0004_0004], 32];
    const subgraph = model + 12 + 4 * count;
    const words = [model, 0, ...vtables, model - 8, 4, ...pointers(0), subgraph - 20, 4, ...pointers(0)];
    const bytes = new Uint8Array(Int32Array.from([...words, 4 * words.length - 28]).buffer);
    expect(() => new TfliteFile(sourceOf(bytes))).toThrow(/far more than it holds/);
  });
});

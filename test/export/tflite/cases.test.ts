// Models that their own frameworks recorded, written as TFLite.
import { expect, test } from 'vitest';
import { modelIn } from '../../../src/api/handles.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { load, runReference, toOnnx, toTflite } from '../../../src/node/index.ts';
import { fromOutput, toOutput } from '../../../src/pipelines/tensors.ts';
import { expectCaseResults, readCase } from '../../support/cases.ts';
import { argumentsFor, expectClose, modelOf } from '../../support/graphs.ts';
import { openersOf } from './support.ts';

async function written(path, options = {}) {
  const recorded = readCase(...path.split('/'));
  const [first] = recorded.sets;
  const shapes = options.micro && Object.fromEntries(Object.entries(first.in).map(([name, { dims }]) => [name, dims]));
  const result = await toTflite(await load(recorded.path, { ...recorded.options, ...(shapes && { shapes }) }), options);
  const held = { ...recorded, sets: options.micro ? [first] : recorded.sets };
  // Each set is the first call of a model that keeps state.
  for (const open of openersOf(result)) await expectCaseResults(held, async (feeds) => (await open())(feeds));
  return result.report;
}

test.each([
  'keras/k3.16_convolutions',
  'keras/k3.16_channels_first',
  'recurrences/no-steps-gru',
  'recurrences/teacher-fed-back',
  'recurrences/two-directions',
  'tflite/images',
  'tflite/products',
  'tflite/shapes',
  'tflite/suppression',
  'tflite/variables',
])('%s gives what was recorded', (path) => written(path));

test.each(['recurrences/fixed-batch', 'tflite/lstm_fused'])(
  '%s gives what was recorded, for a microcontroller',
  async (path) => expect((await written(path, { micro: true })).arenaBytes).toBeGreaterThan(0),
);

test.each([
  ['tflite/int8_per_channel', {}],
  ['tflite/int8_per_channel', { micro: true }],
  ['tflite/uint8', {}],
])('%s stays integer, with %j', async (path, options) => {
  const { operators } = await written(path, options);
  expect(operators.CONV_2D).toBeGreaterThan(0);
  expect(operators.DEQUANTIZE ?? 0).toBeLessThanOrEqual(Object.keys(readCase(...path.split('/')).sets[0].out).length);
});

test.each(['lstm', 'variables'])('stateful/%s keeps its state from call to call', async (name) => {
  const recorded = readCase('stateful', name);
  const result = await toTflite(await load(recorded.path));
  expect(result.report.inputs).toHaveLength(Object.keys(recorded.sets[0].in).length);
  for (const open of openersOf(result)) await expectCaseResults(recorded, await open());
});

test('a stream has its state as ports, and is a stream when it is read back', async () => {
  const stream = await load(readCase('streams', 'causal').path, { stream: true });
  const { bytes, report } = await toTflite(stream);
  expect(report.inputs.map(({ name }) => name)).toEqual(stream.inputs.map(({ name }) => name));
  expect(modelIn(await load(bytes)).stream).toEqual(modelIn(await load((await toOnnx(stream)).bytes)).stream);
});

test('a stream of an LSTM is the builtin, and goes on from the state that it is fed', async () => {
  const model = modelOf(`(%x: float32[T, 1, 3]) {
    %y = LSTM(%x, random[1, 16, 3], random[1, 16, 4], random[1, 32], hidden_size=4)
    return %y
  }`);
  const stream = await load((await toOnnx(model)).bytes, { stream: true });
  const { inputs, outputs, stream: layout } = modelIn(stream);
  const result = await toTflite(stream);
  expect(result.report.operators.UNIDIRECTIONAL_SEQUENCE_LSTM).toBe(1);
  const [x] = argumentsFor(model.graph, { T: 6 });
  const whole = fromOutput((await runReference(model, { x: toOutput(x) })).y0);
  const steps = (all, from, to) => {
    const size = all.size / all.dims[0];
    return Tensor.of('float32', all.dims.with(0, to - from), all.numbers().slice(from * size, to * size));
  };
  const stateFrom = (pick) => Object.fromEntries(layout.states.map((state) => [inputs[state.input].name, pick(state)]));
  for (const open of openersOf(result)) {
    const run = await open();
    let state = stateFrom(({ input }) => toOutput(Tensor.zeros('float32', modelIn(stream).graph.params[input].shape)));
    for (const [from, to] of [
      [0, 2],
      [2, 3],
      [3, 6],
    ]) {
      const results = await run({ x: toOutput(steps(x, from, to)), ...state });
      expectClose(results.y0, steps(whole, from, to));
      state = stateFrom(({ output }) => results[outputs[output].name]);
    }
  }
});

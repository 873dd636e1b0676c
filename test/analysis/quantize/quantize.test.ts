import { describe, expect, test, vi } from 'vitest';
import { quantized } from '../../../src/analysis/quantize/index.ts';
import { samplesOf } from '../../../src/analysis/quantize/samples.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { compile, load, toModule, toOnnx, verify } from '../../../src/node/index.ts';
import * as ops from '../../../src/ops/index.ts';
import { quantizationIn, rangeOf } from '../../../src/ops/quantized/index.ts';
import { runThrough } from '../../../src/pipelines/run-stream.ts';
import { fromOutput, toOutput } from '../../../src/pipelines/tensors.ts';
import { modelFrom } from '../../compile/support.ts';
import { hasCortexM4, runOnCortexM4 } from '../../support/cortex-m4.mjs';
import { scratchFolder } from '../../support/onnx.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';
import { Network } from './networks.ts';
import { errorIn, expectProductsOfBytes, reported, runAll } from './support.ts';

const build = (make) => make(new Network(1));
const nodesIn = ({ graph }, op) => graph.allNodes().filter((node) => node.op === op);

async function errorOf(model, run, inputs) {
  return errorIn('y0', await runAll(await onnxruntimeRunner(model), inputs), await runAll(run, inputs));
}

const recurrent = (op) => build((n) => n.finish(n.recurrence(n.input('x', [[40], 1, 32]), op, 32)));

describe.each([ops.LSTM, ops.GRU].map((op) => [op.name, op]))('%s', (_, op) => {
  const { model, inputs } = recurrent(op);

  test('has 8-bit products and one 16-bit state, whose ranges cover every step', async () => {
    const calibrate = inputs(2);
    // Only one step in the middle is loud.
    for (const { x } of calibrate) x.data.set(x.data.map((value, i) => (i >> 5 === 20 ? 3 * value : value / 100)));
    const made = await quantized(model, { quantize: 'int8', calibrate }, 'onnx');
    const inside = nodesIn(made, ops.QuantizeLinear).filter(({ parent }) => parent.owner);
    expect(inside.map(({ output }) => output.dtype).filter((dtype) => dtype !== 'uint8')).toEqual(['int16']);
    expect(await errorOf(model, await onnxruntimeRunner(made, {}, 'all'), calibrate)).toBeLessThan(0.05);
    expectProductsOfBytes(made);
  });

  test('is all integers for TFLite, and carries them from step to step', async () => {
    const made = await quantized(model, { quantize: 'int8', calibrate: inputs(2) }, 'tflite');
    const [body] = nodesIn(made, ops.Scan)[0].regions;
    expect(new Set([...body.params, ...body.results].map(({ dtype }) => dtype))).toEqual(new Set(['int16']));
    for (const { operands, output } of body
      .nodes()
      .filter((node) => [ops.Mul, ops.Sigmoid, ops.Tanh].includes(node.op))) {
      expect(operands.map((operand) => quantizationIn(operand.producer)?.dtype)).toEqual(operands.map(() => 'int16'));
      expect([...output.users].map((user) => user.op)).toEqual([ops.QuantizeLinear]);
    }
  });

  test.each([[false], [true]])('streams, whatever its chunks. Calibrated: %s', async (isCalibrated) => {
    const options = { quantize: 'int8', calibrate: isCalibrated ? inputs(4) : undefined };
    const stream = { stream: true, timeAxes: { x: 0 } };
    const before = await compile(await load((await toOnnx(model)).bytes, stream), options);
    const after = await compile(await load((await toOnnx(model, options)).bytes, stream));
    for (const runner of [before, after]) {
      const [feeds] = inputs(1);
      const pushed = (cuts) => runThrough(runner.createStream(), feeds, cuts);
      expect(pushed([0.1, 0.55])).toEqual(pushed([]));
      expect(await errorOf(model, () => pushed([0.5]), [feeds])).toBeLessThan(0.03);
    }
  });
});

test.each([[false], [true]])('convolutions run on bytes. Calibrated: %s', async (isCalibrated) => {
  const { model, inputs } = build((n) => {
    const y = n.conv(n.input('x', [1, 16, 5, 5]), 16);
    return n.finish(n.op(ops.ConvTranspose, [y, n.weights([16, 8, 3, 3]), n.weights([8])], { strides: [2, 2] }));
  });
  const made = await quantized(
    model,
    { quantize: 'int8', calibrate: isCalibrated ? inputs(8) : undefined },
    'compiled',
  );
  expectProductsOfBytes(made);
  expect(await errorOf(model, (await compile(made)).run, inputs(1))).toBeLessThan(0.03);
});

test.each([[[64]], [[64, 5]], [[2, 64, 5]]])('weights on the left of %j run on bytes too', async (shape) => {
  const { model, inputs } = build((n) => n.finish(n.op(ops.MatMul, [n.weights([80, 64]), n.input('x', shape)])));
  const made = await quantized(model, { quantize: 'int8' }, 'compiled');
  expectProductsOfBytes(made);
  expect(await errorOf(model, (await compile(made)).run, inputs(1))).toBeLessThan(0.01);
});

test.each([['int4'], ['float16']])('weights on the left stay %s in a module', async (quantize) => {
  const { model } = build((n) => n.finish(n.op(ops.MatMul, [n.weights([128, 64]), n.input('x', [64, 5])])));
  const files = await toModule(model, { quantize, target: 'c', externalWeights: true });
  expect(files.get('model.bin').length).toBeLessThan(2.1 * 128 * 64);
});

test('in ONNX, the steps that quantising adds do not each repeat the name of their layer', async () => {
  const sizeWith = async (name) => {
    const { model } = build((n) => {
      const x = n.input('x', [1, 16, 5, 5]);
      return n.finish(n.b.from([{ name, op: 'Conv' }], () => n.op(ops.Conv, [x, n.weights([16, 16, 3, 3])])));
    });
    return (await toOnnx(model, { quantize: 'int8' })).bytes.length;
  };
  expect((await sizeWith('n'.repeat(1000))) - (await sizeWith('n'))).toBeLessThan(1100);
});

test.each([['int8'], ['int4']])(
  'under %s, the error for TFLite counts how it rounds the input of a cell',
  async (quantize) => {
    // One channel dwarfs the others and counts for nothing, so only rounding the input can lose them.
    const { model, inputs } = build((n) => {
      const x = n.input('x', [4, 1, 32], 'float32', (i) => (i % 32 === 0 ? 1000 : n.signed()));
      const weights = Tensor.generate('float32', [1, 128, 32], (i) => (i % 32 === 0 ? 0 : n.signed() / 4));
      return n.finish(n.op(ops.LSTM, [x, weights, n.weights([1, 128, 32])], { hidden_size: 32 }));
    });
    const { report } = await reported(quantized, model, { quantize, feeds: inputs(1)[0] }, 'tflite');
    expect(report.outputs[0].relative).toBeGreaterThan(0.5);
  },
);

test.each([[64], [80]])(
  'the gates of a GRU of %i units stay in blocks of int4 where they are joined',
  async (units) => {
    const { model, inputs } = build((n) => {
      const matrices = [32, units].map((depth) => n.weights([1, 3 * units, depth], 2 * depth));
      return n.finish(n.op(ops.GRU, [n.input('x', [3, 1, 32]), ...matrices], { hidden_size: units }));
    });
    const { made, report } = await reported(quantized, model, { quantize: 'int4' }, 'compiled');
    expect((await toModule(made)).get('model.bin').length).toBeLessThan(1.5 * report.bytes.after);
    expect(await errorOf(made, (await compile(made)).run, inputs(1))).toBeLessThan(0.01);
  },
);

test('a model of float16 runs on bytes too', async () => {
  const { model, inputs } = build((n) => {
    const x = ops.castTo(n.b, n.input('x', [4, 64]), 'float16');
    const y = n.op(ops.MatMul, [x, ops.castTensor(n.weights([64, 64]), 'float16')]);
    return n.finish(ops.castTo(n.b, y, 'float32'));
  });
  const made = await quantized(model, { quantize: 'int8' }, 'compiled');
  expectProductsOfBytes(made);
  expect(await errorOf(model, (await compile(made)).run, inputs(1))).toBeLessThan(0.01);
});

test.skipIf(!hasCortexM4())('a calibrated GRU runs on a Cortex-M4', async () => {
  const { model, inputs } = build((n) => n.finish(n.recurrence(n.input('x', [4, 1, 32]), ops.GRU, 64)));
  const files = await toModule(model, { quantize: 'int8', calibrate: inputs(16), target: 'c', cpu: 'scalar' });
  const [feeds] = inputs(1);
  const call = { input: 'x', output: 'y0', feed: feeds.x, outputBytes: 4 * 4 * 64 };
  const { bytes, flash } = runOnCortexM4(files, scratchFolder()(), call);
  expect(await errorOf(model, () => ({ y0: { data: new Float32Array(bytes.buffer) } }), [feeds])).toBeLessThan(0.02);
  // With the code, it takes less than half of what its weights would as floats.
  expect(flash).toBeLessThan(2 * 3 * 64 * (32 + 64));
});

test('a counter beside a cell is not rounded', async () => {
  const model = modelFrom(
    '%x: float32[T, 1, 32], %h: float32[1, 32], %n: float32[]',
    `%last, %count = Scan(%h, %n, %x, states=2, sliced=1) (%s: float32[1, 32], %c: float32[], %row: float32[1, 32]) {
      %p = MatMul(%s, random[32, 32]) %sum = Add(%p, %row) %next = Tanh(%sum) %d = Add(%c, float32[]{1}) return %next, %d
    } return %last, %count`,
  );
  const feeds = (steps) => ({
    x: toOutput(Tensor.generate('float32', [steps, 1, 32], Math.sin)),
    h: toOutput(Tensor.zeros('float32', [1, 32])),
    n: toOutput(Tensor.scalar('float32', 0)),
  });
  for (const consumer of ['compiled', 'tflite']) {
    const made = await quantized(model, { quantize: 'int8', calibrate: [feeds(3)] }, consumer);
    expect([...(await compile(made)).run(feeds(500)).y1.data]).toEqual([500]);
  }
});

test('on the fly, a row keeps its precision beside a far larger one, and zeros stay zeros', async () => {
  const model = modelFrom('%x: float32[3, 32]', 'MatMul(%x, random[32, 16])');
  const x = toOutput(Tensor.generate('float32', [3, 32], (i) => Math.sin(i) * [1e6, 1e-6, 0][i >> 5]));
  const exact = fromOutput((await (await onnxruntimeRunner(model))({ x })).y0);
  const rounded = fromOutput((await compile(model, { quantize: 'int8' })).run({ x }).y0);
  for (const row of [0, 1, 2])
    expect(errorIn('y', [{ y: exact.row(row) }], [{ y: rounded.row(row) }])).toBeLessThan(0.01);
});

test('a branch that calibration never takes is rounded on the fly', async () => {
  const branch = '(%a: float32[4, 32]) { %p = MatMul(%a, random[32, 16]) return %p }';
  const model = modelFrom('%c: bool[], %x: float32[4, 32]', `%y = If(%c, %x) ${branch} ${branch}`);
  const feeds = (taken, size) => ({
    c: toOutput(Tensor.scalar('bool', taken)),
    x: toOutput(Tensor.generate('float32', [4, 32], (i) => size * Math.sin(i))),
  });
  const runner = await compile(model, { quantize: 'int8', calibrate: [feeds(true, 1)] });
  expect(await errorOf(model, runner.run, [feeds(false, 100)])).toBeLessThan(0.01);
});

test('so is an input that calibration gave only zeros', async () => {
  const model = modelFrom('%h: float32[1, 32]', 'MatMul(%h, random[32, 16])');
  const feeds = (size) => ({ h: toOutput(Tensor.generate('float32', [1, 32], (i) => size * Math.sin(i))) });
  const runner = await compile(model, { quantize: 'int8', calibrate: [feeds(0)] });
  expect(await errorOf(model, runner.run, [feeds(1)])).toBeLessThan(0.01);
});

test.each([[0], [1]])('among integers a mask still masks, where calibration masked %i', async (count) => {
  const model = modelFrom(
    '%x: float32[4, 32], %mask: float32[8]',
    '%s = MatMul(%x, random[32, 8]) %m = Add(%s, %mask) %y = Softmax(%m)',
  );
  const feeds = (masked) => ({
    x: toOutput(Tensor.generate('float32', [4, 32], (i) => Math.sin(i) / 3)),
    mask: toOutput(Tensor.generate('float32', [8], (i) => (i < masked ? -1e4 : 0))),
  });
  const made = await quantized(model, { quantize: 'int8', calibrate: [feeds(count)] }, 'tflite');
  expect(await errorOf(model, (await compile(made)).run, [feeds(4)])).toBeLessThan(0.02);
});

test('a channel with next to no weights keeps its bias', async () => {
  const { model, inputs } = build((n) => {
    const weights = Tensor.generate('float32', [8, 4, 3, 3], (i) => n.signed() * (i < 36 ? 1e-12 : 0.1));
    const bias = Tensor.generate('float32', [8], (i) => (i === 0 ? 3 : 0.1));
    return n.finish(n.op(ops.Conv, [n.input('x', [1, 4, 5, 5]), weights, bias]));
  });
  const { bytes } = await toOnnx(model, { quantize: 'int8', calibrate: inputs(4) });
  expect(await errorOf(model, await onnxruntimeRunner(bytes), inputs(1))).toBeLessThan(0.01);
});

test('a rare outlier is clipped, and a mask is not calibrated', async () => {
  const model = modelFrom('%x: float32[N, 32]', 'MatMul(%x, random[32, 16])');
  const stepsFor = async (outlier) => {
    const x = toOutput(Tensor.generate('float32', [16384, 32], (i) => (i === 0 ? outlier : Math.sin(i))));
    const made = await quantized(model, { quantize: 'int8', calibrate: [{ x }] }, 'onnx');
    return quantizationIn(nodesIn(made, ops.QuantizeLinear)[0]);
  };
  expect(rangeOf(await stepsFor(10))[1]).toBeLessThan(9);
  expect((await stepsFor(-1e30)).scales).toEqual([1]);
});

test('a channel that dwarfs the others leaves them their levels', async () => {
  const { model, inputs } = build((n) => {
    const x = n.input('x', [64, 32], 'float32', (i) => n.signed() * (i % 32 === 0 ? 100 : 1));
    return n.finish(
      n.op(ops.MatMul, [x, Tensor.generate('float32', [32, 16], (i) => n.signed() / (i < 16 ? 100 : 1))]),
    );
  });
  const runner = await compile(model, { quantize: 'int8', calibrate: inputs(2) });
  // In steps of 200 / 255, the error would be 40%.
  expect(await errorOf(model, runner.run, inputs(1))).toBeLessThan(0.06);
});

describe('the inputs of one file', () => {
  const stack = (dims) => toOutput(Tensor.generate('float32', dims, (i) => 1 + Math.sin(i) / 8));
  const summing = modelFrom(
    '%x: float32[1, 32], %s: float32[1, 32]',
    '%t = Add(%x, %s) %y = MatMul(%t, random[32, 16]) return %y, %t',
  );

  test.each([
    ['kept', { kept: [{ input: 1, output: 1, initial: Tensor.zeros('float32', [1, 32]) }] }],
    [
      'a stream',
      {
        stream: {
          inputs: [],
          outputs: [{ output: 0, kind: 'stacked' }],
          states: [{ input: 1, output: 1, shape: [1, 32] }],
        },
      },
    ],
  ])('follow one another where the state is %s', async (_, state) => {
    const calibrate = [{ x: stack([20, 32]) }, { x: stack([10, 32]) }];
    const { made, report } = await reported(
      quantized,
      { ...summing, ...state },
      { quantize: 'int8', calibrate },
      'onnx',
    );
    expect(rangeOf(quantizationIn(nodesIn(made, ops.QuantizeLinear)[0]))[1] / 20).toBeCloseTo(1.1, 0);
    expect(report.outputs.map(({ name }) => name)).toEqual(['y0']);
  });

  test('are run in parts where they are a large batch', () => {
    const model = modelFrom('%x: float32[N, 1024]', 'Relu(%x)');
    expect(samplesOf(model, [{ x: stack([600, 1024]) }]).map(([{ x }]) => x.dims[0])).toEqual([256, 256, 88]);
  });

  test.each([
    'CumSum(%x, int64[]{0})',
    'Softmax(%x, axis=0)',
    '%t = Transpose(%x, perm=[1, 0]) %s = MatMul(%x, %t) %y = MatMul(%s, %x)',
    '%y = Scan(%x, states=0, sliced=1) (%row: float32[1024]) { %r = Relu(%row) return %r }',
  ])('stay whole where the first axis is no batch: %s', (body) => {
    expect(samplesOf(modelFrom('%x: float32[N, 1024]', body), [{ x: stack([600, 1024]) }])).toHaveLength(1);
  });
});

describe('maxError', () => {
  // The middle layer's input has a channel that dwarfs the others, and counts for nothing.
  const { model, inputs } = build((n) => {
    const named = (name, inputs) => n.b.from([{ name, op: 'Conv' }], () => n.op(ops.Conv, inputs));
    const scaled = (factor) => Tensor.generate('float32', [16, 16, 1, 1], (i) => (n.signed() / 2) * factor(i));
    const first = named('first', [n.input('x', [1, 16, 6, 6]), scaled((i) => (i < 16 ? 100 : 1))]);
    const middle = named('middle', [first, scaled((i) => (i % 16 === 0 ? 0 : 1))]);
    return n.finish(named('last', [middle, scaled(() => 1)]));
  });
  const options = { quantize: 'int8', calibrate: inputs(8) };

  test('keeps only the layer that costs too much, in onnxruntime too', async () => {
    const { made, report } = await reported(toOnnx, model, { ...options, maxError: 0.03 });
    expect(report).toMatchObject({ layers: 2, kept: [{ node: { name: 'middle' } }] });
    expect(report.kept[0].error).toBeGreaterThan(0.1);
    expect(await errorOf(model, await onnxruntimeRunner(made.bytes, {}, 'all'), options.calibrate)).toBeLessThan(0.03);
  });

  test('counts what `storeWeights` then does to the layers that it keeps', async () => {
    const { model, inputs } = build((n) => {
      const layer = (x) => n.op(ops.Tanh, [n.op(ops.MatMul, [x, n.weights([64, 64], 64)])]);
      return n.finish(layer(layer(layer(n.input('x', [16, 64])))));
    });
    const calibrate = inputs(2);
    const options = { quantize: 'int8', calibrate, maxError: 0.009, storeWeights: 'int8' };
    const { made, report } = await reported(compile, model, options);
    expect(report.kept).not.toEqual([]);
    expect((await errorOf(model, made.run, calibrate)) / report.outputs[0].relative).toBeCloseTo(1, 2);
  });

  test('keeps none where none need be, and fails where all would', async () => {
    const { report } = await reported(compile, model, { ...options, maxError: 1 });
    expect(report).toMatchObject({ layers: 3, kept: [] });
    expect(report.costliest[0].node.name).toBe('middle');
    await expect(compile(model, { ...options, maxError: 1e-5 })).rejects.toThrow(/no layer can be quantised within/);
  });
});

test('among many layers, the costliest is still found', async () => {
  const { model } = build((n) => {
    let x = n.input('x', [1, 16]);
    for (let i = 0; i < 50; i++) {
      const weights = Tensor.generate('float32', [16, 16], () => n.signed() * (i === 37 ? 1 : 0.01));
      x = n.op(ops.Add, [x, n.b.from([{ name: `${i}`, op: 'MatMul' }], () => n.op(ops.MatMul, [x, weights]))]);
    }
    return n.finish(x);
  });
  const { report } = await reported(toOnnx, model, { quantize: 'float16' });
  expect(report.costliest[0].node.name).toBe('37');
});

test('ONNX looks up levels, and does not dequantise a table', async () => {
  const model = modelFrom('%ids: int64[3]', 'Gather(random[40, 16], %ids)');
  const made = await quantized(model, { quantize: 'int8' }, 'onnx');
  expect(nodesIn(made, ops.Gather).map(({ output }) => output.dtype)).toEqual(['int8', 'float16']);
});

test.each([
  ['whole numbers', 'int8', `float32[32, 16]{${Array.from({ length: 512 }, (_, i) => i % 3)}}`],
  ['too few weights', 'int8', 'random[32, 2]'],
  ['weights beyond float16', 'float16', `float32[32, 16]{${Array.from({ length: 512 }, (_, i) => (i ? 0.1 : 1e6))}}`],
])('%s stay as they are, with a warning', async (_, quantize, weights) => {
  const model = modelFrom('%x: float32[1, 32]', `MatMul(%x, ${weights})`);
  const onWarning = vi.fn();
  expect((await toOnnx(model, { quantize, onWarning })).bytes).toEqual((await toOnnx(model)).bytes);
  expect(onWarning.mock.lastCall[1].code).toBe('nothing-to-quantize');
});

test('`verify` holds each form to the quantised model, and `onWarning` hears of the error', async () => {
  const onWarning = vi.fn();
  const model = await load((await toOnnx(recurrent(ops.GRU).model)).bytes, { stream: true, timeAxes: { x: 0 } });
  const { passed } = await verify(model, { quantize: 'int8', onWarning, feeds: recurrent(ops.GRU).inputs(1)[0] });
  expect(passed).toBe(true);
  expect(onWarning.mock.calls[0][0]).toMatch(/^quantised 2 layers to int8.* on the given inputs: 'y0' 0\.\d+%/);
});

test.each([
  [{ quantize: 'int3' }, /must be one of int8, int4, float16/],
  [{ maxError: 0.1 }, /`maxError` goes with `quantize`/],
  [{ quantize: 'int8', maxError: -1 }, /from 0 up/],
  [{ quantize: 'int8', calibrate: {} }, /takes a list/],
  [{ quantize: 'int8', calibrate: [] }, /no inputs to calibrate on/],
  [{ quantize: 'int8', calibrate: [{}] }, /at index 0: the input 'x' .* is missing/],
])('%o is refused', async (options, message) => {
  await expect(toOnnx(recurrent(ops.GRU).model, options)).rejects.toThrow(message);
});

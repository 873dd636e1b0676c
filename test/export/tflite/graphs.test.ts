import { describe, expect, test } from 'vitest';
import { sourceOf } from '../../../src/base/bytes.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { TfliteFile } from '../../../src/codec/tflite/file.ts';
import { load, runReference, toTflite, verify } from '../../../src/node/index.ts';
import { argumentsFor, expectClose, feedsOf, modelOf } from '../../support/graphs.ts';
import { openersOf } from './support.ts';

/** Writes a graph, holds two calls at each size to the interpreter's results, and gives the builtins' counts. */
async function builtinsOf(text, { sizes = [{}], given = {}, tolerance = {}, ...options } = {}) {
  const model = modelOf(text);
  const written = await toTflite(model, { ...options, rewrites: { verifyEach: true } });
  for (const open of openersOf(written)) {
    const run = await open();
    for (const size of [...sizes, ...sizes]) {
      const feeds = feedsOf(model, argumentsFor(model.graph, size, given));
      const results = await run(feeds);
      for (const [name, want] of Object.entries(await runReference(model, feeds)))
        expectClose(results[name], want, { ...tolerance, label: name });
    }
  }
  return written.report.operators;
}

const OPEN = {
  sizes: [
    { N: 2, T: 5, H: 6 },
    { N: 1, T: 8, H: 9 },
  ],
};

describe('channels go last', () => {
  const block = `(%x: float32[N, 3, 8, 8]) {
    %a = Conv(%x, random[4, 3, 3, 3], random[4], pads=[1, 1, 1, 1])
    %r = Relu(%a)
    %d = Conv(%r, random[4, 1, 3, 3], group=4, pads=[1, 1, 1, 1])
    %s = Add(%d, %r)
    %y = MaxPool(%s, kernel_shape=[2, 2], strides=[2, 2])
    return %y
  }`;

  test('with no transposes but at the ports', async () => {
    expect(await builtinsOf(block, OPEN)).toEqual({
      TRANSPOSE: 2,
      CONV_2D: 1,
      DEPTHWISE_CONV_2D: 1,
      ADD: 1,
      MAX_POOL_2D: 1,
    });
  });

  test('and with none where the ports have them last too', async () => {
    const options = { inputsAsNhwc: ['x'], outputsAsNhwc: ['y0'] };
    const { report } = await toTflite(modelOf(block), options);
    expect(report.operators.TRANSPOSE).toBeUndefined();
    expect([report.inputs[0].type, report.outputs[0].type]).toEqual(['float32[N, 8, 8, 3]', 'float32[N, 4, 4, 4]']);
  });

  test('through causal layers over one axis, which keep their four axes', async () => {
    const text = `(%x: float32[1, 2, 9]) {
      %a = Conv(%x, random[2, 2, 3], pads=[2, 2])
      %c = Slice(%a, int64[1]{0}, int64[1]{-2}, int64[1]{2})
      %t = Tanh(%c)
      %y = Conv(%t, random[3, 2, 1])
      return %y
    }`;
    expect(await builtinsOf(text)).toEqual({ TRANSPOSE: 2, RESHAPE: 2, PAD: 1, CONV_2D: 2, TANH: 1 });
  });
});

test.each([
  'Conv(%x, random[2, 4, 3, 3], strides=[2, 2], pads="same_lower")',
  'Conv(%x, random[4, 2, 2, 2], group=2, dilations=[2, 1], pads=[0, 1, 2, 0])',
  'ConvTranspose(%x, random[4, 2, 3, 3], random[2], strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1])',
  'MaxPool(%x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=true)',
  'AveragePool(%x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])',
  'AveragePool(%x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=true)',
  'DepthToSpace(%x, blocksize=2, mode="CRD")',
  'Resize(%x, _, float32[4]{1, 1, 2, 3}, mode="linear")',
  'Resize(%x, _, float32[4]{1, 1, 1.5, 1}, mode="nearest")',
  'Pad(%x, int64[8]{0, 0, 2, -1, 0, 0, 1, 7}, mode="reflect")',
  'Slice(%x, int64[2]{-1, 1}, int64[2]{-100, 4}, int64[2]{2, 3}, int64[2]{-2, 1})',
  'Gather(%x, int64[2]{-1, 0}, axis=2)',
  'Softmax(%x, axis=1)',
  'Erf(%x)',
  'Acos(%x)',
  'Mod(%x, float32[]{0.3}, fmod=true)',
])('%s is right at open sizes', async (call) => {
  expect(await builtinsOf(`(%x: float32[N, 4, H, 5]) { %y = ${call} return %y }`, OPEN)).not.toEqual({});
});

test('a layer takes in the scaling of its HardSigmoid', async () => {
  const text =
    '(%x: float32[1, 2, 1, 1]) { %c = Conv(%x, random[2, 2, 1, 1], random[2]) %y = HardSigmoid(%c) return %y }';
  expect(await builtinsOf(text)).toEqual({ RESHAPE: 2, CONV_2D: 1, RELU_0_TO_1: 1 });
});

describe('an LSTM', () => {
  const lstm = (shape, attrs = '') => `(%x: float32[${shape}, 3], %h: float32[2, ${shape.split(', ')[1]}, 4]) {
    %y, %last, %cell = LSTM(%x, random[2, 16, 3], random[2, 16, 4], random[2, 32], _, %h, hidden_size=4, direction="bidirectional"${attrs})
    return %y, %last, %cell
  }`;

  test.each([
    ['T, 2', {}],
    ['T, 1', {}],
    ['5, 2', { micro: true }],
  ])('of [%s] is the builtin, and starts each call afresh, with %j', async (shape, options) => {
    const builtins = await builtinsOf(lstm(shape), { ...OPEN, ...options });
    expect([builtins.UNIDIRECTIONAL_SEQUENCE_LSTM, builtins.WHILE]).toEqual([2, undefined]);
  });

  test('is read back with no state', async () => {
    expect((await load((await toTflite(modelOf(lstm('5, 2')))).bytes)).inputs.map(({ name }) => name)).toEqual([
      'x',
      'h',
    ]);
  });

  test.each([
    ['an open batch', lstm('T, N'), {}],
    ['a clip', lstm('T, 2', ', clip=0.5'), {}],
    ['rnn: loop', lstm('T, 2'), { rnn: 'loop' }],
  ])('is a loop with %s', async (_, text, options) => {
    expect((await builtinsOf(text, { ...OPEN, ...options })).WHILE).toBe(2);
  });

  test('is unrolled on request', async () => {
    expect(await builtinsOf(lstm('2, 2'), { rnn: 'unroll' })).not.toHaveProperty('WHILE');
  });
});

test('a loop collects as many steps as the data decides, and perhaps none', async () => {
  const text = `(%x: float32[N], %most: int64[]) {
    %last, %all = While(%most, bool[]{1}, %x, states=1) (%i: int64[], %s: float32[N]) {
      %next = Add(%s, %s)
      %goes = Less(%i, int64[]{2})
      return %goes, %next, %next
    }
    return %last, %all
  }`;
  for (const most of [0, 2, 9])
    expect((await builtinsOf(text, { given: { most: Tensor.scalar('int64', most) } })).WHILE).toBe(1);
});

test.each(['float32[0, 2]', 'float32[N, 2]'])('a loop grows its state from an empty %s', async (type) => {
  const text = `(%x: float32[1, 2], %first: ${type}, %most: int64[]) {
    %last = While(%most, bool[]{1}, %first, %x, states=1) (%i: int64[], %s: float32[?, 2], %row: float32[1, 2]) {
      %next = Concat(%s, %row, axis=0)
      %goes = Less(%i, int64[]{5})
      return %goes, %next
    }
    return %last
  }`;
  for (const most of [0, 3]) {
    const given = { most: Tensor.scalar('int64', most) };
    expect(await builtinsOf(text, { given, sizes: [{ N: 0 }, { N: 2 }] })).toMatchObject({ WHILE: 1, PAD: 2 });
  }
});

test('a microcontroller is given no empty part of a split', async () => {
  const text = `(%x: float32[2, 3]) {
    %a, %none, %b = Split(%x, int64[3]{1, 0, 2}, axis=1, num_outputs=3)
    return %a, %b
  }`;
  expect(await builtinsOf(text, { micro: true })).toEqual({ SPLIT_V: 1 });
});

test('a row that is wholly masked is still found out', async () => {
  const text = `(%x: float32[2, 2], %seen: bool[2, 2]) {
    %mask = Where(%seen, float32[]{0}, float32[]{-Infinity})
    %plain = Tanh(%x)
    %scores = Add(%plain, %mask)
    %weights = Softmax(%scores)
    %y = IsNaN(%weights)
    return %y
  }`;
  expect((await builtinsOf(text, { given: { seen: Tensor.of('bool', [2, 2], [1, 0, 0, 0]) } })).LESS).toBe(1);
});

test.each(['Log1p', 'Expm1', 'Asinh', 'Atanh'])('%s keeps its digits near zero', async (op) => {
  const x = Tensor.vector('float32', [-0.9, -0.126, -0.124, -1e-3, -1e-6, 0, 1e-10, 1e-6, 1e-3, 0.124, 0.126, 0.9]);
  await builtinsOf(`(%x: float32[N]) { %y = ${op}(%x) return %y }`, {
    given: { x },
    tolerance: { rtol: 1e-5, atol: 0 },
  });
});

test.each(['Sign(%x)', 'Abs(%x)', 'ArgMax(%x)', 'ArgMin(%x, select_last_index=true)', 'Mod(%x, %z, fmod=true)'])(
  '%s takes numbers beyond int32',
  async (call) => {
    const x = Tensor.vector('int64', [2 ** 40 + 1, -(2 ** 35) - 3, 0, 2 ** 40 + 1, -(2 ** 35) - 3, -6, 2 ** 40]);
    const z = Tensor.vector('int64', [3, 2 ** 33, -2, -7, -5, 3, 2 ** 41]);
    await builtinsOf(`(%x: int64[N], %z: int64[N]) { %y = ${call} return %y }`, { given: { x, z } });
  },
);

test.each([
  'MatMul(%found, %x)',
  'MatMul(%x, %across)',
  'MatMul(%across, %found)',
  'Softmax(%found, axis=0)',
  'LogSoftmax(%across)',
])('%s goes on where the data leaves no rows', async (call) => {
  const text = `(%x: float32[3, 3], %kept: bool[3]) {
      %found = Compress(%x, %kept, axis=0)
      %across = Transpose(%found)
      %y = ${call}
      return %y
    }`;
  for (const flags of [
    [0, 0, 0],
    [1, 0, 1],
  ]) {
    const builtins = await builtinsOf(text, { given: { kept: Tensor.vector('bool', flags) } });
    expect(builtins.PAD ?? builtins.PADV2).toBeGreaterThan(0);
  }
});

test('a microcontroller stops at an index that is out of range, also where it has to slice', async () => {
  const model = modelOf('(%x: int32[4, 3], %i: int32[]) { %y = Gather(%x, %i) return %y }');
  const at = (i) => feedsOf(model, argumentsFor(model.graph, {}, { i: Tensor.scalar('int32', i) }));
  for (const open of openersOf(await toTflite(model, { micro: true }))) {
    expectClose((await (await open())(at(-1))).y0, (await runReference(model, at(-1))).y0);
    for (const i of [4, -5]) await expect((async () => (await open())(at(i)))()).rejects.toThrow(/GATHER|invo/);
  }
});

test.each([
  ['Add(%t, %x)', 'Mul(%r, %z)'],
  ['Add(%t, %x)', 'Softmax(%r)'],
  ['Mul(%t, %x)', 'Sub(%z, %r)'],
])('%s is not overwritten by %s of its reshape, while it is still needed', async (shared, overwriting) => {
  const text = `(%x: float32[4, 6], %z: float32[2, 12]) {
    %t = Sin(%x)
    %s = ${shared}
    %r = Reshape(%s, int64[2]{2, 12})
    %o = ${overwriting}
    %first = MatMul(%o, random[12, 2])
    %second = MatMul(%s, random[6, 2])
    return %first, %second
  }`;
  expect((await builtinsOf(text)).SHAPE).toBe(1);
});

test.each(['float32[2]{1, 2}', 'float16[2]{1, 2}', 'int8[2]{1, 2}', 'int64[]{7}', 'bool[2]{1, 0}'])(
  'a branch gives the constant %s',
  async (constant) => {
    const type = constant.split('{')[0];
    const text = `(%c: bool[], %x: ${type}) {
      %y = If(%c, %x) (%p: ${type}) { %k = Identity(${constant}) return %k } (%q: ${type}) { return %q }
      return %y
    }`;
    for (const holds of [true, false])
      expect(await builtinsOf(text, { given: { c: Tensor.scalar('bool', holds) } })).toMatchObject({ IF: 1, CAST: 1 });
  },
);

test('dequantised weights are copied to be an output', async () => {
  const text = `(%x: float32[2]) {
    %w = DequantizeLinear(int8[2]{1, -2}, float32[]{0.5})
    %y = Mul(%x, %x)
    return %w, %y
  }`;
  expect(await builtinsOf(text)).toEqual({ DEQUANTIZE: 1, RESHAPE: 1, MUL: 1 });
});

describe('QDQ', () => {
  const qdq = (type, zero) => `(%x: float32[1, 4]) {
    %q = QuantizeLinear(%x, float32[]{0.01}, ${type}[]{${zero}})
    %d = DequantizeLinear(%q, float32[]{0.01}, ${type}[]{${zero}})
    %w = DequantizeLinear(int8[4, 2]{1, -20, 30, 127, -127, 5, 64, 9}, float32[2]{0.01, 0.02}, axis=1)
    %p = MatMul(%d, %w)
    %b = Add(%p, float32[2]{0.5, -0.25})
    %r = Relu(%b)
    %s = QuantizeLinear(%r, float32[]{0.02}, ${type}[]{${zero}})
    %y = DequantizeLinear(%s, float32[]{0.02}, ${type}[]{${zero}})
    return %y
  }`;

  test.each([
    ['int8', -3],
    ['uint8', 120],
    ['int16', 0],
  ])('of %s is one integer layer', async (type, zero) => {
    const builtins = await builtinsOf(qdq(type, zero), { micro: true, tolerance: { atol: 0.021 } });
    expect(builtins).toEqual({ QUANTIZE: 1, FULLY_CONNECTED: 1, DEQUANTIZE: 1 });
  });

  test('that is calibrated passes verify', async () => {
    const model = modelOf(`(%x: float32[3, 1, 8]) {
      %y, %last = GRU(%x, random[1, 24, 8], random[1, 24, 8], random[1, 48], hidden_size=8, linear_before_reset=true)
      %p = MatMul(%last, random[8, 8])
      %s = Softmax(%p)
      return %s
    }`);
    const calibrate = [feedsOf(model, argumentsFor(model.graph))];
    const { checks } = await verify(model, { quantize: 'int8', calibrate, tflite: { micro: true }, samples: 2 });
    expect(checks.find(({ stage }) => stage === 'written')).toMatchObject({ status: 'passed' });
  });

  test('weights alone do not make a layer round its input', async () => {
    const text = `(%x: float32[1, 2]) {
      %w = DequantizeLinear(int8[2, 2]{1, -20, 30, 127}, float32[2]{0.01, 0.02}, axis=1)
      %y = MatMul(%x, %w)
      return %y
    }`;
    expect(await builtinsOf(text)).toEqual({ DEQUANTIZE: 1, FULLY_CONNECTED: 1 });
  });

  test.each([
    ['int8', 0.3, undefined],
    ['int4', 0.2, undefined],
    ['float16', 0.55, 1],
  ])('weights that are quantised to %s stay so', async (quantize, part, conversions) => {
    const model = modelOf('(%x: float32[1, 64]) { %y = MatMul(%x, random[64, 64]) return %y }');
    const { report } = await toTflite(model, { quantize });
    expect(report.weightBytes).toBeLessThan(part * 4 * 64 * 64);
    expect(report.operators.DEQUANTIZE).toBe(conversions);
  });
});

describe('a file', () => {
  const text = '(%x: float32[N, 2]) { %y = Neg(%x) return %y, %y, %x }';

  test('keeps the names in its signature, and the sizes open', async () => {
    await builtinsOf(text, OPEN);
    const { model } = new TfliteFile(sourceOf((await toTflite(modelOf(text))).bytes));
    const [{ inputs, outputs }] = model.signature_defs;
    expect([...inputs, ...outputs].map(({ name }) => name)).toEqual(['x', 'y0', 'y1', 'y2']);
    expect(model.subgraphs[0].tensors[inputs[0].tensor_index].shape_signature).toEqual([-1, 2]);
  });

  test('is read back by verify', async () => {
    const { checks } = await verify(modelOf(text), { tflite: {} });
    expect(checks.find(({ stage }) => stage === 'written')?.status).toBe('passed');
  });
});

test.each([
  [
    '(%x: float32[2, 2], %k: int32[2]) { %a = Det(%x) %b = BitwiseOr(%k, %k) %c = BitwiseAnd(%b, int32[]{5}) return %a, %c }',
    {},
    /no Det.*no BitwiseAnd/s,
  ],
  ['(%x: float64[2]) { %y = Exp(%x) return %y }', {}, /narrower-type/],
  ['(%x: float32[N]) { %y = Exp(%x) return %y }', { micro: true }, /'x': .* needs fixed sizes/],
  ['(%x: float32[4]) { %y = ArgMax(%x) return %y }', { micro: true }, /int64.*int32/s],
  [
    '(%x: int64[4]) { %y = Mul(%x, int64[]{5000000000}) return %y }',
    { micro: true, int32: true },
    /cannot hold 5000000000/,
  ],
  ['(%x: float32[4]) { %y = Atan(%x) return %y }', { micro: true }, /Micro has no ATAN2/],
])('%s is refused, with every reason', async (text, options, reasons) => {
  await expect(toTflite(modelOf(text), options)).rejects.toThrow(reasons);
});

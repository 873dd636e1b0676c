import { describe, expect, test } from 'vitest';
import { compile, whyNoStream } from '../../src/api/index.ts';
import { modelFrom } from '../compile/support.ts';
import { expectGraphStreams, streamed } from './support.ts';

const CHANNELS = '%x: float32[N, 3, T]';
const STEPS = '%x: float32[T, N, 3]';
const conv = (x, size, attrs = '') => `Conv(${x}, random[3, 3, ${size}], random[3]${attrs && `, ${attrs}`})`;
const GATES = { RNN: 1, GRU: 3, LSTM: 4 };
const cell = (kind, x, rest = '') =>
  `${kind}(${x}, random[1, ${3 * GATES[kind]}, 3], random[1, ${3 * GATES[kind]}, 3], random[1, ${6 * GATES[kind]}], ${rest}hidden_size=3)`;
const slice = (x, start, end, axis, step = 1) =>
  `Slice(${x}, int64[1]{${start}}, int64[1]{${end}}, int64[1]{${axis}}, int64[1]{${step}})`;
const END = 2 ** 31 - 1;
const scan = (x, more = '') => `
  %last, %all = Scan(%h, ${x}, states=1, sliced=1${more}) (%s: float32[N, 3], %v: float32[N, 3]) {
    %m = MatMul(%s, random[3, 3]) %sum = Add(%m, %v) %next = Sin(%sum) return %next, %next }`;

// Each row ends with the latency, and with the tail where there is one.
const STREAMS = {
  'a stack of recurrences': [
    STEPS,
    `%a, %ah, %ac = ${cell('LSTM', '%x')} %b = Squeeze(%a, int64[1]{1}) %c, %ch = ${cell('GRU', '%b')}
     %d = Squeeze(%c, int64[1]{1}) %e = Add(%d, %x) %f, %fh = ${cell('RNN', '%e')} return %f, %ac, %fh`,
    0,
  ],
  'an initial state that is fed': [`${STEPS}, %h: float32[1, N, 3]`, `%y, %l = ${cell('GRU', '%x', '_, %h, ')}`, 0],
  'an initial state that is learnt': [
    '%x: float32[T, 2, 3]',
    `%y, %l = ${cell('GRU', '%x', '_, random[1, 2, 3], ')}`,
    0,
  ],
  'a custom cell': [`${STEPS}, %h: float32[N, 3]`, scan('%x'), 0],
  'dilated causal convolutions with a residual': [
    CHANNELS,
    `%a = ${conv('%x', 3, 'pads=[2, 0]')} %b = Tanh(%a) %c = ${conv('%b', 2, 'pads=[4, 0], dilations=[4]')} %y = Add(%c, %x)`,
    0,
  ],
  'padding on both sides that is cut off': [
    CHANNELS,
    `%a = ${conv('%x', 3, 'pads=[2, 2]')} %y = ${slice('%a', 0, -2, 2)}`,
    0,
  ],
  'a causal convolution after a valid one': [
    CHANNELS,
    `%a = ${conv('%x', 4)} %b = Tanh(%a) %y = ${conv('%b', 3, 'pads=[2, 0]')}`,
    3,
  ],
  'recurrences after a valid convolution': [
    `${CHANNELS}, %h: float32[N, 3]`,
    `%a = ${conv('%x', 7, 'strides=[2]')} %t = Transpose(%a, perm=[2, 0, 1]) %y, %yh, %yc = ${cell('LSTM', '%t')}
     ${scan('%t')} return %y, %yc, %all, %last`,
    7,
  ],
  pools: [
    CHANNELS,
    `%a, %i = MaxPool(%x, kernel_shape=[3], pads=[2, 0]) %y = AveragePool(%a, kernel_shape=[4], strides=[3])`,
    5,
  ],
  'a look ahead': [CHANNELS, `%a = ${conv('%x', 5, 'pads=[2, 2]')} %b = Relu(%a) %y = Mul(%b, %x)`, 2, 2],
  'padding that two convolutions share': [
    CHANNELS,
    `%p = Pad(%x, int64[6]{0, 0, 2, 0, 0, 0}, float32[]{0.5}) %a = ${conv('%p', 3)} %b = ${conv('%p', 3)} %y = Mul(%a, %b)`,
    0,
  ],
  'differences and shifts': [
    CHANNELS,
    `%a = ${slice('%x', 1, END, 2)} %b = ${slice('%x', 0, -1, 2)} %d = Sub(%a, %b)
     %p = Pad(%x, int64[6]{0, 0, 3, 0, 0, 0}) %s = ${slice('%p', 0, -3, 2)} return %d, %s`,
    1,
  ],
  'down and up again': [
    CHANNELS,
    `%a = ${conv('%x', 4, 'strides=[2], pads=[2, 0]')} %u = ConvTranspose(%a, random[3, 3, 5], random[3], strides=[2], pads=[0, 3])
     %r = Resize(%a, _, float32[3]{1, 1, 2}) %y = Sum(%u, %r, %x)`,
    1,
  ],
  'two axes, of which one is time': [
    '%x: float32[N, 2, T, 5]',
    `%a = Conv(%x, random[3, 2, 2, 3], random[3], pads=[1, 1, 0, 1], strides=[1, 2]) %t = Transpose(%a, perm=[0, 2, 1, 3])
     %f = Reshape(%t, int64[3]{0, -1, 9}) %n = LayerNormalization(%f, random[9], random[9]) %y = Softmax(%n)`,
    0,
  ],
  'time folded into the batch, and steps folded into features': [
    '%x: float32[2, T, 3]',
    `%a = Reshape(%x, int64[2]{-1, 3}) %g = Gemm(%a, random[3, 4], random[4]) %t = Tanh(%g) %y = Reshape(%t, int64[3]{2, -1, 12})`,
    2,
  ],
  'a recurrence across frequency': [
    '%x: float32[5, T, 3]',
    `%y, %h = GRU(%x, random[2, 9, 3], random[2, 9, 3], hidden_size=3, direction="bidirectional")`,
    0,
  ],
  'a spectrogram': ['%x: float32[N, T, 1]', `%s = STFT(%x, int64[]{4}, random[8]) %y = ReduceL2(%s, int64[1]{3})`, 7],
  'tokens, a running sum and the last step': [
    '%x: int64[N, T]',
    `%e = Gather(random[3, 4], %x) %c = CumSum(%e, int64[]{1}) %y = Gather(%c, int64[]{-1}, axis=1)`,
    0,
  ],
  'one padding for several layers, with cropped residuals': [
    CHANNELS,
    `%p = Pad(%x, int64[6]{0, 0, 6, 0, 0, 0}) %a = ${conv('%p', 3)} %t = Tanh(%a) %s = ${slice('%p', 2, END, 2)}
     %r = Add(%s, %t) %y = ${conv('%r', 3, 'dilations=[2]')}`,
    0,
  ],
  'padding that a fed vector is added to': [
    `${CHANNELS}, %speaker: float32[N, 3, 1]`,
    `%p = Pad(%x, int64[6]{0, 0, 2, 0, 0, 0}) %a = Add(%p, %speaker) %y = ${conv('%a', 3)}`,
    0,
  ],
  'a window that is shorter than its stride': [
    CHANNELS,
    `%a = ${conv('%x', 2)} %y = ${conv('%a', 1, 'strides=[2]')}`,
    1,
  ],
  'a spectrogram that is centred by reflection': [
    '%x: float32[N, T, 1]',
    '%p = Pad(%x, int64[6]{0, 4, 0, 0, 4, 0}, mode="reflect") %y = STFT(%p, int64[]{4}, random[8])',
    7,
    2,
  ],
  'a table with an entry for each position': [
    '%x: float32[1, 3, 48]',
    `%a = ${conv('%x', 2)} %y = Add(%a, random[47])`,
    1,
  ],
  'pre-emphasis, which keeps the first position as it is': [
    CHANNELS,
    `%f = ${slice('%x', 0, 1, 2)} %a = ${slice('%x', 1, END, 2)} %b = ${slice('%x', 0, -1, 2)} %d = Sub(%a, %b)
     %j = Concat(%f, %d, axis=2) %y = ${conv('%j', 2, 'pads=[1, 0]')}`,
    0,
  ],
  'the first position, as an offset and as an output': [
    CHANNELS,
    `%a = ${conv('%x', 3, 'pads=[2, 0]')} %f = ${slice('%a', 0, 1, 2)} %y = Sub(%a, %f) return %y, %f`,
    0,
  ],
  'the first position as an initial state': [STEPS, `%h = Gather(%x, int64[]{0}) ${scan('%x')}`, 0],
  'a fixed length': [
    '%x: float32[2, 3, 48]',
    `%a = ${conv('%x', 3)} %t = Transpose(%a, perm=[2, 0, 1]) %r, %h = ${cell('GRU', '%t')} %y = Reshape(%r, int64[3]{46, 2, 3})`,
    2,
  ],
};

describe('a stream equals the whole sequence', () => {
  test.each(Object.entries(STREAMS))('%s', async (_, [params, nodes, latency, tail = 0]) => {
    const plan = await expectGraphStreams(params, nodes);
    expect({ latency: plan.latency, tail: plan.outputs[0].tail ?? 0 }).toEqual({ latency, tail });
  });

  const SAME = `%a = ${conv('%x', 3, 'pads=[1, 1]')} %r = Relu(%a)`;
  const STRIDED = `%a = ${conv('%x', 3, 'strides=[2]')} %t = Transpose(%a, perm=[2, 0, 1])`;
  const ENDS = {
    'padding at each layer': `${SAME} %y = ${conv('%r', 5, 'pads=[2, 2]')}`,
    'a pool after a layer': `${SAME} %y, %i = MaxPool(%a, kernel_shape=[3], strides=[2], pads=[1, 1]) return %y`,
    'a pool whose last window hangs over': `${SAME} %y, %i = MaxPool(%a, kernel_shape=[2], strides=[2], ceil_mode=true) return %y`,
    '"same" padding that grows only at the end': `${SAME} %y = ${conv('%r', 4, 'strides=[2], pads="same_upper"')}`,
    'a padding of its own value': `${SAME} %y = Pad(%r, int64[6]{0, 0, 1, 0, 0, 3}, float32[]{2})`,
    'the tail of a transposed convolution': `${SAME} %y = ConvTranspose(%r, random[3, 3, 7], random[3], strides=[3])`,
    'a last state after a stride': `${STRIDED} %y, %h, %c = ${cell('LSTM', '%t')} return %h, %c`,
    'last results that look ahead by different amounts': `${SAME} %t = Transpose(%r, perm=[2, 0, 1]) %y, %h = ${cell('GRU', '%t')}
      %l = Gather(%x, int64[]{-1}, axis=2) %s = Add(%h, %l) return %s`,
    'an average that leaves out its padding': `%y = AveragePool(%x, kernel_shape=[4], strides=[2], pads=[1, 2])`,
    'a table and a reshape to a length that a window has shortened': `%a = ${conv('%x', 5, 'strides=[2]')} %n = Shape(%a, start=2)
      %s = Concat(int64[3]{-1, 1, 3}, %n, axis=0) %r = Reshape(%a, %s) %m = Shape(%r, start=3)
      %e = Slice(random[3, 40], int64[1]{0}, %m, int64[1]{1}) %y = Add(%r, %e)`,
    'last results at two rates': `${STRIDED} %y, %h = ${cell('GRU', '%t')} %p = ${conv('%a', 2, 'strides=[2]')}
      %l = Gather(%a, int64[]{-1}, axis=2) return %h, %p, %l`,
  };

  test.each(Object.entries(ENDS))('to its very end, with %s', async (_, nodes) => {
    for (const T of [24, 25, 26, 27]) await expectGraphStreams(CHANNELS, nodes, { T, options: { timeAxes: { x: 2 } } });
  });

  test('where a length would be padded otherwise from the start, it takes consent, and flush refuses that length', async () => {
    const nodes = `%y = ${conv('%x', 3, 'strides=[2], pads="same_upper"')}`;
    await expect(streamed(CHANNELS, nodes)).rejects.toThrow(/only for multiples of 2.*'whole-steps'/s);
    const options = { accept: ['whole-steps'] };
    await expectGraphStreams(CHANNELS, nodes, { T: 24, options });
    await expect(expectGraphStreams(CHANNELS, nodes, { T: 25, options })).rejects.toThrow(
      /a multiple of 2 positions before flush/,
    );
  });
});

describe('attention', () => {
  const TOKENS = '%x: float32[N, T, 3]';
  const HIDDEN = 'float32[]{-1e9}';
  /** `%d` is how far each key lies before each query, and `weights` makes `%w` of the scores `%a`. */
  const attention = (weights) => `%n = Shape(%x, start=1, end=2) %t = Squeeze(%n) %j = Range(int64[]{0}, %t, int64[]{1})
    %i = Unsqueeze(%j, int64[1]{1}) %d = Sub(%i, %j) %causal = GreaterOrEqual(%d, int64[]{0})
    %q = MatMul(%x, random[3, 3]) %k = Transpose(%x, perm=[0, 2, 1]) %a = MatMul(%q, %k) ${weights} %y = MatMul(%w, %x)`;
  const under = (mask, axis = 2) => `%s = Where(${mask}, %a, ${HIDDEN}) %w = Softmax(%s, axis=${axis})`;

  test.each([
    ['a causal mask', under('%causal'), 0, true],
    ['a limited history', `%l = Less(%d, int64[]{5}) %m = And(%causal, %l) ${under('%m')}`, 0, false],
    ['a band', `%b = Abs(%d) %m = Less(%b, int64[]{3}) ${under('%m')}`, 2, false],
    ['blocks', `%c = Div(%i, int64[]{4}) %e = Div(%j, int64[]{4}) %m = LessOrEqual(%e, %c) ${under('%m')}`, 3, true],
    [
      'a softmax that is spelt out',
      `%s = Where(%causal, %a, ${HIDDEN}) %m = ReduceMax(%s, int64[1]{2}) %c = Sub(%s, %m) %w = Exp(%c)`,
      0,
      true,
    ],
  ])('streams under %s', async (_, weights, latency, grows) => {
    const plan = await expectGraphStreams(TOKENS, attention(weights), { T: 23 });
    expect(plan.latency).toBe(latency);
    expect(plan.states.some((state) => state.grows)).toBe(grows);
  });

  test.each([
    ['no mask', '%w = Softmax(%a)', /attends to the whole sequence/],
    ['a mask that hides the past', `%m = Not(%causal) ${under('%m')}`, /attends to the whole sequence/],
    ['a mask that only dampens', '%s = Where(%causal, %a, float32[]{-5}) %w = Softmax(%s)', /attends to the whole/],
    [
      'an amount that is taken off every score',
      `%b = Where(%causal, float32[]{1e4}, float32[]{0}) %r = Add(%a, %b) %s = Sub(%r, float32[]{1e4}) %w = Softmax(%s)`,
      /attends to the whole/,
    ],
    ['a mask after the softmax', '%s = Softmax(%a) %w = Where(%causal, %s, float32[]{0})', /attends to the whole/],
    ['a mask from the data', `%m = Less(%a, float32[]{0}) ${under('%m')}`, /attends to the whole sequence/],
    [
      'a last key that all see',
      `%l = Sub(%t, int64[]{1}) %e = Equal(%j, %l) %m = Or(%causal, %e) ${under('%m')}`,
      /attends to the whole/,
    ],
    ['a softmax over the queries', under('%causal', 1), /along another axis/],
  ])('is refused with %s', (_, weights, message) =>
    expect(streamed(TOKENS, attention(weights))).rejects.toThrow(message),
  );

  test('fails where the first query sees no key, and so averages them all', async () => {
    const strict = attention(`%m = Greater(%d, int64[]{0}) ${under('%m')}`);
    await expect(expectGraphStreams(TOKENS, strict)).rejects.toThrow(/hides every key/);
  });
});

describe('an assertion', () => {
  const asserting = (condition) => `%a = ${conv('%x', 3)} %e = Less(%a, float32[]{100}) ${condition}
    Assert(%ok, message="too large") %y = Neg(%a)`;
  const chunk = (...values) => ({
    x: { data: Float32Array.from([0, 1, 2].flatMap(() => values)), dims: [1, 3, values.length] },
  });

  test('of every position is checked in each chunk', async () => {
    const all = '%i = Cast(%e, to="int32") %m = ReduceMin(%i, keepdims=false) %ok = Cast(%m, to="bool")';
    const stream = (await compile(await streamed(CHANNELS, asserting(all)))).createStream();
    expect(stream.push(chunk(1, 2, 3)).y0.dims).toEqual([1, 3, 1]);
    expect(() => stream.push(chunk(1e6, -1e6, 1e6, -1e6))).toThrow('too large');
  });

  test('of the whole sequence is left out only by consent', async () => {
    const nodes = asserting('%m = ReduceSum(%a, keepdims=false) %ok = Less(%m, float32[]{100})');
    await expect(streamed(CHANNELS, nodes)).rejects.toThrow(/"too large".*`accept: \['unchecked-stream'\]`/s);
    expect((await streamed(CHANNELS, nodes, { accept: ['unchecked-stream'] })).stream.latency).toBe(2);
  });
});

describe('what cannot stream is refused', () => {
  test.each([
    [STEPS, `%y, %h = ${cell('GRU', '%x', 'direction="reverse", ')}`, /GRU.*runs backwards/],
    [`${STEPS}, %h: float32[N, 3]`, scan('%x', ', reverse=true'), /Scan.*runs backwards/],
    [`${STEPS}, %n: int32[N]`, `%y, %h = ${cell('GRU', '%x', '%n, ')}`, /length of each row/],
    [CHANNELS, '%m = ReduceMean(%x, int64[1]{2}) %y = Sub(%x, %m)', /ReduceMean.*reduces over time/],
    [CHANNELS, '%y = InstanceNormalization(%x, random[3], random[3])', /reduces over time/],
    [CHANNELS, '%y = Softmax(%x)', /reduces over time/],
    [CHANNELS, '%t = Transpose(%x, perm=[0, 2, 1]) %y = MatMul(%t, %x)', /MatMul.*every other/],
    [CHANNELS, `%y = ${slice('%x', -1, -END, 2, -1)}`, /reverses time/],
    [CHANNELS, `%y = ${slice('%x', 0, 5, 2)}`, /fixed part/],
    [CHANNELS, `%a = ${conv('%x', 3)} %y = ${slice('%a', 0, 1, 2)}`, /starts late/],
    [CHANNELS, '%y = Pad(%x, int64[6]{0, 0, 2, 0, 0, 0}, mode="wrap")', /other than a constant/],
    [CHANNELS, '%y = Resize(%x, _, float32[3]{1, 1, 2}, mode="linear")', /interpolates/],
    [CHANNELS, '%l = Gather(%x, int64[1]{-1}, axis=2) %y = Add(%x, %l)', /made from the whole sequence/],
    [CHANNELS, '%s = Shape(%x, start=2) %n = Cast(%s, to="float32") %y = Div(%x, %n)', /length of the sequence/],
    [
      CHANNELS,
      '%s = Shape(%x, start=2) %k = Min(%s, int64[1]{100}) %n = Cast(%k, to="float32") %y = Div(%x, %n)',
      /length of the sequence/,
    ],
    [
      CHANNELS,
      `%s = Shape(%x, start=2) %d = Sub(int64[1]{50}, %s) %m = Max(%d, int64[1]{0})
       %p = Concat(int64[5]{0, 0, 0, 0, 0}, %m, axis=0) %y = Pad(%x, %p)`,
      /length 1 unlike a long one/,
    ],
    ['%x: float32[1, 3, 8], %p: float32[7]', `%a = ${conv('%x', 2)} %y = Add(%a, %p)`, /entry for each position/],
    ['%x: float32[1, 3, H, W]', '%y = Conv(%x, random[2, 3, 2, 2])', /`timeAxes: { x: 2 }`, or `timeAxes: { x: 3 }`/],
  ])('(%s) %s', async (params, nodes, message) => {
    await expect(streamed(params, nodes)).rejects.toThrow(message);
    expect(whyNoStream(modelFrom(params, nodes)).message).toMatch(message);
  });

  test('and nothing else is', () => expect(whyNoStream(modelFrom(CHANNELS, `%y = ${conv('%x', 2)}`))).toBeUndefined());
});

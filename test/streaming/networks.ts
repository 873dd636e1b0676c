// Seeded networks that can stream, each with an account of its own of when its results are determined.
import { randomSource } from '../support/graphs.ts';

export const INPUT = '%x: float32[N, 2, T]';

const END = 2 ** 31 - 1;
const ints = (...values) => `int64[${values.length}]{${values.join(', ')}}`;
const slice = (x, start, end, step = 1) => `Slice(${x}, ${ints(start)}, ${ints(end)}, ${ints(2)}, ${ints(step)})`;
const pad = (x, before, after, rest = '') => `Pad(${x}, ${ints(0, 0, before, 0, 0, after)}${rest})`;
const conv = (x, size, attrs = 'group=1') => `Conv(${x}, random[2, 2, ${size}], random[2], ${attrs})`;
/** The length as a vector `%@n` and as a scalar `%@t`, and the positions `%@p`. */
const POSITIONS = `%@n = Shape(%x, start=2) %@t = Squeeze(%@n) %@p = Range(int64[]{0}, %@t, int64[]{1})`;
const same = (n) => n;

/** How many windows fit. Those that are determined do not reach the padding at the end, which may yet be data. */
const windows = ({ span, stride = 1, before = 0, after = 0 }) => ({
  length: (n) => Math.floor((n + before + after - span) / stride) + 1,
  ready: (n) => Math.floor((n + before - span) / stride) + 1,
});

const sums = ({ span, stride, before = 0, after = 0 }) => ({
  length: (n) => (n - 1) * stride + span - before - after,
  ready: (n) => n * stride - before,
});

/**
 * Each takes `%x` to `%y`, both [N, 2, time], and names what else it makes `%@…`. `length` is that of the result, or NaN
 * where the layer refuses the length. `ready` is how many of its positions follow from so many of a longer sequence.
 */
const LAYERS = {
  convolution({ upTo }) {
    const size = 1 + upTo(3);
    const dilation = 1 + upTo(1);
    const window = {
      span: dilation * (size - 1) + 1,
      stride: 1 + upTo(1) * upTo(2),
      before: upTo(5),
      after: upTo(1) * upTo(2),
    };
    const attrs = `pads=[${window.before}, ${window.after}], strides=[${window.stride}], dilations=[${dilation}]`;
    return { ...windows(window), text: `%@c = ${conv('%x', size, attrs)} %y = Tanh(%@c)` };
  },
  pool({ upTo, pick }) {
    const window = { span: 3, stride: 1 + upTo(1), before: upTo(2), after: upTo(1) };
    const attrs = `kernel_shape=[3], pads=[${window.before}, ${window.after}], strides=[${window.stride}]`;
    const average = `%y = AveragePool(%x, ${attrs}, count_include_pad=${pick([true, false])})`;
    return { ...windows(window), text: pick([`%y, %@i = MaxPool(%x, ${attrs})`, average]) };
  },
  padding({ upTo, pick }) {
    const window = { span: 1, before: upTo(6), after: upTo(2) - 1 };
    return {
      ...windows(window),
      text: `%y = ${pad('%x', window.before, window.after, pick(['', ', float32[]{0.5}']))}`,
    };
  },
  'learnt ends'({ upTo }) {
    const window = { span: 1, before: 1 + upTo(2), after: upTo(2) };
    const learnt = (name, count) =>
      `%@${name}s = Concat(%@b, ${ints(count)}, axis=0) %@${name} = Expand(random[2, ${count}], %@${name}s)`;
    const suffix = window.after > 0 ? learnt('z', window.after) : '';
    const text = `%@b = Shape(%x, end=2) ${learnt('a', window.before)} ${suffix} %y = Concat(%@a, %x${suffix && ', %@z'}, axis=2)`;
    return { ...windows(window), text };
  },
  'channels in the batch'({ upTo }) {
    const window = { span: 2, before: upTo(2) };
    const text = `%@n = Shape(%x, start=2) %@s = Concat(${ints(-1, 1)}, %@n, axis=0) %@r = Reshape(%x, %@s)
      %@c = Conv(%@r, random[1, 1, 2], pads=[${window.before}, 0]) %@m = Shape(%@c, start=2)
      %@t = Concat(${ints(-1, 2)}, %@m, axis=0) %y = Reshape(%@c, %@t)`;
    return { ...windows(window), text };
  },
  'repeated edge'({ upTo, pick }) {
    const span = 2 + upTo(3);
    const window = { span, stride: 1 + upTo(2), before: 1 + upTo(span - 2), after: upTo(1) * upTo(3) };
    const tiled = (name, start, end, count) =>
      `%@${name}s = ${slice('%x', start, end)} %@${name} = Tile(%@${name}s, ${ints(1, 1, count)})`;
    const joined = `${tiled('a', 0, 1, window.before)} ${tiled('z', -1, END, window.after)}
      %@p = Concat(%@a, %x${window.after > 0 ? ', %@z' : ''}, axis=2)`;
    const padded = pick([`%@p = ${pad('%x', window.before, window.after, ', mode="edge"')}`, joined]);
    return {
      ...windows(window),
      text: `${padded} %@e = Elu(%@p) %y = ${conv('%@e', span, `strides=[${window.stride}]`)}`,
    };
  },
  // The first result waits for all that is reflected, and so every other waits as long.
  reflection({ upTo }) {
    const window = { span: 1 + upTo(4), before: upTo(2), after: upTo(2) };
    return {
      length: (n) => (n > 2 ? windows(window).length(n) : NaN),
      ready: (n) => n - Math.max(window.span - 1 - window.before, window.before),
      text: `%@p = ${pad('%x', window.before, window.after, ', mode="reflect"')} %y = ${conv('%@p', window.span)}`,
    };
  },
  crop({ upTo }) {
    const window = { span: 1, stride: 1 + upTo(1) * upTo(1), before: -upTo(2), after: -upTo(2) };
    return { ...windows(window), text: `%y = ${slice('%x', -window.before, window.after || END, window.stride)}` };
  },
  residual({ upTo }) {
    const ahead = upTo(1) * upTo(2);
    const text = `%@c = ${conv('%x', 3, `pads=[${2 - ahead}, ${ahead}]`)} %@t = Tanh(%@c) %y = Add(%@t, %x)`;
    return { length: same, ready: (n) => n - ahead, text };
  },
  'down and up'({ upTo }) {
    const ahead = upTo(1);
    const text = `%@d = ${conv('%x', 4, `strides=[2], pads=[${2 - ahead}, ${ahead}]`)} %@t = Tanh(%@d)
      %@u = ConvTranspose(%@t, random[2, 2, 2], random[2], strides=[2]) %y = Add(%@u, %x)`;
    return { length: (n) => (n % 2 === 0 ? n : NaN), ready: (n) => 2 * Math.floor((n - ahead) / 2), text };
  },
  'cropped residuals'({ upTo }) {
    const dilations = [1 + upTo(1), 1 + upTo(3)];
    const blocks = dilations.map(
      (dilation, i) => `%@c${i} = ${conv(`%@v${i}`, 2, `dilations=[${dilation}]`)} %@t${i} = Tanh(%@c${i})
        %@s${i} = ${slice(`%@v${i}`, dilation, END)} %@v${i + 1} = Add(%@s${i}, %@t${i})`,
    );
    const text = `%@v0 = ${pad('%x', dilations[0] + dilations[1], 0)} ${blocks.join(' ')} %y = Sin(%@v2)`;
    return { length: same, ready: same, text };
  },
  recurrence({ pick }) {
    const gru = `%@r, %@h = GRU(%@t, random[1, 6, 2], random[1, 6, 2], random[1, 12], hidden_size=2) %@s = Squeeze(%@r, ${ints(1)})`;
    const custom = `%@z = Shape(%@t, start=1) %@i = ConstantOfShape(%@z)
      %@h, %@s = Scan(%@i, %@t, states=1, sliced=1) (%s: float32[N, 2], %v: float32[N, 2]) {
        %m = MatMul(%s, random[2, 2]) %sum = Add(%m, %v) %next = Tanh(%sum) return %next, %next }`;
    const text = `%@t = Transpose(%x, perm=[2, 0, 1]) ${pick([gru, custom])} %y = Transpose(%@s, perm=[1, 2, 0])`;
    return { length: same, ready: same, text, last: '%@h' };
  },
  'running mean': () => ({
    length: same,
    ready: same,
    text: `${POSITIONS} %@m = Add(%@t, int64[]{1}) %@f = Cast(%@m, to="float32")
      %@k = Range(float32[]{1}, %@f, float32[]{1}) %@s = CumSum(%x, int64[]{2}) %y = Div(%@s, %@k)`,
  }),
  positions({ pick }) {
    const sinusoid = `%@f = Cast(%@p, to="float32") %@a = Mul(%@f, float32[2, 1]{0.3, 0.01}) %@e = Sin(%@a)`;
    const table = `%@e = Slice(random[2, 400], ${ints(0)}, %@n, ${ints(1)})`;
    return {
      length: (n) => (n <= 300 ? n : NaN),
      ready: same,
      text: `${POSITIONS} ${pick([sinusoid, table])} %y = Add(%x, %@e)`,
    };
  },
  upsampling({ upTo, pick }) {
    const window = { span: 1 + upTo(4), stride: 1 + upTo(2), before: upTo(1), after: upTo(3) };
    const attrs = `strides=[${window.stride}], pads=[${window.before}, ${window.after}]`;
    return pick([
      { ...sums(window), text: `%y = ConvTranspose(%x, random[2, 2, ${window.span}], random[2], ${attrs})` },
      { ...sums({ span: 2, stride: 2 }), text: '%y = Resize(%x, _, float32[3]{1, 1, 2})' },
    ]);
  },
  'overlap-add'({ upTo, pick }) {
    const span = 2 + upTo(3);
    const stride = 1 + upTo(1);
    const frames = `${POSITIONS} %@w = Conv(%x, random[${2 * span}, 2, 1])
      %@l = Mul(%@n, ${ints(stride)}) %@m = Add(%@l, ${ints(span - stride)})`;
    const offsets = Array.from({ length: span }, (_, i) => i);
    const indexed = `%@u = Unsqueeze(%@p, ${ints(1)}) %@v = Mul(%@u, int64[]{${stride}}) %@i = Add(%@v, ${ints(...offsets)})
      %@r = Reshape(%@w, ${ints(0, 2, span, -1)}) %@b = Shape(%x, end=2)`;
    const spellings = [
      `%@s = Concat(${ints(1)}, %@m, axis=0) %@f = Col2Im(%@w, %@s, ${ints(1, span)}, strides=[1, ${stride}]) %y = Squeeze(%@f, ${ints(2)})`,
      `${indexed} %@j = Reshape(%@i, ${ints(-1, 1)}) %@o = Transpose(%@r, perm=[0, 1, 3, 2]) %@q = Reshape(%@o, ${ints(0, 2, -1)})
       %@d = Transpose(%@q, perm=[2, 0, 1]) %@s = Concat(%@m, %@b, axis=0) %@z = ConstantOfShape(%@s)
       %@f = ScatterND(%@z, %@j, %@d, reduction="add") %y = Transpose(%@f, perm=[1, 2, 0])`,
      `${indexed} %@j = Reshape(%@i, ${ints(-1)}) %@o = Transpose(%@r, perm=[0, 1, 3, 2]) %@q = Reshape(%@o, ${ints(0, 2, -1)})
       %@g = Shape(%@q) %@e = Expand(%@j, %@g) %@s = Concat(%@b, %@m, axis=0) %@z = ConstantOfShape(%@s)
       %y = ScatterElements(%@z, %@e, %@q, axis=2, reduction="add")`,
    ];
    return { ...sums({ span, stride }), text: `${frames} ${pick(spellings)}` };
  },
  regrouping: () => ({
    length: (n) => (n % 2 === 0 ? n / 2 : NaN),
    ready: (n) => Math.floor(n / 2),
    text: `%@t = Transpose(%x, perm=[0, 2, 1]) %@r = Reshape(%@t, ${ints(0, -1, 4)}) %@m = MatMul(%@r, random[4, 2])
      %y = Transpose(%@m, perm=[0, 2, 1])`,
  }),
  attention({ upTo, pick }) {
    const ahead = upTo(1) * upTo(1) * upTo(3);
    const behind = pick([Infinity, upTo(5)]);
    const limited = behind < Infinity;
    const compared = `%@i = Unsqueeze(%@p, ${ints(1)}) %@d = Sub(%@i, %@p) %@g = GreaterOrEqual(%@d, int64[]{${-ahead}})
      %@l = LessOrEqual(%@d, int64[]{${limited ? behind : END}}) %@m = And(%@g, %@l)`;
    const inFloats = `%@f = Cast(%@p, to="float32") ${compared.replaceAll('%@p', '%@f').replaceAll('int64[]', 'float32[]')}`;
    const triangular = `%@s = Concat(%@n, %@n, axis=0) %@o = Expand(bool[]{1}, %@s) %@u = Trilu(%@o, int64[]{${ahead}}, upper=false)
      %@m = ${limited ? `Trilu(%@u, int64[]{${-behind}})` : 'Identity(%@u)'}`;
    const hidden = `float32[]{${pick([-1e4, -1e9, -Infinity])}}`;
    const weights = pick([
      `%@b = Where(%@m, float32[]{0}, ${hidden}) %@e = Add(%@a, %@b) %@w = Softmax(%@e)`,
      `%@e = Where(%@m, %@a, ${hidden}) %@w = Softmax(%@e)`,
      `%@b = Cast(%@m, to="float32") %@e = Mul(%@a, float32[]{0.1}) %@w = Mul(%@e, %@b)`,
    ]);
    const spelt = `${POSITIONS} ${pick([compared, inFloats, triangular])} %@a = MatMul(%@q, %x) ${weights} %@r = MatMul(%@w, %@v)`;
    const reach = ahead === 0 ? 'is_causal=true' : `right_window_size=${ahead}`;
    const whole = `%@r, %@k1, %@k2, %@k3 = Attention(%@q, %@v, %@v, q_num_heads=2, kv_num_heads=2, ${reach}, left_window_size=${limited ? behind : -1})`;
    const text = `%@v = Transpose(%x, perm=[0, 2, 1]) %@q = MatMul(%@v, random[2, 2]) ${pick([spelt, spelt, whole])}
      %@h = Tanh(%@r) %y = Transpose(%@h, perm=[0, 2, 1])`;
    return { length: same, ready: (n) => n - ahead, text };
  },
};

/** Only ever the first layer, where rounding falls the same way in every engine. */
function quantised({ upTo, pick }) {
  const window = { span: 3, before: upTo(3), after: upTo(1) };
  const weights = `int8[2, 2, 3]{${Array.from({ length: 12 }, () => upTo(20) - 10)}}`;
  const padded = `%@p = ${pad('%@q', window.before, window.after, ', uint8[]{100}')}`;
  const scaled = '%@f = Cast(%@c, to="float32") %y = Mul(%@f, float32[]{0.001})';
  const recurrence = `%@n = Cast(%@p, to="int32") %@t = Transpose(%@n, perm=[2, 0, 1]) %@z = Shape(%@t, start=1)
    %@i = ConstantOfShape(%@z, value=int32[1]{7}) %@h, %@s = Scan(%@i, %@t, states=1, sliced=1) (%s: int32[N, 2], %v: int32[N, 2]) {
      %half = Div(%s, int32[]{2}) %next = Add(%half, %v) return %next, %next }
    %@u = Transpose(%@s, perm=[1, 2, 0]) %@c = ${slice('%@u', 2, END)}`;
  const text = pick([
    `${padded} ${recurrence} ${scaled}`,
    `${padded} %@d = DequantizeLinear(%@p, float32[]{0.015625}, uint8[]{100}) %y = ${conv('%@d', 3)}`,
    `%@c = ConvInteger(%@q, ${weights}, uint8[]{100}, pads=[${window.before}, ${window.after}]) ${scaled}`,
  ]);
  return { ...windows(window), text: `%@q = QuantizeLinear(%x, float32[]{0.015625}, uint8[]{100}) ${text}` };
}

const LONGEST = 120;

function candidate(draw) {
  const { upTo, pick } = draw;
  const layers = Array.from({ length: 1 + upTo(4) }, (_, i) =>
    (i === 0 && upTo(9) === 0 ? quantised : pick(Object.values(LAYERS)))(draw),
  );
  const named = (text, i) =>
    text
      .replaceAll('%@', `%n${i}_`)
      .replace(/%x\b/g, i === 0 ? '%x' : `%v${i - 1}`)
      .replace(/%y\b/g, `%v${i}`);
  const y = `%v${layers.length - 1}`;
  const states = layers.flatMap(({ last }, i) => (last ? named(last, i) : []));
  const latest = [...states, '%last'].filter(() => upTo(3) === 0);
  const nodes = layers.map(({ text }, i) => named(text, i));
  const lengthOf = (n) => layers.reduce((length, layer) => (length >= 1 ? layer.length(length) : NaN), n);
  return {
    text: `${nodes.join('\n')}\n%last = Gather(${y}, int64[]{-1}, axis=2)\nreturn ${[y, ...latest].join(', ')}`,
    lengths: Array.from({ length: LONGEST }, (_, n) => n + 1).filter((n) => lengthOf(n) >= 1),
    /** The results that are known to exist, and what they are, after `n` positions of a sequence that is `total` or longer. */
    readyAfter(n, total) {
      let length = total;
      return layers.reduce((ready, layer) => {
        length = layer.length(length);
        return Math.min(layer.ready(ready), length);
      }, n);
    },
  };
}

export function networkOf(seed) {
  const random = randomSource(seed);
  const upTo = (most) => Math.floor(random() * (most + 1));
  const pick = (choices) => choices[upTo(choices.length - 1)];
  for (;;) {
    const network = candidate({ upTo, pick });
    if (network.lengths.length > 1 && network.lengths.at(-1) > LONGEST / 2) return { ...network, upTo, pick };
  }
}

// Recurrences and attention.
import { range } from '../../../src/base/arrays.ts';
import { combine, sizeIn } from '../sizes.mjs';
import { flag, forEach, operandLike } from './steps.mjs';

const CELLS = {
  RNN: { gates: 1, functions: 1, states: 1 },
  GRU: { gates: 3, functions: 2, states: 1 },
  LSTM: { gates: 4, functions: 3, states: 2 },
};

/** By the number of constants that each takes. */
const ACTIVATIONS = {
  Tanh: 0,
  Sigmoid: 0,
  Relu: 0,
  Softsign: 0,
  Softplus: 0,
  LeakyRelu: 1,
  Elu: 1,
  HardSigmoid: 2,
  ScaledTanh: 2,
  Affine: 2,
};

function activations(g, count) {
  const names = range(count).map(() => g.pick(Object.keys(ACTIVATIONS)));
  const constants = (nth) => {
    const list = names.filter((name) => ACTIVATIONS[name] >= nth).map(() => g.pick([0.25, 0.5]));
    return list.length > 0 ? list : undefined;
  };
  return { activations: names, activation_alpha: constants(1), activation_beta: constants(2) };
}

function recurrence(g, type) {
  const { gates, functions, states } = CELLS[type];
  const x = g.operand(type, 3, 3);
  const [steps, batch, width] = x.dims;
  const hidden = g.pick([1, 2, 3, 5, 8]);
  const direction = g.maybe('forward', 'reverse', 'bidirectional');
  const directions = direction === 'bidirectional' ? 2 : 1;
  const weights = (...dims) => g.weights(x.dtype, [directions, ...dims], () => g.uniform(-0.7, 0.7));
  const operands = [
    x,
    weights(gates * hidden, width),
    weights(gates * hidden, hidden),
    g.maybe(weights(2 * gates * hidden)),
    g.maybe(g.input('int32', [batch], (run) => g.between(0, sizeIn(steps, run)))),
    ...range(states).map(() => g.maybe(weights(batch, hidden))),
    type === 'LSTM' && g.chance(0.2) ? weights(3 * hidden) : undefined,
  ];
  const attrs = {
    hidden_size: hidden,
    direction,
    clip: g.chance(0.2) ? 0.75 : undefined,
    linear_before_reset: flag(g),
    input_forget: g.chance(0.15) ? 1 : undefined,
    ...(g.chance(0.25) && activations(g, directions * functions)),
  };
  return g.ops(type, operands, attrs, 1 + g.between(0, states));
}

function attention(g) {
  const dtype = g.dtype(g.typesOf('Attention'));
  const [batch, queries, keys] = g.shape(3);
  const sharedHeads = g.between(1, 2);
  const heads = sharedHeads * g.between(1, 2);
  const [width, valueWidth] = range(2).map(() => g.pick([1, 2, 4, 5]));
  const isPacked = g.chance(0.4);
  const byHead = (count, steps, size) =>
    operandLike(g, dtype, isPacked ? [batch, steps, count * size] : [batch, count, steps, size]);
  const past = g.chance(0.3) ? g.size() : undefined;
  const total = combine((a, b) => a + b, keys, past ?? 0);
  const outer = g.pick([[], [batch, 1], [batch, heads], [1, 1]]);
  const mask = g.maybe(g.weights(g.pick(['bool', dtype]), [...outer, queries, total]));
  const earlier = [width, valueWidth].map((size) =>
    past === undefined ? past : g.input(dtype, [batch, sharedHeads, past, size]),
  );
  const lengths =
    g.opset >= 24 && past === undefined && g.chance(0.3)
      ? g.input('int64', [batch], (run) => g.between(1, sizeIn(keys, run)))
      : undefined;
  const attrs = {
    ...(isPacked && { q_num_heads: heads, kv_num_heads: sharedHeads }),
    is_causal: flag(g),
    scale: g.maybe(0.25, 1),
    softcap: g.maybe(0, 2),
    qk_matmul_output_mode: g.maybe(0, 1, 2, 3),
  };
  const operands = [
    byHead(heads, queries, width),
    byHead(sharedHeads, keys, width),
    byHead(sharedHeads, keys, valueWidth),
  ];
  return g.ops('Attention', [...operands, mask, ...earlier, lengths], attrs, past === undefined ? 1 : g.between(3, 4));
}

function linearAttention(g) {
  const dtype = g.dtype(g.typesOf('LinearAttention'));
  const [batch, steps] = g.shape(2);
  const sharedHeads = g.between(1, 2);
  const heads = sharedHeads * g.between(1, 2);
  const [width, valueWidth] = range(2).map(() => g.between(1, 4));
  const rule = g.pick(['linear', 'gated', 'delta', 'gated_delta']);
  const perStep = (size, low, high) => g.input(dtype, [batch, steps, size], () => g.uniform(low, high));
  const operands = [
    ...[heads * width, sharedHeads * width, sharedHeads * valueWidth].map((size) => perStep(size, -1, 1)),
    g.maybe(g.input(dtype, [batch, sharedHeads, width, valueWidth])),
    rule.includes('gated') ? perStep(sharedHeads * g.pick([1, width]), -1, 0) : undefined,
    rule.includes('delta') ? perStep(sharedHeads, 0, 1) : undefined,
  ];
  return g.ops(
    'LinearAttention',
    operands,
    { q_num_heads: heads, kv_num_heads: sharedHeads, update_rule: rule, scale: g.maybe(0.5) },
    2,
  );
}

export const LAYERS = {
  ...forEach('RNN GRU LSTM', recurrence),
  Attention: attention,
  LinearAttention: linearAttention,
  RotaryEmbedding(g) {
    const dtype = g.dtype(g.typesOf('RotaryEmbedding'));
    const [batch, steps] = g.shape(2);
    const heads = g.between(1, 3);
    const width = g.pick([2, 4, 8]);
    const rotated = g.maybe(2, width);
    const isPacked = g.chance(0.5);
    const x = operandLike(g, dtype, isPacked ? [batch, steps, heads * width] : [batch, heads, steps, width]);
    const positions = g.maybe(g.input('int64', [batch, steps], () => g.between(0, 69)));
    const table = () => g.weights(dtype, [...(positions ? [70] : [batch, steps]), (rotated ?? width) / 2]);
    const attrs = { interleaved: flag(g), rotary_embedding_dim: rotated, num_heads: isPacked ? heads : undefined };
    return g.op('RotaryEmbedding', [x, table(), table(), positions], attrs);
  },
  CausalConvWithState(g) {
    // onnxruntime has it only where it can tell the channels ahead.
    const [batch, steps] = g.shape(2);
    const channels = g.between(1, 5);
    const x = g.input(g.dtype(g.typesOf('CausalConvWithState')), [batch, channels, steps]);
    const taps = g.between(1, 4);
    const rest = [g.maybe(g.weights(x.dtype, [channels])), g.maybe(g.input(x.dtype, [batch, channels, taps - 1]))];
    const weights = g.weights(x.dtype, [channels, 1, taps]);
    return g.ops('CausalConvWithState', [x, weights, ...rest], { activation: g.maybe('none', 'silu') }, 2);
  },
};

// What the standard forbids or leaves open, so that no result is wrong. No graph that holds such a case is judged.
import { isFloat, isInteger, limitsOf } from '../../../src/base/dtype.ts';
import { holdsFloats } from '../graph/graph.mjs';
import { boundOfTotal, hasEmpty, hasNaN, hasNonFinite, listed, someFloat, spansOf } from './cases.mjs';
import { isCorrectlyRounded, isExact, isFunction, named } from './kinds.mjs';

const fits = (dtype) => (n) => n >= limitsOf(dtype)[0] && n <= limitsOf(dtype)[1];
const isExtreme = (x) =>
  someFloat([x], (n) => Number.isFinite(n) && Math.abs(n) > (x.dtype === 'float16' ? 2000 : 1e12));
const reach = (x) => x.values.reduce((most, n) => Math.max(most, Math.abs(Number(n))), 0);
const isMinute = (n) => n !== 0 && Math.abs(n) < 1e-18;

export const UNSPECIFIED = [
  {
    types: named('Div Mod'),
    reason: 'an integer is divided by zero, or the least by -1',
    when: ({ operands: [a, b] }) =>
      isInteger(a.dtype) &&
      b.values.some((n) => Number(n) === 0 || (Number(n) === -1 && a.values.includes(limitsOf(a.dtype)[0]))),
  },
  {
    types: named('Pow'),
    reason: 'a power of an integer is one that its type cannot hold',
    when: ({ operands: [base, exponent] }) =>
      isInteger(base.dtype) &&
      !base.values.every((x) => exponent.values.every((y) => fits(base.dtype)(Number(x) ** Number(y)))),
  },
  {
    types: named('Cast CastLike'),
    reason: 'a float is cast to an integer type that cannot hold it',
    when: ({ operands: [x, like], attrs: { to = like.dtype } }) =>
      isFloat(x.dtype) && isInteger(to) && !x.values.every(fits(to)),
  },
  {
    types: named('Cast CastLike'),
    reason: 'the digits with which a float is written are not laid down',
    when: ({ operands: [x, like], attrs: { to = like.dtype } }) => isFloat(x.dtype) && to === 'string',
  },
  {
    types: named('Shrink'),
    reason: 'an unsigned integer is shrunk below zero',
    when: ({ operands: [x], attrs: { bias = 0, lambd = 0.5 } }) =>
      x.dtype.startsWith('uint') && x.values.some((n) => n > lambd && n < bias),
  },
  {
    types: named('BitCast'),
    reason: 'a NaN has many patterns of bits',
    gives: (results, { operands }) => someFloat([...operands, ...results], Number.isNaN),
  },
  {
    types: named('ArgMax ArgMin Hardmax TopK Unique NonMaxSuppression .*MaxPool MaxRoiPool'),
    reason: 'NaN has no place in an order',
    when: hasNaN,
  },
  {
    types: named('QuantizeLinear DynamicQuantizeLinear'),
    reason: 'no level stands for NaN, and no scale for an infinity',
    when: (call) => (call.type === 'QuantizeLinear' ? hasNaN(call) : hasNonFinite(call)),
  },
  {
    types: named('Resize Upsample GridSample DeformConv RoiAlign DFT STFT Det'),
    reason: 'whether a term with the weight 0 is left out, or makes NaN of an infinity, hangs on the algorithm',
    when: (call) =>
      hasNonFinite(call) && !(/Resize|Upsample/.test(call.type) && (call.attrs.mode ?? 'nearest') === 'nearest'),
  },
  {
    types: /./,
    reason: 'whether the terms of a sum or a product overflow on the way hangs on the algorithm',
    when: (call) =>
      !isExact(call) &&
      !isCorrectlyRounded.test(call.type) &&
      !isFunction.test(call.type) &&
      call.operands.some(isExtreme),
  },
  {
    types: named('ReduceL2 ReduceProd .*LpPool LpNormalization MeanVarianceNormalization Det DynamicQuantizeLinear'),
    reason: 'whether a square or a product vanishes on the way hangs on the algorithm',
    when: ({ operands }) => someFloat(operands, isMinute),
  },
  {
    types: named('RNN GRU LSTM'),
    reason: 'an activation lacks a constant that has no default',
    when: ({ attrs }) =>
      attrs.activations?.some((name) => /Affine|Scaled/.test(name)) &&
      !(attrs.activation_alpha && attrs.activation_beta),
  },
  {
    types: named('.*Pool Conv ConvInteger QLinearConv'),
    reason: 'a window is larger than its padded input',
    when(call) {
      const { pads = [], auto_pad = '' } = call.attrs;
      if (/Global|Roi/.test(call.type) || auto_pad.startsWith('SAME')) return false;
      return spansOf(call).some(
        (span, i, { length }) => span > call.operands[0].dims[i + 2] + (pads[i] ?? 0) + (pads[i + length] ?? 0),
      );
    },
  },
  {
    types: named('Pad'),
    reason: 'more is cropped than there is, or nothing is left to repeat',
    when(call) {
      const { dims } = call.operands[0];
      const pads = listed(call, 1, 'pads').map((amount) => Math.min(amount, 0));
      const sizes = listed(call, 3)?.map((axis) => dims.at(axis)) ?? dims;
      const needed = (call.attrs.mode ?? 'constant') === 'constant' ? 0 : 1;
      return sizes.some((size, i) => size + pads[i] + pads[i + sizes.length] < needed);
    },
  },
  {
    types: named('Attention'),
    reason: 'whether a key that is masked is left out, or makes NaN of an infinity, hangs on the algorithm',
    when: ({ operands }) => hasNonFinite({ operands: operands.toSpliced(3, 1) }),
  },
  {
    types: named('ScatterElements ScatterND'),
    reason: 'strings have no arithmetic',
    when: ({ operands: [x], attrs: { reduction = 'none' } }) => x.dtype === 'string' && reduction !== 'none',
  },
  {
    types: named('ArgMax ArgMin DFT'),
    reason: 'there is no greatest of no elements, and no transform of them',
    when: hasEmpty,
  },
  {
    types: named('Conv ConvTranspose CausalConvWithState .*Normalization'),
    reason: 'whether an infinite weight meets the padding, or is multiplied out, hangs on the algorithm',
    when: ({ operands }) => hasNonFinite({ operands: operands.slice(1) }),
  },
  {
    types: named('Resize Upsample'),
    reason: 'how a blend of integers is rounded is not laid down',
    when: ({ operands: [x], attrs: { mode = 'nearest' } }) => isInteger(x.dtype) && mode !== 'nearest',
  },
  {
    types: named('ReduceLogSum ReduceLogSumExp ReduceL2'),
    reason: 'an integer cannot hold a logarithm or a root, and how they are rounded is not laid down',
    when: ({ type, operands: [x] }) =>
      isInteger(x.dtype) &&
      (type === 'ReduceLogSumExp' || x.values.length === 0 || x.values.some((n) => type === 'ReduceLogSum' && n <= 0)),
  },
  {
    types: named('Reduce(Sum|Mean|L1|L2|LogSum|SumSquare|Prod)'),
    reason: 'a total of integers may overflow',
    when: ({ type, operands: [x] }) => isInteger(x.dtype) && !fits(x.dtype)(boundOfTotal(type, x)),
  },
  {
    types: named('ReduceMean GlobalAveragePool .*Normalization .*Loss'),
    reason: 'the mean of nothing is undefined',
    gives: (results, { operands: [x] }) => x.values.length === 0 && results.some(({ values }) => values.length > 0),
  },
  {
    types: named('QuantizeLinear'),
    reason: 'a scale is zero',
    when: ({ operands: [, scale] }) => scale.values.includes(0),
  },
  {
    types: named('MaxPool AveragePool LpPool'),
    reason: 'a window holds only padding',
    when: ({ attrs: { pads, dilations }, operands: [x] }) =>
      pads?.some(
        (amount, i) => amount > 0 && (dilations?.[i % (pads.length / 2)] ?? 1) > x.dims[2 + (i % (pads.length / 2))],
      ),
  },
  {
    types: named('DFT'),
    reason: 'a transform has no length',
    gives: ([y]) => y.values.length === 0,
  },
  {
    types: /./,
    reason: 'an overflow may not happen once arithmetic is regrouped, or float16 is computed in float32',
    gives: ([y], call) =>
      (y.dtype === 'float16' || (holdsFloats(y) && isCorrectlyRounded.test(call.type))) &&
      !isExact(call) &&
      !hasNonFinite(call) &&
      y.values.some((n) => Math.abs(n) === Infinity) &&
      !(
        /^(Div|Reciprocal|Log)$/.test(call.type) &&
        call.operands.at(-1).values.every((n) => n === 0 || Math.abs(n) > 0.01)
      ),
  },
  {
    types: named('MatMul'),
    reason: 'a total of integers may overflow',
    when: ({ operands: [a, b] }) => isInteger(a.dtype) && !fits(a.dtype)(a.dims.at(-1) * reach(a) * reach(b)),
  },
  {
    types: named('Cast CastLike'),
    reason: 'a type without a sign is given a negative float',
    gives: ([y], { operands: [x] }) => y.dtype === 'float8e8m0' && x.values.some((n) => n < 0),
  },
  {
    types: named('Reshape'),
    reason: 'a shape holds both -1 and a 0 that stands for itself',
    when: (call) => call.attrs.allowzero && [0, -1].every((size) => listed(call, 1).includes(size)),
  },
  {
    types: named('Clip'),
    reason: 'a bound is NaN',
    when: ({ operands, attrs }) => hasNaN({ operands: operands.slice(1) }) || Object.values(attrs).some(Number.isNaN),
  },
];

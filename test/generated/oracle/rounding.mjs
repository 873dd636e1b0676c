// How far rounding alone can move a graph's results. The graph is run again and again with each inexact node disturbed
// by a few units in the last place, which is Monte Carlo arithmetic. So an element is allowed much where terms
// cancel, or where it hangs on a near tie, and next to nothing elsewhere.
//
// A disturbed value keeps, as `certain`, the value that it has in every implementation, or null where there is no such
// one. A decision is made on that: `floor(6 / 3)` is 2, and no rewrite may make it 1.
import { isFloat } from '../../../src/base/dtype.ts';
import { holdsFloats, tensor } from '../graph/graph.mjs';
import * as kinds from './kinds.mjs';
import { trustedStep } from './stepwise.mjs';

/** `unit` is half the distance from 1 to the next number. Below `tiny` precision is lost, or all is flushed to zero. */
export const PRECISION = {
  float64: { unit: 2 ** -53, tiny: 2 ** -1022 },
  float32: { unit: 2 ** -24, tiny: 2 ** -124 },
  float16: { unit: 2 ** -11, tiny: 2 ** -24 },
  bfloat16: { unit: 2 ** -8, tiny: 2 ** -126 },
};

const UNITS = 4;

const largest = (x) => x.values.reduce((most, n) => (Number.isFinite(n) ? Math.max(most, Math.abs(n)) : most), 0);

/** With one element to a channel the variance is 0, and the epsilon alone divides. */
const isAlone = ({ dims }) =>
  dims.length > 1 && dims.slice(2).every((size) => size === 1) && (dims.length > 2 || dims[0] === 1);

/** Where the usual formula adds terms of this size, so that a small result has their error. */
const TERMS = [
  [kinds.named('Sigmoid Softplus Elu Selu Celu HardSigmoid LogSoftmax ReduceLogSumExp ParametricSoftplus'), () => 1],
  [kinds.named('Tanh SoftmaxCrossEntropyLoss .*Window'), () => 1],
  [kinds.named('RNN GRU LSTM'), ([x]) => 4 * Math.max(largest(x), 1)],
  [kinds.named('Gelu Mish Swish HardSwish Shrink'), ([x], i) => Math.abs(Number(x.values[i]))],
  [kinds.named('Sin Cos'), ([x], i) => (x.dtype === 'float64' ? Math.abs(x.values[i]) : 0)],
  // Its sums run across the channels, adding one square and taking away another.
  [kinds.named('LRN'), ([x], i) => Math.abs(x.values[i]) * largest(x) ** 2],
  [kinds.named('Attention'), ([, , values]) => largest(values) / UNITS],
  [kinds.named('Range'), ([start, limit], i) => (i * (largest(start) + largest(limit))) / UNITS],
  [
    kinds.named('(Batch|Instance|Group|Layer|MeanVariance)Normalization'),
    ([x, scale]) => largest(x) * (scale ? largest(scale) : 1) * (isAlone(x) ? 1e3 : 1),
  ],
  // As exp(y * log(x)).
  [kinds.named('Pow .*LpPool'), (_, __, y) => (y === 0 ? 0 : Math.abs(y * Math.log(Math.abs(y))) / UNITS)],
  [kinds.named('CausalConvWithState'), ([x]) => largest(x)],
  [
    kinds.named('DFT STFT'),
    ([x, , window]) => 8 * largest(x) * Math.max(...x.dims) * Math.max(window ? largest(window) : 0, 1),
  ],
  [kinds.named('Resize Upsample GridSample AffineGrid RoiAlign DeformConv'), ([x]) => largest(x)],
];

/** The operands that stand for positions or sizes, and are not data. */
const SETTINGS = { Resize: [1, 2], Upsample: [1], Range: [0, 1, 2], MelWeightMatrix: [3, 4] };

/** In float64 too, onnxruntime takes their constants or their coordinates from float32. */
const isPartlyFloat32 = kinds.named('Shrink RoiAlign GroupNormalization .*Window DFT STFT');

function disturbed(random, x, type, termAt = () => 0) {
  if (!holdsFloats(x) || !PRECISION[x.dtype]) return x;
  const { unit, tiny } = PRECISION[x.dtype === 'float64' && isPartlyFloat32.test(type) ? 'float32' : x.dtype];
  // Rounding to a coarser grid makes ties of near ties, which noise hardly ever does.
  const isCoarse = random.chance(0.2);
  const values = x.values.map((value, i) => {
    if (!Number.isFinite(value)) return value;
    const error = UNITS * unit * termAt(i, value);
    if (Math.abs(value) <= Math.max(error, tiny) && random.chance(0.25)) return random.pick([0, -0]);
    const slack = error + UNITS * unit * Math.abs(value) + (value === 0 ? 0 : tiny);
    if (slack === 0 || !Number.isFinite(slack)) return value;
    const grid = 2 ** Math.ceil(Math.log2(slack));
    return isCoarse ? Math.round(value / grid) * grid : value + random.uniform(-slack, slack);
  });
  return tensor(x.dtype, x.dims, values);
}

const withEitherZero = (random, x) =>
  holdsFloats(x) ? { ...x, values: x.values.map((value) => (value === 0 ? random.pick([0, -0]) : value)) } : x;

/** The elements that are this many units apart may be equal ones, each with its own error. */
const NEAR_TIE = 64;

/** Unique tells equal from nearly equal, and noise hardly ever makes two elements equal. */
function withTiesMade(x) {
  const slack = NEAR_TIE * PRECISION[x.dtype].unit;
  const firstNear = (value) => x.values.find((other) => Math.abs(other - value) <= slack * Math.abs(value)) ?? value;
  return { ...x, values: x.values.map((value) => (Number.isFinite(value) ? firstNear(value) : value)) };
}

const isSmallAndWhole = (x) => x.values.every((value) => Number.isInteger(value * 2) && Math.abs(value) <= 64);

/** Whether every implementation gives the same bits, from operands that are certain. */
function isRepeatable(node, operands) {
  const floats = operands.filter(holdsFloats);
  if (kinds.isExact(node)) return true;
  // The narrower types may be computed in float32, and rounded late.
  if (floats.some(({ dtype }) => dtype !== 'float32' && dtype !== 'float64')) return false;
  if (kinds.isSumOfProducts.test(node.type)) return floats.every(isSmallAndWhole);
  const divisor = node.type === 'Div' || node.type === 'Reciprocal' ? operands.at(-1) : undefined;
  const hangsOnSignOfZero = divisor?.certain?.values.includes(0);
  return kinds.isCorrectlyRounded.test(node.type) && !hangsOnSignOfZero;
}

const decides = ({ type }, results) =>
  kinds.isDecision.test(type) || (kinds.isCast.test(type) && !isFloat(results[0].dtype));

/** The results of a node whose operands may have been disturbed already. */
function disturbedResults(random, node, operands, opset) {
  const { type } = node;
  if (type === 'Unique' && holdsFloats(operands[0]) && operands[0].certain === null && random.chance(0.2))
    return trustedStep(node, [withTiesMade(operands[0])], opset);
  if (kinds.isExact(node)) {
    const results = trustedStep(node, operands, opset);
    return kinds.isMove.test(type) ? results : results.map((result) => withEitherZero(random, result));
  }
  // The error of a sum is that of its terms, so they are disturbed too.
  const isSingleStep = kinds.isFunction.test(type) || (kinds.isCorrectlyRounded.test(type) && !/Add|Sub/.test(type));
  const given = operands.map((x, i) => (isSingleStep || SETTINGS[type]?.includes(i) ? x : disturbed(random, x, type)));
  const terms = TERMS.find(([types]) => types.test(type))?.[1];
  return trustedStep(node, given, opset).map((result) => {
    // Each addition of a long sum rounds the total so far.
    const additions = Math.max((operands[0]?.values.length ?? 0) / result.values.length - 1, 0);
    const termAt = (i, y) => (terms?.(operands, i, y) ?? 0) + (Math.abs(y) * Math.sqrt(additions)) / UNITS;
    return disturbed(random, result, type, termAt);
  });
}

/** A step for a `Stepper`. */
export const disturbingStep = (random) => (node, operands, opset) => {
  const results = disturbedResults(random, node, operands, opset);
  const isClean = operands.every((operand) => operand?.certain === undefined);
  if (isClean && (kinds.isMove.test(node.type) || ![...operands, ...results].some(holdsFloats))) return results;
  const isCertain = operands.every((operand) => operand?.certain !== null) && isRepeatable(node, operands);
  if (!isCertain) return results.map((result) => ({ ...result, certain: null }));
  const given = operands.map((operand) => operand?.certain ?? operand);
  const certain = trustedStep(node, given, opset);
  // Of a choice, such as TopK, the indices are decided and the values only move.
  const isDecided = (result) =>
    decides(node, results) || (result.values && !holdsFloats(result) && node.type !== 'BitCast');
  return results.map((result, i) => ({
    ...(isDecided(result) ? withEitherZero(random, certain[i]) : result),
    certain: certain[i],
  }));
};

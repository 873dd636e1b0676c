// Where onnxruntime 1.31 is wrong. No graph that holds such a case is judged.
//
// The evidence is an `example`, with its `opset`, and the `right` result. That is what the reference evaluator of onnx
// 1.24 gives, unless `by` quotes the specification. A test holds unspool to it, and checks that onnxruntime still differs.
import { groupBy, product, sum } from '../../../src/base/arrays.ts';
import { isInteger } from '../../../src/base/dtype.ts';
import { stridesOf } from '../../../src/base/indexing.ts';
import { boundOfTotal, hasEmpty, hasNaN, hasNonFinite, isBeyond, listed, someFloat, spansOf } from './cases.mjs';
import { named } from './kinds.mjs';

const hasOddLowHalf = (n) => BigInt.asIntN(32, n) < 0 !== n < 0;

/** Whether an axis keeps its size, though a scale or a region says that its elements move. */
function movesInPlace([y], call) {
  const { dims } = call.operands[0];
  const {
    coordinate_transformation_mode: mode = '',
    keep_aspect_ratio_policy: policy = 'stretch',
    axes = dims.keys(),
  } = call.attrs;
  const scales = listed(call, call.opset < 11 ? 1 : 2, 'scales');
  const region = mode === 'tf_crop_and_resize' ? listed(call, 1) : [];
  return [...axes].some((axis, i, { length }) => {
    const isCropped = region.length > 0 && (region[i] !== 0 || region[i + length] !== 1);
    const moves = isCropped || mode === 'tf_half_pixel_for_nn' || policy !== 'stretch' || (scales?.[i] ?? 1) !== 1;
    return moves && y.dims.at(axis) === dims.at(axis);
  });
}

/** Whether the mean that a normalisation gives is NaN for a row whose sum is not. */
function losesMean([, mean], { operands: [x] }) {
  const width = x.values.length / mean?.values?.length;
  const sumOf = (row) => sum(x.values.slice(row * width, (row + 1) * width));
  return mean?.values?.some((value, row) => Number.isNaN(value) && Math.abs(sumOf(row)) === Infinity);
}

/** Whether elements that are normalised together lie so close that 1e-9 shows beside their deviation. */
function hasCloseElements({ operands: [{ dims, values }], attrs: { axes = [0, 2, 3] } }) {
  const isReduced = (axis) => axes.includes(axis) || axes.includes(axis - dims.length);
  const groupOf = (i) => stridesOf(dims).map((stride, axis) => isReduced(axis) || Math.floor(i / stride) % dims[axis]);
  return [...groupBy([...values.keys()], (i) => groupOf(i).join()).values()].some((group) => {
    const elements = group.map((i) => values[i]);
    const spread = Math.max(...elements) - Math.min(...elements);
    return spread > 0 && spread < 1e-3;
  });
}

export const FAULTS = [
  {
    types: named('Einsum InstanceNormalization ConvTranspose RNN GRU LSTM Unique QuantizeLinear'),
    reason: 'an empty operand ends the process',
    when: (call) => hasEmpty(call) && (call.type !== 'QuantizeLinear' || call.attrs.block_size > 0),
    example: 'Einsum(float32[0, 2]{}, float32[2, 0]{}, equation="ij,ji->i")',
    right: 'float32[0]{}',
  },
  {
    types: named('Bernoulli'),
    reason: 'it draws 1 with the probability of 0',
    when: () => true,
    example: 'Bernoulli(float32[2]{0, 1})',
    right: 'float32[2]{0, 1}',
  },
  {
    types: named('AffineGrid'),
    reason: 'with aligned corners, it puts an axis of one element at 1 and not at -1',
    when: (call) => call.attrs.align_corners && listed(call, 1).slice(2).includes(1),
    example: 'AffineGrid(float32[1, 2, 3]{1, 0, 0, 0, 1, 0}, int64[4]{1, 1, 1, 1}, align_corners=1)',
    right: 'float32[1, 1, 1, 2]{-1, -1}',
  },
  {
    types: named('Col2Im'),
    reason: 'unless there are two spatial axes, it misplaces blocks that are dilated',
    when: ({ operands, attrs }) => operands[1].values.length !== 2 && attrs.dilations?.some((step) => step > 1),
    example: 'Col2Im(float32[1, 4, 1]{1, 2, 3, 4}, int64[1]{3}, int64[1]{2}, dilations=[2])',
    right: 'float32[1, 2, 3]{1, 0, 2, 3, 0, 4}',
  },
  {
    types: named('Slice'),
    reason: 'with a negative step, it takes the greatest integer as an end before the first element',
    when: (call) => listed(call, 4)?.some((step, i) => step < 0 && listed(call, 2)[i] >= 2 ** 31 - 1),
    example: 'Slice(float32[2]{1, 2}, int32[1]{1}, int32[1]{2147483647}, int32[1]{0}, int32[1]{-1})',
    right: 'float32[0]{}',
  },
  {
    types: named('ReduceMax ReduceMin'),
    reason: 'it keeps a NaN or loses it, by where that lies',
    when: hasNaN,
    example: 'ReduceMax(float32[2, 1]{0, NaN}, int64[1]{0})',
    right: 'float32[1, 1]{NaN}',
  },
  {
    types: named('LRN'),
    reason: 'its running sum carries an infinity, or the error of a large square, on to channels outside the window',
    when: (call) => hasNaN(call) || isBeyond(call.operands[0], 1000),
    example: 'LRN(float32[1, 2, 1, 1]{Infinity, 0}, size=1)',
    right: 'float32[1, 2, 1, 1]{NaN, 0}',
  },
  {
    types: named('MeanVarianceNormalization'),
    reason: 'it leaves out the epsilon, and divides 0 by 0',
    gives: (results) => hasNonFinite({ operands: results }),
    example: 'MeanVarianceNormalization(float32[1, 1, 1, 1]{1})',
    right: 'float32[1, 1, 1, 1]{0}',
  },
  {
    types: named('MeanVarianceNormalization'),
    reason: 'it leaves out the epsilon, which shows beside a small deviation',
    when: hasCloseElements,
    example: 'MeanVarianceNormalization(float32[2]{-1e-9, 1e-9}, axes=[0])',
    opset: 9,
    right: 'float32[2]{-0.5, 0.5}',
  },
  {
    types: named('LayerNormalization'),
    reason: 'its running mean makes NaN of an infinity',
    gives: losesMean,
    example: 'LayerNormalization(float32[1, 2]{-Infinity, 1}, float32[2]{1, 1})',
    results: 'normalized, y',
    right: 'float32[1, 1]{-Infinity}',
  },
  {
    types: named('MaxPool GlobalMaxPool MaxRoiPool'),
    reason: 'it starts from the least finite number, so a maximum is never -Infinity',
    when: ({ operands }) => someFloat(operands, (n) => n === -Infinity),
    example: 'GlobalMaxPool(float32[1, 1, 1]{-Infinity})',
    right: 'float32[1, 1, 1]{-Infinity}',
  },
  {
    types: named('MaxPool AveragePool LpPool Conv ConvTranspose ConvInteger QLinearConv'),
    reason: 'it works out "same" padding without the dilations, and lets the amount fall below zero',
    when: (call) =>
      call.attrs.auto_pad?.startsWith('SAME') &&
      spansOf(call).some((span, i) => call.attrs.dilations?.[i] > 1 || call.attrs.strides?.[i] > span),
    example: 'MaxPool(float32[1, 1, 3]{1, 2, 3}, kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER")',
    right: 'float32[1, 1, 3]{2, 3, 2}',
  },
  {
    types: named('Reduce.*'),
    reason: 'on an empty tensor, it ignores the axes that count from the end',
    when: (call) => call.operands[0].values.length === 0 && listed(call, 1, 'axes')?.some((axis) => axis < 0),
    example: 'ReduceSum(float32[2, 0]{}, int64[1]{-1})',
    right: 'float32[2, 1]{0, 0}',
  },
  {
    types: named('Reduce(Sum|Mean|L1|L2|LogSum|SumSquare|Prod)'),
    reason: 'it totals integers in float64',
    when: ({ type, operands: [x] }) => isInteger(x.dtype) && boundOfTotal(type, x) >= 2 ** 53,
    example: 'ReduceSum(int64[2]{9007199254740992, 1})',
    right: 'int64[1]{9007199254740993}',
  },
  {
    types: named('ReduceLogSumExp LogSoftmax SoftmaxCrossEntropyLoss'),
    reason: 'beside an infinity, it loses a NaN',
    when: (call) => hasNaN(call) && someFloat(call.operands, (n) => n === Infinity),
    example: 'ReduceLogSumExp(float32[2]{Infinity, NaN})',
    right: 'float32[1]{NaN}',
  },
  {
    types: named('Shrink'),
    reason: 'it rounds integers to float32',
    when: ({ operands: [x] }) => isInteger(x.dtype) && isBeyond(x, 2 ** 22),
    example: 'Shrink(int32[1]{16777217})',
    right: 'int32[1]{16777217}',
  },
  {
    types: named('Conv ConvInteger QLinearConv MatMulInteger QLinearMatMul'),
    reason: 'a sum of no terms never ends, or is left unwritten',
    when: ({ type, operands: [x] }) => x.dims.at(type.includes('Conv') ? 1 : -1) === 0,
    example: 'MatMulInteger(int8[1, 0]{}, uint8[0, 1]{})',
    right: 'int32[1, 1]{0}',
    isErratic: true,
  },
  {
    types: named('Einsum'),
    reason: 'it totals integers in float64',
    when: ({ operands }) => isInteger(operands[0].dtype) && operands.some((x) => isBeyond(x, 2 ** 10)),
    example: 'Einsum(int64[2]{9007199254740992, 1}, equation="i->")',
    right: 'int64[]{9007199254740993}',
  },
  {
    types: named('Max Min Clip Sign ReduceMax ReduceMin'),
    reason: 'it compares the low halves of 64-bit integers as if they had signs',
    when: ({ operands }) => operands.some((x) => x?.dtype === 'int64' && x.values.some(hasOddLowHalf)),
    example: 'Max(int64[4]{1, 1, 1, 1}, int64[4]{2147483648, 2147483648, 2147483648, 2147483648})',
    right: 'int64[4]{2147483648, 2147483648, 2147483648, 2147483648}',
  },
  {
    types: named('Resize Upsample'),
    reason: 'where a size stays the same, it copies the operand whatever the scale and the region',
    gives: movesInPlace,
    example:
      'Resize(float32[3]{1, 2, 3}, _, float32[1]{1.25}, coordinate_transformation_mode="asymmetric", nearest_mode="floor")',
    right: 'float32[3]{1, 1, 2}',
  },
  {
    types: named('Attention'),
    reason: 'one query sees every new key, though it is causal',
    when: ({ attrs, operands: [q, k, , , past] }) =>
      attrs.is_causal && past && q.dims.at(-2) === 1 && k.dims.at(-2) > 1,
    opset: 23,
    example: `Attention(float32[1, 1, 1, 1]{0}, float32[1, 1, 2, 1]{0, 0}, float32[1, 1, 2, 1]{3, 8}, _,
      float32[1, 1, 1, 1]{0}, float32[1, 1, 1, 1]{1}, is_causal=1)`,
    results: 'y, keys, values',
    right: 'float32[1, 1, 1, 1]{2}',
  },
  {
    types: named('Cast CastLike'),
    reason: 'it rounds halves away from zero, for integers of under 8 bits',
    when: ({ operands: [x, like], attrs: { to = like.dtype } }) =>
      /int[24]$/.test(to) && someFloat([x], (n) => Math.abs(n % 1) === 0.5),
    example: 'Cast(float32[2]{0.5, 0.75}, to="int4")',
    after: 'Cast(y, to="float32")',
    right: 'float32[2]{0, 1}',
    by: 'docs/technical/int4.md: a cast to 4 bits rounds to the nearest integer, with ties to even',
  },
  {
    types: named('RNN GRU LSTM'),
    reason: 'its activations take NaN for a number',
    gives: (results, { operands }) => hasNonFinite({ operands: [...operands, ...results] }),
    example:
      'RNN(float32[1, 1, 1]{NaN}, float32[1, 1, 1]{1}, float32[1, 1, 1]{1}, hidden_size=1, activations=["Relu"])',
    right: 'float32[1, 1, 1, 1]{NaN}',
    by: 'Relu is max(0, x), which is NaN in its own operator',
  },
  {
    types: named('ScatterElements ScatterND'),
    reason: 'its maxima and minima lose a NaN',
    when: (call) => /max|min/.test(call.attrs.reduction) && hasNaN(call),
    example: 'ScatterND(float32[1]{NaN}, int64[1, 1]{0}, float32[1]{2}, reduction="max")',
    right: 'float32[1]{NaN}',
  },
  {
    types: named('Sign'),
    reason: 'in 16 bits, it gives 0 for NaN',
    when: (call) => call.operands[0].dtype.endsWith('float16') && hasNaN(call),
    example: 'Sign(float16[1]{NaN})',
    right: 'float16[1]{NaN}',
  },
  {
    types: named('LogSoftmax SoftmaxCrossEntropyLoss'),
    reason: 'in float64, it takes a sum that is NaN for 1e-20',
    when: (call) => call.operands[0].dtype === 'float64' && hasNonFinite(call),
    example: 'LogSoftmax(float64[2]{0, NaN})',
    right: 'float64[2]{NaN, NaN}',
  },
  {
    types: named('DFT'),
    reason: 'given other bins than the length calls for, its inverse of a one-sided spectrum mirrors the wrong ones',
    when(call) {
      const {
        attrs,
        operands: [x, length],
        opset,
      } = call;
      const axis = listed(call, 2)?.[0] ?? Number(attrs.axis ?? (opset < 20 ? 1 : -2));
      return attrs.inverse && attrs.onesided && length && x.dims.at(axis) !== (Number(length.values[0]) >> 1) + 1;
    },
    example: 'DFT(float32[1, 3, 2]{3, 0, 0, 0, 3, 0}, int64[]{3}, inverse=1, onesided=1)',
    right: 'float32[1, 3, 1]{1, 1, 1}',
  },
  {
    types: named('Gemm'),
    reason: 'with no terms to sum, it leaves beta out',
    when: ({ operands: [a], attrs: { beta = 1, transA } }) => a.dims[transA ? 0 : 1] === 0 && beta !== 1,
    example: 'Gemm(float32[1, 0]{}, float32[0, 1]{}, float32[1, 1]{3}, beta=2)',
    right: 'float32[1, 1]{6}',
  },
  {
    types: named('Attention'),
    reason: 'it gives the least finite number for a score that is masked, and not -Infinity',
    gives: ([, , , scores], { attrs }) => attrs.qk_matmul_output_mode === 2 && scores && isBeyond(scores, 6e4),
    opset: 23,
    results: 'result, keys, values, y',
    example: `Attention(float32[1, 1, 1, 1]{1}, float32[1, 1, 2, 1]{1, 1}, float32[1, 1, 2, 1]{1, 1}, bool[1, 2]{1, 0},
      qk_matmul_output_mode=2)`,
    right: 'float32[1, 1, 1, 2]{1, -Infinity}',
  },
  {
    types: named('Gather'),
    reason: 'of a row of strings, it copies only the first',
    when: ({ operands: [x], attrs: { axis = 0 } }) => x.dtype === 'string' && product(x.dims.slice(axis).slice(1)) > 1,
    example: 'Gather(string[1, 2]{"a", "b"}, int64[]{0})',
    right: 'string[2]{"a", "b"}',
  },
  {
    types: named('QuantizeLinear'),
    reason:
      'from float16, by blocks or to under 8 bits, it goes through int32 and so does not saturate what is beyond that',
    gives: ([y], { operands: [x], attrs }) =>
      (x.dtype === 'float16' || attrs.block_size > 0 || /int[24]$/.test(y.dtype)) && isBeyond(x, 1e7),
    example: 'QuantizeLinear(float16[1]{Infinity}, float16[]{1})',
    right: 'uint8[1]{255}',
    by: 'QuantizeLinear: y = saturate((x / y_scale) + y_zero_point)',
  },
];

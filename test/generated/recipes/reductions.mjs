// Reductions, products and normalisations.
import { range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { combine, least } from '../sizes.mjs';
import { flag, forEach, indexType, narrowed, operandLike, positive, someAxes } from './steps.mjs';

const epsilon = (g) => g.maybe(1e-3, 0.1, 1e-6);

/** What `x` can be multiplied by. `make` is given its shape. */
export function rightFactor(g, x, make) {
  const batch = x.dims.slice(0, -2).map((size) => (size === 1 ? g.size() : g.pick([1, size])));
  const matrix = [x.dims.at(-1), g.size()];
  return make(
    g.pick([matrix, matrix, matrix, matrix.slice(0, 1), [...batch, ...matrix], [g.size(), ...batch, ...matrix]]),
  );
}

function einsum(g) {
  const x = g.operand('Einsum', 1, 4);
  const sizes = new Map([...x.dims, ...g.shape(2)].map((size, i) => ['ijklmn'[i], size]));
  const labels = [...sizes.keys()];
  const others = range(g.pick([0, 1, 1, 1, 2])).map(() => range(g.between(1, 3)).map(() => g.pick(labels)));
  const terms = [labels.slice(0, x.rank), ...others];
  const result = g.shuffled([...new Set(terms.flat())]).filter(() => g.chance(0.6));
  const operands = others.map((term) =>
    g.weights(
      x.dtype,
      term.map((label) => sizes.get(label)),
    ),
  );
  const equation = terms.map((term) => term.join('')).join(',') + (g.chance(0.8) ? `->${result.join('')}` : '');
  const mayHide =
    others.every((term) => !term.slice(1).includes('i')) && (result.includes('i') || !equation.includes('>'));
  return g.op('Einsum', [x, ...operands], {
    equation: mayHide && g.chance(0.4) ? equation.replaceAll('i', '...') : equation,
  });
}

function loss(g, type) {
  const x = g.operand(type, 2, 4);
  const classes = least(x.dims[1]);
  const ignored = g.maybe(0, 1, -100);
  ensure(classes > 0);
  const label = () => (ignored !== undefined && g.chance(0.2) ? ignored : g.between(0, classes - 1));
  const operands = [
    x,
    g.input(indexType(g), x.dims.toSpliced(1, 1), label),
    g.maybe(g.weights(x.dtype, [x.dims[1]], positive(g))),
  ];
  const count = type === 'SoftmaxCrossEntropyLoss' ? g.between(1, 2) : 1;
  return g.ops(type, operands, { reduction: g.maybe('none', 'sum', 'mean'), ignore_index: ignored }, count);
}

const perChannel = (g, x, element) => g.weights(x.dtype, [x.dims[1]], element);

export function batchNormalization(g, x) {
  const operands = [x, perChannel(g, x), perChannel(g, x), perChannel(g, x), perChannel(g, x, positive(g))];
  if (g.opset < 14 || g.chance(0.85)) return g.op('BatchNormalization', operands, { epsilon: epsilon(g) });
  return g.ops('BatchNormalization', operands, { training_mode: 1, momentum: g.maybe(0.5) }, 3)[0];
}

export const REDUCTIONS = {
  ...forEach(
    `ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp`,
    (g, type) => {
      const x = g.operand(type);
      const axes = x.rank > 0 && g.chance(0.8) ? g.axes(someAxes(g, x.rank)) : undefined;
      const mayBeEmpty = g.opset >= (type === 'ReduceSum' ? 13 : 18);
      const attrs = { keepdims: g.maybe(0, 0, 1), noop_with_empty_axes: g.chance(0.2) ? 1 : undefined };
      return g.op(type, [x, axes ?? (mayBeEmpty ? g.maybe([]) : undefined)], attrs);
    },
  ),
  ...forEach('ArgMax ArgMin', (g, type) => {
    const x = g.operand(type, 1);
    return g.op(type, [x], { axis: g.maybe(g.axis(x.rank)), keepdims: g.maybe(0, 1), select_last_index: flag(g) });
  }),
  ...forEach('Softmax LogSoftmax Hardmax', (g, type) => {
    const x = g.operand(type, 1);
    return g.op(type, [x], { axis: x.rank > 1 && g.chance(0.3) ? undefined : g.axis(x.rank) });
  }),
  ...forEach('CumSum CumProd', (g, type) => {
    const x = g.operand(type, 1);
    return g.op(type, [x, g.axes([g.axis(x.rank)], indexType(g), [])], { exclusive: flag(g), reverse: flag(g) });
  }),
  MatMul(g) {
    const x = g.operand('MatMul', 1, 4);
    if (x.rank > 1 && g.chance(0.2)) return g.op('MatMul', [g.weights(x.dtype, [g.size(), x.dims.at(-2)]), x]);
    return g.op('MatMul', [
      x,
      rightFactor(g, x, (dims) => (g.chance(0.3) ? operandLike(g, x.dtype, dims) : g.weights(x.dtype, dims))),
    ]);
  },
  Gemm(g) {
    const x = g.operand('Gemm', 2, 2);
    const attrs = { transA: g.maybe(0, 1), transB: flag(g), alpha: g.maybe(1, 0.5, -2), beta: g.maybe(1, 0, 0.5, 2) };
    const [rows, depth] = attrs.transA ? x.dims.toReversed() : x.dims;
    const columns = g.size();
    const bias =
      g.opset < 11 || g.chance(0.7) ? g.weights(x.dtype, narrowed(g, { rank: 2, dims: [rows, columns] })) : undefined;
    return g.op('Gemm', [x, g.weights(x.dtype, attrs.transB ? [columns, depth] : [depth, columns]), bias], attrs);
  },
  Einsum: einsum,
  Det(g) {
    const side = combine((n) => Math.min(Math.max(n, 1), 5), g.size());
    return g.op('Det', [operandLike(g, g.dtype(g.typesOf('Det')), [...g.shape(g.between(0, 2)), side, side])]);
  },
  ...forEach('NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss', loss),
  BatchNormalization: (g) => batchNormalization(g, g.operand('BatchNormalization', 2)),
  InstanceNormalization(g) {
    const x = g.operand('InstanceNormalization', 3);
    return g.op('InstanceNormalization', [x, perChannel(g, x), perChannel(g, x)], { epsilon: epsilon(g) });
  },
  GroupNormalization(g) {
    const x = g.operand('GroupNormalization', 3);
    const groups = g.pick([1, 2, 3, 4].filter((n) => combine((size) => size % n, x.dims[1]) === 0));
    return g.op('GroupNormalization', [x, perChannel(g, x), perChannel(g, x)], {
      num_groups: groups,
      epsilon: epsilon(g),
    });
  },
  LayerNormalization(g) {
    const x = g.operand('LayerNormalization', 1);
    const axis = g.maybe(g.axis(x.rank));
    const parameter = () => g.weights(x.dtype, g.chance(0.8) ? x.dims.slice(axis ?? -1) : narrowed(g, x));
    return g.ops(
      'LayerNormalization',
      [x, parameter(), g.maybe(parameter())],
      { axis, epsilon: epsilon(g) },
      g.pick([1, 1, 3]),
    );
  },
  RMSNormalization(g) {
    const x = g.operand('RMSNormalization', 1);
    const axis = g.maybe(g.axis(x.rank));
    return g.op('RMSNormalization', [x, g.weights(x.dtype, x.dims.slice(axis ?? -1))], { axis, epsilon: epsilon(g) });
  },
  LpNormalization(g) {
    const x = g.operand('LpNormalization', 1);
    return g.op('LpNormalization', [x], { axis: g.maybe(g.axis(x.rank)), p: g.maybe(1, 2) });
  },
  MeanVarianceNormalization(g) {
    if (g.opset < 9)
      return g.op('MeanVarianceNormalization', [g.operand(['float32'], 4, 4)], {
        across_channels: flag(g),
        normalize_variance: g.maybe(0, 1),
      });
    const x = g.operand('MeanVarianceNormalization', 1);
    return g.op('MeanVarianceNormalization', [x], {
      axes: x.rank === 4 && g.chance(0.5) ? undefined : g.some(range(x.rank)),
    });
  },
  LRN: (g) =>
    g.op('LRN', [g.operand('LRN', 4, 4)], {
      size: g.pick([1, 3, 5]),
      alpha: g.maybe(0.1, 1),
      beta: g.maybe(0.5, 1),
      bias: g.maybe(0.5, 2),
    }),
};

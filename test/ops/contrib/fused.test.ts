// What onnxruntime's optimisers write.
import { Tensor } from '../../../src/base/tensor.ts';
import { node } from '../../support/onnx.ts';
import { fed, testOperator, windowChoices } from './oracle.ts';

const data = (floats) => fed(floats([2, 3, 8], -3, 3), 'B');
const ONCE = 0.1;

testOperator('Gelu', ({ floats }) => ({ inputs: [data(floats)] }), ONCE);
testOperator('BiasGelu', ({ floats }) => ({ inputs: [data(floats), floats([8])] }), ONCE);
testOperator('FastGelu', ({ maybe, floats }) => ({ inputs: [data(floats), maybe(floats([8]))] }), 0.5);
testOperator('QuickGelu', ({ maybe, floats }) => ({ inputs: [data(floats)], attrs: { alpha: maybe(0.5) } }), 0.5);

testOperator(
  'FusedConv',
  (choices) => {
    const { oneOf, maybe, floats } = choices;
    const [activation, activation_params] = oneOf(
      [],
      ['Relu'],
      ['Tanh'],
      ['Sigmoid'],
      ['LeakyRelu', [0.2]],
      ['Clip', [-0.5, 0.25]],
      ['HardSigmoid', [0.3, 0.4]],
    );
    const group = oneOf(1, 2);
    const z = maybe(fed(floats([2, 4, 5, 5]), 'B'));
    return {
      inputs: [fed(floats([2, 2 * group, 5, 5]), 'B'), floats([4, 2, 3, 3]), maybe(floats([4])), z],
      attrs: {
        activation,
        activation_params,
        group,
        kernel_shape: maybe([3, 3]),
        ...(z ? { pads: [1, 1, 1, 1] } : windowChoices(choices)),
      },
    };
  },
  2,
);

testOperator(
  'FusedGemm',
  ({ oneOf, maybe, floats }) => {
    const activation = oneOf(
      'Relu',
      'Tanh',
      'Sigmoid',
      'Softplus',
      'Softsign',
      'LeakyRelu',
      'Elu',
      'ThresholdedRelu',
      'HardSigmoid',
      'ScaledTanh',
      'ParametricSoftplus',
      'Selu',
    );
    const second = { HardSigmoid: 'beta', ScaledTanh: 'beta', ParametricSoftplus: 'beta', Selu: 'gamma' }[activation];
    return {
      inputs: [fed(floats([4, 4])), floats([4, 4]), maybe(floats([4]))],
      attrs: {
        activation,
        activation_alpha: 0.3,
        ...(second && { [`activation_${second}`]: 0.6 }),
        alpha: maybe(0.5),
        beta: maybe(1.5),
        transA: maybe(1),
        transB: maybe(1),
      },
    };
  },
  2,
);

testOperator('FusedMatMul', ({ oneOf, maybe, floats }) => {
  const shape = oneOf([3, 3, 3], [3, 3, 3, 3]);
  return {
    inputs: [fed(floats(shape)), fed(floats(shape))],
    attrs: { alpha: maybe(0.5), transA: maybe(1), transB: maybe(1), transBatchA: maybe(1), transBatchB: maybe(1) },
  };
});

testOperator('TransposeMatMul', ({ oneOf, maybe, floats }) => ({
  inputs: [fed(floats(oneOf([3], [2, 3, 3]))), floats(oneOf([3], [3, 3]))],
  attrs: { alpha: maybe(0.5), transA: maybe(1), transB: maybe(1) },
}));

/** Any of the forms of a mask, for two rows of three queries. */
const maskOf = ({ oneOf, ints }, total, ...others) =>
  fed(
    oneOf(
      undefined,
      ints('int32', [2], 1, total),
      ints('int32', [2, total], 0, 1),
      ints('int32', [2, 3, total], 0, 1),
      ...others,
    ),
  );

/** Where a query sees only hidden keys, the filter value costs its scores their last digits. */
const MASKED = { atol: 2e-3 };
const scoring = ({ maybe }) => ({
  num_heads: 2,
  unidirectional: maybe(1),
  scale: maybe(0.3),
  mask_filter_value: maybe(-1.5),
});

testOperator(
  'Attention',
  (choices) => {
    const { oneOf, maybe, floats } = choices;
    const past = oneOf(undefined, 0, 2);
    const total = 3 + (past ?? 0);
    const widths = past === undefined ? maybe([8, 8, 4]) : undefined;
    const width = widths ? 20 : 24;
    return {
      inputs: [
        fed(floats([2, 3, 6]), 'B', 'S'),
        floats([6, width]),
        floats([width]),
        maskOf(choices, total, Tensor.vector('int32', [total, 2, 1, 0])),
        past === undefined ? undefined : fed(floats([2, 2, 2, past, 4]), '', 'B', '', 'P'),
        past === undefined ? maybe(fed(floats([oneOf(1, 2), oneOf(1, 2), 3, total]))) : undefined,
      ],
      attrs: { ...scoring(choices), qkv_hidden_sizes: widths },
      results: [1, past !== undefined],
      tolerance: MASKED,
    };
  },
  2,
);

testOperator('QAttention', (choices) => {
  const { oneOf, maybe, floats, ints } = choices;
  const past = maybe(fed(floats([2, 2, 2, 2, 4]), '', 'B', '', 'P'));
  const columns = oneOf([], [24]);
  const dtype = oneOf('int8', 'uint8');
  return {
    inputs: [
      fed(ints('uint8', [2, 3, 6], 0, 255), 'B', 'S'),
      ints(dtype, [6, 24], 0, 60),
      floats([24]),
      fed(floats([], 0.005, 0.01)),
      floats(columns, 0.005, 0.01),
      maskOf(choices, past ? 5 : 3),
      maybe(fed(ints('uint8', [], 100, 150))),
      maybe(ints(dtype, columns, 20, 40)),
      past,
    ],
    attrs: scoring(choices),
    results: [1, past],
    tolerance: MASKED,
  };
});

testOperator(
  'MultiHeadAttention',
  (choices) => {
    const { oneOf, maybe, floats } = choices;
    const form = oneOf('self', 'past', 'cross', 'by head');
    const keys = form === 'self' || form === 'past' ? 3 : 5;
    const total = form === 'past' ? 5 : keys;
    const valueWidth = form === 'cross' ? oneOf(4, 8) : 8;
    const operand = (width) => fed(floats(form === 'by head' ? [2, 2, keys, 4] : [2, keys, width]), 'B');
    const past = () => (form === 'past' ? fed(floats([2, 2, 2, 4]), 'B', '', 'P') : undefined);
    return {
      inputs: [
        fed(floats([2, 3, 8]), 'B', 'S'),
        operand(8),
        operand(valueWidth),
        maybe(floats([16 + valueWidth])),
        maskOf(choices, total),
        maybe(fed(floats([oneOf(1, 2), oneOf(1, 2), 3, total]))),
        past(),
        past(),
      ],
      attrs: scoring(choices),
      results: form === 'past' || (form === 'self' && maybe(1)) ? [1, 1, 1, maybe('float32')] : [1],
      tolerance: MASKED,
    };
  },
  3,
);

testOperator('EmbedLayerNormalization', ({ oneOf, maybe, floats, ints }) => {
  const ids = (most, rows = 2) => fed(ints('int32', [rows, 3], 0, most), '', 'S');
  const segments = maybe(ids(1));
  return {
    inputs: [
      ids(9),
      segments,
      floats([10, 8]),
      floats([5, 8]),
      segments && floats([2, 8]),
      floats([8]),
      floats([8]),
      maybe(ids(1)),
      maybe(ids(4, oneOf(1, 2))),
    ],
    attrs: { epsilon: maybe(0.1) },
    results: [1, 1, maybe(1)],
  };
});

testOperator('QEmbedLayerNormalization', ({ oneOf, maybe, floats, ints }) => {
  const ids = (most) => fed(ints('int32', [2, 3], 0, most), 'B', 'S');
  const segments = maybe(ids(1));
  const dtype = oneOf('int8', 'uint8');
  const five = (make) => [[10, 8], [5, 8], segments && [2, 8], [8], [8]].map((dims) => dims && make(dims));
  return {
    inputs: [
      ids(9),
      segments,
      ...five((dims) => ints(dtype, dims, 0, 127)),
      maybe(ids(1)),
      ...five(() => floats([], 0.01, 0.02)),
      ...five(() => ints(dtype, [], 50, 70)),
    ],
    attrs: { epsilon: maybe(0.1) },
    results: [1, 1],
  };
});

testOperator('GridSample', ({ oneOf, maybe, floats }) => ({
  inputs: [fed(floats([2, 2, 4, 5]), 'B'), fed(floats([2, 3, 3, 2], -1.2, 1.2), 'B')],
  attrs: {
    mode: oneOf(undefined, 'nearest', 'bicubic'),
    padding_mode: oneOf(undefined, 'border', 'reflection'),
    align_corners: maybe(1),
  },
}));
testOperator(
  'Trilu',
  ({ maybe, floats, ints }) => ({
    inputs: [data(floats), maybe(ints('int64', [], -1, 2))],
    attrs: { upper: maybe(0) },
  }),
  0.5,
);
testOperator(
  'Range',
  ({ maybe, ints }) => ({
    inputs: [fed(ints('int32', [], 0, 3)), fed(ints('int32', [1], 5, 9)), maybe(ints('int32', [], 2, 3))],
  }),
  0.5,
);
testOperator('GatherND', ({ floats, ints }) => ({ inputs: [data(floats), fed(ints('int32', [4, 2], 0, 1))] }), ONCE);
testOperator('ExpandDims', ({ floats, ints }) => ({ inputs: [data(floats), ints('int32', [], -4, 3)] }), 0.5);

// These have kernels only for GPUs.

const FIRST = { perm: [0, 3, 1, 2] };
const LAST = { perm: [0, 2, 3, 1] };

testOperator(
  'BiasAdd',
  ({ floats }) => ({ inputs: [data(floats), floats([8]), data(floats)], like: ['s = Add(x0, x1)', 'y0 = Add(s, x2)'] }),
  ONCE,
);

testOperator(
  'BiasSplitGelu',
  ({ floats }) => ({
    inputs: [data(floats), floats([8])],
    like: ['s = Add(x0, x1)', node('v, g = Split(s)', { axis: 2, num_outputs: 2 }), 'a = Gelu(g)', 'y0 = Mul(v, a)'],
  }),
  ONCE,
);

testOperator(
  'GemmFastGelu',
  ({ floats }) => ({
    inputs: [data(floats), floats([8, 4]), floats([4])],
    like: ['p = MatMul(x0, x1)', 'y0 = com.microsoft.FastGelu(p, x2)'],
  }),
  ONCE,
);

testOperator(
  'NhwcConv',
  (choices) => {
    const attrs = windowChoices(choices);
    return {
      inputs: [fed(choices.floats([2, 5, 6, 3]), 'B'), choices.floats([4, 3, 3, 3]), choices.floats([4])],
      attrs,
      like: [
        node('x = Transpose(x0)', FIRST),
        node('w = Transpose(x1)', FIRST),
        node('c = Conv(x, w, x2)', attrs),
        node('y0 = Transpose(c)', LAST),
      ],
    };
  },
  0.5,
);

const groupNorm = (x, activation) => [
  node(`t = Transpose(${x})`, FIRST),
  node('n = GroupNormalization(t, x1, x2)', { num_groups: 2, epsilon: 0.1 }),
  ...(activation ? ['g = Sigmoid(n)', 'a = Mul(n, g)'] : ['a = Identity(n)']),
  node('y0 = Transpose(a)', LAST),
];

testOperator(
  'GroupNorm',
  ({ oneOf, floats }) => {
    const activation = oneOf(0, 1);
    return {
      inputs: [fed(floats([2, 3, 3, 4]), 'B'), floats([4]), floats([4])],
      attrs: { groups: 2, epsilon: 0.1, activation },
      like: groupNorm('x0', activation),
    };
  },
  0.5,
);

testOperator(
  'SkipGroupNorm',
  ({ oneOf, floats }) => {
    const skip = oneOf([2, 4], [2, 1, 1, 4], [2, 3, 3, 4]);
    const shape = Tensor.vector('int64', skip.length === 2 ? [2, 1, 1, 4] : skip);
    return {
      inputs: [fed(floats([2, 3, 3, 4]), 'B'), floats([4]), floats([4]), fed(floats(skip), 'B'), floats([4])],
      attrs: { groups: 2, epsilon: 0.1, activation: 1 },
      results: [1, 1],
      like: [
        node('d = Constant()', { value: shape }),
        'k = Reshape(x3, d)',
        'y1 = Sum(x0, k, x4)',
        ...groupNorm('y1', 1),
      ],
    };
  },
  0.5,
);

testOperator(
  'MultiHeadAttention',
  ({ oneOf, floats }) => {
    const attrs = { num_heads: 2 };
    const part = (name, from, i) => [
      node(`${name}i = Constant()`, { value: Tensor.scalar('int64', i) }),
      node(`${name}h = Gather(${from}, ${name}i)`, { axis: 3 }),
      `${name} = Reshape(${name}h, d)`,
    ];
    const [inputs, parts] = oneOf(
      [[floats([2, 3, 2, 3, 4])], [...part('q', 'x0', 0), ...part('k', 'x0', 1), ...part('v', 'x0', 2)]],
      [
        [floats([2, 3, 8]), floats([2, 5, 2, 2, 4])],
        ['q = Identity(x0)', ...part('k', 'x1', 0), ...part('v', 'x1', 1)],
      ],
    );
    return {
      inputs: inputs.map((x) => fed(x, 'B')),
      attrs,
      like: [
        node('d = Constant()', { value: Tensor.vector('int64', [0, 0, 8]) }),
        ...parts,
        node('y0 = com.microsoft.MultiHeadAttention(q, k, v)', attrs),
      ],
    };
  },
  0.5,
);

// What onnxruntime's quantisers write.
import { limitsOf } from '../../../src/base/dtype.ts';
import { fed, testOperator, windowChoices } from './oracle.ts';

/** A sum that is near a half may round either way. */
const ONE_STEP = { atol: 1, rtol: 0 };

/** `describe` also gets a type of bytes, and makers of codes, scales and zero points. */
const testOnBytes = (type, describe, times) =>
  testOperator(
    type,
    (choices) => {
      const dtype = choices.oneOf('uint8', 'int8');
      const [low, high] = limitsOf(dtype);
      const codes = (...dims) => choices.ints(dtype, dims, low, high);
      const scale = (size = 0.02, dims = []) => choices.floats(dims, size / 2, size);
      const zero = () => choices.ints(dtype, [], low + 100, high - 100);
      return { tolerance: ONE_STEP, ...describe({ ...choices, dtype, codes, scale, zero }) };
    },
    times,
  );

for (const type of ['QLinearAdd', 'QLinearMul']) {
  testOnBytes(type, ({ oneOf, codes, scale, zero }) => ({
    inputs: [
      fed(codes(2, 3, 4), 'B'),
      scale(),
      zero(),
      oneOf(codes(4), fed(codes(2, 1, 4), 'B')),
      scale(),
      zero(),
      scale(0.05),
      zero(),
    ],
  }));
}

const unary = ({ maybe, codes, scale, zero }, size, ...dims) => [
  fed(codes(...dims), 'B'),
  scale(),
  maybe(zero()),
  scale(size),
  maybe(zero()),
];

testOnBytes('QLinearSigmoid', (choices) => ({ inputs: unary(choices, 0.01, 2, 9) }), 0.5);
testOnBytes(
  'QLinearLeakyRelu',
  (choices) => ({ inputs: unary(choices, 0.02, 2, 9), attrs: { alpha: choices.maybe(0.3) } }),
  0.5,
);

testOnBytes('QLinearSoftmax', ({ oneOf, dtype, codes, scale, zero, ints, floats }) => ({
  inputs: [
    fed(codes(2, 3, 4), 'B'),
    scale(),
    zero(),
    floats([], 1 / 256, 1 / 256),
    ints(dtype, [], limitsOf(dtype)[0], limitsOf(dtype)[0]),
  ],
  attrs: { axis: oneOf(undefined, 1, -1), opset: oneOf(11, 13) },
}));

testOnBytes(
  'QLinearAveragePool',
  (choices) => ({
    inputs: unary({ ...choices, maybe: (zero) => zero }, 0.02, 2, 5, 6, 5),
    attrs: {
      kernel_shape: [3, 2],
      ...windowChoices(choices),
      count_include_pad: choices.maybe(1),
      channels_last: choices.maybe(1),
      ceil_mode: choices.maybe(1),
    },
  }),
  2,
);

testOnBytes(
  'QLinearGlobalAveragePool',
  ({ maybe, codes, scale, zero }) => ({
    inputs: [fed(codes(2, 3, 4, 5), 'B'), scale(), zero(), scale(), zero()],
    attrs: { channels_last: maybe(1) },
  }),
  0.5,
);

testOnBytes('NhwcMaxPool', (choices) => ({
  inputs: [fed(choices.codes(2, 5, 6, 3), 'B')],
  attrs: { kernel_shape: [3, 2], ...windowChoices(choices), ceil_mode: choices.maybe(1) },
  tolerance: {},
}));

testOnBytes(
  'QLinearConcat',
  ({ oneOf, codes, scale, zero }) => ({
    inputs: [scale(), zero(), fed(codes(2, 3), 'B'), scale(), zero(), fed(codes(2, 3), 'B'), scale(), zero()],
    attrs: { axis: oneOf(0, -1) },
  }),
  0.5,
);

testOnBytes(
  'QLinearWhere',
  ({ ints, codes, scale, zero }) => ({
    inputs: [
      fed(ints('bool', [2, 3], 0, 1), 'B'),
      fed(codes(2, 3), 'B'),
      scale(),
      zero(),
      codes(3),
      scale(),
      zero(),
      scale(),
      zero(),
    ],
  }),
  0.5,
);

// Weights have seven bits, since without VNNI onnxruntime's sums of pairs would saturate.

testOnBytes(
  'QGemm',
  ({ oneOf, maybe, ints, codes, scale, zero }) => {
    const columns = oneOf([], [4]);
    const result = maybe([scale(0.05), zero()]);
    return {
      inputs: [
        fed(codes(4, 4)),
        scale(),
        zero(),
        ints('int8', [4, 4], -63, 63),
        scale(0.02, columns),
        ints('int8', columns, 0, 0),
        maybe(ints('int32', oneOf([4], [1], [4, 4]), -999, 999)),
        ...(result ?? []),
      ],
      attrs: { alpha: maybe(0.5), transA: maybe(1), transB: maybe(1) },
      tolerance: result ? ONE_STEP : {},
    };
  },
  2,
);

testOnBytes('QLinearConv', (choices) => {
  const { oneOf, maybe, ints, codes, scale, zero } = choices;
  return {
    inputs: [
      fed(codes(2, 4, 4, 4), 'B'),
      scale(),
      zero(),
      ints('int8', [6, 2, 3, 3], -63, 63),
      scale(0.02, oneOf([], [6])),
      ints('int8', [], 0, 0),
      scale(0.1),
      zero(),
      maybe(ints('int32', [6], -999, 999)),
    ],
    attrs: { ...windowChoices(choices), group: 2, channels_last: maybe(1) },
  };
});

testOperator('QuantizeLinear', ({ oneOf, floats, ints }) => {
  const axis = oneOf(undefined, 0, 1);
  const dims = axis === undefined ? [] : [3];
  return {
    inputs: [
      fed(floats([3, 3])),
      floats(dims, 0.01, 0.02),
      ints(oneOf('int8', 'uint8', 'int16', 'uint16'), dims, 0, 99),
    ],
    attrs: { axis },
  };
});

testOperator('DequantizeLinear', ({ oneOf, maybe, floats, ints }) => {
  const axis = oneOf(undefined, 0, 1);
  const dims = axis === undefined ? [] : [3];
  const dtype = oneOf('int8', 'uint8', 'int16', 'uint16');
  return { inputs: [fed(ints(dtype, [3, 3], 0, 127)), floats(dims), maybe(ints(dtype, dims, 0, 99))], attrs: { axis } };
});

/** Codes, scales and zero points for `[6, 4]` weights. */
function weightsOf({ oneOf, maybe, floats, ints }) {
  const dtype = oneOf('uint8', 'int8');
  const columns = oneOf([], [4]);
  return [ints(dtype, [6, 4], 0, 63), floats(columns, 0.01, 0.02), maybe(ints(dtype, columns, 20, 40))];
}

testOperator('DynamicQuantizeMatMul', (choices) => ({
  inputs: [fed(choices.floats([2, 3, 6]), 'B'), ...weightsOf(choices), choices.maybe(choices.floats([4]))],
}));

testOperator('MatMulIntegerToFloat', (choices) => {
  const { maybe, floats, ints } = choices;
  const [codes, scale, zero] = weightsOf(choices);
  return {
    inputs: [
      fed(ints('uint8', [2, 3, 6], 0, 255), 'B'),
      codes,
      fed(floats([], 0.01, 0.02)),
      scale,
      maybe(fed(ints('uint8', [], 0, 255))),
      zero,
      maybe(floats([4])),
    ],
  };
});

testOperator(
  'MatMulInteger16',
  ({ ints }) => ({ inputs: [fed(ints('int16', [2, 6], -999, 999), 'B'), ints('int16', [6, 4], -999, 999)] }),
  0.1,
);

testOperator(
  'DynamicQuantizeLSTM',
  ({ oneOf, maybe, floats, ints }) => {
    const direction = oneOf(undefined, 'reverse', 'bidirectional');
    const count = direction === 'bidirectional' ? 2 : 1;
    const columns = oneOf([count], [count, 12]);
    const dtype = oneOf('uint8', 'int8');
    const zero = dtype === 'uint8' ? 32 : 0;
    const matrix = (rows) => ints(dtype, [count, rows, 12], zero - 32, zero + 31);
    const parameters = () => [floats(columns, 0.01, 0.02), ints(dtype, columns, zero, zero)];
    const state = () => maybe(fed(floats([count, 2, 3]), '', 'B'));
    const lengths = maybe(fed(ints('int32', [2], 1, 4), 'B'));
    return {
      inputs: [
        fed(floats([4, 2, 5]), 'T', 'B'),
        matrix(5),
        matrix(3),
        maybe(floats([count, 24])),
        lengths,
        state(),
        state(),
        maybe(floats([count, 9])),
        ...parameters(),
        ...parameters(),
      ],
      attrs: {
        hidden_size: 3,
        direction,
        clip: maybe(0.9),
        input_forget: maybe(1),
        activations: count === 1 ? maybe(['sigmoid', 'Relu', 'Tanh']) : undefined,
      },
      results: [1, 1, 1],
      // What the padding holds has a part in the ranges that onnxruntime finds, and so moves every rounding.
      tolerance: lengths ? { atol: 1e-2 } : {},
    };
  },
  2,
);

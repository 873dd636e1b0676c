import { expect, test } from 'vitest';
import { wasmEmitter } from '../../src/backend/wasm/backend.ts';
import { parametersOf } from '../../src/loop-ir/parameters.ts';
import { Conv } from '../../src/ops/index.ts';
import { build } from '../../src/pipelines/compile.ts';
import { describeCompiled, modelFrom } from './support.ts';

const LOOSE = { atol: 2e-4 };

describeCompiled('products', [
  // As in a large model, the weights are read ahead, up to the end of their last panel.
  ['%x: float32[N, 90]', 'MatMul(%x, random[90, 403])', { machine: { floatWeightBytes: 0 }, atol: 1e-4 }],
  // So few sums are taken in several chains, among which the depth does not divide evenly.
  ...[4, 7].map((n) => ['%x: float32[1, 23]', `MatMul(%x, random[23, ${n}])`]),
  ...[1, 2, 3, 8, 13, 53].map((n) => [
    '%x: float32[N, 7]',
    `%p = MatMul(%x, random[7, ${n}]) %s = Add(%p, random[${n}]) Tanh(%s)`,
  ]),
  ['%a: float32[N, T], %b: float32[T, N]', 'MatMul(%a, %b)'],
  ['%a: float32[2, N, 5], %b: float32[2, T, 5]', '%t = Transpose(%b, perm=[0, 2, 1]) MatMul(%a, %t)'],
  ['%a: float32[T, N], %b: float32[T, 12]', '%p = Gemm(%a, %b, transA=true) Transpose(%p, perm=[1, 0])'],
  ['%a: float64[N, T], %b: float64[T, 6]', 'MatMul(%a, %b)'],
  ['%a: int32[N, T], %b: int32[T, 6]', 'MatMul(%a, %b)'],
  ['%x: float32[N, 6, 190]', 'MatMul(%x, random[190, 270])', LOOSE],
  ['%x: float32[N, 5]', '%a = MatMul(%x, random[5, 6]) %b = MatMul(%x, random[5, 6]) %c = Mul(%a, %b) return %c, %a'],
]);

describeCompiled('convolutions and pools', [
  ['%x: float32[2, 3, N, T]', 'Conv(%x, random[10, 3, 3, 2], random[10], strides=[2, 1], pads=[1, 0, 1, 2])'],
  ['%x: float32[N, 6, T]', 'Conv(%x, random[8, 3, 3], group=2, dilations=[2], pads=[4, 0])'],
  ['%x: float32[1, 6, N, T]', 'Conv(%x, random[6, 1, 3, 3], random[6], group=6, pads="same_upper", strides=[2, 2])'],
  ['%x: float32[1, 5, N, T]', 'Conv(%x, random[10, 1, 1, 4], group=5)'],
  ['%x: float32[N, 4, 1]', 'Conv(%x, random[5, 4, 5], pads=[2, 2])'],
  ['%x: float32[1, 3, T], %w: float32[N, 3, 2]', 'Conv(%x, %w)'],
  [
    '%x: float32[1, 3, N, T]',
    '%c = Conv(%x, random[8, 3, 1, 1]) %r = Relu(%c) Conv(%r, random[8, 1, 3, 3], group=8, pads=[1, 1, 1, 1])',
  ],
  ['%x: float32[1, 4, N, T]', 'ConvTranspose(%x, random[4, 3, 3, 2], random[3], strides=[2, 3], pads=[1, 0, 0, 1])'],
  [
    '%x: float32[N, 5, T, 6]',
    '%y, %i = MaxPool(%x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=true) return %y',
  ],
  ['%x: float32[N, 2, T, 5]', 'MaxPool(%x, kernel_shape=[2, 3], dilations=[2, 1], pads=[0, 1, 0, 1], storage_order=1)'],
]);

const RESIDUAL = `%a = Conv(%x, random[6, 4, 3, 3], pads=[1, 1, 1, 1]) %r = Relu(%a)
  %b = Conv(%r, random[4, 6, 1, 1], random[4]) %s = Add(%b, %x) %t = Tanh(%s)
  %p = Conv(%t, random[5, 4, 1, 1], strides=[2, 3])`;
const STRIDED = `${RESIDUAL} %q = Conv(%t, random[7, 4, 1, 1], strides=[2, 3]) return %p, %q`;

describeCompiled(
  'a residual block that is read at strides',
  [
    STRIDED,
    `${RESIDUAL} return %p, %t`,
    `${RESIDUAL} return %p, %r`,
    `${RESIDUAL} %q = Conv(%t, random[7, 4, 1, 1], strides=[3, 2]) return %p, %q`,
    `${RESIDUAL} %q = Conv(%t, random[7, 4, 1, 1], strides=[2, 3], pads=[1, 1, 0, 0]) return %p, %q`,
  ].map((nodes) => ['%x: float32[2, 4, N, T]', nodes]),
);

test('the strides move up into the block, which is computed once', () => {
  const model = modelFrom('%x: float32[2, 4, N, T]', STRIDED);
  const convolutions = build(model, { ...wasmEmitter({}), emit: (_, { graph }) => graph }, {})
    .nodes()
    .filter((node) => node.is(Conv));
  expect(convolutions.map(({ attrs }) => attrs.strides.join())).toEqual(['2,3', '1,1', '1,1', '1,1']);
});

// A tile of windows is used from a size on, and its last one overlaps its neighbour.
describeCompiled('neighbouring windows', [
  ...[
    '3, 3], group=22, pads=[1, 1, 1, 1]',
    '5, 5], group=22, pads=[2, 2, 2, 2], strides=[2, 2]',
    '3, 7], group=22, pads=[2, 6, 2, 6], dilations=[2, 2]',
  ].map((rest) => ['%x: float32[2, 22, N, T]', `%c = Conv(%x, random[22, 1, ${rest}) Sigmoid(%c)`]),
  ['%x: float32[N, 16, T]', 'Conv(%x, random[16, 1, 31], group=16, pads=[15, 15])'],
  [
    '%x: float32[1, 3, N, T]',
    '%c = Conv(%x, random[20, 3, 1, 1]) %y, %i = MaxPool(%c, kernel_shape=[3, 3], pads=[1, 1, 1, 1]) return %y',
  ],
]);

describeCompiled('reductions', [
  ...[
    'GroupNormalization(%c, random[12], random[12], num_groups=3)',
    ...['[0, 3, -1]', '[0, 1, -1]', '[1, 2, -1]', '[0, 8, -1]'].map(
      (shape) => `%s = Shape(%c) %g = Reshape(%c, ${shape})
        %n = InstanceNormalization(%g, random[${JSON.parse(shape)[1]}], random[${JSON.parse(shape)[1]}]) Reshape(%n, %s)`,
    ),
  ].map((nodes) => ['%x: float32[2, 3, N, 4]', `%c = Conv(%x, random[12, 3, 1, 1], random[12]) ${nodes}`, LOOSE]),
  ...['[0]', '[1]', '[2]', '[0, 2]'].map((axes) => [
    '%x: float32[N, 37, T]',
    `ReduceSum(%x, ${axes}, keepdims=false)`,
    LOOSE,
  ]),
  ['%x: int32[N, T]', 'ReduceMax(%x, [1])'],
  ['%x: float32[N, 3, 1, 8], %y: float32[0, 1]', '%s = Add(%x, %y) %e = Exp(%s) ReduceSum(%e, [0, 2])'],
  ['%x: float32[N, T, 40]', 'LayerNormalization(%x, random[40], random[40])'],
  ['%x: float32[N, T]', 'Softmax(%x, axis=0)'],
  ['%x: float32[N, T]', 'ArgMin(%x, axis=1, select_last_index=true)'],
]);

describeCompiled('movement', [
  // A convolution leaves its channels innermost, and these reshapes keep them so.
  ...[
    'Reshape(%c, [0, 0, -1])',
    'Reshape(%c, [24, -1])',
    '%g = Reshape(%c, [2, 3, 4, -1]) %t = Transpose(%g, perm=[0, 2, 1, 3]) Reshape(%t, [2, 1, 12, 1, -1])',
    'DepthToSpace(%c, blocksize=2)',
  ].map((nodes) => ['%x: float32[2, 3, N, T]', `%c = Conv(%x, random[12, 3, 1, 1]) ${nodes}`]),
  [
    '%a: float32[N, T], %b: float32[N, 5]',
    '%t = Tanh(%a) %c = Concat(%b, %t, %b, axis=1) %r = Reshape(%c, [-1]) Slice(%r, [-2], [0], [0], [-3])',
  ],
  ['%a: float32[N, 1], %b: float32[T]', '%s = Sub(%a, %b) %t = Transpose(%s, perm=[1, 0]) Tile(%t, [2, 3])'],
  ...['constant', 'reflect', 'edge', 'wrap'].map((mode) => [
    '%x: float32[N, T, 5]',
    `Pad(%x, [0, 2, -1, 0, 3, 2], float32[]{2}, mode="${mode}")`,
  ]),
  ['%x: float32[T, 6], %i: int64[N, 2]', '%g = Gather(%x, %i) Exp(%g)'],
  ['%x: float32[N, T], %from: int64[1], %to: int64[1]', '%back = Sub(%to, [3]) Slice(%x, %from, %back, [1])'],
  [
    '%x: float32[3, T, 2], %u: float32[2, T, 2]',
    '%s = ScatterND(%x, int64[2, 1]{2, 0}, %u) %t = ScatterND(%s, int64[2, 1]{1, 1}, %u, reduction="add") return %t, %x',
  ],
  [
    '%x: uint8[N, T]',
    '%f = Cast(%x, to="float32") %m = Mul(%f, float32[]{-50.5}) %i = Cast(%m, to="int8") %w = Cast(%i, to="int32") return %i, %w',
  ],
]);

describeCompiled('transforms', [
  // In float32, onnxruntime is itself off by 4e-4 at this length.
  ['%x: float64[N, 400, 1]', 'DFT(%x, onesided=true)'],
  ['%x: float32[2, T, N, 2]', 'DFT(%x, int64[]{256}, int64[]{1}, inverse=true)', LOOSE],
  ['%x: float32[N, T, 2]', 'DFT(%x)', LOOSE],
]);

const SHARED = { takes: ({ parts }) => parts, ...LOOSE };

describeCompiled('threads', [
  ['%x: float32[N, 9, 120]', '%p = MatMul(%x, random[120, 131]) Softmax(%p)', { options: { threads: 3 }, ...SHARED }],
  [
    '%x: float32[1, 18, 40, T]',
    '%c = Conv(%x, random[18, 1, 3, 3], group=18, pads=[1, 1, 1, 1]) Conv(%c, random[21, 18, 1, 1])',
    { options: { threads: 2 }, ...SHARED },
  ],
]);

const bytes = (dtype, dims) => {
  const values = Array.from(
    { length: dims.reduce((a, b) => a * b) },
    (_, i) => ((i * 89 + (i >> 3)) % 256) - (dtype === 'int8' ? 128 : 0),
  );
  return `${dtype}[${dims}]{${values}}`;
};
const QUANTISE = '%q = QuantizeLinear(%x, float32[]{0.008}, uint8[]{131})';
const ROUND_TRIP = `${QUANTISE} %d = DequantizeLinear(%q, float32[]{0.008}, uint8[]{131})`;
const SCALES = 'float32[5]{0.01, 0.02, 0.005, 0.001, 0.007}';

const INTEGER_PRODUCTS = [
  [
    '%x: float32[2, N, 37]',
    `${QUANTISE} MatMulInteger(%q, ${bytes('uint8', [37, 11])}, uint8[]{131}, ${bytes('uint8', [11])})`,
  ],
  ['%x: float32[N, 32]', `${QUANTISE} MatMulInteger(%q, ${bytes('uint8', [32, 2])})`],
  [
    '%x: float32[1, 17, N, T]',
    `${QUANTISE} ConvInteger(%q, ${bytes('uint8', [9, 17, 1, 3])}, uint8[]{131}, uint8[]{7}, pads=[0, 1, 0, 1])`,
  ],
  // Runs of 1, 3, 6 and 9 bytes, taps that only see padding, and groups.
  ...[
    [1, [6, 1, 1, 1], ''],
    [1, [6, 1, 4, 3], ', pads=[2, 1, 1, 1], strides=[2, 1]'],
    [3, [19, 3, 3, 3], ', pads=[1, 1, 1, 1], strides=[2, 2]'],
    [6, [7, 6, 2, 2], ', pads=[1, 2, 1, 0], dilations=[1, 2]'],
    [4, [5, 4, 9, 1], ', pads=[4, 0, 4, 0]'],
    [10, [12, 5, 1, 2], ', pads=[0, 1, 0, 0], group=2'],
  ].flatMap(([channels, dims, attrs]) =>
    [128, 7].map((zero) => [
      `%x: float32[2, ${channels}, N, T]`,
      `${QUANTISE} ConvInteger(%q, ${bytes('uint8', dims)}, uint8[]{131}, uint8[]{${zero}}${attrs})`,
    ]),
  ),
  [
    '%x: float32[N, 5, T]',
    `%q, %s, %z = DynamicQuantizeLinear(%x) ConvInteger(%q, ${bytes('uint8', [9, 5, 3])}, %z, uint8[]{90}, pads=[2, 1])`,
  ],
  [
    '%x: float32[70, N]',
    `%q, %s, %z = DynamicQuantizeLinear(%x) %t = Transpose(%q, perm=[1, 0]) MatMulInteger(%t, ${bytes('uint8', [70, 67])}, %z)`,
  ],
  [
    '%x: float32[N, 21]',
    `%q = QuantizeLinear(%x, float32[]{0.008}, int8[]{-9}) MatMulInteger(%q, ${bytes('int8', [21, 18])}, int8[]{-9})`,
  ],
  [
    '%x: float32[N, 20]',
    `${ROUND_TRIP} %w = DequantizeLinear(${bytes('int8', [5, 20])}, ${SCALES}, axis=0) Gemm(%d, %w, random[5], transB=true)`,
  ],
  [
    '%x: float32[N, 16, T]',
    `${ROUND_TRIP} %w = DequantizeLinear(${bytes('int8', [5, 16, 2])}, ${SCALES}, axis=0) Conv(%d, %w, random[5], pads=[1, 0])`,
  ],
];

const multipliesBytes = ({ template, body }) =>
  template !== 'map' && parametersOf({ body }).buffers.some(({ dtype, constant }) => dtype === 'uint8' && !constant);

describeCompiled(
  'integer kernels',
  INTEGER_PRODUCTS.map((row) => [...row, { takes: multipliesBytes }]),
);

describeCompiled('a formula that reads nothing, with its outer axes merged', [
  [
    '%x: float32[N, T, 4]',
    '%s = Shape(%x) %c = ConstantOfShape(%s) %r = Reshape(%c, [-1, 4]) %f = Flatten(%x, axis=2) Add(%r, %f)',
  ],
]);

// Matrix products, convolutions and distances.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  concat,
  countTo,
  minus,
  productOf,
  reshape,
  sizeOf,
  sizesOf,
  sliceAxis,
  swapLast,
  toSize,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { TorchTensor } from '../machine/tensor.ts';
import type { Scalar } from '../machine/values.ts';
import { asType, axisOf, batched, chosen, isExactly, promoted, widest } from './operands.ts';
import { vectorNorm } from './reductions.ts';
import { type Row, row, stridedRow } from './row.ts';
import { pad } from './shapes.ts';

const plusBias = (b: Builder, x: Value, bias: Value | undefined): Value => (bias ? b.op(ops.Add, [x, bias]) : x);

export const linear = (b: Builder, x: Value, weight: Value, bias?: Value): Value =>
  plusBias(b, b.op(ops.MatMul, [x, weight.rank === 1 ? weight : swapLast(b, weight)]), bias);

/** `beta * self + alpha * product`. With a `beta` of 0, not even a NaN in `self` shows. */
function accumulated(b: Builder, self: Value, product: Value, { alpha, beta }: { alpha: Scalar; beta: Scalar }): Value {
  const scaled = (x: Value, factor: Scalar) =>
    isExactly(factor, 1) ? x : b.op(ops.Mul, [x, asType(b, factor, x.dtype)]);
  return plusBias(b, scaled(product, alpha), isExactly(beta, 0) ? undefined : scaled(self, beta));
}

interface Convolution {
  readonly input: Value;
  readonly weight: Value;
  readonly bias?: Value;
  readonly stride: readonly number[];
  readonly padding: readonly number[] | string;
  readonly dilation: readonly number[];
  readonly groups: number;
  readonly transposed?: boolean;
  readonly output_padding?: readonly number[];
}

export function convolution(b: Builder, given: Convolution): Value {
  const { input, weight, bias, padding, output_padding = [] } = given;
  const perAxis = (list: readonly number[]) => (list.length === 1 ? repeat(list[0], weight.rank - 2) : list);
  const pads =
    typeof padding === 'string'
      ? chosen({ same: 'same_upper', valid: [] } as const, padding, 'padding')
      : [...perAxis(padding), ...perAxis(padding)];
  const attrs = { strides: perAxis(given.stride), dilations: perAxis(given.dilation), pads, group: given.groups };
  return batched(b, input, weight.rank, (x) =>
    given.transposed
      ? b.op(ops.ConvTranspose, [x, weight, bias], { ...attrs, output_padding: perAxis(output_padding) })
      : b.op(ops.Conv, [x, weight, bias], attrs),
  );
}

const LAYER = 'Tensor input, Tensor weight, Tensor? bias=None, int[1] stride=1';
const GENERAL =
  'Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, int[] output_padding, int groups';

const distances = (b: Builder, x: Value, y: Value, order: number): Value =>
  vectorNorm(b, b.op(ops.Sub, [unsqueeze(b, x, [-2]), unsqueeze(b, y, [-3])]), order, [-1]);

/** Each matrix multiplies the rows up to its end, as the experts of a mixture do. Any rows after the last give zeros. */
function groupedProduct(b: Builder, x: Value, matrices: Value, ends: Value): Value {
  const [count] = matrices.shape;
  if (typeof count !== 'number') fail('needs-constant', 'the number of groups must be fixed');
  const bounds = [0, ...range(count).map((i) => toSize(b, b.op(ops.Gather, [ends, i])))];
  const products = range(count).map((i) =>
    b.op(ops.MatMul, [sliceAxis(b, x, 0, bounds[i], bounds[i + 1]), b.op(ops.Gather, [matrices, i])]),
  );
  const joined = concat(b, products, 0);
  const rows = sizeOf(b, x, 0);
  return reshape(b, pad(b, joined, [0, 0, 0, minus(b, rows, sizeOf(b, joined, 0))]), [rows, sizeOf(b, matrices, 2)]);
}

function cross(b: Builder, x: Value, y: Value, axis: number): Value {
  const turned = (v: Value, order: number[]) => b.op(ops.Gather, [v, order], { axis });
  const term = (p: number[], q: number[]) => b.op(ops.Mul, [turned(x, p), turned(y, q)]);
  return b.op(ops.Sub, [term([1, 2, 0], [2, 0, 1]), term([2, 0, 1], [1, 2, 0])]);
}

export const PRODUCTS: readonly Row[] = [
  row('linear', 'Tensor input, Tensor weight, Tensor? bias=None', ({ b, input, weight, bias }) =>
    linear(b, input, weight, bias),
  ),
  row('matmul linalg_matmul mm bmm mv dot', 'Tensor self, Tensor other', ({ b, self, other }) =>
    b.op(ops.MatMul, [self, other]),
  ),
  row('addmm addmv baddbmm', 'Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1', (call) =>
    accumulated(call.b, call.self, call.b.op(ops.MatMul, [call.mat1, call.mat2]), call),
  ),
  row(
    '_grouped_mm transformers::grouped_mm_fallback',
    'Tensor self, Tensor mat2, Index? offs=None, Tensor? bias=None, ScalarType? out_dtype=None',
    (call) => {
      const { b, self, mat2, offs } = call;
      if (!offs || call.bias || self.rank !== 2 || mat2.rank !== 3)
        fail('unsupported', 'only groups of rows, with no bias, are supported');
      return ops.castTo(b, groupedProduct(b, self, mat2, offs), call.out_dtype ?? self.dtype);
    },
  ),
  row('outer ger', 'Tensor self, Tensor vec2', ({ b, self, vec2 }) =>
    b.op(ops.Mul, promoted(b, [unsqueeze(b, self, [1]), vec2])),
  ),
  row(
    'bilinear',
    'Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None',
    ({ b, input1, input2, weight, bias }) =>
      plusBias(b, b.op(ops.Einsum, [input1, weight, input2], { equation: '...i,oij,...j->...o' }), bias),
  ),
  stridedRow('einsum', 'str equation, Alias[] tensors, *, int[]? path=None', ({ b, heap, equation, tensors }) => {
    if (tensors.some(({ isComplex }) => isComplex)) fail('unsupported', 'a complex einsum is not supported');
    const operands = promoted(
      b,
      tensors.map((tensor) => tensor.read(b) as Value),
    );
    const y = b.op(ops.Einsum, operands, { equation: equation.replaceAll(' ', '') });
    // Of one operand, it may give a view.
    return tensors.length === 1 ? TorchTensor.perhapsIn(b, heap, y, tensors) : y;
  }),
  row(
    'tensordot',
    'Tensor self, Tensor other, int[] dims_self, int[] dims_other',
    ({ b, self, other, dims_self, dims_other }) => {
      const asMatrix = (x: Value, dims: readonly number[]) => {
        const summed = dims.map((dim) => axisOf(x, dim));
        const kept = range(x.rank).filter((axis) => !summed.includes(axis));
        const sizes = [kept, summed].map((axes) => productOf(b, sizesOf(b, x, axes)));
        return { matrix: reshape(b, transpose(b, x, [...kept, ...summed]), sizes), outer: sizesOf(b, x, kept) };
      };
      const left = asMatrix(self, dims_self);
      const right = asMatrix(other, dims_other);
      return reshape(b, linear(b, left.matrix, right.matrix), [...left.outer, ...right.outer]);
    },
  ),
  row('linalg_cross', 'Tensor self, Tensor other, *, int dim=-1', ({ b, self, other, dim }) =>
    cross(b, self, other, dim),
  ),
  row('cross', 'Tensor self, Tensor other, int? dim=None', ({ b, self, other, dim }) => {
    const axis = dim ?? self.shape.findIndex((size) => size === 3 || typeof size !== 'number');
    if (dim === undefined && self.shape[axis] !== 3)
      fail('needs-constant', 'cross takes the first axis of 3, and a size is open');
    return cross(b, self, other, axis);
  }),
  row(
    '_trilinear',
    'Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, int[] sumdim, int unroll_dim=1',
    (call) => {
      const { b, i1, i2, i3, expand1, expand2, expand3 } = call;
      const terms = [unsqueeze(b, i1, expand1), unsqueeze(b, i2, expand2), unsqueeze(b, i3, expand3)].reduce(
        arithmetic(b).mul,
      );
      return b.op(ops.ReduceSum, [terms, call.sumdim], { keepdims: false });
    },
  ),

  row('conv1d conv2d conv3d', `${LAYER}, int[1] padding=0, int[1] dilation=1, int groups=1`, (call) =>
    convolution(call.b, call),
  ),
  row(
    'conv1d conv2d conv3d _convolution_mode',
    `${LAYER}, str padding="valid", int[1] dilation=1, int groups=1`,
    (call) => convolution(call.b, call),
  ),
  row(
    'conv_transpose1d conv_transpose2d conv_transpose3d',
    `${LAYER}, int[1] padding=0, int[1] output_padding=0, int groups=1, int[1] dilation=1`,
    (call) => convolution(call.b, { ...call, transposed: true }),
  ),
  row('convolution', GENERAL, (call) => convolution(call.b, call)),
  row(
    '_convolution',
    `${GENERAL}, bool benchmark, bool deterministic, bool cudnn_enabled, bool allow_tf32=True`,
    (call) => convolution(call.b, call),
  ),

  row('cdist _cdist_forward', 'Tensor x1, Tensor x2, float p=2, int? compute_mode=None', ({ b, x1, x2, p }) =>
    distances(b, x1, x2, p),
  ),
  row('pdist _pdist_forward', 'Tensor self, float p=2', ({ b, self, p }) => {
    const count = sizeOf(b, self, 0);
    const isAbove = b.op(ops.Less, [countTo(b, count, 1), countTo(b, count)]);
    return b.op(ops.Compress, [distances(b, self, self, p), reshape(b, isAbove, [-1])]);
  }),
  row(
    'pairwise_distance',
    'Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False',
    ({ b, x1, x2, p, eps, keepdim }) => vectorNorm(b, b.op(ops.Add, [b.op(ops.Sub, [x1, x2]), eps]), p, [-1], keepdim),
  ),
  row('cosine_similarity', 'Tensor x1, Tensor x2, int dim=1, float eps=1e-08', ({ b, x1, x2, dim, eps }) => {
    const { mul, div, max } = arithmetic(b);
    const unit = (x: Value, other: Value) => {
      const wide = widest(b, [x, other]);
      return div(wide, max(vectorNorm(b, wide, 2, [dim], true), eps));
    };
    return b.op(ops.ReduceSum, [mul(unit(x1, x2), unit(x2, x1)), [dim]], { keepdims: false });
  }),
];

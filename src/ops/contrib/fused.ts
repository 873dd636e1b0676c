// Products with what onnxruntime's optimiser folds into them.
import { range } from '../../base/arrays.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { moveAxis, transpose } from '../build/shapes.ts';
import { Clip, Gelu, HardSwish, Selu, Softplus } from '../elementwise/activations.ts';
import { Mul } from '../elementwise/arithmetic.ts';
import { Conv } from '../nn/conv.ts';
import { Gemm, MatMul } from '../nn/matmul.ts';
import { WINDOW_ATTRS } from '../nn/window.ts';
import { namedActivation } from '../recurrent/activations.ts';
import { withBias } from './activations.ts';
import { domain } from './domain.ts';

export const CONV_ATTRS = { ...WINDOW_ATTRS, kernel_shape: attr.ints([]), group: attr.int(1) };

/** Applies `build`, which takes and gives channels first, to data that may have them last. */
export const inLayout = (b: Builder, x: Value, channelsLast: boolean, build: (x: Value) => Value): Value =>
  channelsLast ? moveAxis(b, build(moveAxis(b, x, x.rank - 1, 1)), 1, x.rank - 1) : build(x);

/** An activation by its operator's name, with that operator's constants in their order. */
function activate(b: Builder, x: Value, name: string | undefined, [first, second]: readonly (number | undefined)[]) {
  switch (name) {
    case undefined:
      return x;
    case 'Clip':
      return b.op(Clip, [x, first, second]);
    case 'HardSwish':
      return b.op(HardSwish, [x]);
    case 'Selu':
      return b.op(Selu, [x], { alpha: first, gamma: second });
    case 'ParametricSoftplus':
      return b.op(Mul, [b.op(Softplus, [b.op(Mul, [x, second ?? 1])]), first ?? 1]);
    default:
      return namedActivation(name, first, second).apply(b, x);
  }
}

/** `z` is added before the activation. */
export const FusedConv = defineExtension({
  domain,
  type: 'FusedConv',
  inputs: ['x', 'weights', 'bias?', 'z?'],
  attrs: { ...CONV_ATTRS, activation: attr.optional(attr.string()), activation_params: attr.floats([]) },
  decompose: (b, [x, weights, bias, z], { activation, activation_params, kernel_shape: _, ...attrs }) =>
    activate(b, withBias(b, b.op(Conv, [x, weights, bias], attrs), z), activation, activation_params),
});

/** The weights have their channels last too. */
export const NhwcConv = defineExtension({
  domain,
  type: 'NhwcConv',
  inputs: ['x', 'weights', 'bias?'],
  attrs: CONV_ATTRS,
  decompose: (b, [x, weights, bias], { kernel_shape: _, ...attrs }) =>
    inLayout(b, x, true, (data) => b.op(Conv, [data, moveAxis(b, weights, weights.rank - 1, 1), bias], attrs)),
});

const SCALED_PRODUCT_ATTRS = { alpha: attr.float(1), transA: attr.bool(false), transB: attr.bool(false) };

export const FusedGemm = defineExtension({
  domain,
  type: 'FusedGemm',
  inputs: ['a', 'b', 'c?'],
  attrs: {
    ...SCALED_PRODUCT_ATTRS,
    beta: attr.float(1),
    activation: attr.optional(attr.string()),
    activation_alpha: attr.optional(attr.float()),
    activation_beta: attr.optional(attr.float()),
    activation_gamma: attr.optional(attr.float()),
  },
  decompose: (b, inputs, { activation, activation_alpha, activation_beta, activation_gamma, ...attrs }) =>
    activate(b, b.op(Gemm, inputs, attrs), activation, [activation_alpha, activation_beta ?? activation_gamma]),
});

/** With `rowsFirst`, the axis of the rows comes before those of the batch. A vector stays as it is. */
function oriented(b: Builder, x: Value, swapped: boolean, rowsFirst = false): Value {
  if (!(swapped || rowsFirst) || x.rank < 2) return x;
  const order = rowsFirst ? [...range(x.rank - 2, 1), 0, x.rank - 1] : range(x.rank);
  return transpose(b, x, swapped ? [...order.slice(0, -2), ...order.slice(-2).reverse()] : order);
}

const scaledProduct = (type: string) =>
  defineExtension({
    domain,
    type,
    inputs: ['a', 'b'],
    attrs: { ...SCALED_PRODUCT_ATTRS, transBatchA: attr.bool(false), transBatchB: attr.bool(false) },
    decompose(b, [left, right], { alpha, transA, transB, transBatchA, transBatchB }) {
      const product = b.op(MatMul, [oriented(b, left, transA, transBatchA), oriented(b, right, transB, transBatchB)]);
      return alpha === 1 ? product : b.op(Mul, [product, alpha]);
    },
  });

export const FusedMatMul = scaledProduct('FusedMatMul');
/** Its former name. */
export const TransposeMatMul = scaledProduct('TransposeMatMul');

export const GemmFastGelu = defineExtension({
  domain,
  type: 'GemmFastGelu',
  inputs: ['x', 'weights', 'bias?'],
  decompose: (b, [x, weights, bias]) =>
    b.op(Gelu, [withBias(b, b.op(MatMul, [x, weights]), bias)], { approximate: 'tanh' }),
});

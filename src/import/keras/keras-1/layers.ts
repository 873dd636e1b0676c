// The layers of Keras 1 that Keras 2 dropped or changed.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Value } from '../../../ir/graph.ts';
import { arithmetic, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { convolveTransposed } from '../../tf-ops/channels-last.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { batchDot } from '../functions/backend.ts';
import { activated } from '../layers/activations.ts';
import { kernelOf, windowOf } from '../layers/convolutions.ts';
import { plusBias } from '../layers/core.ts';
import { alongAxes, moments, standardized } from '../layers/normalizations.ts';
import { axesOf, hasBias, intsOf, spatialAxes } from '../layers/settings.ts';
import type { LayerSpec, Writer } from '../spec.ts';
import { LAYOUTS } from './weights.ts';

const EPSILON = 1e-7;

function merge({ b, config, inputs }: Call): Value {
  const isCosine = config.choice('mode', { dot: false, cos: true });
  const axes = intsOf(config, 'axes');
  const [x, y] = inputs.length === 2 ? inputs : fail('invalid-model', 'a product needs two inputs');
  const product = batchDot(b, x, y, axes);
  if (!isCosine) return product;
  const lengths = b.op(ops.Sqrt, [b.op(ops.Mul, [batchDot(b, x, x, axes), batchDot(b, y, y, axes)])]);
  return unsqueeze(b, b.op(ops.Div, [product, b.op(ops.Max, [lengths, EPSILON])]), [1]);
}

export const RETIRED_LAYERS: LayerKinds = {
  Merge: { call: merge },
  Highway: {
    variables: (config) => ({ W: true, W_carry: true, b: hasBias(config), b_carry: hasBias(config) }),
    call(call) {
      const { b, real: x } = call;
      const { add, sub, mul } = arithmetic(b);
      const [plain, carry] = ['', '_carry'].map((part) =>
        plusBias(b, b.op(ops.MatMul, [x, call.weight(`W${part}`)]), call.optional(`b${part}`)),
      );
      const gate = b.op(ops.Sigmoid, [carry]);
      return add(mul(activated(call, plain), gate), mul(sub(1, gate), x));
    },
  },
  MaxoutDense: {
    variables: (config) => ({ W: true, b: hasBias(config) }),
    call(call) {
      const { b, config } = call;
      const kernel = call.weight('W', [config.int('nb_feature'), -1, config.int('units')]);
      const products = transpose(b, b.op(ops.MatMul, [call.real, kernel]), [1, 0, 2]);
      return b.op(ops.ReduceMax, [plusBias(b, products, call.optional('b')), [1]], { keepdims: false });
    },
  },
  ParametricSoftplus: {
    variables: () => ({ alphas: true, betas: true }),
    keepsMask: true,
    call(call) {
      const { mul } = arithmetic(call.b);
      return mul(call.b.op(ops.Softplus, [mul(call.real, call.weight('betas'))]), call.weight('alphas'));
    },
  },
  SReLU: {
    variables: () => ({ t_left: true, a_left: true, t_right: true, a_right: true }),
    keepsMask: true,
    call(call) {
      const { b, real: x, writer } = call;
      const { add, sub, mul, min, max } = arithmetic(b);
      const left = call.weight('t_left');
      const width = b.op(ops.Abs, [call.weight('t_right')]);
      const past = sub(x, left);
      const below = mul(min(past, 0), call.weight('a_left'));
      const above = mul(max(sub(past, width), 0), call.weight('a_right'));
      // Theano caps the left part too.
      const middle = writer.isTheano ? min(add(below, max(past, 0)), width) : add(below, min(max(past, 0), width));
      return add(add(left, middle), above);
    },
  },
  Deconvolution2D: {
    call(call) {
      const { b, config, real: x } = call;
      const window = windowOf(call, 2);
      const filters = config.int('filters');
      const shape = config.raw('output_shape');
      const sizes = spatialAxes(x, 2, window.channelsFirst).map((axis) =>
        Array.isArray(shape) && Number.isInteger(shape[axis])
          ? Number(shape[axis])
          : fail('invalid-model', 'output_shape lacks a size'),
      );
      // Theano then cuts the result to a size that it works out as for a convolution.
      if (call.writer.isTheano && config.raw('padding') === 'same' && window.size.some((taps) => taps % 2 === 0))
        fail('unsupported', 'under Theano, "same" padding is supported only for a kernel of odd sizes');
      const kernel = transpose(b, kernelOf(call, 'kernel', [...window.size, -1, filters]), [0, 1, 3, 2]);
      return activated(call, convolveTransposed(b, x, kernel, call.optional('bias', [filters]), sizes, window));
    },
  },
};

/** Mode 1 normalises each row by itself, and mode 2 by the batch's statistics even when it predicts. */
function normalizeAfresh(call: Call): Value {
  const { b, config, real: x } = call;
  const { add, sub, mul, div } = arithmetic(b);
  const epsilon = config.float('epsilon');
  const axes = axesOf(config, x);
  config.ignore('momentum');
  const [gamma, beta] = ['gamma', 'beta'].map((name) => call.weight(name));
  if (config.int('mode') === 2) {
    const others = range(x.rank).filter((axis) => !axes.includes(axis));
    return add(mul(standardized(b, x, others, epsilon), alongAxes(b, gamma, x, axes)), alongAxes(b, beta, x, axes));
  }
  const [mean, variance] = moments(b, x, [-1]);
  return add(mul(div(sub(x, mean), add(b.op(ops.Sqrt, [add(variance, epsilon)]), epsilon)), gamma), beta);
}

/** A kind of layer as Keras 1 saved and ran it, or the reason why there is none. */
export function inKeras1(kind: LayerKind, { className, config }: LayerSpec, writer: Writer): LayerKind | string {
  const saved = Object.hasOwn(LAYOUTS, className) ? { ...kind, ...LAYOUTS[className] } : kind;
  if (className === 'Highway' && !writer.since(1, 2))
    return { ...kind, variables: () => ({ W: true, b: hasBias(config), W_carry: true, b_carry: hasBias(config) }) };
  if (className !== 'BatchNormalization') return saved;
  if (!writer.since(1, 0, 8))
    return 'BatchNormalization is not supported before Keras 1.0.8, as its formula kept changing';
  return config.mode === 1 || config.mode === 2 ? { ...saved, call: normalizeAfresh } : saved;
}

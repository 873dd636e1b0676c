// Layers that scale and encode numbers.
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Value } from '../../../ir/graph.ts';
import { bucketize, reshape } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKinds } from '../call.ts';
import { literal } from '../constants.ts';
import { storedTypeOf } from '../types.ts';
import { encode, modeOf } from './encoding.ts';
import { alongAxes } from './normalizations.ts';
import { axesOf, fixedSize, intsOf } from './settings.ts';

const EPSILON = 1e-7;

/** Keras 2's layers end a mask. From Keras 3.`minor`, so does the conversion that `predict` makes of their input. */
function withMask(call: Call, y: Value, minor: number): KerasTensor {
  const [mask] = call.writer.since(3) ? call.givenMasks : [];
  return new KerasTensor(y, mask && call.changesType && call.writer.since(3, minor) ? undefined : mask);
}

export const PREPROCESSING: LayerKinds = {
  Rescaling: {
    call(call) {
      const { b, config, converted: x, policy } = call;
      const [scale, offset] = [config.raw('scale'), config.raw('offset') ?? 0].map((given) =>
        call.cast({ value: literal(b, given, policy) }),
      );
      const y = b.op(ops.Add, [b.op(ops.Mul, [x, scale]), offset]);
      return withMask(call, y, 0);
    },
  },
  Normalization: {
    variables(config) {
      const adapted = (config.mean ?? null) === null;
      return { mean: adapted, variance: adapted, count: adapted };
    },
    frozen: ['mean', 'variance', 'count'],
    call(call) {
      const { b, converted: x, config, dtype, policy } = call;
      if (!isFloat(policy)) fail('unsupported', `the policy '${policy}' is not supported here`);
      const axes = call.layer.spec.config.axis === null || intsOf(config, 'axis').length === 0 ? [] : axesOf(config, x);
      const [mean, variance] = ['mean', 'variance'].map((name) => {
        if (!config.has(name)) return alongAxes(b, call.weight(name), x, axes);
        const given = literal(b, config.raw(name), dtype);
        const sizes = axes.map((axis) => fixedSize(x, axis));
        const full = given.rank > axes.length ? reshape(b, given, sizes) : b.op(ops.Expand, [given, sizes]);
        return given.shape.every((size) => size === 1) ? reshape(b, given, []) : alongAxes(b, full, x, axes);
      });
      const spread = b.op(ops.Max, [b.op(ops.Sqrt, [variance]), EPSILON]);
      const y = config.bool('invert', false)
        ? b.op(ops.Add, [b.op(ops.Mul, [x, spread]), mean])
        : b.op(ops.Div, [b.op(ops.Sub, [x, mean]), spread]);
      return withMask(call, y, 4);
    },
  },
  Discretization: {
    autocasts: () => false,
    call(call) {
      const { b, config, writer } = call;
      config.ignore('epsilon', 'num_bins');
      if (!config.has('bin_boundaries'))
        fail('unsupported', 'the file lacks the adapted boundaries', { hint: 'Build the layer with bin_boundaries.' });
      const edges = config.floats('bin_boundaries');
      // Under `predict`, Keras 3 first casts to the policy's type. Before 3.12 that is int64 by default.
      const bins = bucketize(b, writer.since(3) ? call.converted : call.x, edges);
      const { policy } = call;
      const dtypes = { int: writer.since(3, 12) ? 'int32' : policy, hot: policy };
      return encode(call, bins, edges.length + 1, modeOf(call, 'int'), dtypes);
    },
  },
  CategoryEncoding: {
    parameters: ['count_weights'],
    autocasts: () => false,
    call(call) {
      const hot = call.writer.since(3) ? storedTypeOf(call.layer.spec) : call.policy;
      call.resultType = hot;
      return encode(call, call.x, call.config.int('num_tokens'), modeOf(call, 'multi_hot'), { int: 'int64', hot });
    },
  },
};

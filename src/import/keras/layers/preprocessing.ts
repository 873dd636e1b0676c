// Layers that scale and encode numbers.
import { range } from '../../../base/arrays.ts';
import { decodeText, readAll } from '../../../base/bytes.ts';
import { type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Value } from '../../../ir/graph.ts';
import { bucketize, countTo, reshape, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Table } from '../../tf-ops/converter.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKinds } from '../call.ts';
import { literal } from '../constants.ts';
import { applyTensorFlow } from '../functions/operands.ts';
import { storedTypeOf } from '../types.ts';
import { alongAxes } from './normalizations.ts';
import { axesOf, fixedSize, intsOf } from './settings.ts';

const EPSILON = 1e-7;

/** Turns indices into what `output_mode` asks for. */
function encode(
  call: Call,
  indices: Value,
  depth: number,
  dtypes: { int: DType; hot: DType },
  fallback: string,
): Value {
  const { b, config } = call;
  config.apply({ sparse: { refuse: true, unless: false } });
  const modes = { int: 'int', one_hot: 'one', multi_hot: 'any', binary: 'any', count: 'count' } as const;
  const mode = config.choice('output_mode', modes, fallback);
  if (mode === 'int') return ops.castTo(b, indices, dtypes.int);
  const column =
    mode === 'one' && indices.rank > 1 && indices.shape.at(-1) === 1 ? indices : unsqueeze(b, indices, [-1]);
  const hot = ops.castTo(b, b.op(ops.Equal, [ops.castTo(b, column, 'int64'), countTo(b, depth)]), call.dtype);
  if (mode === 'one') return ops.castTo(b, hot, dtypes.hot);
  if (indices.rank > 2 && !call.writer.since(3))
    fail('ill-typed', `the input has ${indices.rank} axes, and may have 2`);
  // Keras 3 gathers along the axis after the batch, even where more follow.
  const axis = indices.rank > 1 ? 1 : 0;
  const [weights] = call.tensorsIn('count_weights');
  const terms = weights ? b.op(ops.Mul, [hot, unsqueeze(b, ops.castTo(b, weights.value, call.dtype), [-1])]) : hot;
  return ops.castTo(
    b,
    b.op(mode === 'any' ? ops.ReduceMax : ops.ReduceSum, [terms, [axis]], { keepdims: false }),
    dtypes.hot,
  );
}

/** Keras 2's layers end a mask. From Keras 3.`minor`, so does the conversion that `predict` makes of their input. */
function withMask(call: Call, y: Value, minor: number): KerasTensor {
  const [mask] = call.writer.since(3) ? call.givenMasks : [];
  return new KerasTensor(y, mask && call.changesType && call.writer.since(3, minor) ? undefined : mask);
}

function tokensOf({ config, layer }: Call): bigint[] {
  const given = config.raw('vocabulary');
  const saved = layer.vocabulary && decodeText(readAll(layer.vocabulary)).split(/\r?\n/).filter(Boolean);
  const tokens = saved ?? (Array.isArray(given) ? config.ints('vocabulary').map(String) : undefined);
  if (!tokens) fail('unsupported', 'the file lacks the adapted vocabulary', { hint: 'Save the model as .keras.' });
  return tokens.map((token) =>
    /^-?\d+$/.test(token) ? BigInt(token) : fail('invalid-model', `'${token}' is no integer`),
  );
}

/** The indices are those of the mask, of the buckets for unknown tokens, and then of the vocabulary. */
function integerLookup(call: Call): Value {
  const { b, config } = call;
  const off = { refuse: true, unless: false } as const;
  config.apply({ invert: off, pad_to_max_tokens: off, oov_method: { refuse: true, unless: 'floormod' } });
  config.ignore('max_tokens', 'vocabulary_size', 'vocabulary_dtype', 'has_input_vocabulary');
  const x = ops.castTo(b, call.x, 'int64');
  const buckets = config.int('num_oov_indices', 1);
  if (buckets < 1) fail('unsupported', 'num_oov_indices=0 is not supported');
  const mask = config.has('mask_token') ? config.int('mask_token') : undefined;
  const special = [config.int('oov_token', -1), ...(mask === undefined ? [] : [mask])].map(BigInt);
  const keys = tokensOf(call).filter((token) => !special.includes(token));
  const first = mask !== undefined && config.string('output_mode', 'int') === 'int' ? 1 : 0;
  const table = new Table();
  table.entries = {
    keys: Tensor.vector('int64', keys),
    values: Tensor.vector('int64', range(keys.length, first + buckets)),
  };
  const [known] = applyTensorFlow(call, 'LookupTableFindV2', [table, x, b.scalar('int64', -1)], {});
  const bucket = buckets === 1 ? first : b.op(ops.Add, [b.op(ops.Mod, [x, buckets]), first]);
  const found = b.op(ops.Where, [b.op(ops.Less, [known, 0]), bucket, known]);
  // Outside `int` mode the mask has no index, and -1 matches none.
  const indices = mask === undefined ? found : b.op(ops.Where, [b.op(ops.Equal, [x, mask]), first - 1, found]);
  return encode(
    call,
    indices,
    buckets + keys.length,
    { int: 'int64', hot: call.writer.since(3) ? 'int64' : 'float32' },
    'int',
  );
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
      return encode(call, bins, edges.length + 1, { int: writer.since(3, 12) ? 'int32' : policy, hot: policy }, 'int');
    },
  },
  IntegerLookup: { autocasts: () => false, call: integerLookup },
  CategoryEncoding: {
    parameters: ['count_weights'],
    autocasts: () => false,
    call(call) {
      const hot = call.writer.since(3) ? storedTypeOf(call.layer.spec) : call.policy;
      call.resultType = hot;
      return encode(call, call.x, call.config.int('num_tokens'), { int: 'int64', hot }, 'multi_hot');
    },
  },
};

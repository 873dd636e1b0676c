// Random tensors. They have TensorFlow's distributions, and not the numbers that its seeds give.
import type { DType } from '../../../base/dtype.ts';
import type { Value } from '../../../ir/graph.ts';
import { numbersIn } from '../../../ir/types.ts';
import { filled, int64, sizeOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { inverseErf } from '../../common/special-functions.ts';
import { requireNumber } from '../../common/values.ts';
import type { Call, Converters } from '../converter.ts';

export const SEED_CHANGE = 'it has a seed, and would draw other numbers from that than TensorFlow does';

const WITHIN_TWO_DEVIATIONS = 0.9544997361;

/** Equal seeds stay equal, as one whole number that a float32 holds. */
function seedOf({ attrs, notify }: Call): number | undefined {
  const [first, second] = ['seed', 'seed2'].map((name) => BigInt((attrs.raw(name) ?? 0) as number | bigint));
  if (first === 0n && second === 0n) return undefined;
  notify('random-seed', SEED_CHANGE);
  return Number(BigInt.asUintN(24, first * 0x9e3779n + second));
}

export function draw(call: Call, kind: 'uniform' | 'normal', size: Value, dtype: DType): Value {
  const { b } = call;
  const shape = numbersIn(size.tensor);
  const seed = seedOf(call);
  if (shape)
    return b.node(kind === 'uniform' ? ops.RandomUniform : ops.RandomNormal, [], { shape, dtype, seed }).output;
  const like = filled(b, dtype, int64(b, size));
  return b.node(kind === 'uniform' ? ops.RandomUniformLike : ops.RandomNormalLike, [like], { seed }).output;
}

export const RANDOM: Converters = {
  RandomUniform: (call) => draw(call, 'uniform', call.inputs[0], call.attrs.dtype('dtype')),
  RandomStandardNormal: (call) => draw(call, 'normal', call.inputs[0], call.attrs.dtype('dtype')),
  // Within two deviations, by the inverse of the distribution.
  TruncatedNormal(call) {
    const { b, attrs } = call;
    const shares = b.op(ops.Sub, [draw(call, 'uniform', call.inputs[0], 'float32'), 0.5]);
    const normal = b.op(ops.Mul, [inverseErf(b, b.op(ops.Mul, [shares, 2 * WITHIN_TWO_DEVIATIONS])), Math.SQRT2]);
    return ops.castTo(b, normal, attrs.dtype('dtype'));
  },
  RandomUniformInt(call) {
    const { b } = call;
    const [shape, low, high] = call.inputs;
    call.attrs.ignore('Tout');
    const width = ops.castTo(b, b.op(ops.Sub, [int64(b, high), int64(b, low)]), 'float64');
    const offsets = int64(b, b.op(ops.Mul, [draw(call, 'uniform', shape, 'float64'), width]));
    return ops.castTo(b, b.op(ops.Add, [offsets, int64(b, low)]), low.dtype);
  },
  RandomShuffle(call) {
    const { b } = call;
    const [x] = call.inputs;
    const count = vectorOf(b, [sizeOf(b, x, 0)]);
    return b.op(ops.Gather, [x, b.ops(ops.TopK, [draw(call, 'uniform', count, 'float32'), count])[1]]);
  },
  Multinomial(call) {
    const { b, attrs } = call;
    const [logits, count] = call.inputs;
    const settings = {
      seed: seedOf(call),
      sample_size: requireNumber(count, 'the number of samples'),
      dtype: attrs.dtype('output_dtype', 'int64'),
    };
    return b.op(ops.Multinomial, [ops.castTo(b, logits, 'float32')], settings);
  },
};

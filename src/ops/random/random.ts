// Random tensors. The standard fixes their distributions, and not the numbers that a seed gives.

import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Stream } from '../../base/random.ts';
import { Tensor } from '../../base/tensor.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import { defineOp, type EvalContext } from '../../ir/op.ts';
import { formatShape, type TensorType, tensorType } from '../../ir/types.ts';
import { castTo } from '../elementwise/cast.ts';
import { Less } from '../elementwise/logic.ts';
import { lowerMultinomial, lowerNormal, lowerUniform } from './lower.ts';

const seed = attr.optional(attr.float());
const SHAPED = { seed, dtype: attr.dtype('float32'), shape: attr.ints() };
const LIKE = { seed, dtype: attr.optional(attr.dtype()) };
const UNIFORM = { low: attr.float(0), high: attr.float(1) };
const NORMAL = { mean: attr.float(0), scale: attr.float(1) };

const uniform = (next: Stream, { low, high }: AttrsOf<typeof UNIFORM>) => low + (high - low) * next();
const normal = (next: Stream, { mean, scale }: AttrsOf<typeof NORMAL>) =>
  mean + scale * Math.sqrt(-2 * Math.log(1 - next())) * Math.cos(2 * Math.PI * next());

type Draw<A> = (next: Stream, attrs: A) => number;

const ofShape = <A extends AttrsOf<typeof SHAPED>>(draw: Draw<A>) =>
  ({
    inputs: [],
    impure: true,
    infer(_: unknown, { dtype, shape }: A) {
      if (shape.some((extent) => extent < 0)) fail('ill-typed', `${formatShape(shape)} is not a shape`);
      return tensorType(dtype, shape);
    },
    evaluate(_: unknown, attrs: A, { random }: EvalContext) {
      const next = random(attrs.seed);
      return Tensor.generate(attrs.dtype, attrs.shape, () => draw(next, attrs));
    },
  }) as const;

const likeOperand = {
  inputs: ['x'],
  impure: true,
  infer: ([x]: readonly [TensorType], { dtype }: { dtype: DType | undefined }) => tensorType(dtype ?? x.dtype, x.shape),
} as const;

const drawLike =
  <A extends AttrsOf<typeof LIKE>>(draw: Draw<A>) =>
  ([x]: readonly [Tensor], attrs: A, { random }: EvalContext) => {
    const next = random(attrs.seed);
    return Tensor.generate(attrs.dtype ?? x.dtype, x.dims, () => draw(next, attrs));
  };

export const RandomUniform = defineOp({
  name: 'RandomUniform',
  attrs: { ...SHAPED, ...UNIFORM },
  ...ofShape<AttrsOf<typeof SHAPED & typeof UNIFORM>>(uniform),
  lower: lowerUniform,
});

export const RandomNormal = defineOp({
  name: 'RandomNormal',
  attrs: { ...SHAPED, ...NORMAL },
  ...ofShape<AttrsOf<typeof SHAPED & typeof NORMAL>>(normal),
  lower: lowerNormal,
});

export const RandomUniformLike = defineOp({
  name: 'RandomUniformLike',
  attrs: { ...LIKE, ...UNIFORM },
  ...likeOperand,
  evaluate: drawLike<AttrsOf<typeof LIKE & typeof UNIFORM>>(uniform),
  lower: lowerUniform,
});

export const RandomNormalLike = defineOp({
  name: 'RandomNormalLike',
  attrs: { ...LIKE, ...NORMAL },
  ...likeOperand,
  evaluate: drawLike<AttrsOf<typeof LIKE & typeof NORMAL>>(normal),
  lower: lowerNormal,
});

/** Each element is 1 with the probability that the operand gives. */
export const Bernoulli = defineOp({
  name: 'Bernoulli',
  attrs: LIKE,
  ...likeOperand,
  evaluate([x], attrs, { random }) {
    const next = random(attrs.seed);
    const chances = x.numbers();
    return Tensor.generate(attrs.dtype ?? x.dtype, x.dims, (i) => next() < chances[i]);
  },
  decompose: (b, [x], attrs) =>
    castTo(b, b.op(Less, [b.op(RandomUniformLike, [x], { seed: attrs.seed }), x]), attrs.dtype ?? x.dtype),
});

/** Draws classes for each row of unnormalised log-probabilities. */
export const Multinomial = defineOp({
  name: 'Multinomial',
  inputs: ['logits'],
  attrs: { seed, dtype: attr.dtype('int32'), sample_size: attr.int(1) },
  impure: true,
  infer([{ shape }], { dtype, sample_size }, context) {
    if (shape && shape.length !== 2) fail('ill-typed', `Multinomial takes a matrix, and got ${formatShape(shape)}`);
    if (shape) context.requireAtMost(1, shape[1], 'there is no class to draw');
    context.requireAtMost(0, sample_size, 'the number of samples is negative');
    return tensorType(dtype, [shape?.[0] ?? context.fresh(), sample_size]);
  },
  evaluate([logits], attrs, { dims, random }) {
    const next = random(attrs.seed);
    const bounds = Array.from({ length: logits.dims[0] }, (_, i) => {
      const row = Array.from(logits.row(i).numbers());
      const largest = row.reduce((a, b) => Math.max(a, b));
      let total = 0;
      return row.map((logit) => {
        total += Math.exp(logit - largest);
        return total;
      });
    });
    return Tensor.generate(attrs.dtype, dims(), (position) => {
      const row = bounds[Math.floor(position / attrs.sample_size)];
      const point = next() * row[row.length - 1];
      const drawn = row.findIndex((bound) => point < bound);
      return drawn >= 0 ? drawn : fail('runtime', 'the log-probabilities of a row have no finite maximum');
    });
  },
  lower: lowerMultinomial,
});

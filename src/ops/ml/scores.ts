// What the models of ai.onnx.ml share: rows of features go in, and scores and labels come out.
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { unsqueeze } from '../build/shapes.ts';
import { Abs, Sigmoid } from '../elementwise/arithmetic.ts';
import { Greater, Where } from '../elementwise/logic.ts';
import { Softmax } from '../nn/softmax.ts';
import { ArgMax } from '../tensor/reduce.ts';
import { Gather } from '../tensor/slice.ts';

/** Where the specification is silent, an operator means what onnxruntime computes. */
export const domain = 'ai.onnx.ml';

export const FLOATS = attr.optional(attr.floats());
export const INTS = attr.optional(attr.ints());
export const STRINGS = attr.optional(attr.strings());
export const TENSOR = attr.optional(attr.tensor());

export const TRANSFORMS = ['NONE', 'SOFTMAX', 'LOGISTIC', 'SOFTMAX_ZERO', 'PROBIT'] as const;
export type Transform = (typeof TRANSFORMS)[number];

/** A vector is one row. */
export function asRows(b: Builder, x: Value): Value {
  if (x.rank !== 1 && x.rank !== 2) fail('unsupported', `features of rank ${x.rank} are not supported`);
  return x.rank === 1 ? unsqueeze(b, x, [0]) : x;
}

/** Under SOFTMAX_ZERO, a score below this has no share. */
const NO_SCORE = 1e-7;

export function transformed(b: Builder, scores: Value, transform: Transform): Value {
  switch (transform) {
    case 'NONE':
      return scores;
    case 'LOGISTIC':
      return b.op(Sigmoid, [scores]);
    case 'SOFTMAX':
      return b.op(Softmax, [scores], { axis: -1 });
    case 'SOFTMAX_ZERO': {
      const counts = b.op(Greater, [b.op(Abs, [scores]), NO_SCORE]);
      return b.op(Softmax, [b.op(Where, [counts, scores, -Infinity])], { axis: -1 });
    }
    case 'PROBIT':
      return fail('unsupported', 'post_transform=PROBIT is not supported');
  }
}

export const integers = (values: readonly number[]): Tensor => Tensor.vector('int64', values);

export function labelsOf(strings: readonly string[] | undefined, ints: readonly number[] | undefined): Tensor {
  if (strings?.length) return Tensor.vector('string', strings);
  return ints?.length ? integers(ints) : fail('invalid-model', 'there are no labels');
}

/** The label of each row's first highest score. */
export const bestLabel = (b: Builder, scores: Value, labels: Tensor): Value =>
  b.op(Gather, [labels, b.op(ArgMax, [scores], { axis: 1, keepdims: false })]);

export const plusVector = (b: Builder, x: Value, vector: ArrayLike<number> | undefined): Value =>
  vector?.length ? arithmetic(b).add(x, Tensor.vector(x.dtype, vector)) : x;

/** onnxruntime leaves a single score as it is, where the specification would transform it. */
export function finished(b: Builder, scores: Value, transform: Transform): Value {
  if (scores.shape[1] === 1 && transform !== 'NONE')
    fail('unsupported', `post_transform=${transform} is not supported for one target`);
  return transformed(b, scores, transform);
}

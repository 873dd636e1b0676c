import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { castTo } from '../elementwise/cast.ts';
import { MatMul } from '../nn/matmul.ts';
import {
  asRows,
  bestLabel,
  domain,
  FLOATS,
  finished,
  INTS,
  labelsOf,
  plusVector,
  STRINGS,
  TRANSFORMS,
  transformed,
} from './scores.ts';

const LINEAR = { coefficients: attr.floats(), intercepts: FLOATS, post_transform: attr.oneOf(...TRANSFORMS) };

function scoresOf(
  b: Builder,
  x: Value,
  count: number,
  coefficients: readonly number[],
  intercepts?: readonly number[],
) {
  if (count < 1 || coefficients.length % count !== 0 || (intercepts?.length || count) !== count)
    fail('unsupported', `the coefficients and intercepts are not those of ${count} scores`);
  const weights = Tensor.of('float32', [count, coefficients.length / count], coefficients).transpose([1, 0]);
  return plusVector(b, b.op(MatMul, [castTo(b, asRows(b, x), 'float32'), weights]), intercepts);
}

export const LinearRegressor = defineExtension({
  domain,
  type: 'LinearRegressor',
  inputs: ['x'],
  attrs: { ...LINEAR, targets: { ...attr.int(1), required: true } },
  dtypes: () => ['float32'],
  decompose(b, [x], { coefficients, intercepts, post_transform, targets }) {
    return finished(b, scoresOf(b, x, targets, coefficients, intercepts), post_transform);
  },
});

/** It needs a score for each class, as exporters write even for two. `multi_class` changes nothing. */
export const LinearClassifier = defineExtension({
  domain,
  type: 'LinearClassifier',
  inputs: ['x'],
  attrs: { ...LINEAR, multi_class: attr.int(0), classlabels_ints: INTS, classlabels_strings: STRINGS },
  requiredResults: () => 2,
  dtypes: (_, attrs) => [attrs.classlabels_strings?.length ? 'string' : 'int64', 'float32'],
  decompose(b, [x], { coefficients, intercepts, post_transform, classlabels_ints, classlabels_strings }) {
    const labels = labelsOf(classlabels_strings, classlabels_ints);
    if (labels.size < 2 || intercepts?.length !== labels.size)
      fail('unsupported', 'each of several classes needs a score of its own');
    const scores = scoresOf(b, x, labels.size, coefficients, intercepts);
    return [bestLabel(b, scores, labels), transformed(b, scores, post_transform)];
  },
});

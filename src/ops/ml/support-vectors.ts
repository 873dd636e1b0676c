// Support vector machines, as libsvm evaluates them.
import { range, sum } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { erased } from '../../ir/types.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { square } from '../build/formulas.ts';
import { concat, reshape, unsqueeze } from '../build/shapes.ts';
import { filled, sizeOf, vectorOf } from '../build/sizes.ts';
import { buildWhile } from '../control/regions.ts';
import { Abs, Exp, Pow, Sigmoid, Tanh } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Greater, Where } from '../elementwise/logic.ts';
import { MatMul } from '../nn/matmul.ts';
import { ReduceMax, ReduceSum } from '../tensor/reduce.ts';
import { Gather } from '../tensor/slice.ts';
import {
  asRows,
  bestLabel,
  domain,
  FLOATS,
  INTS,
  labelsOf,
  plusVector,
  STRINGS,
  TRANSFORMS,
  transformed,
} from './scores.ts';

const MACHINE = {
  coefficients: attr.floats(),
  kernel_params: FLOATS,
  kernel_type: attr.oneOf('LINEAR', 'POLY', 'RBF', 'SIGMOID'),
  post_transform: attr.oneOf(...TRANSFORMS),
  rho: attr.floats(),
  support_vectors: FLOATS,
};

interface Kernel {
  readonly kernel_type: 'LINEAR' | 'POLY' | 'RBF' | 'SIGMOID';
  readonly kernel_params?: readonly number[];
}

/** The kernel of each row with each of `count` vectors. */
function similarities(b: Builder, x: Value, numbers: readonly number[], count: number, kernel: Kernel): Value {
  const { add, sub, mul } = arithmetic(b);
  const [gamma = 0, offset = 0, degree = 0] = kernel.kernel_params ?? [];
  if (count < 1 || numbers.length % count !== 0) fail('unsupported', `the numbers are not those of ${count} vectors`);
  const rows = castTo(b, asRows(b, x), 'float32');
  const vectors = Tensor.of('float32', [count, numbers.length / count], numbers);
  if (kernel.kernel_type === 'RBF') {
    // Expanding the square into a product would lose the digits of near points.
    const distances = b.op(ReduceSum, [square(b, sub(unsqueeze(b, rows, [1]), vectors)), [2]], { keepdims: false });
    return b.op(Exp, [mul(distances, -gamma)]);
  }
  const products = b.op(MatMul, [rows, vectors.transpose([1, 0])]);
  if (kernel.kernel_type === 'LINEAR') return products;
  const moved = add(mul(products, gamma), offset);
  return kernel.kernel_type === 'POLY' ? b.op(Pow, [moved, b.scalar('float32', degree)]) : b.op(Tanh, [moved]);
}

/** With no support vectors, the coefficients are the weights of the features. */
export const SVMRegressor = defineExtension({
  domain,
  type: 'SVMRegressor',
  inputs: ['x'],
  attrs: { ...MACHINE, n_supports: attr.int(0), one_class: attr.int(0) },
  dtypes: () => ['float32'],
  decompose(b, [x], attrs) {
    const { coefficients, support_vectors = [], n_supports: count, rho, one_class, post_transform } = attrs;
    if (post_transform !== 'NONE')
      fail('unsupported', `post_transform=${post_transform} is not supported for one target`);
    if (count > 0 && coefficients.length !== count) fail('unsupported', 'each support vector needs a coefficient');
    const sums =
      count > 0
        ? b.op(MatMul, [
            similarities(b, x, support_vectors, count, attrs),
            Tensor.of('float32', [count, 1], coefficients),
          ])
        : similarities(b, x, coefficients, 1, { kernel_type: 'LINEAR' });
    const scores = plusVector(b, sums, rho.slice(0, 1));
    return one_class ? b.op(Where, [b.op(Greater, [scores, 0]), b.scalar('float32', 1), -1]) : scores;
  },
});

type Pair = readonly [first: number, second: number];

const pairsOf = (classes: number): Pair[] =>
  range(classes).flatMap((i) => range(classes - i - 1, i + 1).map((j): Pair => [i, j]));

/** A row for each vector, and a column for each pair. The file has a row for each class but the vector's own. */
function weightsOf(coefficients: readonly number[], counts: readonly number[]): Tensor {
  const owners = counts.flatMap((count, owner) => range(count).map(() => owner));
  const pairs = pairsOf(counts.length);
  if (coefficients.length !== owners.length * (counts.length - 1))
    fail('unsupported', 'the coefficients do not fit the vectors');
  return Tensor.generate('float32', [owners.length, pairs.length], (at) => {
    const vector = Math.floor(at / pairs.length);
    const [first, second] = pairs[at % pairs.length];
    if (owners[vector] !== first && owners[vector] !== second) return 0;
    return coefficients[(owners[vector] === first ? second - 1 : first) * owners.length + vector];
  });
}

/** Adds up for each class what it has in each of its pairs. */
function perClass(b: Builder, ofFirst: Value, ofSecond: Value, classes: number): Value {
  const pairs = pairsOf(classes);
  const [first, second] = [ofFirst, ofSecond].map((shares, side) => {
    const members = Tensor.generate('float32', [pairs.length, classes], (at) =>
      Number(pairs[Math.floor(at / classes)][side] === at % classes),
    );
    return b.op(MatMul, [shares, members]);
  });
  return arithmetic(b).add(first, second);
}

const LEAST_CHANCE = 1e-7;
const COUPLING = { rounds: 100, tolerance: 0.005 };

/** The matrix `q` of each row for which the chances of the classes minimise `pᵀ q p`. */
function couplingOf(b: Builder, wins: Value, classes: number): Value {
  const { sub, mul } = arithmetic(b);
  const pairs = pairsOf(classes);
  const losses = sub(1, wins);
  const entries = concat(b, [mul(mul(wins, losses), -1), perClass(b, square(b, losses), square(b, wins), classes)], 1);
  const places = Tensor.generate('int64', [classes, classes], (at) => {
    const [i, j] = [Math.floor(at / classes), at % classes].sort((p, q) => p - q);
    return i === j ? pairs.length + i : pairs.findIndex(([first, second]) => first === i && second === j);
  });
  return b.op(Gather, [entries, places], { axis: 1 });
}

/** From the chance that the first of each pair wins, by Wu, Lin and Weng's iteration. Each row stops by itself. */
function coupled(b: Builder, wins: Value, classes: number): Value {
  const q = couplingOf(b, wins, classes);
  const excessOf = (inner: Builder, p: Value) => {
    const { sub, mul } = arithmetic(inner);
    const slopes = inner.op(ReduceSum, [mul(q, unsqueeze(inner, p, [1])), [2]], { keepdims: false });
    return sub(inner.op(ReduceSum, [mul(p, slopes), [1]]), slopes);
  };
  const start = filled(b, 'float32', vectorOf(b, [sizeOf(b, wins, 0), classes]), 1 / classes);
  const loop = { limit: COUPLING.rounds, condition: true, state: [start], stateTypes: [erased(start.type)] };
  const diagonal = b.op(Gather, [reshape(b, q, [-1, classes ** 2]), range(classes).map((i) => i * (classes + 1))], {
    axis: 1,
  });
  return buildWhile(b, loop, (inner, [before]) => {
    const { add, mul, div } = arithmetic(inner);
    const error = inner.op(ReduceMax, [inner.op(Abs, [excessOf(inner, before)]), [1]]);
    const goesOn = inner.op(Greater, [error, COUPLING.tolerance / classes]);
    const after = range(classes).reduce((p, i) => {
      const step = inner.op(Gather, [div(excessOf(inner, p), diagonal), [i]], { axis: 1 });
      const own = Tensor.generate('float32', [classes], (j) => Number(i === j));
      return div(add(p, mul(step, own)), add(step, 1));
    }, before);
    const count = inner.op(ReduceSum, [castTo(inner, goesOn, 'int32')], { keepdims: false });
    return { condition: inner.op(Greater, [count, 0]), state: [inner.op(Where, [goesOn, after, before])] };
  }).state[0];
}

/** Each pair of classes votes. The scores are the pairs' decisions, or with `prob_a` the chances of the classes. */
export const SVMClassifier = defineExtension({
  domain,
  type: 'SVMClassifier',
  inputs: ['x'],
  attrs: {
    ...MACHINE,
    vectors_per_class: INTS,
    prob_a: FLOATS,
    prob_b: FLOATS,
    classlabels_ints: INTS,
    classlabels_strings: STRINGS,
  },
  requiredResults: () => 2,
  dtypes: (_, attrs) => [attrs.classlabels_strings?.length ? 'string' : 'int64', 'float32'],
  decompose(b, [x], attrs) {
    const { sub, mul, min, max } = arithmetic(b);
    const {
      coefficients,
      support_vectors = [],
      vectors_per_class: counts = [],
      rho,
      prob_a,
      prob_b,
      post_transform,
    } = attrs;
    const labels = labelsOf(attrs.classlabels_strings, attrs.classlabels_ints);
    const classes = labels.size;
    if (classes < 2 || counts.length !== classes) fail('unsupported', 'each of several classes needs support vectors');
    const kernels = similarities(b, x, support_vectors, sum(counts), attrs);
    const decisions = plusVector(b, b.op(MatMul, [kernels, weightsOf(coefficients, counts)]), rho);
    const isFirst = castTo(b, b.op(Greater, [decisions, 0]), 'float32');
    const label = bestLabel(b, perClass(b, isFirst, sub(1, isFirst), classes), labels);
    if (prob_a?.length) {
      const logits = plusVector(b, mul(decisions, Tensor.vector('float32', prob_a)), prob_b);
      const wins = min(max(b.op(Sigmoid, [mul(logits, -1)]), LEAST_CHANCE), 1 - LEAST_CHANCE);
      return [label, transformed(b, coupled(b, wins, classes), post_transform)];
    }
    if (classes > 2) return [label, transformed(b, decisions, post_transform)];
    if (post_transform !== 'NONE')
      fail('unsupported', `post_transform=${post_transform} is not supported for one decision`);
    return [label, concat(b, [mul(decisions, -1), decisions], 1)];
  },
});

// The kernels of attention. A softmax takes over the product before it, and a product takes over that softmax.
import { range } from '../../base/arrays.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastIndex } from '../../loop-ir/indices.ts';
import type { Product } from '../../loop-ir/lowering.ts';
import { asView, orderOf, type View } from '../memory/view.ts';
import { axesOver, countersOf, type Dots, type Open, type SoftmaxKernel, withRole } from './kernel.ts';
import type { Anchor, Anchored, Lazy } from './lazy.ts';

type Unfinished = Omit<Anchor, 'kind' | 'accumulator'>;

/** A product as one of matrices, with the queries on its last axis but one and the keys on its last. */
function matricesOf({ shape, left, right, batchRank, locate }: Product): Omit<Dots, 'accumulator'> | undefined {
  const [depth, ...others] = right.shape.slice(batchRank, -1);
  if (others.length > 0 || right.dtype !== 'float32') return undefined;
  const index = shape.map(counterBelow);
  const step = counterBelow(depth);
  const [batch, row, column] = locate(index);
  const queries = asView(left.at([...batch, ...row, step]), [...index, step]);
  const keys = asView(right.at([...batch, step, column]), [...index.slice(0, -1), step, ...index.slice(-1)]);
  const dropping = (view: View | undefined, axis: number) =>
    view?.strides.at(axis) === 0 ? { ...view, strides: view.strides.toSpliced(axis, 1) } : undefined;
  const byQuery = dropping(queries, -2);
  const byKey = dropping(keys, -3);
  return byQuery && byKey && !byKey.buffer.constant ? { queries: byQuery, keys: byKey, depth } : undefined;
}

/** The dot products that a softmax can compute for itself, in place of an anchor. */
export function dotsIn({ recipe: { product, accumulator } }: Anchored): Dots | undefined {
  const matrices = product && matricesOf(product);
  return matrices && { ...matrices, accumulator };
}

export function softmaxAnchor(scores: Lazy, dots: Dots | undefined): Unfinished {
  const { shape } = scores;
  const axes = [
    ...axesOver(shape.slice(0, -2), 'batch'),
    ...axesOver(shape.slice(-2, -1), 'row'),
    ...axesOver(shape.slice(-1), 'column'),
  ];
  const index = countersOf(axes);
  const expression = { dots, value: scores.at(index) };
  return { kernel: { kind: 'softmax', axes, expression }, index, order: range(shape.length) };
}

/** The product of `weights`, which follow elementwise from `softmax`, and `values`, which are in memory. */
export function attentionAnchor(weights: Lazy, softmax: Anchored, values: Lazy): Unfinished {
  const { kernel, accumulator } = softmax.recipe;
  const { axes, expression: scores } = kernel as Open<SoftmaxKernel>;
  const batch = withRole(axes, 'batch');
  const [row, key] = axes.slice(-2);
  const [column] = axesOver(values.shape.slice(-1), 'column');
  const inBatch = broadcastIndex(countersOf(batch), values.shape.slice(0, -2), weights.shape.slice(0, -2));
  const value = e.load(values.access([...inBatch, key.counter, column.counter]));
  const expression = {
    scores,
    weight: { accumulator, value: weights.at(countersOf(axes)) },
    values: asView(value, countersOf([...batch, key, column])) as View,
  };
  // The result lies as the queries do, so that joining its heads again is a view.
  const order = scores.dots ? orderOf(scores.dots.queries.strides.slice(0, -1)) : range(batch.length + 1);
  return {
    kernel: { kind: 'attention', axes: [...batch, row, column, { ...key, role: 'reduce' }], expression },
    index: countersOf([...batch, row, column]),
    order: [...order, batch.length + 1],
  };
}

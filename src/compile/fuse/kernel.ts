// A kernel as a value: what it computes, with nothing yet said of loops, vectors or threads.
//
// Relu(MatMul(a, w) + bias), for an `a` of [8, 32] and a `w` of [32, 16], is one kernel:
//
//   axes        i < 8 (row), j < 16 (column), k < 32 (reduce)
//   expression  sum = Σ a[32*i + k] * w[16*k + j]
//   epilogue    y[16*i + j] = max(sum + bias[j], 0)
import type { Dim } from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import { ARITHMETIC, type Arithmetic, onUnsignedLevels } from '../../loop-ir/arithmetic.ts';
import { type Block, counterBelow } from '../../loop-ir/code.ts';
import type { Access, Expr, Variable } from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import { type Bindings, bind, substitute } from '../../loop-ir/transform.ts';
import type { View } from '../memory/view.ts';

/**
 * The terms along a `reduce` axis are folded into one. Along any other, each position has a result of its own, so
 * positions may be taken in any order, or at once. A product tells those axes apart by the factors that move along
 * them: both for `batch`, the left for `row`, and the right for `column`.
 */
export type Role = 'parallel' | 'batch' | 'row' | 'column' | 'reduce';

export interface Axis {
  readonly role: Role;
  /** The symbol for a position on it, which the kernel's indices are written in. It is 0 where the extent is 1. */
  readonly counter: Dim;
  readonly extent: Dim;
}

/** The elementwise work that makes a result, and where that goes. It uses no `reduce` axis. */
export interface Epilogue {
  /** What stands in `value` for the kernel's expression, once that is folded. */
  readonly accumulator?: Variable;
  readonly value: Expr;
  /** No two results share an element. */
  readonly target: Access;
}

export interface Fold {
  readonly term: Expr;
  /** The identity of `combine`, so that any number of partial totals may start from it. */
  readonly initial: Expr;
  /** Associative and commutative. */
  combine(total: Expr, term: Expr): Expr;
}

/** The terms of a sum. They stay views, so that a target may pack either, and need not find them in an `Expr`. */
export interface Factors {
  /** Over the `batch`, `row` and `reduce` axes, in that order. */
  readonly left: View;
  /** Over the `batch` and `reduce` axes, and then the one `column` axis. */
  readonly right: View;
  /** See `Product`. */
  readonly leftBlocks?: { readonly scales: View; readonly sums: View };
}

export function arithmeticOf({ left, right, leftBlocks }: Factors): Arithmetic | undefined {
  const levels = right.buffer.encoded?.levels;
  return leftBlocks && levels ? onUnsignedLevels(levels.dtype) : ARITHMETIC[left.buffer.dtype];
}

/** It folds nothing, so it is all epilogue. */
export interface MapKernel {
  readonly kind: 'map';
  readonly axes: readonly Axis[];
  readonly epilogue: Epilogue;
}

export interface ReduceKernel {
  readonly kind: 'reduce';
  readonly axes: readonly Axis[];
  readonly expression: Fold;
  readonly epilogue: Epilogue;
}

export interface ProductKernel {
  readonly kind: 'product';
  readonly axes: readonly Axis[];
  readonly expression: Factors;
  readonly epilogue: Epilogue;
}

/** The dot product of each query with each key. */
export interface Dots {
  /** Over the `batch` axes, the `row` axis and the depth. */
  readonly queries: View;
  /** Over the `batch` axes, the depth and the keys. */
  readonly keys: View;
  readonly depth: Dim;
  /** What stands for one in a score. */
  readonly accumulator: Variable;
}

/** What a softmax takes, for each query and key: any elementwise work, such as a mask, on their dot product. */
export interface Scores {
  /** Absent where those are in memory already. */
  readonly dots?: Dots;
  readonly value: Expr;
}

/** Its axes are the batch, one `row` axis for the queries, and a `column` axis for the keys, which it normalises. */
export interface SoftmaxKernel {
  readonly kind: 'softmax';
  readonly axes: readonly Axis[];
  readonly expression: Scores;
  readonly epilogue: Epilogue;
}

/** A product whose left factor comes from a softmax, and is never in memory whole. Its `reduce` axis is the keys. */
export interface AttentionKernel {
  readonly kind: 'attention';
  readonly axes: readonly Axis[];
  readonly expression: {
    readonly scores: Scores;
    /** The elementwise work on each result of the softmax. */
    readonly weight: Required<Omit<Epilogue, 'target'>>;
    /** Over the `batch` axes, the keys and the `column` axis. */
    readonly values: View;
  };
  readonly epilogue: Epilogue;
}

export type FusedKernel = MapKernel | ReduceKernel | ProductKernel | SoftmaxKernel | AttentionKernel;

/** A kernel whose epilogue is not known yet. */
export type Open<Kernel extends FusedKernel> = Kernel extends unknown ? Omit<Kernel, 'epilogue'> : never;

/** How a product is best taken: in tiles, with its factors exchanged, or as a reduction of dot products. */
export type ProductForm = 'tiled' | 'transposed' | 'dots';

/** All that the fuser knows of a target. */
export interface KernelScheduler {
  formOf(product: Open<ProductKernel>): ProductForm;
  /**
   * Adds the code for a kernel to the program. A product is one whose form is `tiled`. Kernels with the same `whole`
   * are parts of one assembly, so they write different elements.
   */
  schedule(kernel: FusedKernel, whole?: object): void;
  /** Is given the program once it has all its kernels. */
  finish?(program: Block): Block;
}

export const scoresOf = (kernel: SoftmaxKernel | AttentionKernel): Scores =>
  kernel.kind === 'softmax' ? kernel.expression : kernel.expression.scores;

export const keyAxisOf = ({ axes }: SoftmaxKernel | AttentionKernel): Axis => axes[axes.length - 1];

/** With other values for some of its counters. */
export const moved = ({ accumulator, value, target }: Epilogue, bindings: Bindings): Epilogue => ({
  accumulator,
  value: substitute(value, bindings),
  target: { ...target, index: bind(target.index, bindings) },
});

export const axesOver = (shape: Shape, role: Role): Axis[] =>
  shape.map((extent) => ({ role, counter: counterBelow(extent), extent }));

export const withRole = (axes: readonly Axis[], role: Role): Axis[] => axes.filter((axis) => axis.role === role);

export const countersOf = (axes: readonly Axis[]): Index => axes.map(({ counter }) => counter);

export const extentsOf = (axes: readonly Axis[]): Shape => axes.map(({ extent }) => extent);

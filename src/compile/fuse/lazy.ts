import type { DType } from '../../base/dtype.ts';
import { assert } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { reachable } from '../../base/traversal.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Contents, Shape } from '../../ir/types.ts';
import type { Access, Expr, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { Assembly, AxisOrder, Operand, Product, Stored } from '../../loop-ir/lowering.ts';
import { accessAt, estimate, type View } from '../memory/view.ts';
import type { FusedKernel, MapKernel, Open } from './kernel.ts';

/** An expression of the index. */
interface Formula {
  readonly kind: 'formula';
  element(index: Index): Expr;
  /** The operands that it reads at its own index, whose anchors it can therefore finish. */
  readonly aligned: readonly Lazy[];
  /** How many operations are fused into it. At 0 it reads no tensor, and is never worth storing. */
  readonly cost: number;
}

/** A reduction or a product that has yet to run. The elementwise work after it will be its epilogue. */
export interface Anchor {
  readonly kind: 'anchor';
  readonly kernel: Open<Exclude<FusedKernel, MapKernel>>;
  /** Where each of its totals lies in the result, in the kernel's counters. */
  readonly index: Index;
  /** What stands for that total in the epilogue. */
  readonly accumulator: Variable;
  /** The layout that suits it. */
  readonly order: AxisOrder;
  /** The product that it computes, in whatever form. A softmax may compute that for itself instead. */
  product?: Product;
}

export type Recipe =
  { readonly kind: 'view'; readonly view: View } | Formula | Anchor | ({ readonly kind: 'assembly' } & Assembly);

export type Anchored = Lazy & { recipe: Anchor };

/** A tensor that stays a recipe until something needs it in memory, and is a view from then on. */
export class Lazy implements Stored {
  readonly kind = 'tensor';
  readonly dtype: DType;
  readonly shape: Shape;
  recipe: Recipe;
  contents?: Contents;
  constant?: Tensor;
  /** Where it is bound for, so that storing it there saves a copy. */
  destination?: () => View;
  /** It lies densely in memory that nothing else points to, and only one node reads it. */
  reusableInPlace = false;
  /** The source node that it is a result of, for profiles. */
  label = '';
  /** The last element that was asked for, so that a value which one kernel uses twice is computed once. */
  #recent?: { readonly index: Index; readonly element: Expr };

  constructor(dtype: DType, shape: Shape, recipe: Recipe) {
    this.dtype = dtype;
    this.shape = shape;
    this.recipe = recipe;
  }

  get view(): View | undefined {
    return this.recipe.kind === 'view' ? this.recipe.view : undefined;
  }

  get cost(): number {
    return this.recipe.kind === 'formula' ? this.recipe.cost : Number(this.recipe.kind !== 'view');
  }

  at(index: Index): Expr {
    const { recipe } = this;
    assert(recipe.kind !== 'assembly', 'an operand is read that is neither stored nor a source');
    if (recipe.kind === 'anchor') return recipe.accumulator;
    // Elementwise formulas pass on the very array that they were given.
    if (this.#recent?.index !== index)
      this.#recent = { index, element: recipe.kind === 'view' ? this.#load(index) : recipe.element(index) };
    return this.#recent.element;
  }

  access(index: readonly (Dim | Expr)[]): Access {
    assert(this.view, 'an operand is accessed before it is stored');
    return accessAt(this.view, index);
  }

  /** The anchors that its elements are computed from. */
  anchors(): Anchored[] {
    const reached = reachable<Lazy>([this], ({ recipe }) => (recipe.kind === 'formula' ? recipe.aligned : []));
    return [...reached].filter((x): x is Anchored => x.recipe.kind === 'anchor');
  }

  #load(index: Index): Expr {
    const access = this.access(index);
    const known = typeof access.index === 'number' ? access.buffer.constant?.data[access.index] : undefined;
    return known === undefined || typeof known === 'string' ? e.load(access) : e.literal(this.dtype, known);
  }
}

export const viewOf = (view: View, shape: Shape): Lazy => new Lazy(view.buffer.dtype, shape, { kind: 'view', view });

export function asLazy(x: Operand): Lazy {
  assert(x instanceof Lazy, 'an operand comes from outside the fuser');
  return x;
}

/** A guess at the number of elements, for choices that affect only speed. */
export const sizeOf = (shape: Shape): number => estimate(dim.product(shape));

/** As many as it takes to dequantise: a cast, a subtraction and a product. */
const MAX_WIDENING_STEPS = 3;

/** The narrow integers that an operand is computed from alone, in a few steps. */
export function narrowSourceOf(x: Lazy, steps = MAX_WIDENING_STEPS): Lazy | undefined {
  const { recipe } = x;
  if (e.isNarrow(x.dtype)) return x;
  if (steps === 0 || recipe.kind !== 'formula' || recipe.aligned.length !== 1) return undefined;
  return narrowSourceOf(recipe.aligned[0], steps - 1);
}

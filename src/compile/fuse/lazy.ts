import type { DType } from '../../base/dtype.ts';
import { assert } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import type { Contents, Shape } from '../../ir/types.ts';
import type { Access, Expr, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { Assembly, AxisOrder, Stored } from '../../loop-ir/lowering.ts';
import type { Sink } from '../cpu/epilogue.ts';
import { accessAt, type View } from '../memory/view.ts';

/** An expression of the index. */
export interface Formula {
  readonly kind: 'formula';
  element(index: Index): Expr;
  /** The operands that it reads at its own index, whose templates it can therefore finish. */
  readonly aligned: readonly Lazy[];
  /** How many operations are fused into it. At 0 it reads no tensor, and is never worth storing. */
  readonly cost: number;
}

/** A loop nest that sums, and that takes elementwise work after it as an epilogue. */
export interface Template {
  readonly kind: 'template';
  readonly accumulator: Variable;
  readonly order: AxisOrder;
  emit(sink: Sink): void;
}

export type Recipe =
  { readonly kind: 'view'; readonly view: View } | Formula | Template | ({ readonly kind: 'assembly' } & Assembly);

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
  expendable = false;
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
    if (recipe.kind === 'template') return recipe.accumulator;
    // Elementwise formulas pass on the very array that they were given.
    if (this.#recent?.index !== index)
      this.#recent = { index, element: recipe.kind === 'view' ? this.#load(index) : recipe.element(index) };
    return this.#recent.element;
  }

  access(index: readonly (Dim | Expr)[]): Access {
    assert(this.view, 'an operand is accessed before it is stored');
    return accessAt(this.view, index);
  }

  /** The operands with a template that has yet to run, which its elements are computed from. */
  pendingTemplates(): Lazy[] {
    const reached = new Set<Lazy>([this]);
    for (const { recipe } of reached)
      if (recipe.kind === 'formula') for (const source of recipe.aligned) reached.add(source);
    return [...reached].filter(({ recipe }) => recipe.kind === 'template');
  }

  #load(index: Index): Expr {
    const access = this.access(index);
    const known = typeof access.index === 'number' ? access.buffer.constant?.data[access.index] : undefined;
    return known === undefined || typeof known === 'string' ? e.load(access) : e.literal(this.dtype, known);
  }
}

// Decides what is fused and what is stored. Each operator gives a recipe, and no kernel exists until a result is needed
// in memory. Then all the recipes that lead to it become one:
//
//   %t = Transpose(%x)       a view of %x, which costs nothing
//   %e = Exp(%t)             a formula, which joins whatever reads it
//   %s = ReduceSum(%e)       an anchor: a kernel that folds exp(x[…]), and has no epilogue yet
//   %y = Sqrt(%s)            a formula, aligned with the anchor
//   return %y                written: the anchor's kernel, with the epilogue y[i] = sqrt(sum)
import { sameItems, sum } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import type { Encoded } from '../../base/encoded.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import { sumType } from '../../loop-ir/arithmetic.ts';
import { type Code, counterBelow } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastIndex, type Index, reshapeIndex } from '../../loop-ir/indices.ts';
import type { Assembly, AxisOrder, Operand, Product, Reduction } from '../../loop-ir/lowering.ts';
import type { Memory } from '../memory/buffers.ts';
import {
  accessAt,
  asView,
  constantOf,
  denseView,
  isDense,
  isSameView,
  naturalOrder,
  shifted,
  type View,
} from '../memory/view.ts';
import { attentionAnchor, dotsIn, softmaxAnchor } from './attention.ts';
import { axesOver, countersOf, type FusedKernel, type KernelScheduler } from './kernel.ts';
import { layoutOf, layoutsAcrossReshape } from './layout.ts';
import { type Anchor, asLazy, Lazy, narrowSourceOf, sizeOf, viewOf } from './lazy.ts';
import { dotProducts, matchingLayout, productKernel, resultIndex, resultLayout, transposed } from './products.ts';
import { isCheapTable } from './tables.ts';

/** Keeps kernels small, and the walks over their expressions shallow. */
const MAX_FUSED_COST = 48;

/** Weights that are repeated past this many elements are not written out. */
const MAX_REPEATED = 2 ** 16;

const repeatsWeights = ({ buffer: { constant } }: View, shape: Shape): boolean =>
  constant !== undefined && Number(dim.product(shape)) > constant.size + MAX_REPEATED;

/** The kernel that computes `x` into `target`: its anchor's, with all that follows as the epilogue, or else a map. */
function kernelFor(x: Lazy, target: View, anchor: Anchor | undefined): FusedKernel {
  const storing = (index: Index) => ({ value: x.at(index), target: accessAt(target, index) });
  if (!anchor) {
    const axes = axesOver(x.shape, 'parallel');
    return { kind: 'map', axes, epilogue: storing(countersOf(axes)) };
  }
  // A new array, since an operand remembers its element for the last one, and its recipe may have changed since.
  return { ...anchor.kernel, epilogue: { accumulator: anchor.accumulator, ...storing([...anchor.index]) } };
}

export class Fuser {
  readonly #code: Code;
  readonly #memory: Memory;
  readonly #scheduler: KernelScheduler;

  constructor(code: Code, memory: Memory, scheduler: KernelScheduler) {
    this.#code = code;
    this.#memory = memory;
    this.#scheduler = scheduler;
  }

  constant(tensor: Tensor): Lazy {
    const view = denseView(this.#memory.weights(tensor), tensor.dims);
    return Object.assign(viewOf(view, tensor.dims), { constant: tensor });
  }

  encoded(weights: Encoded): Lazy {
    const { dims } = weights.levels;
    return viewOf(denseView(this.#memory.encoded(weights), dims), dims);
  }

  elementwise(given: readonly Operand[], combine: (...elements: Expr[]) => Expr, shape: Shape): Lazy {
    const operands = given.map(asLazy);
    const aligned = operands.filter((x) => sameItems(x.shape, shape));
    for (const x of operands) {
      if (!aligned.includes(x)) this.#makeIndexable(x, sizeOf(shape));
      else if (x.recipe.kind === 'assembly' || x.cost > MAX_FUSED_COST) this.stored(x);
    }
    const element = (index: Index) =>
      combine(...operands.map((x) => x.at(aligned.includes(x) ? index : broadcastIndex(index, x.shape, shape))));
    const { dtype } = combine(...operands.map((x) => e.variable(x.dtype)));
    const cost = 1 + sum([...new Set(operands)].map((x) => x.cost));
    return new Lazy(dtype, shape, { kind: 'formula', element, aligned, cost });
  }

  map(shape: Shape, given: readonly Operand[], element: (index: Index) => Expr): Lazy {
    const sources = given.map(asLazy);
    for (const x of sources) this.#makeIndexable(x, sizeOf(shape));
    const counters = shape.map(counterBelow);
    const sample = element(counters);
    const view = asView(sample, counters);
    if (view) return viewOf(view, shape);
    const cost = Math.sign(sources.length) + sum(sources.map((x) => x.cost));
    return new Lazy(sample.dtype, shape, { kind: 'formula', element, aligned: [], cost });
  }

  reshape(given: Operand, shape: Shape): Lazy {
    const x = asLazy(given);
    if (sameItems(x.shape, shape)) return x;
    const reindexed = () => this.map(shape, [x], (index) => x.at(reshapeIndex(index, x.shape, shape)));
    if (x.view && repeatsWeights(x.view, x.shape)) return reindexed();
    const counters = shape.map(counterBelow);
    const index = reshapeIndex(counters, x.shape, shape);
    const divides = (entry: Dim) => counters.some((counter) => dim.slopeOf(entry, counter) === undefined);
    if (x.view ? !divides(x.access(index).index) : !index.some(divides)) return reindexed();
    // Dividing for each element would cost more than one pass that lays the axes that merge side by side.
    const layouts = layoutsAcrossReshape(x, shape);
    const { view } = this.#inMemory(x, layouts.before);
    return viewOf({ ...denseView(view.buffer, shape, layouts.after), offset: view.offset }, shape);
  }

  assemble(assembly: Assembly): Lazy {
    return new Lazy(assembly.parts[0].operand.dtype, assembly.shape, { kind: 'assembly', ...assembly });
  }

  reduce(reduction: Reduction): Lazy {
    const { shape, sources, extents, initial, combine, term } = reduction;
    if (e.isNarrow(initial.dtype)) {
      // Vectors hold narrow integers as int32.
      const widened = (...indices: [Index, Index]) => e.cast(term(...indices), 'int32');
      const totals = this.reduce({ ...reduction, initial: e.cast(initial, 'int32'), term: widened });
      return this.elementwise([totals], (total) => e.cast(total, initial.dtype), shape);
    }
    for (const x of sources) this.#makeIndexable(asLazy(x), sizeOf([...shape, ...extents]));
    const kept = axesOver(shape, 'parallel');
    const folded = axesOver(extents, 'reduce');
    const index = countersOf(kept);
    const expression = { term: term(index, countersOf(folded)), initial, combine };
    return this.#anchor(initial.dtype, shape, {
      kernel: { kind: 'reduce', axes: [...kept, ...folded], expression },
      index,
      order: naturalOrder(expression.term, index),
    });
  }

  product(product: Product): Lazy {
    const sums = this.#productInForm(product);
    if (sums.recipe.kind === 'anchor') sums.recipe.product = product;
    return sums;
  }

  softmax(given: Operand): Lazy {
    const scores = asLazy(given);
    const anchors = scores.anchors();
    const product = anchors.find(dotsIn);
    for (const anchor of anchors) if (anchor !== product) this.stored(anchor);
    if (!product) this.#makeIndexable(scores, sizeOf(scores.shape));
    return this.#anchor(scores.dtype, scores.shape, softmaxAnchor(scores, product && dotsIn(product)));
  }

  attend(given: Operand, values: Operand, shape: Shape): Lazy | undefined {
    const weights = asLazy(given);
    const anchors = weights.anchors();
    const softmax = anchors.find(({ recipe }) => recipe.kernel.kind === 'softmax');
    const fits = values.shape.length >= 2 && sameItems(shape.slice(0, -1), weights.shape.slice(0, -1));
    if (!softmax || !fits || values.constant) return undefined;
    for (const anchor of anchors) if (anchor !== softmax) this.stored(anchor);
    return this.#anchor(weights.dtype, shape, attentionAnchor(weights, softmax, this.stored(values)));
  }

  #productInForm(product: Product): Lazy {
    const viewFor = (x: Operand) => this.#inMemory(asLazy(x)).view;
    const [left, right] = [product.left, product.right].map(viewFor);
    const blocks = product.leftBlocks;
    const factors = {
      left,
      right,
      leftBlocks: blocks && { scales: viewFor(blocks.scales), sums: viewFor(blocks.sums) },
    };
    const kernel = productKernel(product, factors);
    switch (this.#scheduler.formOf(kernel)) {
      case 'tiled':
        return this.#anchor(sumType(product.right.dtype), product.shape, {
          kernel,
          index: resultIndex(product, kernel),
          order: resultLayout(product),
        });
      case 'transposed':
        return this.product(transposed(product, factors));
      case 'dots': {
        const isWeights = asLazy(product.right).view?.buffer.constant;
        const laidOut = isWeights ? this.stored(product.right, matchingLayout(product, factors)) : product.right;
        return this.reduce(dotProducts({ ...product, right: laidOut }));
      }
    }
  }

  /** Puts an operand in memory. Given an order, it lies densely in that order, which may take a copy. */
  stored(given: Operand, order?: AxisOrder): Lazy {
    return this.#inMemory(asLazy(given), order).operand;
  }

  /** Makes an operand cheap to read again and again. Where it only widens narrow integers, those are what is stored. */
  share(x: Lazy): void {
    this.stored(narrowSourceOf(x) ?? x);
  }

  /** Computes an operand into `target`, unless it lies there already. Every kernel is made here. */
  write(given: Operand, target: View, whole?: Lazy): void {
    const x = asLazy(given);
    if ((x.view && isSameView(x.view, target)) || x.shape.includes(0)) return;
    if (x.recipe.kind === 'assembly') {
      for (const { operand, origin } of x.recipe.parts) this.write(operand, shifted(target, origin), whole ?? x);
      return;
    }
    // A kernel has one expression to fold, so any other anchor runs first.
    const [anchor, ...others] = x.anchors();
    for (const other of others) this.stored(other);
    const kernel = kernelFor(x, target, anchor?.recipe);
    this.#code.labelled((anchor ?? x).label, () => this.#scheduler.schedule(kernel, whole));
  }

  #anchor(dtype: DType, shape: Shape, anchor: Omit<Anchor, 'kind' | 'accumulator'>): Lazy {
    const operand = new Lazy(dtype, shape, { kind: 'anchor', accumulator: e.variable(dtype), ...anchor });
    return Object.assign(operand, { label: this.#code.label });
  }

  /** Stores an operand that cannot be read at any index, or whose elements would be computed many times over. */
  #makeIndexable(x: Lazy, reads: number): void {
    const repeated = x.cost > MAX_FUSED_COST || (x.cost > 0 && reads > sizeOf(x.shape) && !isCheapTable(x));
    if (repeated || x.recipe.kind === 'assembly' || x.anchors().length > 0) this.share(x);
  }

  #inMemory(x: Lazy, order?: AxisOrder): { operand: Lazy; view: View } {
    if (!x.view && x.destination) this.#materialize(x, x.destination());
    if (x.view && (!order || isDense(x.view, x.shape, order))) return { operand: x, view: x.view };

    const layout = order ?? layoutOf(x);
    const weights = x.view && !repeatsWeights(x.view, x.shape) && constantOf(x.view, x.shape)?.transpose(layout);
    const buffer = weights ? this.#memory.weights(weights) : this.#memory.allocate(x.dtype, x.shape);
    const view = denseView(buffer, x.shape, layout);
    if (!x.view && x.cost > 0) return { operand: this.#materialize(x, view), view };
    // The operand itself stays as it was, since this copy may be made inside a branch or a loop.
    if (!weights) this.write(x, view);
    return { operand: Object.assign(viewOf(view, x.shape), { contents: x.contents, constant: x.constant }), view };
  }

  /** Whatever reads the operand from now on reads its memory. */
  #materialize(x: Lazy, view: View): Lazy {
    this.write(x, view);
    x.recipe = { kind: 'view', view };
    return x;
  }
}

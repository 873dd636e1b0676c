// Decides what is fused and what is stored. Index maps and elementwise chains join their consumer;
// products and reductions take what follows them as an epilogue.
import { range, sameItems, sum } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { assert } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastIndex, type Index, reshapeIndex } from '../../loop-ir/indices.ts';
import type { Assembly, AxisOrder, Operand, Product, Reduction } from '../../loop-ir/lowering.ts';
import { emitMap } from '../cpu/map.ts';
import type { Workshop } from '../cpu/panels.ts';
import { emitProduct, suitsTiles, suitsTransposing } from '../cpu/product.ts';
import { emitReduction } from '../cpu/reduce.ts';
import {
  accessAt,
  asView,
  constantOf,
  denseView,
  estimate,
  isDense,
  naturalOrder,
  orderOf,
  shifted,
  type View,
} from '../memory/view.ts';
import { Lazy, type Template } from './lazy.ts';

/** Keeps kernels small, and the walks over their expressions shallow. */
const MAX_FUSED_COST = 48;

function lazy(x: Operand): Lazy {
  assert(x instanceof Lazy, 'an operand comes from outside the scheduler');
  return x;
}

const sizeOf = (shape: Shape): number => estimate(dim.product(shape));

/** Weights that are repeated past this many elements are not written out. */
const MAX_REPEATED = 2 ** 16;

const repeatsWeights = ({ buffer: { constant } }: View, shape: Shape): boolean =>
  constant !== undefined && Number(dim.product(shape)) > constant.size + MAX_REPEATED;

export class Fuser {
  readonly #shop: Workshop;

  constructor(shop: Workshop) {
    this.#shop = shop;
  }

  viewOf(view: View, shape: Shape): Lazy {
    return new Lazy(view.buffer.dtype, shape, { kind: 'view', view });
  }

  constant(tensor: Tensor): Lazy {
    return Object.assign(this.viewOf(denseView(this.#shop.memory.weights(tensor), tensor.dims), tensor.dims), {
      constant: tensor,
    });
  }

  elementwise(given: readonly Operand[], combine: (...elements: Expr[]) => Expr, shape: Shape): Lazy {
    const operands = given.map(lazy);
    const aligned = operands.filter((x) => sameItems(x.shape, shape));
    for (const x of operands) {
      if (!aligned.includes(x)) this.#prepare(x, sizeOf(shape));
      else if (x.recipe.kind === 'assembly' || x.cost > MAX_FUSED_COST) this.stored(x);
    }
    const element = (index: Index) =>
      combine(...operands.map((x) => x.at(aligned.includes(x) ? index : broadcastIndex(index, x.shape, shape))));
    const { dtype } = combine(...operands.map((x) => e.variable(x.dtype)));
    return new Lazy(dtype, shape, {
      kind: 'formula',
      element,
      aligned,
      cost: 1 + sum([...new Set(operands)].map((x) => x.cost)),
    });
  }

  map(shape: Shape, given: readonly Operand[], element: (index: Index) => Expr): Lazy {
    const sources = given.map(lazy);
    for (const x of sources) this.#prepare(x, sizeOf(shape));
    const counters = shape.map(counterBelow);
    const sample = element(counters);
    const view = asView(sample, counters);
    if (view) return this.viewOf(view, shape);
    const cost = Math.sign(sources.length) + sum(sources.map((x) => x.cost));
    return new Lazy(sample.dtype, shape, { kind: 'formula', element, aligned: [], cost });
  }

  reshape(given: Operand, shape: Shape): Lazy {
    const x = lazy(given);
    if (sameItems(x.shape, shape)) return x;
    const reindexed = (source: Lazy) =>
      this.map(shape, [source], (index) => source.at(reshapeIndex(index, x.shape, shape)));
    const counters = shape.map(counterBelow);
    const index = reshapeIndex(counters, x.shape, shape);
    const divides = (entry: Dim) => counters.some((counter) => dim.slopeOf(entry, counter) === undefined);
    if (x.view && repeatsWeights(x.view, x.shape)) return reindexed(x);
    // Dividing for each element would cost more than one pass that lays the operand out in order.
    if (x.view ? !divides(x.access(index).index) : !index.some(divides)) return reindexed(x);
    const { view } = this.#inMemory(x, range(x.shape.length));
    return this.viewOf({ ...denseView(view.buffer, shape), offset: view.offset }, shape);
  }

  assemble(assembly: Assembly): Lazy {
    return new Lazy(assembly.parts[0].operand.dtype, assembly.shape, { kind: 'assembly', ...assembly });
  }

  reduce(reduction: Reduction): Lazy {
    const { shape, extents, initial } = reduction;
    const { code, machine } = this.#shop;
    for (const x of reduction.sources) this.#prepare(lazy(x), sizeOf([...shape, ...extents]));
    const counters = shape.map(counterBelow);
    const order = naturalOrder(reduction.term(counters, extents.map(counterBelow)), counters);
    return this.#template(initial.dtype, shape, order, (sink) =>
      code.kernel('reduce', () => emitReduction(code, reduction, sink, machine)),
    );
  }

  product(product: Product): Lazy {
    const [left, right] = [product.left, product.right].map((x) => this.#inMemory(lazy(x)).view);
    if (suitsTransposing(product, left, this.#shop.machine))
      return this.product(this.#transposed(product, left, right));
    if (!suitsTiles(product, right, this.#shop.machine)) return this.#dotProducts(product);
    const column = dim.fresh();
    const zeros = product.left.shape.map(() => 0);
    const rowRank = zeros.length - (product.right.shape.length - 1);
    const place = product.place(zeros.slice(0, product.batchRank), zeros.slice(0, rowRank), column);
    // Vectors run along the columns, so those lie innermost.
    const order = range(place.length).sort(
      (a, b) => Number(dim.dependsOn(place[a], column)) - Number(dim.dependsOn(place[b], column)),
    );
    return this.#template(product.left.dtype, product.shape, order, (sink) =>
      emitProduct(this.#shop, product, left, right, sink),
    );
  }

  /** Puts an operand in memory. Given an order, it lies densely in that order, which may take a copy. */
  stored(given: Operand, order?: AxisOrder): Lazy {
    return this.#inMemory(lazy(given), order).operand;
  }

  /** Computes an operand into `target`, unless it lies there already. */
  write(given: Operand, target: View): void {
    const x = lazy(given);
    const { code, machine } = this.#shop;
    if (x.view === target || x.shape.includes(0)) return;
    if (x.recipe.kind === 'assembly') {
      for (const { operand, origin } of x.recipe.parts) this.write(operand, shifted(target, origin));
      return;
    }
    const [anchor, ...others] = x.pendingTemplates();
    for (const other of others) this.stored(other);
    const template = anchor?.recipe as Template | undefined;
    const counters = x.shape.map(counterBelow);
    const sink = {
      shape: x.shape,
      counters,
      value: x.at(counters),
      target: accessAt(target, counters),
      accumulator: template?.accumulator,
    };
    code.labelled((anchor ?? x).label, () =>
      template ? template.emit(sink) : code.kernel('map', () => emitMap(code, sink, machine)),
    );
  }

  /** The same sums, with the last axis of the rows for columns, and the other rows for more of the batch. */
  #transposed(product: Product, left: View, right: View): Product {
    const { batchRank, place, locate } = product;
    const [depth, columns] = [product.right.shape.slice(batchRank, -1), product.right.shape.slice(-1)];
    const last = product.left.shape.length - depth.length - 1;
    const batch = product.left.shape.slice(0, last);
    const strides = [
      [
        ...batch.map((_, axis) => (axis < batchRank ? right.strides[axis] : 0)),
        ...right.strides.slice(-1),
        ...right.strides.slice(batchRank, -1),
      ],
      [...left.strides.toSpliced(last, 1), left.strides[last]],
    ];
    return {
      ...product,
      batchRank: last,
      left: this.viewOf({ ...right, strides: strides[0] }, [...batch, ...columns, ...depth]),
      right: this.viewOf({ ...left, strides: strides[1] }, [...batch, ...depth, product.left.shape[last]]),
      place: (outer, [column], row) => place(outer.slice(0, batchRank), [...outer.slice(batchRank), row], column),
      locate(index) {
        const [outer, row, column] = locate(index);
        return [[...outer, ...row.slice(0, -1)], [column], row[row.length - 1]];
      },
    };
  }

  #dotProducts({ shape, left, batchRank, locate, ...product }: Product): Lazy {
    const extents = product.right.shape.slice(batchRank, -1);
    const [depthAt, columnAt] = [left.shape.length - extents.length, product.right.shape.length - 1];
    const { strides } = this.#inMemory(lazy(left)).view;
    // Weights are laid out to match the left operand: the batch is innermost in a depthwise convolution, say.
    const order = orderOf([...strides.slice(0, batchRank), ...strides.slice(depthAt)]);
    const right = lazy(product.right).view?.buffer.constant
      ? this.stored(product.right, [columnAt, ...order])
      : product.right;
    return this.reduce({
      shape,
      sources: [],
      extents,
      initial: e.literal(left.dtype, 0),
      combine: e.addProduct,
      term(index, inner) {
        const [batch, row, column] = locate(index);
        return (product.paired ? e.dotPairs : e.mul)(
          left.at([...batch, ...row, ...inner]),
          right.at([...batch, ...inner, column]),
        );
      },
    });
  }

  #template(dtype: DType, shape: Shape, order: AxisOrder, emit: Template['emit']): Lazy {
    return Object.assign(new Lazy(dtype, shape, { kind: 'template', accumulator: e.variable(dtype), order, emit }), {
      label: this.#shop.code.label,
    });
  }

  /** Stores an operand that cannot be read at any index, or whose elements would be computed many times over. */
  #prepare(x: Lazy, reads: number): void {
    const repeated = x.cost > MAX_FUSED_COST || (x.cost > 0 && reads > sizeOf(x.shape));
    if (repeated || x.recipe.kind === 'assembly' || x.pendingTemplates().length > 0) this.stored(x);
  }

  #inMemory(x: Lazy, order?: AxisOrder): { operand: Lazy; view: View } {
    if (!x.view && x.destination) this.#settle(x, x.destination());
    if (x.view && (!order || isDense(x.view, x.shape, order))) return { operand: x, view: x.view };

    const layout = order ?? this.#naturalOrder(x);
    const weights = x.view && !repeatsWeights(x.view, x.shape) && constantOf(x.view, x.shape)?.transpose(layout);
    const { memory } = this.#shop;
    const view = denseView(weights ? memory.weights(weights) : memory.allocate(x.dtype, x.shape), x.shape, layout);
    if (!x.view && x.cost > 0) return { operand: this.#settle(x, view), view };
    // The operand itself stays as it was, since this copy may be made inside a branch or a loop.
    if (!weights) this.write(x, view);
    return { operand: Object.assign(this.viewOf(view, x.shape), { contents: x.contents, constant: x.constant }), view };
  }

  #settle(x: Lazy, view: View): Lazy {
    this.write(x, view);
    x.recipe = { kind: 'view', view };
    return x;
  }

  #naturalOrder(x: Lazy): AxisOrder {
    const { recipe } = x;
    if (recipe.kind === 'view') return orderOf(recipe.view.strides);
    if (recipe.kind === 'assembly') {
      const parts = recipe.parts.map(({ operand }) => lazy(operand));
      const [largest] = parts
        .filter((part) => part.view ?? part.cost > 0)
        .sort((a, b) => sizeOf(b.shape) - sizeOf(a.shape));
      // An axis of size 1 says nothing about where it should lie once it is longer.
      const telling = largest?.shape.every((extent, axis) => extent !== 1 || x.shape[axis] === 1);
      return recipe.order ?? (telling ? this.#naturalOrder(largest) : range(x.shape.length));
    }
    const [anchor] = x.pendingTemplates();
    if (anchor?.recipe.kind === 'template') return anchor.recipe.order;
    const counters = x.shape.map(counterBelow);
    return naturalOrder(x.at(counters), counters);
  }
}

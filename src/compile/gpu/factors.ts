// A product's factors as expressions of its counters, with its weights packed into panels of one vector.
import { permute, range } from '../../base/arrays.ts';
import { DTYPES } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { ARITHMETIC, type Arithmetic, FLOATS } from '../../loop-ir/arithmetic.ts';
import type { Access, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { type Index, unflatten } from '../../loop-ir/indices.ts';
import {
  type Axis,
  axesOver,
  countersOf,
  type Epilogue,
  extentsOf,
  type Open,
  type ProductForm,
  type ProductKernel,
  type ReduceKernel,
  withRole,
} from '../fuse/kernel.ts';
import type { Memory } from '../memory/buffers.ts';
import { accessAt, isKnownAhead, orderOf, type View } from '../memory/view.ts';
import { levelsIn } from '../weights/levels.ts';
import { placeOf } from '../weights/pack.ts';
import type { Panels } from '../weights/packing.ts';
import { packWeights } from '../weights/panels.ts';
import { isMultiple, LANES, typical } from './workgroup.ts';

/** Its last axis is the run: the part of the depth that a tile goes along. A step of it is one word of each factor. */
export interface Multiplication {
  readonly axes: readonly Axis[];
  readonly arithmetic: Arithmetic;
  readonly left: Expr;
  readonly right: Expr;
  /** Whether the right factor can be read up to a whole vector of columns. */
  readonly isPadded?: boolean;
  /** For encoded weights, the same sum with a term for each of their words. */
  readonly byWords?: { readonly axis: Axis; readonly term: Expr };
  readonly epilogue: Epilogue;
}

/** A shorter run is joined with the axis outside it, though that takes a division. */
const SHORT_RUN = 16;

const hasFixedWeights = ({ axes, expression }: Open<ProductKernel>): boolean =>
  isKnownAhead(expression.right, extentsOf(axes.filter(({ role }) => role !== 'row')));

export function formOf(product: Open<ProductKernel>): ProductForm {
  const { left, right } = product.expression;
  const [columns] = withRole(product.axes, 'column');
  const isOnBytes = [left, right].every(({ buffer }) => buffer.dtype === 'int8') && hasFixedWeights(product);
  return (left.buffer.dtype === 'float32' || isOnBytes) && typical(columns.extent) > LANES / 2 ? 'tiled' : 'dots';
}

/** How many of the depth's last axes make the run: all that lie at even steps in the left factor, and at least a few terms. */
function countRunAxes(extents: Index, strides: Index): number {
  let count = 1;
  for (; count < extents.length; count++) {
    const run = dim.product(extents.slice(-count));
    const isEven = strides[strides.length - count - 1] === dim.mul(run, strides[strides.length - 1]);
    if (!isEven && typical(run) >= SHORT_RUN) break;
  }
  return count;
}

/** The four bytes of a step as one word. Those past the run repeat its last, and meet weights that are zero. */
function wordOfBytes(byteAt: (position: Dim) => Access, step: Dim, run: Dim): Expr {
  const positions = range(4).map((i) => dim.add(dim.mul(step, 4), i));
  const [first, , , last] = positions.map(byteAt);
  if (isMultiple(run, 4) && isMultiple(first.index, 4) && dim.sub(last.index, first.index) === 3)
    return e.loadWord(first);
  const bytes = positions.map((position) => e.cast(e.load(byteAt(dim.min(position, dim.sub(run, 1)))), 'int32'));
  return bytes.map((byte, i) => e.shl(e.and(byte, 255), 8 * i)).reduce(e.or);
}

/** One column of some panels, by the line within the run. */
class PanelColumn {
  readonly #panels: Panels;
  readonly #batch: Index;
  readonly #outer: Index;
  readonly #column: Index;

  constructor(panels: Panels, batch: Index, outer: Index, column: Dim) {
    this.#panels = panels;
    this.#batch = batch;
    this.#outer = outer;
    this.#column = [dim.floorDiv(column, LANES), dim.mod(column, LANES)];
  }

  get levelsInWord(): number {
    return 32 / DTYPES[this.#panels.dtype].bits;
  }

  word(line: Dim): Expr {
    return this.#at(this.#panels.words, [...this.#outer, line]);
  }

  /** The levels in `word` less their zero point, and a function that scales them. `first` is where they lie in the run. */
  decode(word: Expr, first: Dim): { levelAt(field: number): Expr; scaled(x: Expr): Expr } {
    const { dtype, scaling } = this.#panels;
    if (!scaling) return { levelAt: levelsIn(word, dtype, 0), scaled: (x) => x };
    const { block, scales, zeros } = scaling;
    const which = [dim.floorDiv(first, block)];
    const zero = typeof zeros === 'number' ? zeros : e.cast(this.#at(zeros, which), 'int32');
    return { levelAt: levelsIn(word, dtype, zero), scaled: (x) => e.mul(x, this.#at(scales, which)) };
  }

  weight(position: Dim): Expr {
    const [line, field] = [dim.floorDiv, dim.mod].map((part) => part(position, this.levelsInWord));
    const word = e.shr(this.word(line), e.size(placeOf(field, 32 / this.levelsInWord)));
    const { levelAt, scaled } = this.decode(word, position);
    return scaled(levelAt(0));
  }

  #at(view: View, lines: Index): Expr {
    const [panel, lane] = this.#column;
    return e.load(accessAt(view, [...this.#batch, panel, ...lines, lane]));
  }
}

/** Each word is loaded once, and its sum is scaled once. */
function sumByWords(weights: PanelColumn, leftAt: (position: Dim) => Access, run: Dim): Multiplication['byWords'] {
  const count = weights.levelsInWord;
  const [axis] = axesOver([dim.ceilDiv(run, count)], 'reduce');
  const first = dim.mul(axis.counter, count);
  const { levelAt, scaled } = weights.decode(weights.word(axis.counter), first);
  const products = range(count).map((field) => {
    const position = dim.add(first, field);
    const left = e.load(leftAt(dim.min(position, dim.sub(run, 1))));
    const isInside = dim.provedLess(position, run);
    return e.mul(isInside ? left : e.select(e.lt(e.size(position), e.size(run)), left, 0), levelAt(field));
  });
  return { axis, term: scaled(products.reduce(e.addProduct)) };
}

export function multiplicationOf(memory: Memory, kernel: ProductKernel): Multiplication {
  const { axes, expression, epilogue } = kernel;
  const [batch, rows, [column], given] = (['batch', 'row', 'column', 'reduce'] as const).map((role) =>
    withRole(axes, role),
  );
  const steps = expression.left.strides.slice(-given.length);
  const order = orderOf(steps.map((stride, axis) => (given[axis].extent === 1 ? 0 : stride)));
  const inOrder = ({ strides, ...view }: View, first: number): View => ({
    ...view,
    strides: strides.toSpliced(first, order.length, ...permute(strides.slice(first), order)),
  });
  const left = inOrder(expression.left, batch.length + rows.length);
  const right = inOrder(expression.right, batch.length);
  const depth = permute(given, order);
  const runAxes = countRunAxes(extentsOf(depth), permute(steps, order));
  const outer = depth.slice(0, -runAxes);
  const inRun = extentsOf(depth.slice(-runAxes));
  const run = dim.product(inRun);

  const arithmetic = ARITHMETIC[left.buffer.dtype] ?? FLOATS;
  const [step] = axesOver([dim.ceilDiv(run, arithmetic.terms)], 'reduce');
  const leftAt = (position: Dim) =>
    accessAt(left, [...countersOf([...batch, ...rows, ...outer]), ...unflatten(position, inRun)]);
  const common = {
    axes: [...batch, ...rows, column, ...outer, step],
    arithmetic,
    left: arithmetic === FLOATS ? e.load(leftAt(step.counter)) : wordOfBytes(leftAt, step.counter, run),
    epilogue,
  };
  if (!hasFixedWeights(kernel)) {
    const index = [...countersOf([...batch, ...outer]), ...unflatten(step.counter, inRun), column.counter];
    return { ...common, right: e.load(accessAt(right, index)) };
  }

  const window = {
    offset: Number(right.offset),
    strides: right.strides.map(Number),
    batch: extentsOf(batch).map(Number),
    depth: extentsOf(depth).map(Number),
    runAxes,
    columns: Number(column.extent),
  };
  const { panels } = packWeights(memory, right.buffer, window, LANES);
  const weights = new PanelColumn(panels, countersOf(batch), countersOf(outer), column.counter);
  if (panels.dtype === right.buffer.dtype) return { ...common, isPadded: true, right: weights.word(step.counter) };
  return { ...common, isPadded: true, right: weights.weight(step.counter), byWords: sumByWords(weights, leftAt, run) };
}

/** The matrix-vector product: a reduction, in which each row reads the right factor for itself. */
export function asReduction({ axes, arithmetic, left, right, byWords, epilogue }: Multiplication): ReduceKernel {
  const initial = e.literal(arithmetic.dtype, 0);
  const product = arithmetic === FLOATS ? e.mul(left, right) : arithmetic.accumulate(initial, left, right);
  return {
    kind: 'reduce',
    axes: byWords ? axes.with(-1, byWords.axis) : axes,
    expression: { term: byWords?.term ?? product, initial, combine: e.addProduct },
    epilogue,
  };
}

// Turns sums back into nodes outside the loop: weights, and values for all steps at once.
import { getOrInsert, invertPermutation, product, range, sameItems } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { transpose } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { reverse } from './reversals.ts';
import { reject } from './step/backtracking.ts';
import type { ScanBody } from './step/body.ts';
import { type Layout, type Place, rowAxes, rowDims } from './step/places.ts';
import type { Atom, Block, Sum, Term } from './step/sums.ts';
import * as sums from './step/sums.ts';

export const join = (b: Builder, parts: readonly Value[], axis: number): Value =>
  parts.length === 1 ? parts[0] : b.op(ops.Concat, parts, { axis });

function pick(b: Builder, x: Value, axis: number, indices: readonly number[]): Value {
  if (!sameItems(indices, range(indices.length, indices[0]))) return b.op(ops.Gather, [x, indices], { axis });
  return indices.length === x.shape[axis]
    ? x
    : b.op(ops.Slice, [x, [indices[0]], [indices[0] + indices.length], [axis]]);
}

/** One pass over large weights, where nodes would take three, both for the safety net and when they are folded. */
function blockOf(matrix: Tensor, { transposed, rows, columns }: Block): Tensor {
  const [rowStride, columnStride] = transposed ? [1, matrix.dims[1]] : [matrix.dims[1], 1];
  const offsets = new Int32Array(columns.length * rows.length);
  let at = 0;
  for (const column of columns) for (const row of rows) offsets[at++] = row * rowStride + column * columnStride;
  return matrix.take([columns.length, rows.length], offsets);
}

export class Emitter {
  /** The hidden states of the cells that have been built: [time, batch, hidden]. */
  readonly outputs: Value[] = [];
  readonly #b: Builder;
  readonly #step: ScanBody;
  readonly #dtype: DType;
  readonly #mirrored: boolean;
  readonly #atoms = new Map<Atom, Value>();

  /** With `mirrored`, its sequences run against the Scan's. */
  constructor(b: Builder, step: ScanBody, mirrored: boolean) {
    this.#b = b;
    this.#step = step;
    this.#dtype = step.parts.state[0].param.dtype;
    this.#mirrored = mirrored;
  }

  /** A place as [time, batch, columns], with 1 for an axis that it lacks. */
  rows(place: Place): Value {
    const b = this.#b;
    const leading = rowAxes(place);
    const value = this.#step.hoist(b, place.value);
    const ordered = transpose(b, value, [...leading, ...range(value.rank).filter((axis) => !leading.includes(axis))]);
    const missing = [place.time, place.batch].flatMap((axis, i) => (axis === undefined ? [i] : []));
    const full = missing.length > 0 ? b.op(ops.Unsqueeze, [ordered, missing]) : ordered;
    const flat = full.rank === 3 ? full : b.op(ops.Reshape, [full, [0, 0, product(rowDims(place))]]);
    return pick(b, flat, 2, place.columns);
  }

  /** Joins the [time, batch, columns] of each piece of a tensor into [time, ...its shape]. */
  assemble(layout: Layout, pieces: readonly { readonly columns: readonly number[]; readonly rows: Value }[]): Value {
    const b = this.#b;
    const order = pieces.flatMap(({ columns }) => columns);
    const joined = join(
      b,
      pieces.map(({ rows }) => rows),
      2,
    );
    const flat = sameItems(order, range(order.length)) ? joined : pick(b, joined, 2, invertPermutation(order));
    const dims = rowDims(layout).filter((_, axis) => axis !== layout.batch);
    if (layout.batch === undefined)
      return dims.length === 2 && dims[0] === 1 ? flat : b.op(ops.Reshape, [flat, [0, ...dims]]);
    const shaped = dims.length === 1 ? flat : b.op(ops.Reshape, [flat, [0, 0, ...dims]]);
    return transpose(b, shaped, [0, ...range(dims.length, 2).toSpliced(layout.batch, 0, 1)]);
  }

  /** Between the Scan's order of steps and this emitter's. */
  inOrder = (sequence: Value): Value => (this.#mirrored ? reverse(this.#b, sequence, { time: 0 }) : sequence);

  /** A sum that reads no state, in a shape that broadcasts to [time, batch, its width]. */
  value(sum: Sum): Value {
    const terms = sum.map((term) => this.#scaled(term));
    return terms.length === 0 ? this.#b.scalar(this.#dtype, 0) : terms.reduce((x, y) => this.#b.op(ops.Add, [x, y]));
  }

  /** A sum of weights, as [width]. */
  vector(sum: Sum, width: number): Value {
    const number = sums.asNumber(sum);
    return number === undefined
      ? this.value(sum)
      : this.#b.constant(Tensor.generate(this.#dtype, [width], () => number));
  }

  /** A sum that reads no state, as [time, batch, width] in full. */
  sequence(sum: Sum, width: number, batchOf: Layout): Value {
    const b = this.#b;
    const value = this.value(sum);
    const atoms = new Set(sums.atomsIn(sum));
    for (const atom of atoms) for (const inner of sums.operandsOf(atom).flatMap(sums.atomsIn)) atoms.add(inner);
    const spans = (axis: 'time' | 'batch') =>
      [...atoms].some((atom) => atom.kind === 'output' || (atom.kind === 'given' && atom.place[axis] !== undefined));
    if (spans('time') && (batchOf.batch === undefined || spans('batch'))) return value;
    const sizeAt = (x: Value, axis: number) => b.op(ops.Shape, [x], { start: axis, end: axis + 1 });
    const rows = batchOf.batch === undefined ? [1] : sizeAt(batchOf.value, batchOf.batch);
    const shape = b.op(ops.Concat, [sizeAt(this.#step.parts.sliced[0].operand, 0), rows, [width]], { axis: 0 });
    return b.op(ops.Expand, [value, shape]);
  }

  /** The matrix [columns, rows] of a block. */
  block(block: Block): Value {
    const { value, transposed, rows, columns } = block;
    const b = this.#b;
    const matrix = this.#step.hoist(b, value);
    if (matrix.constant) return b.constant(blockOf(matrix.constant, block), matrix.name);
    const [first, second] = transposed ? [columns, rows] : [rows, columns];
    const picked = pick(b, pick(b, matrix, 1, second), 0, first);
    return transposed ? picked : transpose(b, picked, [1, 0]);
  }

  /** The matrix [rows, columns] of a block, which rows of data are multiplied by. */
  factor = (block: Block): Value =>
    this.block({ ...block, transposed: !block.transposed, rows: block.columns, columns: block.rows });

  /** The matrix [columns, width] that picks those columns. It is computed, so that a file need not hold a large one. */
  selection(columns: readonly number[], width: number): Value {
    const b = this.#b;
    const rows = b.op(ops.OneHot, [b.ints(columns), b.scalar('int64', width), Tensor.of('float32', [2], [0, 1])]);
    return ops.castTo(b, rows, this.#dtype);
  }

  zeros = (dims: readonly number[]): Value => this.#b.constant(Tensor.zeros(this.#dtype, dims));

  /** A matrix with each row multiplied by the weights of a term. */
  weighted(matrix: Value, term: Term): Value {
    const { scale, factors } = sums.weightOf(term);
    const b = this.#b;
    const byFactors = factors.reduce(
      (x, atom) => b.op(ops.Mul, [x, b.op(ops.Unsqueeze, [this.#atom(atom), [1]])]),
      matrix,
    );
    return sums.near(scale, 1) ? byFactors : b.op(ops.Mul, [byFactors, scale]);
  }

  #scaled({ scale, factors }: Term): Value {
    const values = factors.map((atom) => this.#atom(atom));
    if (values.length === 0 || !sums.near(scale, 1)) values.push(this.#b.scalar(this.#dtype, scale));
    return values.reduce((x, y) => this.#b.op(ops.Mul, [x, y]));
  }

  #atom(atom: Atom): Value {
    return getOrInsert(this.#atoms, atom, () => this.#build(atom));
  }

  #build(atom: Atom): Value {
    const b = this.#b;
    const wide = (sum: Sum, width = atom.width) => (sums.varies(sum) ? this.value(sum) : this.vector(sum, width));
    switch (atom.kind) {
      case 'state':
        return reject('a weight depends on the state');
      case 'output':
        return this.outputs[atom.cell];
      case 'group':
        return wide(atom.operand);
      case 'apply':
        return b.node(
          atom.op,
          atom.operands.map((operand) => wide(operand)),
          atom.attrs,
        ).output;
      case 'clamp':
        return b.op(ops.Clip, [
          wide(atom.operand),
          ...[atom.low, atom.high].map((n) => (Number.isFinite(n) ? n : undefined)),
        ]);
      case 'product':
        return b.op(ops.MatMul, [wide(atom.operand, atom.weights.rows.length), this.factor(atom.weights)]);
      case 'given': {
        const { place } = atom;
        if (atom.varies) return place.time === undefined ? this.rows(place) : this.inOrder(this.rows(place));
        const value = this.#step.hoist(b, place.value);
        return pick(b, value.rank === 1 ? value : b.op(ops.Reshape, [value, [-1]]), 0, place.columns);
      }
    }
  }
}

// The template for a product. A workgroup makes a block of the result. It copies a slice of each factor's run to
// workgroup memory, decoding any weights on the way, and each thread multiplies those into a tile in its registers.
import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Buffer, Expr, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { unflatten } from '../../loop-ir/indices.ts';
import { type Bindings, dimsOf, loadsOf, substitute } from '../../loop-ir/transform.ts';
import { type Lanes, lanesOf, vectorize } from '../../loop-ir/vectorize.ts';
import { emitEpilogue, indicesOf } from '../cpu/epilogue.ts';
import { type Loop, loopsOver } from '../cpu/loops.ts';
import { type Axis, extentsOf, withRole } from '../fuse/kernel.ts';
import { asReduction, type Multiplication } from './factors.ts';
import { foldTask } from './fold.ts';
import { bySize, isMultiple, LANES, pointOn, type Task, typical, type Workgroup } from './workgroup.ts';

/** Up to this many rows, a block would be mostly empty. */
export const FEW_ROWS = 4;
/** The most steps of the run in a slice. */
const SLICE = 16;
/** Both slices take at most half of the workgroup memory that every device has, so that several workgroups fit a core. */
const SLICE_WORDS = 2048;
const MAX_ROWS = 128;
/** With fewer blocks, much of a small GPU would be idle. */
const FEW_BLOCKS = 16;

interface Tiling {
  /** The threads of a workgroup, as a rectangle. */
  readonly down: number;
  readonly across: number;
  /** The rows and the vectors of columns that each has. They lie a rectangle apart, so that neighbours read neighbours. */
  readonly rows: number;
  readonly vectors: number;
}

/** The one with the fewest loads and multiplications, counting those that fall outside the result. */
function chooseTiling({ size, isAlone }: Workgroup, batch: number, height: number, width: number): Tiling {
  const costOf = ({ down, across, rows, vectors }: Tiling) => {
    const blocks = batch * Math.ceil(height / (down * rows)) * Math.ceil(width / (across * vectors * LANES));
    const staged = (down * rows) / LANES + across * vectors;
    const loads = rows / LANES + vectors + (3 * staged) / size;
    const idleness = isAlone ? 1 : Math.sqrt(Math.max(FEW_BLOCKS / blocks, 1));
    return blocks * (rows * vectors + 4 * loads) * idleness;
  };
  const tilings = [1, 2, 4, 8, 16].flatMap((across) =>
    [1, 2, 4, 8].flatMap((rows) => [1, 2].map((vectors) => ({ down: size / across, across, rows, vectors }))),
  );
  return tilings.filter(({ down, rows }) => down * rows <= MAX_ROWS).reduce((a, b) => (costOf(b) < costOf(a) ? b : a));
}

const movesBy = (factor: Expr, counter: Dim, stride: number): boolean =>
  loadsOf(factor).some(({ index }) => dim.slopeOf(index, counter) === stride);

class BlockTask implements Task {
  readonly groups: Dim;
  readonly #workgroup: Workgroup;
  readonly #product: Multiplication;
  readonly #batch: Loop[];
  readonly #rows: Loop[];
  readonly #column: Axis;
  readonly #outer: Loop[];
  readonly #step: Axis;
  readonly #height: Dim;
  readonly #tiling: Tiling;
  /** How many blocks there are along the batch, the rows and the columns. */
  readonly #blocks: Dim[];
  readonly #lanes: Lanes;
  /** The length of a slice, in vectors. */
  readonly #quads: number;
  readonly #left: Buffer;
  readonly #right: Buffer;

  constructor(workgroup: Workgroup, product: Multiplication) {
    const { axes, left, right, epilogue, arithmetic } = product;
    const indices = [...dimsOf(left), ...dimsOf(right), ...indicesOf(epilogue)];
    this.#workgroup = workgroup;
    this.#product = product;
    this.#batch = loopsOver(withRole(axes, 'batch'), indices);
    this.#rows = loopsOver(withRole(axes, 'row'), indices);
    [this.#column] = withRole(axes, 'column');
    this.#outer = loopsOver(withRole(axes, 'reduce').slice(0, -1), indices);
    this.#step = axes[axes.length - 1];
    this.#height = dim.product(extentsOf(this.#rows));
    this.#lanes = lanesOf(workgroup.machine);

    const batch = dim.product(extentsOf(this.#batch));
    this.#tiling = chooseTiling(workgroup, typical(batch), typical(this.#height), typical(this.#column.extent));
    const { down, across, rows, vectors } = this.#tiling;
    const width = across * vectors * LANES;
    this.#blocks = [batch, dim.ceilDiv(this.#height, down * rows), dim.ceilDiv(this.#column.extent, width)];
    this.groups = dim.product(this.#blocks);

    const run = Math.max(typical(this.#step.extent), 1);
    const most = SLICE * (down * rows + width) > SLICE_WORDS ? SLICE / 2 : SLICE;
    const slice = typeof this.#step.extent === 'number' ? run / Math.ceil(run / most) : most;
    this.#quads = Math.ceil(slice / LANES);
    this.#left = workgroup.local('workgroup', 'left', arithmetic.dtype, this.#quads * LANES * down * rows);
    this.#right = workgroup.local('workgroup', 'right', arithmetic.dtype, this.#quads * LANES * width);
  }

  readonly run = (group: Dim): void => {
    const workgroup = this.#workgroup;
    const { code } = workgroup;
    const { down, across, rows, vectors } = this.#tiling;
    const [inBatch, blockRow, blockColumn] = workgroup.indexOf(group, this.#blocks);
    const point = pointOn(this.#batch, workgroup.indexOf(inBatch, extentsOf(this.#batch)));
    const firstRow = dim.mul(blockRow, down * rows);
    const firstVector = dim.mul(blockColumn, across * vectors);
    const [row, vector] = workgroup.indexOf(workgroup.thread, [down, across]);
    const zero = e.literal(this.#product.arithmetic.dtype, 0, LANES);
    const sums = range(rows).map(() => range(vectors).map(() => code.variable(zero)));

    code.forEach(extentsOf(this.#outer), (outer) =>
      code.repeat(dim.ceilDiv(this.#step.extent, this.#quads * LANES), (slice) => {
        const inDepth = pointOn(this.#outer, outer, point);
        this.#copyLeft(inDepth, firstRow, dim.mul(slice, this.#quads));
        this.#copyRight(inDepth, firstVector, dim.mul(slice, this.#quads));
        code.barrier('workgroup');
        code.repeat(this.#quads, (quad) => this.#multiply(sums, row, vector, quad));
        code.barrier('workgroup');
      }),
    );
    this.#finish(sums, point, dim.add(firstRow, row), dim.add(firstVector, vector));
  };

  /** Deals the vectors of a slice out to the threads, so that neighbours take what lies side by side. */
  #deal(shape: [number, number], isFirstFastest: boolean, copy: (index: readonly Dim[]) => void): void {
    const workgroup = this.#workgroup;
    const count = shape[0] * shape[1];
    workgroup.code.repeat(Math.ceil(count / workgroup.size), (turn) => {
      const position = dim.add(workgroup.thread, dim.mul(turn, workgroup.size));
      workgroup.ifBelow(position, count, () =>
        copy(
          isFirstFastest
            ? workgroup.indexOf(position, shape.toReversed()).toReversed()
            : workgroup.indexOf(position, shape),
        ),
      );
    });
  }

  #copyLeft(point: Bindings, firstRow: Dim, firstQuad: Dim): void {
    const workgroup = this.#workgroup;
    const { left } = this.#product;
    const { down, rows } = this.#tiling;
    const { extent, counter } = this.#step;
    this.#deal([down * rows, this.#quads], movesBy(left, this.#rows.at(-1)?.counter ?? 0, 1), ([row, quad]) => {
      // Rows past the end repeat the last, and are not stored.
      const position = dim.min(dim.add(firstRow, row), dim.sub(this.#height, 1));
      const inRow = pointOn(this.#rows, workgroup.indexOf(position, extentsOf(this.#rows)), point);
      const own = dim.add(firstQuad, quad);
      const value = substitute(left, new Map([...inRow, [counter, this.#inVector(own, extent, false)]]));
      const target = { buffer: this.#left, index: dim.dot([quad, row], [down * rows * LANES, LANES]) };
      workgroup.code.store(target, this.#zeroPastRun(value, dim.add(dim.mul(own, LANES), this.#lanes.symbol)));
    });
  }

  #copyRight(point: Bindings, firstVector: Dim, firstQuad: Dim): void {
    const workgroup = this.#workgroup;
    const { right, isPadded = false } = this.#product;
    const { extent, counter } = this.#step;
    const width = this.#tiling.across * this.#tiling.vectors;
    this.#deal([this.#quads * LANES, width], isPadded || !movesBy(right, this.#column.counter, 1), ([line, vector]) => {
      const column = this.#inVector(dim.add(firstVector, vector), this.#column.extent, isPadded);
      const own = dim.add(dim.mul(firstQuad, LANES), line);
      const step = workgroup.hold(dim.min(own, dim.sub(extent, 1)), extent);
      const value = substitute(right, new Map([...point, [counter, step], [this.#column.counter, column]]));
      const target = { buffer: this.#right, index: dim.dot([line, vector], [width * LANES, LANES]) };
      workgroup.code.store(target, this.#zeroPastRun(value, own));
    });
  }

  /** The position of each lane of a vector, kept within an extent. */
  #inVector(vector: Dim, extent: Dim, isPadded: boolean): Dim {
    const lane = this.#lanes.symbol;
    if (!isPadded && !isMultiple(extent, LANES))
      return dim.min(dim.add(dim.mul(vector, LANES), lane), dim.sub(extent, 1));
    const count = dim.ceilDiv(extent, LANES);
    return dim.add(dim.mul(this.#workgroup.hold(dim.min(vector, dim.sub(count, 1)), count), LANES), lane);
  }

  /** As a vector. Both factors need it, since zero times infinity is NaN. */
  #zeroPastRun(value: Expr, step: Dim): Expr {
    const { extent } = this.#step;
    const isWhole = isMultiple(extent, this.#quads * LANES);
    return vectorize(isWhole ? value : e.select(e.lt(e.size(step), e.size(extent)), value, 0), this.#lanes);
  }

  #multiply(sums: readonly (readonly Variable[])[], row: Dim, vector: Dim, quad: Dim): void {
    const { code } = this.#workgroup;
    const { down, across, rows, vectors } = this.#tiling;
    const held = (buffer: Buffer, index: Dim) => code.variable(e.load({ buffer, index }, LANES));
    const rights = range(LANES).map((i) =>
      range(vectors).map((v) => {
        const line = dim.add(dim.mul(quad, LANES), i);
        return held(this.#right, dim.dot([line, vector, v], [across * vectors * LANES, LANES, across * LANES]));
      }),
    );
    for (const [r, totals] of sums.entries()) {
      const left = held(this.#left, dim.dot([quad, r, row], [down * rows * LANES, down * LANES, LANES]));
      for (const [v, total] of totals.entries()) {
        const step = (sum: Expr, i: number) =>
          this.#product.arithmetic.accumulate(sum, e.splat(e.lane(left, i), LANES), rights[i][v]);
        code.assign(total, range(LANES).reduce(step, total));
      }
    }
  }

  /** The sums go through the thread's own memory, so that the epilogue is written once. */
  #finish(sums: readonly (readonly Variable[])[], point: Bindings, firstRow: Dim, firstVector: Dim): void {
    const workgroup = this.#workgroup;
    const { code } = workgroup;
    const { down, across, rows, vectors } = this.#tiling;
    const { epilogue, arithmetic } = this.#product;
    const { counter, extent } = this.#column;
    const width = isMultiple(extent, LANES) ? LANES : 1;
    const buffer = workgroup.local('thread', `sums of ${width}`, arithmetic.dtype, rows * vectors * LANES);
    for (const [i, sum] of sums.flat().entries()) code.store({ buffer, index: i * LANES }, sum);

    code.repeat(rows, (r) => {
      const row = dim.add(firstRow, dim.mul(r, down));
      workgroup.ifBelow(row, this.#height, () => {
        const inRow = pointOn(this.#rows, workgroup.indexOf(row, extentsOf(this.#rows)), point);
        code.repeat((vectors * LANES) / width, (i) => {
          const [v, lane] = unflatten(dim.mul(i, width), [vectors, LANES]);
          const column = dim.dot([firstVector, v, lane], [LANES, across * LANES, 1]);
          const lanes = width > 1 ? this.#lanes : undefined;
          workgroup.ifBelow(column, extent, () => {
            const total = code.variable(e.load({ buffer, index: dim.dot([r, i], [vectors * LANES, width]) }, width));
            const own = new Map([...inRow, [counter, dim.add(column, lanes?.symbol ?? 0)]]);
            emitEpilogue(code, epilogue, own, total, lanes);
          });
        });
      });
    });
  }
}

export const blockTask = (workgroup: Workgroup, product: Multiplication): Task => new BlockTask(workgroup, product);

export const productTask = (workgroup: Workgroup, product: Multiplication): Task =>
  bySize(
    workgroup,
    dim.product(extentsOf(withRole(product.axes, 'row'))),
    FEW_ROWS,
    () => foldTask(workgroup, asReduction(product)),
    () => blockTask(workgroup, product),
  );

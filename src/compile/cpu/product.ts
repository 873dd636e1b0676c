// Matrix products on register tiles. One row gives a matrix-vector product, whose tile is as much wider.

import { permute, range, sum } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import type { Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { flatten, type Index, unflatten } from '../../loop-ir/indices.ts';
import type { Product } from '../../loop-ir/lowering.ts';
import { type Bindings, bind } from '../../loop-ir/transform.ts';
import { type Lanes, lanesOf } from '../../loop-ir/vectorize.ts';
import { ALIGNMENT } from '../memory/buffers.ts';
import { accessAt, denseView, estimate, orderOf, rowOf, type View } from '../memory/view.ts';
import { bindingsOf, inPart, type Loop, loopsOver, nest, type Sink, write } from './epilogue.ts';
import type { Machine, Tile } from './machine.ts';
import { asPanels, type Workshop } from './panels.ts';

/** A right operand up to this size stays in cache while the rows go by. */
const CACHED_ELEMENTS = 48 * 1024;
/** For a larger one, this many row tiles use each panel before the next is read. */
const TILES_PER_BLOCK = 16;

/** In multiply-adds of vectors: how many are in flight at once, and what a pass of a loop costs besides. */
const [IN_FLIGHT, LOOP_COST] = [8, 2];

/** The tile that covers a result in the fewest steps, and then with the fewest spare columns. */
function tileFor({ tiles, lanes }: Machine, rows: Dim, columns: Dim): Tile {
  const pieces = (length: number, size: number) => [
    [Math.floor(length / size), size],
    [Math.sign(length % size), length % size],
  ];
  const cost = (tile: Tile) =>
    sum(
      pieces(estimate(rows), tile.rows).flatMap(([down, height]) =>
        pieces(Math.ceil(estimate(columns) / lanes), tile.vectors).map(
          ([across, width]) => down * across * (Math.max(height * width, height + width, IN_FLIGHT) + LOOP_COST),
        ),
      ),
    );
  const padding = (tile: Tile) => dim.mod(-estimate(columns), tile.vectors * lanes) as number;
  return tiles.toSorted((a, b) => cost(a) - cost(b) || padding(a) - padding(b))[0];
}

/** Some neighbouring columns: whole vectors, and then a few more. */
interface Strip {
  readonly panel: Dim;
  readonly vectors: number;
  readonly spare: Dim;
}

/** Which of the tiles that use a strip one after another this is. */
interface Turn {
  readonly tile: Dim;
  readonly of: number;
}

class Multiplier {
  readonly #shop: Workshop;
  readonly #product: Product;
  readonly #sink: Sink;
  readonly #batch: Shape;
  readonly #rows: Shape;
  readonly #depth: Shape;
  readonly #columns: Dim;
  readonly #shape: Tile;
  readonly #left: View;
  readonly #panels: View;
  /** Where the sums of columns that fill no vector wait to be stored. */
  readonly #spill: View;

  constructor(shop: Workshop, product: Product, left: View, right: View, sink: Sink) {
    const { batchRank } = product;
    const depth = product.right.shape.slice(batchRank, -1);
    const depthAt = left.strides.length - depth.length;
    // The depth is walked in the order in which the left operand lies. The right one is packed to match.
    const order = orderOf(left.strides.slice(depthAt));
    const reordered = (view: View, start: number) => ({
      ...view,
      strides: view.strides.toSpliced(start, depth.length, ...permute(view.strides.slice(start), order)),
    });
    this.#shop = shop;
    this.#product = product;
    this.#sink = sink;
    this.#batch = product.left.shape.slice(0, batchRank);
    this.#rows = product.left.shape.slice(batchRank, depthAt);
    this.#depth = permute(depth, order);
    this.#columns = product.right.shape[product.right.shape.length - 1];
    this.#left = reordered(left, depthAt);
    const operand = {
      view: reordered(right, batchRank),
      batch: this.#batch,
      depth: this.#depth,
      columns: this.#columns,
    };
    this.#shape = tileFor(shop.machine, dim.product(this.#rows), this.#columns);
    const width = this.#shape.vectors * shop.machine.lanes;
    this.#panels = asPanels(shop, operand, dim.product(this.#rows), width);
    // A row for each part, in a cache line of its own.
    const spill = [dim.intervalOf(shop.part)[1] + 1, Math.max(width, ALIGNMENT / 4)];
    this.#spill = rowOf(denseView(shop.memory.allocate(left.buffer.dtype, spill), spill), shop.part);
  }

  emit(): void {
    const { code } = this.#shop;
    const [count, height] = [dim.product(this.#rows), this.#shape.rows];
    const tiles = dim.floorDiv(count, height);
    const [done, left] = [dim.mul(tiles, height), dim.mod(count, height)];
    // Each shape of tile is a kernel of its own, which keeps them small and lets equal ones be shared.
    const kernel = (body: (batch: Index) => void) => code.kernel('product', () => code.forEach(this.#batch, body));
    if (tiles !== 0) kernel((batch) => this.#wholeTiles(batch, tiles));
    if (typeof left !== 'number')
      kernel((batch) => code.repeat(left, (i) => this.#rowTile(batch, dim.add(done, i), 1)));
    else if (left > 0) kernel((batch) => this.#rowTile(batch, done, left));
  }

  #wholeTiles(batch: Index, tiles: Dim): void {
    const { code } = this.#shop;
    const height = this.#shape.rows;
    if (tiles === 1 || estimate(dim.mul(dim.product(this.#depth), this.#columns)) <= CACHED_ELEMENTS) {
      code.repeat(tiles, (tile) => this.#rowTile(batch, dim.mul(tile, height), height));
      return;
    }
    code.repeat(dim.ceilDiv(tiles, TILES_PER_BLOCK), (block) => {
      const first = dim.mul(block, TILES_PER_BLOCK);
      const of = Math.min(estimate(tiles), TILES_PER_BLOCK);
      this.#strips(height, (strip) =>
        code.repeat(dim.min(dim.sub(tiles, first), TILES_PER_BLOCK), (tile) =>
          this.#tile(batch, this.#rowIndices(batch, dim.mul(dim.add(first, tile), height), height), strip, {
            tile,
            of,
          }),
        ),
      );
    });
  }

  #rowTile(batch: Index, first: Dim, height: number): void {
    const rows = this.#rowIndices(batch, first, height);
    this.#strips(height, (strip) => this.#tile(batch, rows, strip));
  }

  /** Rows that do not lie at even steps, such as a convolution's, are divided out once and held. */
  #rowIndices(batch: Index, first: Dim, height: number): Index[] {
    const row = dim.fresh();
    const index = unflatten(row, this.#rows);
    const target = bind(this.#sink.target.index, this.#resultAt(batch, index, 0));
    const even = [accessAt(this.#left, [...batch, ...index]).index, target].every(
      (address) => dim.slopeOf(address, row) !== undefined,
    );
    return range(height).map((i) => {
      const indices = unflatten(dim.add(first, i), this.#rows);
      return even ? indices : indices.map((entry) => this.#shop.code.symbol(e.size(entry)));
    });
  }

  #resultAt(batch: Index, row: Index, column: Dim): Bindings {
    return bindingsOf(this.#sink.counters, this.#product.place(batch, row, column));
  }

  /** Covers the columns with strips as wide as a tile of this height has registers for. */
  #strips(height: number, visit: (strip: Strip) => void): void {
    const { code, machine } = this.#shop;
    const [{ lanes }, tile] = [machine, this.#shape];
    const [panels, rest] = [
      dim.floorDiv(this.#columns, lanes * tile.vectors),
      dim.mod(this.#columns, lanes * tile.vectors),
    ];
    const most = Math.max(Math.floor(machine.vectorsFor(height) / tile.vectors), 1);
    // Strips of equal width, since a narrow last one would wait on its own additions.
    const group = typeof panels === 'number' ? Math.ceil(panels / Math.ceil(panels / most)) || 1 : most;
    const groups = dim.floorDiv(panels, group);
    code.repeat(groups, (i) => visit({ panel: dim.mul(i, group), vectors: group * tile.vectors, spare: 0 }));

    const [done, left] = [dim.mul(groups, group), group === 1 ? 0 : dim.mod(panels, group)];
    if (typeof left === 'number' && typeof rest === 'number') {
      if (left + rest > 0)
        visit({ panel: done, vectors: left * tile.vectors + Math.floor(rest / lanes), spare: rest % lanes });
      return;
    }
    code.repeat(left, (i) => visit({ panel: dim.add(done, i), vectors: tile.vectors, spare: 0 }));
    if (rest !== 0) code.if(e.lt(0, e.size(rest)), () => visit({ panel: panels, vectors: 0, spare: rest }));
  }

  #tile(batch: Index, rows: readonly Index[], strip: Strip, turn?: Turn): void {
    const { code, machine } = this.#shop;
    const { lanes: width } = machine;
    const spareVectors = typeof strip.spare === 'number' ? Math.ceil(strip.spare / width) : this.#shape.vectors;
    const sums = rows.map(() =>
      range(strip.vectors + spareVectors).map(() => code.variable(e.literal(this.#left.buffer.dtype, 0, width))),
    );
    this.#accumulate(batch, rows, strip, sums, turn);

    const lanes = lanesOf(machine);
    const column = (vector: number, lane: Dim) =>
      dim.sum([dim.mul(strip.panel, width * this.#shape.vectors), vector * width, lane]);
    const store = (r: number, v: number, these: Lanes) =>
      write(
        code,
        this.#sink,
        this.#resultAt(batch, rows[r], column(v, these.symbol)),
        sums[r][v],
        width > 1 ? these : undefined,
      );
    for (const [r, row] of rows.entries()) {
      for (const v of range(strip.vectors)) store(r, v, lanes);
      if (machine.partialVectors) continue;
      for (const v of range(spareVectors)) code.store(accessAt(this.#spill, [v * width]), sums[r][strip.vectors + v]);
      code.repeat(strip.spare, (i) =>
        write(
          code,
          this.#sink,
          this.#resultAt(batch, row, column(strip.vectors, i)),
          e.load(accessAt(this.#spill, [i])),
        ),
      );
    }
    for (const v of range(machine.partialVectors ? spareVectors : 0))
      inPart(code, machine, this.#spareLanes(strip, v), (these) => {
        for (const r of rows.keys()) store(r, strip.vectors + v, these);
      });
  }

  /** How many of a strip's spare columns lie in one of the vectors that hold them. */
  #spareLanes({ spare }: Strip, vector: number): Dim {
    const { lanes } = this.#shop.machine;
    return dim.clamp(dim.sub(spare, vector * lanes), 0, lanes);
  }

  /** The tiles that use a strip share the fetching of the next, so that the first does not wait for all of it. */
  #nextStrip(batch: Index, { panel, vectors }: Strip, { tile, of }: Turn, counters: Index): e.Access | undefined {
    if (!this.#panels.buffer.constant || vectors !== this.#shape.vectors) return undefined;
    const next = accessAt(this.#panels, [...batch, dim.add(panel, 1)]);
    const steps = flatten([tile, ...counters], [of, ...this.#depth]);
    const pace = Math.min(Math.ceil((vectors * this.#shop.machine.lanes) / of), ALIGNMENT / 4);
    return { ...next, index: dim.add(next.index, dim.mul(steps, pace)) };
  }

  #accumulate(batch: Index, rows: readonly Index[], strip: Strip, sums: readonly Variable[][], turn?: Turn): void {
    const { code, machine } = this.#shop;
    const [{ lanes }, tile] = [machine, this.#shape];
    const counters = this.#depth.map(counterBelow);
    const lefts = rows.map((row) => accessAt(this.#left, [...batch, ...row, ...counters]));
    // Weights are padded to whole panels, and any other operand may end with its last column.
    const masked = machine.partialVectors && !this.#panels.buffer.constant;
    const rights = sums[0].map((_, v) => ({
      active: masked && v >= strip.vectors ? this.#spareLanes(strip, v - strip.vectors) : undefined,
      ...accessAt(this.#panels, [
        ...batch,
        dim.add(strip.panel, Math.floor(v / tile.vectors)),
        ...counters,
        (v % tile.vectors) * lanes,
      ]),
    }));
    const coming = turn && machine.prefetches && this.#nextStrip(batch, strip, turn, counters);
    const step = (bindings: Bindings) => {
      if (coming) code.prefetch({ ...coming, index: bind(coming.index, bindings) });
      const loaded = (access: e.Access, width: number) =>
        e.load({ ...access, index: bind(access.index, bindings) }, width);
      const factors = lefts.map((access) => e.splat(loaded(access, 1), lanes));
      const vectors = rights.map((access) => loaded(access, lanes));
      // The shorter side is held in registers while the longer goes by.
      const byRow = vectors.length <= factors.length;
      const held = (byRow ? vectors : factors).map((value) => code.variable(value));
      for (const [i, passing] of (byRow ? factors : vectors).entries()) {
        const value = code.variable(passing);
        for (const [j, other] of held.entries()) {
          const total = byRow ? sums[i][j] : sums[j][i];
          code.assign(total, e.addProduct(total, (this.#product.paired ? e.dotPairs : e.mul)(value, other)));
        }
      }
    };
    const loops: Loop[] = loopsOver(counters, this.#depth, range(counters.length), [lefts[0].index, rights[0].index]);
    nest(code, loops, new Map(), step);
  }
}

export const emitProduct = (shop: Workshop, product: Product, left: View, right: View, sink: Sink): void =>
  new Multiplier(shop, product, left, right, sink).emit();

/** Otherwise a product is better taken as a reduction, with vectors along its depth or across its batch. */
export function suitsTiles(
  { left, right, batchRank, paired }: Product,
  { buffer, strides }: View,
  { lanes }: Machine,
): boolean {
  const depthRank = right.shape.length - batchRank - 1;
  const [rows, columns] = [dim.product(left.shape.slice(batchRank, -depthRank)), right.shape[right.shape.length - 1]];
  const packedForOneRow = rows === 1 && !buffer.constant && strides[strides.length - 1] !== 1;
  return (paired || left.dtype === 'float32') && estimate(columns) > Math.min(lanes, 4) / 2 && !packedForOneRow;
}

/** Whether the columns would leave half of a wide vector empty, and rows that lie side by side would fill it. */
export function suitsTransposing(
  { left, right, batchRank }: Product,
  { buffer, strides }: View,
  { lanes, partialVectors }: Machine,
): boolean {
  const last = left.shape.length - (right.shape.length - batchRank);
  const fewColumns = dim.provedAtMost(right.shape[right.shape.length - 1], lanes / 2);
  return (
    partialVectors &&
    fewColumns &&
    last >= batchRank &&
    !buffer.constant &&
    strides[last] === 1 &&
    !dim.provedAtMost(left.shape[last], lanes)
  );
}

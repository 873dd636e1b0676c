// The template for a product: it covers the result with tiles, whose sums stay in registers over the whole depth.
//
// 14 rows and 22 columns, for tiles of 4 rows and 2 vectors of 4 lanes:
//
//                  panel 0     panel 1     panel 2       The right factor is packed in panels as wide as a tile.
//                ┌───────────┬───────────┬──────┬───┐
//   rows 0-3     │ 4 × 2     │ 4 × 2     │ 4 × 1│   │    A strip is the columns that one tile takes. The last has a
//   rows 4-7     │ 4 × 2     │ 4 × 2     │ 4 × 1│   │    whole vector and two spare columns.
//   rows 8-11    │ 4 × 2     │ 4 × 2     │ 4 × 1│   │
//                ├───────────┴───────────┼──────┼───┤    The rows that are left over have a kernel of their own. Its
//   rows 12-13   │ 2 × 4                 │ 2 × 1│   │    tiles are lower, so they have the registers to be wider.
//                └───────────────────────┴──────┴───┘
//
// Where that kernel would save little, the last tile steps back instead, and takes some rows again.
// Rows go outermost while the panels fit the cache. Otherwise a block of tiles uses each strip before the next is read.
import { range } from '../../../base/arrays.ts';
import { bytesPerElement } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import { type Index, unflatten } from '../../../loop-ir/indices.ts';
import { bind } from '../../../loop-ir/transform.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import type { ProductKernel } from '../../fuse/kernel.ts';
import { accessAt, estimate } from '../../memory/view.ts';
import { UNCACHED_ELEMENTS } from '../../weights/packing.ts';
import type { KernelContext } from '../context.ts';
import { evenLength, startOfStep } from '../loops.ts';
import { FEWEST_SUMS } from './accumulate.ts';
import { decodesStrips, withDecodedPanels, withDecodedStrip } from './decode.ts';
import type { Prefetch, Strip, TilePlace } from './place.ts';
import { type Gemm, leftOverRows, planProduct } from './plan.ts';
import { emitTile } from './tile.ts';

/** The shares of the cache for a right factor that stays in it while the rows go by, and for a block of rows that does. */
const PANELS_SHARE = 1 / 4;
const BLOCK_SHARE = 1 / 2;
/** In a block. With fewer, each panel would be read too often. */
const FEWEST_TILES = 16;
const MOST_TILES = 64;

/** Weights that are no larger stay in the nearest cache, in whichever order they are read. */
const NEAREST_CACHE_BYTES = 2 ** 15;
const READ_AHEAD_BYTES = 2 ** 15;
/** A panel of fewer steps is a few pages long. */
const SHORT_PANEL = 1024;

export function emitProduct(context: KernelContext, kernel: ProductKernel): void {
  const gemm = withDecodedPanels(planProduct(context, kernel));
  const isBackwards = suitsAlternating(gemm) ? dim.fresh({ max: 1 }) : 0;
  emitGemm({ ...gemm, isBackwards });
  if (isBackwards !== 0) gemm.code.bind(isBackwards, e.size(dim.sub(1, isBackwards)));
}

/**
 * A recurrent cell reads its weights once in each step. Where every other step takes the strips from the last to the
 * first, it starts with those that are still in the cache. Threads would only swap their shares.
 */
function suitsAlternating({ batch, rows, tile, panelBytes = 0, machine, threads }: Gemm): boolean {
  const isOnePass = dim.product(batch) === 1 && dim.provedAtMost(dim.product(rows), tile.rows);
  return isOnePass && threads.count === 1 && panelBytes > NEAREST_CACHE_BYTES && panelBytes < 4 * machine.cacheBytes;
}

export function emitGemm(gemm: Gemm): void {
  const { code } = gemm;
  const height = gemm.tile.rows;
  const rows = dim.product(gemm.rows);
  const leftOver = code.symbol(e.size(leftOverRows(rows, height, gemm.machine.lanes)), { max: height - 1 });
  const covered = code.symbol(e.size(dim.sub(rows, leftOver)));

  // Each height of tile is a kernel of its own, which keeps them small and lets equal ones be shared.
  const kernelOf = (body: (batch: Index) => void) => code.kernel('product', () => forEachBatch(gemm, [], body));
  if (!dim.provedLess(rows, height)) kernelOf((batch) => coverWholeTiles(gemm, batch, covered));
  if (typeof leftOver !== 'number')
    kernelOf((batch) => code.parallel(leftOver, (i) => coverRows(gemm, batch, dim.add(covered, i), 1)));
  else if (leftOver > 0) kernelOf((batch) => coverRows(gemm, batch, covered, leftOver));
}

function forEachBatch(gemm: Gemm, outer: Index, body: (batch: Index) => void): void {
  if (outer.length === gemm.batch.length) body(outer);
  else gemm.code.parallel(gemm.batch[outer.length], (i) => forEachBatch(gemm, [...outer, i], body));
}

function coverWholeTiles(gemm: Gemm, batch: Index, rows: Dim): void {
  const { code, machine, columns } = gemm;
  const height = gemm.tile.rows;
  const tiles = dim.ceilDiv(rows, height);
  const firstRow = (tile: Dim) => startOfStep(code, tile, height, rows);
  const rowBytes = dim.product([...gemm.depth, bytesPerElement(gemm.left.buffer.dtype)]);
  const isCached = dim.provedAtMost(dim.mul(rowBytes, columns), machine.cacheBytes * PANELS_SHARE);
  if (!decodesStrips(gemm) && (tiles === 1 || isCached)) {
    code.parallel(tiles, (tile) => coverRows(gemm, batch, firstRow(tile), height));
    return;
  }
  const fitting =
    typeof rowBytes === 'number' ? Math.floor((machine.cacheBytes * BLOCK_SHARE) / (rowBytes * height)) : 0;
  const length = evenLength(tiles, Math.min(Math.max(fitting, FEWEST_TILES), MOST_TILES));
  const turns = typeof tiles === 'number' ? length : Math.min(estimate(tiles), length);
  code.parallel(dim.ceilDiv(tiles, length), (block) => {
    const first = dim.mul(block, length);
    forEachStrip(gemm, decodesStrips(gemm) ? machine.vectorsFor(height) : vectorsFor(gemm, height), (strip) => {
      readAhead(gemm, batch, strip);
      const plain = withDecodedStrip(gemm, { batch, strip });
      const coming = nextPanels(gemm, batch, strip);
      code.parallel(dim.min(dim.sub(tiles, first), length), (turn) => {
        const place = rowsFrom(gemm, batch, firstRow(dim.add(first, turn)), height);
        emitTile(plain, { ...place, strip, prefetch: coming && { ...coming, turn, turns } });
      });
    });
  });
}

function nextPanels(
  { panels, tile }: Gemm,
  batch: Index,
  strip: Strip,
): Pick<Prefetch, 'first' | 'length'> | undefined {
  const count = strip.vectors / tile.vectors;
  if (!panels.buffer.constant || strip.spare !== 0 || !Number.isInteger(count)) return undefined;
  const first = accessAt(panels, [...batch, dim.add(strip.panel, count)]);
  return { first, length: dim.mul(panels.strides[batch.length], count) };
}

/**
 * For a machine that cannot prefetch. A strip's first tile would wait for each line of a large model's weights in turn,
 * where a loop that does nothing but load them has many on their way at once.
 */
function readAhead(gemm: Gemm, batch: Index, { panel }: Strip): void {
  const { code, machine, panels, columns, tile } = gemm;
  if (machine.prefetches || machine.lanes === 1 || !panels.buffer.constant) return;
  const length = panels.strides[batch.length];
  // Those of a small one are still in a cache from the last call.
  if (gemm.weightBytes <= machine.floatWeightBytes || typeof length !== 'number') return;
  const group = Math.ceil(READ_AHEAD_BYTES / (4 * length));
  code.if(e.eq(e.size(dim.mod(panel, group)), 0), () => {
    const { buffer, index } = accessAt(panels, [...batch, panel]);
    const count = dim.min(group, dim.sub(dim.ceilDiv(columns, tile.vectors * machine.lanes), panel));
    const line = ALIGNMENT / 4;
    code.repeat(dim.floorDiv(dim.mul(count, length), line), (i) =>
      code.variable(e.load({ buffer, index: dim.add(index, dim.mul(i, line)) })),
    );
  });
}

/** How wide a tile of this height has registers for. One that decodes holds words, and often partial sums too. */
function vectorsFor({ machine, encoded }: Gemm, height: number): number {
  const plain = machine.vectorsFor(height);
  return encoded ? Math.max(plain / 2, FEWEST_SUMS / height) : plain;
}

/** Some rows, across all the columns. */
function coverRows(gemm: Gemm, batch: Index, first: Dim, height: number): void {
  const place = rowsFrom(gemm, batch, first, height);
  const width = height === 1 && suitsOneStream(gemm) ? gemm.tile.vectors : vectorsFor(gemm, height);
  forEachStrip(gemm, width, (strip) => emitTile(gemm, { ...place, strip }));
}

/**
 * Whether one row is better taken a panel at a time. That is a single stream of weights, which the processor fetches
 * ahead, as it does not several short panels side by side. Encoded weights are mostly those of models that no cache
 * holds, and their words have parts enough to keep a narrow tile busy.
 */
function suitsOneStream({ machine, encoded, panels, depth, columns }: Gemm): boolean {
  const length = estimate(dim.product(depth));
  const isLarge = panels.buffer.constant !== undefined && length * estimate(columns) >= UNCACHED_ELEMENTS;
  return machine.lanes > 1 && (encoded !== undefined || (isLarge && length < SHORT_PANEL && !machine.prefetches));
}

/** Rows that do not lie at even steps, such as a convolution's, are divided out once and held. */
function rowsFrom(gemm: Gemm, batch: Index, firstRow: Dim, height: number): Omit<TilePlace, 'strip'> {
  const row = dim.fresh();
  const index = unflatten(row, gemm.rows);
  const source = accessAt(gemm.left, [...batch, ...index]).index;
  const target = bind(gemm.epilogue.target.index, gemm.pointAt(batch, index, 0));
  const isEven = [source, target].every((address) => dim.slopeOf(address, row) !== undefined);
  const rows = range(height).map((i) => {
    const indices = unflatten(dim.add(firstRow, i), gemm.rows);
    return isEven ? indices : indices.map((entry) => gemm.code.symbol(e.size(entry)));
  });
  return { batch, firstRow, rows };
}

/** Covers the columns with strips of whole panels, and of at most `width` vectors if a panel has no more. */
function forEachStrip(gemm: Gemm, width: number, visit: (strip: Strip) => void): void {
  const { code, machine, tile, columns, isBackwards = 0 } = gemm;
  const { lanes } = machine;
  const panels = dim.floorDiv(columns, lanes * tile.vectors);
  const most = Math.max(Math.floor(width / tile.vectors), 1);
  // Strips of equal width, since a narrow last one would wait on its own additions.
  const perStrip = typeof panels === 'number' ? Math.ceil(panels / Math.ceil(panels / most)) || 1 : most;
  const strips = dim.floorDiv(panels, perStrip);
  code.parallel(strips, (i) => {
    const turned = () => e.size(dim.add(i, dim.mul(isBackwards, dim.sub(dim.sub(strips, 1), dim.mul(i, 2)))));
    const strip = isBackwards === 0 ? i : code.symbol(turned(), { max: dim.sub(strips, 1) });
    visit({ panel: dim.mul(strip, perStrip), vectors: perStrip * tile.vectors, spare: 0 });
  });

  const covered = dim.mul(strips, perStrip);
  const lastPanels = perStrip === 1 ? 0 : dim.mod(panels, perStrip);
  const lastColumns = dim.mod(columns, lanes * tile.vectors);
  if (typeof lastPanels === 'number' && typeof lastColumns === 'number') {
    const vectors = lastPanels * tile.vectors + Math.floor(lastColumns / lanes);
    if (lastPanels + lastColumns > 0) visit({ panel: covered, vectors, spare: lastColumns % lanes });
    return;
  }
  code.parallel(lastPanels, (i) => visit({ panel: dim.add(covered, i), vectors: tile.vectors, spare: 0 }));
  if (lastColumns !== 0)
    code.if(e.lt(0, e.size(lastColumns)), () => visit({ panel: panels, vectors: 0, spare: lastColumns }));
}

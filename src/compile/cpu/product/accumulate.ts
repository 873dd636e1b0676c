// The loops of a tile over the depth. Each step adds an outer product to its sums.
//
// Where the weights have scales, each block has partial sums of its own, which are scaled once at its end. They are
// float32, of the input and the levels, unless the input is in blocks of bytes too. Then they are integers.
import { range } from '../../../base/arrays.ts';
import { DTYPES } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Access, Expr, Variable } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { flatten, type Index } from '../../../loop-ir/indices.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import { accessAt, estimate, shifted, type View } from '../../memory/view.ts';
import { levelsIn, quadOf } from '../../weights/levels.ts';
import { foldTree } from '../reduce.ts';
import { loadVector, type Prefetch, type TilePlace } from './place.ts';
import { type Gemm, IN_FLIGHT } from './plan.ts';
import { type Block, forEachBlock, forEachWord, perWord, scalesOf, zerosOf } from './words.ts';

/** By row, and then by vector. */
export type Sums = readonly (readonly Variable[])[];

/** In a tile. With fewer, each fused multiply-add would wait for the one before. */
export const FEWEST_SUMS = 4;
/** A shorter chain of multiply-adds is hardly slower than the additions that join several. */
const LEAST_CHAIN = 4;
const MOST_CHAINS = 4;

export function accumulate(gemm: Gemm, place: TilePlace, sums: Sums): void {
  forEachBlock(gemm, (block) => (gemm.encoded?.scaling ? addScaled : addWords)(gemm, place, block, sums));
}

function addScaled(gemm: Gemm, place: TilePlace, block: Block, sums: Sums): void {
  const { code, machine, leftBlocks } = gemm;
  const vectors = range(sums[0].length);
  const zeros = vectors.map((v) => zerosOf(gemm, place, block, v));
  const ofRow = (view: View, r: number) =>
    e.splat(e.load(accessAt(view, [...place.batch, ...place.rows[r], block.position])), machine.lanes);
  // Integers make up for the zero point here, since their levels must stay unsigned.
  const start = (r: number, v: number) =>
    leftBlocks ? e.neg(e.mul(ofRow(leftBlocks.sums, r), zeros[v])) : e.literal('float32', 0, machine.lanes);
  const partials = sums.map((row, r) => row.map((_, v) => code.variable(start(r, v))));
  addWords(gemm, place, block, partials, zeros);

  for (const v of vectors) {
    const scales = scalesOf(gemm, place, block, v) as Expr;
    for (const [r, row] of sums.entries()) {
      const factor = leftBlocks ? e.mul(scales, ofRow(leftBlocks.scales, r)) : scales;
      code.assign(row[v], e.addProduct(row[v], e.mul(e.cast(partials[r][v], 'float32'), factor)));
    }
  }
}

/**
 * A tile with few sums would wait for each of its multiply-adds in turn, so it deals the depth out to this many sets of
 * them. Plain weights need that only where one such tile or two are the whole product, as in a small recurrent cell.
 */
function chainsFor({ machine, rows, columns, depth, encoded, arithmetic }: Gemm, sums: Sums): number {
  if (encoded) return sums.flat().length < FEWEST_SUMS ? 2 : 1;
  const height = sums.length;
  const length = depth.at(-1);
  const vectors = dim.ceilDiv(columns, machine.lanes);
  if (machine.lanes === 1 || dim.product(rows) !== height) return 1;
  if (typeof vectors !== 'number' || typeof length !== 'number') return 1;
  const wanted = Math.min(Math.ceil(IN_FLIGHT / (height * vectors)), MOST_CHAINS);
  // Each chain has its own factors in flight too.
  const room = (machine.vectorsFor(height) + 1) / (sums[0].length + 1);
  return Math.max(Math.floor(Math.min(wanted, room, length / arithmetic.terms / LEAST_CHAIN)), 1);
}

function addWords(gemm: Gemm, place: TilePlace, block: Block, sums: Sums, zeros: readonly (number | Expr)[] = []) {
  const { code, machine, arithmetic, encoded } = gemm;
  const { terms } = arithmetic;
  const lefts = place.rows.map((row) => shifted(gemm.left, [...place.batch, ...row, ...block.run]));
  const chains = [sums, ...range(chainsFor(gemm, sums) - 1).map(() => zerosLike(code, sums))];
  // The chains take turns: by the parts of a word where it has several, and otherwise by words.
  forEachWord(gemm, block, encoded ? 1 : chains.length, ({ line, first, count, turn }) => {
    if (place.prefetch && machine.prefetches) fetchShare(gemm, place.prefetch, line);
    const rights = sums[0].map((_, v) => partsOf(gemm, loadVector(gemm, gemm.panels, place, line, v), zeros[v] ?? 0));
    for (const part of range(Math.ceil(count / terms))) {
      const taken = Math.min(terms, count - part * terms);
      const column = lefts.map((left) => e.splat(leftWord(left, dim.add(first, part * terms), taken), machine.lanes));
      const row = rights.map((right) => right(part));
      addOuterProduct(gemm, chains[(turn + part) % chains.length], column, row);
    }
  });
  if (chains.length === 1) return;
  for (const [i, total] of sums.flat().entries()) {
    const shares = chains.map((chain) => chain.flat()[i]);
    code.assign(total, foldTree(shares, e.add));
  }
}

const zerosLike = (code: Code, sums: Sums): Sums =>
  sums.map((row) => row.map(({ dtype, lanes }) => code.variable(e.literal(dtype, 0, lanes))));

/** A word of encoded weights is multiplied in several parts: a level at a time, or four as bytes. */
function partsOf({ code, encoded, leftBlocks }: Gemm, word: Expr, zero: number | Expr): (part: number) => Expr {
  if (!encoded) return () => word;
  const hold = (x: Expr) => code.variable(x);
  const held = hold(word);
  return leftBlocks ? (part) => quadOf(held, part, encoded.dtype) : levelsIn(held, encoded.dtype, zero, hold);
}

/** Some elements of a row's run, as one lane holds them. Nothing is read past the last. */
function leftWord({ buffer, offset, strides }: View, first: Dim, count: number): Expr {
  const stride = strides[strides.length - 1];
  const at = (i: number): Access => ({ buffer, index: dim.add(offset, dim.mul(dim.add(first, i), stride)) });
  const { bits } = DTYPES[buffer.dtype];
  if (bits === 32) return e.load(at(0));
  if (count * bits === 32 && stride === 1) return e.loadWord(at(0));
  const field = (i: number) => e.cast(e.bitcast(e.load(at(i)), bits === 8 ? 'uint8' : 'uint16'), 'int32');
  return range(count - 1, 1).reduce((word, i) => e.or(word, e.shl(field(i), i * bits)), field(0));
}

/** The shorter side is held in registers while the longer goes by. */
function addOuterProduct({ code, arithmetic }: Gemm, sums: Sums, column: readonly Expr[], row: readonly Expr[]): void {
  const holdsRow = row.length <= column.length;
  const held = (holdsRow ? row : column).map((value) => code.variable(value));
  for (const [i, passing] of (holdsRow ? column : row).entries()) {
    const value = code.variable(passing);
    for (const [j, other] of held.entries()) {
      const total = holdsRow ? sums[i][j] : sums[j][i];
      code.assign(
        total,
        holdsRow ? arithmetic.accumulate(total, value, other) : arithmetic.accumulate(total, other, value),
      );
    }
  }
}

/** At most a cache line in each step. */
function fetchShare(gemm: Gemm, { first, length, turn, turns }: Prefetch, step: Index): void {
  const { code, depth } = gemm;
  const steps = [turns, ...depth.with(-1, dim.ceilDiv(depth[depth.length - 1], perWord(gemm)))];
  const pace = Math.min(Math.ceil(estimate(length) / estimate(dim.product(steps))), ALIGNMENT / 4);
  code.prefetch({ ...first, index: dim.add(first.index, dim.mul(flatten([turn, ...step], steps), pace)) });
}

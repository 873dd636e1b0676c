// Neighbouring results of a depthwise convolution or a pool read the same weights, and mostly the same inputs. A tile of
// them is folded side by side, with its windows written out, so that each element is loaded once:
//
//   x0 x1 x2 x3 x4 x5        y0 = w0*x0 + w1*x1 + w2*x2
//                            y1 = w0*x1 + w1*x2 + w2*x3      and so on to y3: 9 loads for 12 products, and not 24
import { getOrInsert, product } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import { staticShape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr, Load, Variable } from '../../loop-ir/expr.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { type Bindings, loadsOf, substitute } from '../../loop-ir/transform.ts';
import { evenLength, type Loop, nest } from './loops.ts';
import { pointsOf, tileOf } from './tiles.ts';

/** Windows up to this size are written out whole, with no loop. */
const MAX_UNROLLED = 9;
/** A wider tile gains little, and suits fewer sizes. */
const MAX_WIDTH = 7;
/** Without vectors, the same registers hold the sums and the addresses. */
const SCALAR_SUMS = 5;

interface WindowTile {
  /** How many results it has along each of the last loops over them. */
  readonly sides: readonly number[];
  /** How many of the last loops over a window are written out. */
  readonly unrolled: number;
}

function hasStepsUpTo(loops: readonly Loop[], most: number): boolean {
  const extents = staticShape(loops.map(({ extent }) => extent));
  return extents !== undefined && product(extents) <= most;
}

export const isSmall = (window: readonly Loop[]): boolean => hasStepsUpTo(window, MAX_UNROLLED);

/** Loops over a window, and gives `visit` all the taps of the last `unrolled` loops at once. */
export function forEachTaps(code: Code, window: readonly Loop[], unrolled: number, visit: (taps: Bindings[]) => void) {
  const looped = window.slice(0, window.length - unrolled);
  const rest = window.slice(looped.length);
  const extents = rest.map(({ extent }) => extent);
  nest(code, looped, new Map(), (outer) => visit(pointsOf(tileOf(outer, rest, extents))));
}

const keyOf = ({ buffer, index, stride = 1, dtype, lanes }: Load): string =>
  [...[buffer.address, index, stride].map(dim.keyOf), dtype, lanes].join();

/** Gives a function that takes a term's loads from variables, each of which is assigned when it is first needed. */
export function loadingOnce(code: Code): (term: Expr) => Expr {
  const held = new Map<string, Variable>();
  const hold = (node: Expr) =>
    node.kind === 'load' && !node.offset ? getOrInsert(held, keyOf(node), () => code.variable(node)) : undefined;
  return (term) => substitute(term, new Map(), hold);
}

/** Gives nothing unless a tile of these results would save loads. */
export function windowTileFor(
  { tiles, lanes }: Machine,
  results: readonly Loop[],
  window: readonly Loop[],
  term: Expr,
): WindowTile | undefined {
  const line = results.at(-1);
  if (!line) return undefined;
  // Taps and inputs need more of the registers than a product's factors do.
  const registers = Math.max(...tiles.map(({ rows, vectors }) => rows * vectors));
  const sums = lanes === 1 ? SCALAR_SUMS : Math.floor(0.6 * registers);
  const isTall = sums >= 2 * MAX_WIDTH && results.length > 1 && window.length > 1 && isSmall(window);
  const width = evenLength(line.extent, Math.min(sums, MAX_WIDTH));
  const lastFits = window.length > 0 && hasStepsUpTo(window.slice(-1), registers / 2 + 1);
  const unrolled = lanes === 1 && isSmall(window) ? window.length : Number(lastFits);
  const tile = isTall ? { sides: [2, width], unrolled: window.length } : { sides: [width], unrolled };

  const loops = [...results.slice(-tile.sides.length), ...window.slice(window.length - tile.unrolled)];
  const counts = loops.map(({ extent }, i) => tile.sides[i] ?? extent);
  const loads = pointsOf(tileOf(new Map(), loops, counts)).flatMap((point) => loadsOf(substitute(term, point)));
  return new Set(loads.map(keyOf)).size < loads.length ? tile : undefined;
}

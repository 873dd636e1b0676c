// Chooses how Winograd's method is applied to a convolution, if that is any faster. Costs are in multiply-adds of vectors.
import { product } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import { type Shape, staticShape } from '../../../ir/types.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { Machine, Tile } from '../../../loop-ir/machine.ts';
import { evenLength } from '../loops.ts';
import { stepCost } from '../product/plan.ts';
import type { Convolution, Slide } from './convolution.ts';
import { type Filtering, POINT_COUNTS } from './transforms.ts';

/** A long window is the sum of several shorter filters, the last of which may be filled up with zeros. */
export interface FilteredAxis extends Slide, Filtering {
  readonly filters: number;
}

/** A patch is the neighbouring results that one transform gives. */
export interface WinogradPlan {
  readonly axes: readonly FilteredAxis[];
  /** The convolution's rows, counted in patches. */
  readonly patches: Shape;
  /** Its depth, with each window counted in filters. */
  readonly depth: readonly number[];
  /** Over all the axes. Each has a matrix product of its own. */
  readonly points: number;
  /** Its rows are patches. */
  readonly tile: Tile;
  /** The factor that is transformed whole, ahead of the products. */
  readonly ahead: 'inputs' | 'weights';
  /** Where the rows are open, whether there are enough of them. */
  readonly pays?: Expr;
}

interface Candidate extends WinogradPlan {
  readonly costPerPatch: number;
  readonly costOfWeights: number;
}

/** With more points, the rounding would be several times that of the plain sums. */
const MAX_POINTS = 36;
const MAX_AXES = 2;
/** For each vector that is transformed, to a point or from one. */
const TRANSFORM_COST = 8;
/** It must save this share of the time, to be worth its code and its rounding. */
const MIN_SAVING = 0.1;
/** What open sizes are planned for. */
const TYPICAL_POSITIONS = 2 ** 12;

/** The ways to filter along one axis: in as few filters as can be, or with about as many outputs as taps. */
function filteringsOf(slide: Slide): FilteredAxis[] {
  return POINT_COUNTS.flatMap((points) => {
    const lengths = new Set([points - 1, points / 2].map((most) => evenLength(slide.window, most)));
    return [...lengths].map((taps) => {
      const filters = Math.ceil(slide.window / taps);
      return { ...slide, points, taps, outputs: points - taps + 1, filters };
    });
  });
}

/** Each choice of a filtering for each axis, or of none. */
const combinationsOf = (slides: readonly Slide[]): FilteredAxis[][] =>
  slides.reduce<FilteredAxis[][]>(
    (all, slide) => all.flatMap((axes) => [axes, ...filteringsOf(slide).map((axis) => [...axes, axis])]),
    [[]],
  );

const pointsOf = (axes: readonly FilteredAxis[]): number => product(axes.map(({ points }) => points));

/** The results of a dilated patch lie apart, with those of its neighbours between them. */
function patchesAlong(length: Dim, { outputs, dilation }: FilteredAxis): Dim {
  const span = outputs * dilation;
  if (dilation === 1) return dim.ceilDiv(length, span);
  return dim.add(dim.mul(dim.floorDiv(length, span), dilation), dim.min(dim.mod(length, span), dilation));
}

const inPatches = (rows: Shape, axes: readonly FilteredAxis[]): Shape =>
  axes.reduce((all, axis) => all.with(axis.rowAxis, patchesAlong(rows[axis.rowAxis], axis)), rows);

function typicalRows({ rows, slides }: Convolution): Shape {
  const side = Math.round(TYPICAL_POSITIONS ** (1 / slides.length));
  const typical = (axis: number) => (slides.some(({ rowAxis }) => rowAxis === axis) ? side : 1);
  return rows.map((extent, axis) => (typeof extent === 'number' ? extent : typical(axis)));
}

function candidateFor(convolution: Convolution, axes: FilteredAxis[], shape: Tile, machine: Machine): Candidate {
  const { lanes, cacheBytes } = machine;
  const patches = inPatches(convolution.rows, axes);
  const depth = axes.reduce((all, axis) => all.with(axis.depthAxis, axis.filters), convolution.depth);
  const points = pointsOf(axes);
  const steps = product(depth);
  const panels = Math.ceil(convolution.columns / (shape.vectors * lanes));
  const vectors = panels * shape.vectors;
  const count = dim.product(patches);
  const tile = { ...shape, rows: evenLength(count, shape.rows) };

  const weightBytes = 4 * points * steps * vectors * lanes;
  const hasMoreInputs = typeof count === 'number' && count > convolution.columns;
  const ahead = hasMoreInputs || weightBytes <= cacheBytes ? 'weights' : 'inputs';
  const multiplying = (panels * steps * stepCost(tile.rows, tile.vectors)) / tile.rows;
  return {
    axes,
    patches,
    depth,
    points,
    tile,
    ahead,
    costPerPatch: points * (multiplying + TRANSFORM_COST * (Math.ceil(steps / lanes) + vectors)),
    costOfWeights: points * steps * vectors * TRANSFORM_COST,
  };
}

function costAt(rows: Shape, { axes, tile, costPerPatch, costOfWeights }: Candidate): number {
  const tiles = Math.ceil(Number(dim.product(inPatches(rows, axes))) / tile.rows);
  return costOfWeights + costPerPatch * tiles * tile.rows;
}

const sizeInFloats = (shape: Shape): Expr => shape.map((extent) => e.cast(e.size(extent), 'float32')).reduce(e.mul);

export function planWinograd(convolution: Convolution, machine: Machine): WinogradPlan | undefined {
  const { rows, depth, columns, slides } = convolution;
  const { lanes, tiles } = machine;
  const typical = typicalRows(convolution);
  const [best] = combinationsOf(slides.slice(-MAX_AXES))
    .filter((axes) => axes.length > 0 && pointsOf(axes) <= MAX_POINTS)
    .flatMap((axes) => tiles.map((tile) => candidateFor(convolution, axes, tile, machine)))
    .sort((a, b) => costAt(typical, a) - costAt(typical, b));
  const perVector = Math.min(...tiles.map((tile) => stepCost(tile.rows, tile.vectors) / (tile.rows * tile.vectors)));
  const limitPerRow = (1 - MIN_SAVING) * product(depth) * Math.ceil(columns / lanes) * perVector;
  if (costAt(typical, best) > limitPerRow * Number(dim.product(typical))) return undefined;
  if (staticShape(rows)) return best;
  const patches = e.add(sizeInFloats(best.patches), best.tile.rows / 2);
  const cost = e.add(e.mul(patches, best.costPerPatch), best.costOfWeights);
  return { ...best, pays: e.lt(cost, e.mul(sizeInFloats(rows), limitPerRow)) };
}

// The transforms of Winograd's method as loops: from the inputs and the weights to the points, and from there to results.
import { columnsOf, range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Access, Expr, Variable } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { flatten, type Index, unflatten } from '../../../loop-ir/indices.ts';
import { type Lanes, storeLanes, vectorize } from '../../../loop-ir/vectorize.ts';
import { axesOver, countersOf } from '../../fuse/kernel.ts';
import { accessAt, denseView, shifted, type View } from '../../memory/view.ts';
import { emitEpilogue } from '../epilogue.ts';
import { forEachVector, loopsOver, nest } from '../loops.ts';
import { withDecodedStrip } from '../product/decode.ts';
import type { Prefetch } from '../product/place.ts';
import type { Gemm } from '../product/plan.ts';
import type { Convolution } from './convolution.ts';
import type { FilteredAxis, WinogradPlan } from './plan.ts';
import { finish, type Transform, transformInputs, transformTaps } from './transforms.ts';

/** A convolution, ready for its loops. */
export interface Winograd {
  readonly convolution: Convolution;
  readonly plan: WinogradPlan;
  /** The plain product. */
  readonly gemm: Gemm;
}

/**
 * Every sum of a patch is rounded by about 2^-22 of the largest. That may be this many times the size of another
 * position's sums, or of 1 where those are smaller, so that no position is off by more than about 1e-4 of either.
 */
const MAX_CONTRAST = 2 ** 9;

interface Block {
  readonly shape: readonly number[];
  at(position: readonly number[]): Expr;
}

/** Transforms a block along its one or two axes. It yields the lines of the result, each to be used before the next. */
function* transformedLines(code: Code, [first, second]: readonly FilteredAxis[], transform: Transform, block: Block) {
  const held = (value: Expr) => (value.kind === 'variable' ? value : code.variable(value));
  const along = (axis: FilteredAxis, values: readonly Expr[]) => transform(values.map(held), axis).map(held);
  const [height, width] = block.shape;
  const column = (...rest: number[]) => range(height).map((i) => block.at([i, ...rest]));
  if (!second) {
    yield { line: along(first, column()), outer: [] };
    return;
  }
  const columns = range(width).map((j) => along(first, column(j)));
  for (const [i, row] of columnsOf(columns).entries()) yield { line: along(second, row), outer: [i] };
}

const loadLanes = (access: Access, lanes?: Lanes): Expr => (lanes ? vectorize(e.load(access), lanes) : e.load(access));

const pointsOf = ({ axes }: WinogradPlan): number[] => axes.map(({ points }) => points);

/** `target` is of shape [points]. */
function transformInto(
  target: View,
  { gemm: { code }, plan }: Winograd,
  transform: Transform,
  block: Block,
  lanes?: Lanes,
) {
  for (const { line, outer } of transformedLines(code, plan.axes, transform, block))
    for (const [i, value] of line.entries()) {
      const access = accessAt(target, [flatten([...outer, i], pointsOf(plan))]);
      if (lanes) storeLanes(code, access, value, lanes);
      else code.store(access, value);
    }
}

/** The row of a patch's first result, and how many results it has along each filtered axis. */
function placeOf({ gemm: { code }, convolution, plan }: Winograd, patch: Dim): { first: Index; counts: Index } {
  const first = unflatten(patch, plan.patches).map((entry) => code.symbol(e.size(entry)));
  const counts = plan.axes.map(({ rowAxis, outputs, dilation }) => {
    const length = convolution.rows[rowAxis];
    const step = first[rowAxis];
    first[rowAxis] = dim.add(step, dim.mul(dim.floorDiv(step, dilation), (outputs - 1) * dilation));
    if (dilation > 1) first[rowAxis] = code.symbol(e.size(first[rowAxis]));
    if (dim.mod(length, outputs * dilation) === 0) return outputs;
    const rest = dim.ceilDiv(dim.sub(length, first[rowAxis]), dilation);
    return code.symbol(e.size(dim.min(rest, outputs)), { min: 1, max: outputs });
  });
  return { first, counts };
}

/** Writes one patch to `target`, of shape [points, ...depth]. */
export function transformPatch(winograd: Winograd, patch: Dim, target: View): void {
  const { gemm, plan } = winograd;
  const { code } = gemm;
  const { first, counts } = placeOf(winograd, patch);
  code.forEach(plan.depth.slice(0, -1), (step) => {
    // Past the last input that a result needs, that one is read again.
    const offsets = plan.axes.map(({ depthAxis, points, taps, window }, k) =>
      range(points).map((i) => {
        const offset = dim.min(dim.add(dim.mul(step[depthAxis], taps), i), dim.add(counts[k], window - 2));
        return code.symbol(e.size(offset));
      }),
    );
    forEachVector(gemm, plan.depth[plan.depth.length - 1], (channel, lanes) => {
      const input = (position: readonly number[]) => {
        const taps = plan.axes.reduce((all, axis, k) => all.with(axis.depthAxis, offsets[k][position[k]]), step);
        return loadLanes(accessAt(winograd.convolution.input, [...first, ...taps, channel]), lanes);
      };
      const block = { shape: pointsOf(plan), at: input };
      transformInto(shifted(target, [0, ...step, channel]), winograd, transformInputs, block, lanes);
    });
  });
}

/** Where a panel of the plain product lies. */
export const panelAt = ({ panels, batch }: Gemm, panel: Dim): Pick<Prefetch, 'first' | 'length'> => ({
  first: accessAt(panels, [...batch.map(() => 0), panel]),
  length: panels.strides[batch.length],
});

/** One panel in float32, of shape [...depth, width]. */
function weightsOf({ gemm, plan, convolution }: Winograd, panel: Dim): View {
  const { vectors } = plan.tile;
  const plain = withDecodedStrip(gemm, { batch: gemm.batch.map(() => 0), strip: { panel, vectors, spare: 0 } });
  const { buffer, index } = panelAt(plain, panel).first;
  return { ...denseView(buffer, [...convolution.depth, vectors * gemm.machine.lanes]), offset: index };
}

/** Writes one panel of the weights to `target`, of shape [points, ...depth, width]. */
export function transformPanel(winograd: Winograd, panel: Dim, target: View): void {
  const { gemm, plan } = winograd;
  const { code, machine } = gemm;
  const weights = weightsOf(winograd, panel);
  const axes = axesOver([...plan.depth, plan.tile.vectors], 'parallel');
  nest(code, loopsOver(axes, countersOf(axes)), new Map(), (point) => {
    const index = axes.map(({ counter }) => point.get(counter) ?? 0);
    const step = index.with(-1, dim.mul(index[index.length - 1], machine.lanes));
    const weight = (position: readonly number[]) => {
      const taps = plan.axes.map(({ depthAxis, taps }, k) => dim.add(dim.mul(step[depthAxis], taps), position[k]));
      const source = plan.axes.reduce(
        (all, axis, k) => all.with(axis.depthAxis, dim.min(taps[k], axis.window - 1)),
        step,
      );
      const loaded: Expr = e.load(accessAt(weights, source), machine.lanes);
      const zeroPastEnd = (value: Expr, { window }: FilteredAxis, k: number) => {
        const isReal = dim.clamp(dim.sub(window, taps[k]), 0, 1);
        return isReal === 1 ? value : e.mul(value, e.splat(e.cast(e.size(isReal), 'float32'), machine.lanes));
      };
      return plan.axes.reduce(zeroPastEnd, loaded);
    };
    const block = { shape: plan.axes.map(({ taps }) => taps), at: weight };
    transformInto(shifted(target, [0, ...step]), winograd, transformTaps, block);
  });
}

/**
 * Takes one patch's products with a panel, of shape [points, width], through the epilogue. The sums wait for it in their
 * place. `witness` becomes NaN where one may be too large for its neighbours, which `ifUntrusted` then decides.
 */
export function finishPatch(winograd: Winograd, patch: Dim, panel: Dim, products: View, witness: Variable): void {
  const { gemm, plan } = winograd;
  const { code, machine } = gemm;
  const shape = pointsOf(plan);
  const cell = (position: Index, column: Dim) => accessAt(products, [flatten(position, shape), column]);
  code.repeat(plan.tile.vectors, (vector) => {
    const column = dim.mul(vector, machine.lanes);
    const at = (position: Index) => e.load(cell(position, column), machine.lanes);
    for (const { line, outer } of transformedLines(code, plan.axes, finish, { shape, at })) {
      const overflowing = e.mul((line as Expr[]).reduce(e.add), 2 ** 128 / MAX_CONTRAST);
      code.assign(witness, e.addProduct(witness, e.mul(overflowing, 0)));
      for (const [i, total] of line.entries()) code.store(cell([...outer, i], column), total);
    }
  });

  const { first, counts } = placeOf(winograd, patch);
  const width = plan.tile.vectors * machine.lanes;
  const start = dim.mul(panel, width);
  const batch = gemm.batch.map(() => 0);
  code.forEach(counts, (position) => {
    const row = plan.axes.reduce(
      (all, { rowAxis, dilation }, k) => all.with(rowAxis, dim.add(all[rowAxis], dim.mul(position[k], dilation))),
      first,
    );
    forEachVector(gemm, dim.min(dim.sub(gemm.columns, start), width), (column, lanes) => {
      const total = code.variable(loadLanes(cell(position, column), lanes));
      emitEpilogue(code, gemm.epilogue, gemm.pointAt(batch, row, dim.add(start, column)), total, lanes);
    });
  });
}

/** Runs `then` where a finished patch has a sum that is not finite, or one whose rounding would show in another. */
export function ifUntrusted(winograd: Winograd, patch: Dim, products: View, then: () => void): void {
  const { gemm, plan } = winograd;
  const { code, machine } = gemm;
  const largest = code.variable(e.literal('float32', 0));
  const least = code.variable(e.literal('float32', Infinity));
  code.forEach(placeOf(winograd, patch).counts, (position) => {
    const sizes = range(plan.tile.vectors).map((vector) => {
      const cell = accessAt(products, [flatten(position, pointsOf(plan)), vector * machine.lanes]);
      return e.abs(e.load(cell, machine.lanes));
    });
    const size = code.variable(e.mul(sumOfLanes(code, sizes.reduce(e.add)), 1 / (sizes.length * machine.lanes)));
    code.assign(largest, e.max(largest, size));
    code.assign(least, e.min(least, size));
  });
  code.if(e.not(e.lt(largest, e.mul(e.max(least, 1), MAX_CONTRAST))), then);
}

export function sumOfLanes(code: Code, vector: Expr): Expr {
  const held = code.variable(vector);
  return range(vector.lanes)
    .map((lane) => e.lane(held, lane))
    .reduce(e.add);
}

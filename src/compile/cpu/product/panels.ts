// The right factor of a product, laid out so that a register tile reads it front to back. For panels two wide:
//
//   a b c        a b   c 0
//   d e f   →    d e   f 0     which lie as  a b d e c 0 f 0
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Shape } from '../../../ir/types.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { Machine } from '../../../loop-ir/machine.ts';
import { axesOver, countersOf } from '../../fuse/kernel.ts';
import { accessAt, denseView, estimate, isKnownAhead, type View, withRun } from '../../memory/view.ts';
import type { Panels } from '../../weights/packing.ts';
import { broadcastOver, packWeights } from '../../weights/panels.ts';
import type { KernelContext } from '../context.ts';
import { emitMap } from '../map.ts';

interface RightFactor {
  /** Of shape [...batch, ...depth, columns]. */
  readonly view: View;
  readonly batch: Shape;
  readonly depth: Shape;
  /** How many of the depth's last axes become one in the panels. */
  readonly runAxes: number;
  readonly columns: Dim;
  /** Of a panel. */
  readonly width: number;
}

/** With so few rows, or so small a factor, packing costs more than it saves. */
const FEW_ROWS = 8;
const CACHED_ELEMENTS = 8192;

/**
 * The factor as panels, whose last axis is contiguous. Unless the machine has masks, they can be read in whole vectors.
 * Weights are packed ahead, and anything else by a kernel, or not at all.
 */
export function asPanels(context: KernelContext, given: RightFactor, rows: Dim): Panels {
  const { view, batch, depth, runAxes, columns, width } = given;
  if (isKnownAhead(view, [...batch, ...depth, columns])) {
    const place = { offset: Number(view.offset), strides: view.strides.map(Number) };
    const window = { ...place, batch: batch.map(Number), depth: depth.map(Number), runAxes, columns: Number(columns) };
    return packWeights(context.memory, view.buffer, window, width).panels;
  }
  const factor = withOneRun(given);
  const { dtype } = view.buffer;
  if (suitsAsItLies(factor, rows, context.machine)) return { words: cutIntoPanels(factor), dtype };
  const shape = packedShape(factor);
  const words = broadcastOver(denseView(context.memory.allocate(dtype, shape), shape), shape.slice(0, batch.length));
  context.code.kernel('pack', () => emitPacking(context, factor, words));
  return { words, dtype };
}

function withOneRun(factor: RightFactor): RightFactor {
  const { view, batch, depth, runAxes } = factor;
  const outer = depth.slice(0, depth.length - runAxes);
  const run = depth.slice(outer.length);
  const merged = withRun(view, batch.length + outer.length, run);
  return { ...factor, view: merged, depth: [...outer, dim.product(run)], runAxes: 1 };
}

/** An axis that the factor is broadcast along is packed only once. */
function packedShape({ view, batch, depth, columns, width }: RightFactor): Shape {
  const distinct = batch.map((extent, axis) => (view.strides[axis] === 0 ? 1 : extent));
  return [...distinct, dim.ceilDiv(columns, width), ...depth, width];
}

/** With no copy. */
function cutIntoPanels({ view, batch, width }: RightFactor): View {
  const panelStride = dim.mul(view.strides[view.strides.length - 1], width);
  return { ...view, strides: view.strides.toSpliced(batch.length, 0, panelStride) };
}

function suitsAsItLies({ view, depth, columns, width }: RightFactor, rows: Dim, machine: Machine): boolean {
  const hasFewRows = typeof rows === 'number' && rows <= FEW_ROWS;
  const isCached = estimate(dim.product([...depth, view.strides.at(-2) ?? 1])) <= CACHED_ELEMENTS;
  const endsWithVector = typeof dim.mod(columns, width) === 'number' && dim.mod(columns, machine.lanes) === 0;
  // Tiles take weights to be padded, and read them with no mask.
  const isReadable = machine.maskedAccess ? !view.buffer.constant : endsWithVector;
  return (hasFewRows || isCached) && view.strides.at(-1) === 1 && isReadable;
}

/** Two maps: one for the whole panels, and one for the last. */
function emitPacking(context: KernelContext, factor: RightFactor, panels: View): void {
  const { view, columns, width } = factor;
  const shape = packedShape(factor);
  const panelAxis = factor.batch.length;
  const copy = (first: Dim, count: Dim, length: Dim, columnFor = (column: Dim) => column) => {
    const axes = axesOver(shape.with(panelAxis, count).with(-1, length), 'parallel');
    const index = countersOf(axes);
    const panel = dim.add(first, index[panelAxis]);
    const column = columnFor(dim.add(dim.mul(panel, width), index[index.length - 1]));
    const value = e.load(accessAt(view, index.toSpliced(panelAxis, 1).with(-1, column)));
    const target = accessAt(panels, index.with(panelAxis, panel));
    emitMap(context, { kind: 'map', axes, epilogue: { value, target } });
  };
  const whole = dim.floorDiv(columns, width);
  const partial = dim.sub(shape[panelAxis], whole);
  copy(0, whole, width);
  if (context.machine.maskedAccess) copy(whole, partial, dim.mod(columns, width));
  // Without masks, the spare lanes repeat the last column. Their sums are never stored.
  else copy(whole, partial, width, (column) => dim.min(column, dim.sub(columns, 1)));
}

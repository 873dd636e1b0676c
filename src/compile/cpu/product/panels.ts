// The right factor of a product, laid out so that a register tile reads it front to back. For panels two wide:
//
//   a b c        a b   c 0
//   d e f   →    d e   f 0     which lie as  a b d e c 0 f 0
import { getOrInsert, sameItems } from '../../../base/arrays.ts';
import { bytesPerElement } from '../../../base/dtype.ts';
import { stridedOffsets } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Shape } from '../../../ir/types.ts';
import type { Buffer } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { Machine } from '../../../loop-ir/machine.ts';
import { axesOver, countersOf } from '../../fuse/kernel.ts';
import { accessAt, denseView, estimate, isKnownAhead, type View, withRun } from '../../memory/view.ts';
import { packPanels } from '../../weights/pack.ts';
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

/** Weights are packed once, however many products use them. */
const packedWeights = new WeakMap<Buffer, Map<string, Buffer>>();

/**
 * The factor as a view of shape [...batch, panels, ...depth, width], whose last axis is contiguous. Unless the machine
 * has masks, it can be read in whole vectors. Weights are packed now, and anything else by a kernel, or not at all.
 */
export function asPanels(context: KernelContext, given: RightFactor, rows: Dim): View {
  const factor = withOneRun(given);
  if (isKnownAhead(given.view, [...given.batch, ...given.depth, given.columns]))
    return packedIn(packAhead(context, given), factor);
  if (suitsAsItLies(factor, rows, context.machine)) return cutIntoPanels(factor);
  const panels = packedIn(context.memory.allocate(factor.view.buffer.dtype, packedShape(factor)), factor);
  context.code.kernel('pack', () => emitPacking(context, factor, panels));
  return panels;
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
  const words = dim.ceilDiv(depth[depth.length - 1], 4 / bytesPerElement(view.buffer.dtype));
  return [...distinct, dim.ceilDiv(columns, width), ...depth.with(-1, words), width];
}

function packedIn(buffer: Buffer, factor: RightFactor): View {
  const shape = packedShape(factor);
  const dense = denseView(buffer, shape);
  const isBroadcast = (axis: number) => axis < factor.batch.length && shape[axis] === 1;
  return { ...dense, strides: dense.strides.map((stride, axis) => (isBroadcast(axis) ? 0 : stride)) };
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

/** For a factor that is known ahead. */
function packAhead({ memory, machine }: KernelContext, factor: RightFactor): Buffer {
  const { view, batch, width } = factor;
  const { buffer } = view;
  const constant = buffer.constant as Tensor;
  const merged = withOneRun(factor);
  const [dims, depth, strides] = [packedShape(merged), factor.depth, view.strides].map((sizes) => sizes.map(Number));
  const columns = Number(factor.columns);

  const known = getOrInsert(packedWeights, buffer, () => new Map<string, Buffer>());
  return getOrInsert(known, `${view.offset};${dims};${depth};${strides};${columns}`, () => {
    const matrices = {
      starts: stridedOffsets(dims.slice(0, batch.length), strides, Number(view.offset)),
      terms: stridedOffsets(depth, strides.slice(batch.length)),
      run: Number(merged.depth.at(-1)),
      columns,
      columnStride: strides[strides.length - 1],
    };
    const words = packPanels(constant, matrices, width);
    if (constant.dtype !== 'float32') return memory.weights(new Tensor('int32', dims, words));
    const panels = memory.weights(new Tensor('float32', dims, new Float32Array(words.buffer)));
    const isTable = sameItems(constant.dims, [columns, ...depth]) && sameItems(strides.slice(-2), [1, ...depth]);
    // A masked load of a table's row becomes a strided one of the panels.
    if (isTable && (machine.stridedAccess || !machine.maskedAccess))
      memory.packedTables.set(buffer, { panels, depth: constant.dims[1], width });
    return panels;
  });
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

// The right operand of a product, laid out so that a register tile reads it front to back.
import { getOrInsert, sameItems } from '../../base/arrays.ts';
import { stridedOffsets } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Shape, staticShape } from '../../ir/types.ts';
import { type Code, counterBelow } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { Memory } from '../memory/buffers.ts';
import { accessAt, denseView, estimate, type View } from '../memory/view.ts';
import type { Machine } from './machine.ts';
import { emitMap } from './map.ts';

export interface Workshop {
  readonly code: Code;
  readonly memory: Memory;
  readonly machine: Machine;
  /** Which part of a kernel is running, where threads share it. */
  readonly part: Dim;
}

export interface RightOperand {
  /** Of shape [...batch, ...depth, columns]. */
  readonly view: View;
  readonly batch: Shape;
  readonly depth: Shape;
  readonly columns: Dim;
}

/** With so few rows, or so small an operand, packing costs more than it saves. */
const FEW_ROWS = 8;
const CACHED_ELEMENTS = 8192;

/** Weights are packed once, however many products use them. */
const packedWeights = new WeakMap<Buffer, Map<string, Buffer>>();

/** `shape` leaves out the panels' width, and its axis `panels` counts them. The spare lanes are zero. */
function packAhead(
  source: Tensor,
  offset: number,
  shape: readonly number[],
  strides: readonly number[],
  panels: number,
  columns: number,
  width: number,
): Tensor {
  const columnStride = strides[strides.length - 1];
  const starts = stridedOffsets(shape, strides, offset);
  const firstColumns = stridedOffsets(
    shape,
    shape.map((_, axis) => (axis === panels ? width : 0)),
  );
  const [from, packed] = [
    source.numbers(),
    new (source.dtype === 'int32' ? Int32Array : Float32Array)(starts.length * width),
  ];
  for (let row = 0; row < starts.length; row++) {
    const count = Math.min(width, columns - firstColumns[row]);
    for (let i = 0; i < count; i++) packed[row * width + i] = from[starts[row] + i * columnStride];
  }
  return new Tensor(source.dtype, [...shape, width], packed);
}

/**
 * The operand as a view of shape [...batch, panels, ...depth, panel width], in which the last axis is
 * contiguous and, unless the machine has partial vectors, whole ones can be read. Weights are packed now, and anything else by a kernel.
 */
export function asPanels(
  { code, memory, machine }: Workshop,
  { view, batch, depth, columns }: RightOperand,
  rows: Dim,
  width: number,
): View {
  const columnStride = view.strides[view.strides.length - 1];
  const source = { ...view, strides: view.strides.toSpliced(batch.length, 0, dim.mul(columnStride, width)) };
  // An axis that the operand is broadcast along is packed only once.
  const distinct = batch.map((extent, axis) => (view.strides[axis] === 0 ? 1 : extent));
  const shapeWith = (panels: Dim) => [...distinct, panels, ...depth, width];
  const shape = shapeWith(dim.ceilDiv(columns, width));
  const packedIn = (buffer: Buffer): View => {
    const dense = denseView(buffer, shape);
    return { ...dense, strides: dense.strides.map((stride, axis) => (distinct[axis] === 1 ? 0 : stride)) };
  };

  const [dims, strides, { constant }] = [staticShape(shape), staticShape(source.strides), view.buffer];
  if (constant && dims && strides && typeof view.offset === 'number' && typeof columns === 'number') {
    const { offset } = view;
    const pack = () => {
      const panels = memory.weights(
        packAhead(constant, offset, dims.slice(0, -1), strides, batch.length, columns, width),
      );
      const isTable = sameItems(constant.dims, [columns, ...depth]) && sameItems(view.strides.slice(-2), [1, ...depth]);
      if (isTable) memory.packedTables.set(view.buffer, { panels, depth: constant.dims[1], width });
      return panels;
    };
    return packedIn(
      getOrInsert(
        getOrInsert(packedWeights, view.buffer, () => new Map<string, Buffer>()),
        `${offset};${dims};${strides};${columns}`,
        pack,
      ),
    );
  }
  const cheap =
    (typeof rows === 'number' && rows <= FEW_ROWS) ||
    estimate(dim.mul(dim.product(depth), view.strides[view.strides.length - 2] ?? 1)) <= CACHED_ELEMENTS;
  const wholeVectors = typeof dim.mod(columns, width) === 'number' && dim.mod(columns, machine.lanes) === 0;
  if (cheap && !(constant && machine.partialVectors) && columnStride === 1 && (wholeVectors || machine.partialVectors))
    return source;

  const target = packedIn(memory.allocate(view.buffer.dtype, shape));
  const whole = dim.floorDiv(columns, width);
  const copy = (first: Dim, panels: Dim, length: Dim, column = (wanted: Dim) => wanted) => {
    const extents = shapeWith(panels).with(-1, length);
    const counters: Index = extents.map(counterBelow);
    const panel = dim.add(first, counters[batch.length]);
    const wanted = dim.add(dim.mul(panel, width), counters[counters.length - 1]);
    const value = e.load(accessAt(view, counters.toSpliced(batch.length, 1).with(-1, column(wanted))));
    emitMap(
      code,
      { shape: extents, counters, value, target: accessAt(target, counters.with(batch.length, panel)) },
      machine,
    );
  };
  code.kernel('pack', () => {
    copy(0, whole, width);
    const last = dim.sub(shape[batch.length], whole);
    if (machine.partialVectors) return copy(whole, last, dim.mod(columns, width));
    // The spare lanes of the last panel repeat its last column. Their sums are never stored.
    copy(whole, last, width, (column) => dim.min(column, dim.sub(columns, 1)));
  });
  return target;
}

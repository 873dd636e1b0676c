// Lays out the weights, and the one arena: buffers whose live ranges do not meet share its bytes.
import { getOrInsert, product } from '../../base/arrays.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { TensorPool } from '../../base/tensor-pool.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Shape, staticShape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { aligned } from '../../runtime/header.ts';
import type { WeightWriter } from '../../runtime/load/weights.ts';
import { asAddress, bytesFor, MAX_ARENA_BYTES } from './buffers.ts';
import type { LiveRange } from './live-ranges.ts';
import { estimate } from './view.ts';

export interface LiveBuffer extends LiveRange {
  readonly buffer: Buffer;
  readonly dtype: DType;
  readonly shape: Shape;
}

export interface WeightLayout {
  readonly offsets: ReadonlyMap<Buffer, number>;
  /** Each is flat, and `dims` is the shape that it had. */
  readonly tensors: readonly { readonly offset: number; readonly tensor: Tensor; readonly dims: readonly number[] }[];
  readonly bytes: number;
}

export function layOutWeights(buffers: Iterable<Buffer>): WeightLayout {
  const offsets = new Map<Buffer, number>();
  const pool = new TensorPool();
  const placed = new Map<Tensor, WeightLayout['tensors'][number]>();
  let bytes = 0;
  for (const buffer of buffers) {
    const { constant } = buffer;
    if (!constant) continue;
    const tensor = pool.first(constant.reshape([constant.size]));
    const { offset } = getOrInsert(placed, tensor, () => ({ offset: bytes, tensor, dims: constant.dims }));
    bytes = Math.max(bytes, offset + aligned(tensor.byteLength));
    offsets.set(buffer, offset);
  }
  return { offsets, tensors: [...placed.values()], bytes };
}

/** The largest go first. What they are made from then lies beside little else, since untouched pages cost nothing. */
export const weightWriter =
  ({ tensors }: WeightLayout): WeightWriter =>
  (segment) => {
    for (const { offset, tensor } of tensors.toSorted((a, b) => b.tensor.byteLength - a.tensor.byteLength))
      tensor.writeTo(segment.subarray(offset, offset + tensor.byteLength));
  };

export function joinWeights(layout: WeightLayout): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(layout.bytes);
  weightWriter(layout)(joined);
  return joined;
}

/** Gives each buffer of a fixed size the lowest offset that is free throughout its life. */
export function placeFixed(buffers: readonly LiveBuffer[]): { offsets: Map<Buffer, number>; bytes: number } {
  const offsets = new Map<Buffer, number>();
  let living: { readonly from: number; readonly to: number; readonly end: number }[] = [];
  let bytes = 0;
  for (const { buffer, shape, start, end } of buffers.toSorted((a, b) => a.start - b.start)) {
    const size = aligned(product(staticShape(shape) ?? []) * bytesPerElement(buffer.dtype));
    living = living.filter((other) => other.end >= start).sort((a, b) => a.from - b.from);
    const from = living.reduce((free, other) => (free + size <= other.from ? free : Math.max(free, other.to)), 0);
    living.push({ from, to: from + size, end });
    offsets.set(buffer, from);
    bytes = Math.max(bytes, from + size);
  }
  if (bytes > MAX_ARENA_BYTES)
    fail('limit', `the model's tensors need ${bytes} bytes, and compiled code can address 2 GiB`);
  return { offsets, bytes };
}

/** Groups the buffers whose sizes await the inputs into slots, each of which holds one at a time. */
export function shareSlots(buffers: readonly LiveBuffer[]): LiveBuffer[][] {
  const slots: { buffers: LiveBuffer[]; size: number; end: number }[] = [];
  for (const live of buffers.toSorted((a, b) => a.start - b.start)) {
    const size = estimate(dim.product(live.shape)) * bytesPerElement(live.dtype);
    const free = slots.filter((slot) => slot.end < live.start);
    const [closest] = free.sort((a, b) => Math.abs(a.size - size) - Math.abs(b.size - size));
    if (!closest) slots.push({ buffers: [live], size, end: live.end });
    else
      Object.assign(closest, {
        buffers: [...closest.buffers, live],
        size: Math.max(closest.size, size),
        end: live.end,
      });
  }
  return slots.map((slot) => slot.buffers);
}

type Sized = Pick<LiveBuffer, 'dtype' | 'shape'>;

/** What the largest of them takes, in float64. Of those with the same open sizes, only one can be that. */
export function bytesOfSlot(slot: readonly Sized[]): e.Expr {
  const largest = new Map<string, { readonly unit: number; readonly open: Shape }>();
  for (const { dtype, shape } of slot) {
    const open = shape.filter((extent) => typeof extent !== 'number');
    const unit = product([bytesPerElement(dtype), ...shape.filter((extent) => typeof extent === 'number')]);
    const key = open.map(dim.keyOf).sort().join();
    if (unit >= (largest.get(key)?.unit ?? -Infinity)) largest.set(key, { unit, open });
  }
  return [...largest.values()].map(({ unit, open }) => bytesFor(unit, open)).reduce(e.max);
}

/** Lays slots out one after another from `start`, and returns where each begins and where the last ends. */
export function layOutSlots(code: Code, slots: readonly (readonly Sized[])[], start: Dim): Dim[] {
  const bounds = [start];
  for (const [i, slot] of slots.entries())
    bounds.push(code.symbol(asAddress(e.add(e.cast(e.size(bounds[i]), 'float64'), bytesOfSlot(slot)))));
  return bounds;
}

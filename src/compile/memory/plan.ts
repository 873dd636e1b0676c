// Lays out the weights, and the one arena: buffers whose lifetimes do not meet share its bytes.
import { getOrInsert, product } from '../../base/arrays.ts';
import { bytesPerElement } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type Shape, staticShape } from '../../ir/types.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { ALIGNMENT, MAX_ARENA_BYTES } from './buffers.ts';
import type { Lifetime } from './live-ranges.ts';
import { estimate } from './view.ts';

export interface Tenant extends Lifetime {
  readonly buffer: Buffer;
  readonly shape: Shape;
}

export const aligned = (bytes: number): number => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;

export interface WeightLayout {
  readonly offsets: ReadonlyMap<Buffer, number>;
  /** Each is flat, and `dims` is the shape that it had. */
  readonly tensors: readonly { readonly offset: number; readonly tensor: Tensor; readonly dims: readonly number[] }[];
  readonly bytes: number;
}

export function layOutWeights(buffers: Iterable<Buffer>): WeightLayout {
  const offsets = new Map<Buffer, number>();
  const tensors: WeightLayout['tensors'][number][] = [];
  const alike = new Map<string, typeof tensors>();
  let bytes = 0;
  for (const buffer of buffers) {
    if (!buffer.constant) continue;
    const tensor = buffer.constant.reshape([buffer.constant.size]);
    const candidates = getOrInsert(alike, `${tensor.dtype},${tensor.size},${tensor.data[tensor.size >> 1]}`, () => []);
    let entry = candidates.find((other) => other.tensor.equals(tensor));
    if (!entry) {
      entry = { offset: bytes, tensor, dims: buffer.constant.dims };
      tensors.push(entry);
      candidates.push(entry);
      bytes += aligned(tensor.byteLength);
    }
    offsets.set(buffer, entry.offset);
  }
  return { offsets, tensors, bytes };
}

export function joinWeights({ tensors, bytes }: WeightLayout): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(bytes);
  for (const { offset, tensor } of tensors) joined.set(tensor.bytes(), offset);
  return joined;
}

/** Gives each buffer of a fixed size the lowest offset that is free throughout its life. */
export function placeFixed(tenants: readonly Tenant[]): { offsets: Map<Buffer, number>; bytes: number } {
  const offsets = new Map<Buffer, number>();
  let living: { readonly from: number; readonly to: number; readonly end: number }[] = [];
  let bytes = 0;
  for (const { buffer, shape, start, end } of tenants.toSorted((a, b) => a.start - b.start)) {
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
export function shareSlots(tenants: readonly Tenant[]): Tenant[][] {
  const slots: { tenants: Tenant[]; size: number; end: number }[] = [];
  for (const tenant of tenants.toSorted((a, b) => a.start - b.start)) {
    const size = estimate(dim.product(tenant.shape)) * bytesPerElement(tenant.buffer.dtype);
    const free = slots.filter((slot) => slot.end < tenant.start);
    const [closest] = free.sort((a, b) => Math.abs(a.size - size) - Math.abs(b.size - size));
    if (!closest) slots.push({ tenants: [tenant], size, end: tenant.end });
    else
      Object.assign(closest, {
        tenants: [...closest.tenants, tenant],
        size: Math.max(closest.size, size),
        end: tenant.end,
      });
  }
  return slots.map((slot) => slot.tenants);
}

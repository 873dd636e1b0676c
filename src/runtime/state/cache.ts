// Tensors that stay in a compiled model's memory from one call to the next.
//
// A key-value cache only ever grows at the end of one axis. So the tensors that a decoder's steps give are all the
// start of one cache, and each stays good while later steps add to it:
//
//   cache     ▓▓▓▓▓▓▓▓▓░░░░░    filled, and room to spare, in each row
//   step 1    ▓▓▓▓▓▓▓           a `Held` is a cache, and how much of it counts
//   step 2    ▓▓▓▓▓▓▓▓
//   step 3    ▓▓▓▓▓▓▓▓▓         only the latest can be added to. Any other is copied first.
import type { DType } from '../../base/dtype.ts';
import type { Instance } from '../instance.ts';
import type { CacheLayout, Port } from '../manifest.ts';
import type { HeldTensor } from '../runner.ts';
import { elementsOf, type InputTensor, type NumericTensor, sizeOf, zeros } from '../tensors.ts';

/** Where a cache lies in an instance's state segment. */
export interface Place {
  readonly instance: Instance;
  readonly address: number;
  readonly bytes: number;
  /** With the room to spare. */
  readonly dims: readonly number[];
}

/** From this many elements on, a tensor is worth the trouble of not copying it. */
export const LARGE = 2 ** 12;

/** The dims that a cache has after the call that is prepared, with `room` times that length. */
export function grownDims({ header }: Instance, layout: CacheLayout, dims: readonly number[], room: number): number[] {
  const length = Math.max(header[layout.lengthCell], dims[layout.axis]);
  return dims.map((size, axis) => (axis === layout.axis ? Math.ceil(length * room) : size));
}

/** A view costs as much as copying this many elements one by one. */
const SHORT_ROW = 32;

/** Copies the start of one tensor to the start of another. Their dims and `dims` differ on one axis at most. */
export function copyStart(source: InputTensor, target: InputTensor, dims: readonly number[]): void {
  const differing = dims.findIndex((size, i) => size !== source.dims[i] || size !== target.dims[i]);
  const axis = Math.max(differing, 0);
  const length = sizeOf(dims, axis);
  const from = elementsOf(source);
  const to = elementsOf(target);
  for (let row = sizeOf(dims, 0, axis); length > 0 && row-- > 0; ) {
    const read = row * sizeOf(source.dims, axis);
    const write = row * sizeOf(target.dims, axis);
    if (length > SHORT_ROW) to.set(from.subarray(read, read + length), write);
    else for (let i = 0; i < length; i++) to[write + i] = from[read + i];
  }
}

export class Cache {
  readonly port: Port;
  /** Of what is filled. */
  dims: readonly number[];
  /** That much, in JavaScript. A cache has this, or a place, or both. */
  outside: InputTensor | undefined;
  place: Place | undefined;
  /** How many `Held`s may still read it. */
  readers = 0;
  wasEvicted = false;

  constructor(port: Port, tensor: InputTensor) {
    this.port = port;
    this.dims = [...tensor.dims];
    this.outside = tensor;
  }

  /** As it lies, with any room to spare. It is good until the memory next grows. */
  get whole(): InputTensor {
    return this.place ? tensorIn(this.port, this.place) : (this.outside as InputTensor);
  }

  /** A copy of its start. */
  read(dims: readonly number[]): NumericTensor {
    const copy = zeros(this.port, dims);
    copyStart(this.whole, copy, dims);
    return copy;
  }

  moveTo(place: Place): void {
    copyStart(this.whole, tensorIn(this.port, place), this.dims);
    this.place = place;
  }

  evict(): void {
    if (this.readers > 0) this.outside ??= this.read(this.dims);
    this.place = undefined;
    this.wasEvicted = true;
  }
}

const tensorIn = (port: Port, { instance, address, dims }: Place): InputTensor => ({
  data: instance.viewAt(port, address, sizeOf(dims)),
  dims,
});

export class Held implements HeldTensor {
  readonly type: DType;
  readonly dims: readonly number[];
  readonly cache: Cache;
  readonly #data: InputTensor['data'] | undefined;

  /** It is all that the cache holds now. */
  constructor(cache: Cache) {
    this.type = cache.port.type;
    this.dims = cache.dims;
    this.cache = cache;
    this.#data = cache.outside?.data;
    cache.readers++;
  }

  get data(): InputTensor['data'] {
    return this.#data ?? this.cache.read(this.dims).data;
  }

  release(): void {
    this.cache.readers--;
  }
}

// The state segment of an instance, which all its streams share.
//
// A stream is never closed, and the collector cannot free part of a WebAssembly memory. So the segment is a cache.
// Blocks are placed one after another, and when there are too many, all are evicted to JavaScript. Those of a stream
// that is still in use come back with its next step, and the others go with their streams.
import { aligned, type StateCells } from '../header.ts';
import type { Instance } from '../instance.ts';
import { copyOf, type NumericTensor, sizeOf } from '../tensors.ts';

/** The segment passes this only where one call needs more. */
const MAX_SEGMENT_BYTES = 2 ** 25;
const MAX_BLOCKS = 4096;
/** A state that grows gets room to, so that it moves ever more rarely. */
const GROWTH = 1.5;

/** One version of a state. */
export class Block {
  /** Its place in the segment, if it has one. */
  place: { readonly base: number; readonly bytes: number } | undefined;
  /** Whether its tensors lie in that place, at `addresses`. Otherwise they are `evicted`, or it is not in use. */
  isResident = false;
  readonly addresses: number[] = [];
  readonly dims: number[][] = [];
  evicted: NumericTensor[] = [];
}

const hasRoom = ({ place }: Block, bytes: number): boolean => place !== undefined && place.bytes >= bytes;

export class StateSegment {
  readonly #instance: Instance;
  readonly #cells: StateCells;
  readonly #blocks = new Set<Block>();
  #used = 0;

  constructor(instance: Instance) {
    this.#instance = instance;
    this.#cells = instance.manifest.stateCells as StateCells;
  }

  /** Prepares the instance for a call that reads one block and writes the other. `current` may be evicted on the way. */
  bind(current: Block, next: Block): void {
    const instance = this.#instance;
    const cells = this.#cells;
    instance.prepare();
    const read = instance.header[cells.current.bytes];
    const written = instance.header[cells.next.bytes];
    next.isResident = false;
    if (!hasRoom(current, read) || !hasRoom(next, written)) this.#makeRoom(current, read, next, written);
    instance.header[cells.current.base] = current.place?.base ?? 0;
    instance.header[cells.next.base] = next.place?.base ?? 0;
  }

  /** Copies of a block's tensors, wherever they lie. They take the memory of any `spares` that fit. */
  copy({ isResident, evicted, addresses, dims }: Block, spares: readonly NumericTensor[]): NumericTensor[] {
    const { inputs, states = [] } = this.#instance.manifest;
    return states.map(({ input }, i) => {
      const port = inputs[input];
      const data = isResident ? this.#instance.viewAt(port, addresses[i], sizeOf(dims[i])) : evicted[i].data;
      return copyOf(port, { data, dims: dims[i] }, spares[i]);
    });
  }

  evictAll(): void {
    for (const block of this.#blocks) {
      if (block.isResident) block.evicted = this.copy(block, block.evicted);
      block.isResident = false;
      block.place = undefined;
    }
    this.#blocks.clear();
    this.#used = 0;
  }

  #makeRoom(current: Block, read: number, next: Block, written: number): void {
    const bytes = written > read ? aligned(written * GROWTH) : read;
    if (this.#used + 2 * bytes > MAX_SEGMENT_BYTES || this.#blocks.size >= MAX_BLOCKS) this.evictAll();
    if (!hasRoom(current, read)) this.#place(current, bytes);
    if (!hasRoom(next, written)) this.#place(next, bytes);
  }

  #place(block: Block, bytes: number): void {
    this.#instance.extendSegment(this.#cells.segmentBytes, this.#used + bytes);
    block.place = { base: this.#used, bytes };
    this.#blocks.add(block);
    this.#used += bytes;
  }
}

// A started program and its memory. A call takes four steps: `accept`, `prepare`, `execute`, and reading the results.
import type { TypedArray } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { aliasOf, bindShape, checkTensor } from './feeds.ts';
import { CELLS, TOP_BIT } from './header.ts';
import type { Manifest, Port, PortLayout } from './manifest.ts';
import { arrayOf, elementsOf, formatDims, type Inputs, type InputTensor, sameDims, sizeOf } from './tensors.ts';

export interface Borrower {
  /** In the next `run`, an input whose address is `~i` lies in the array at `i`. */
  borrow(arrays: readonly unknown[]): void;
  /** Memory that has not been cleared. */
  allocate(bytes: number): ArrayBufferLike;
}

/** Makes one of the calls of a model with strings. It takes and gives int32, and gives NaN where it fails. */
export type RuntimeCallback = (index: number, first: number, second: number, third: number) => number;

/** What a target makes of a program. */
export interface Engine {
  readonly memory: { readonly buffer: ArrayBufferLike };
  prepare(): void;
  /** True where it has moved to another memory instead, and must be given its inputs and run again. */
  run(callback?: RuntimeCallback): boolean | undefined;
  /** Present where it can work in its caller's arrays. */
  readonly borrower?: Borrower;
  dispose?(): void;
  /** It runs before this settles too, but more slowly. */
  readonly ready?: Promise<unknown>;
}

/** A port, and what it holds in the present call. */
export interface Slot {
  readonly port: PortLayout;
  readonly alias: string;
  dims: number[];
  fed: InputTensor | undefined;
  /** Its elements in the memory, kept for as long as they stay at `address`. */
  view: TypedArray | undefined;
  address: number;
}

const slotFor = (port: PortLayout): Slot => ({
  port,
  alias: aliasOf(port.name),
  dims: [],
  fed: undefined,
  view: undefined,
  address: 0,
});

export class Instance {
  readonly manifest: Manifest;
  readonly inputs: readonly Slot[];
  readonly outputs: readonly Slot[];
  header: Int32Array = new Int32Array();
  /** Whether the arena is laid out for the inputs' dims. */
  prepared = false;
  /** Absent once it is disposed of. */
  engine: Engine | undefined;
  #buffer: ArrayBufferLike | undefined;
  #isShared = false;

  constructor(manifest: Manifest, engine: Engine) {
    this.manifest = manifest;
    this.inputs = manifest.inputs.map(slotFor);
    this.outputs = manifest.outputs.map(slotFor);
    this.engine = engine;
    this.#followMemory();
  }

  /** Checks the feeds of some inputs, but for their shapes, which `prepare` checks when they change. */
  accept(feeds: Inputs, slots: readonly Slot[]): void {
    if (!this.engine) fail('usage', 'the model has been disposed');
    for (let i = 0; i < slots.length; i++) {
      const slot = slots[i];
      slot.fed = checkTensor(slot.port, feeds?.[slot.port.name] ?? feeds?.[slot.alias]);
      this.reshape(slot, slot.fed.dims);
    }
  }

  reshape(input: Slot, dims: readonly number[]): void {
    if (sameDims(input.dims, dims)) return;
    input.dims = [...dims];
    this.prepared = false;
  }

  prepare(): void {
    if (!this.prepared) this.#layOut();
  }

  /** Makes the state segment this long, by the cell for its length. That moves the arena, which is empty between calls. */
  extendSegment(cell: number, bytes: number): void {
    const before = this.header[cell];
    if (bytes <= before) return;
    // The program refuses this much, where a larger number would wrap around.
    this.header[cell] = Math.min(bytes, 2 ** 31 - 1);
    this.prepared = false;
    try {
      this.prepare();
    } catch (error) {
      this.header[cell] = before;
      throw error;
    }
  }

  /** Copies in what some inputs were fed, and runs the program. */
  execute(slots: readonly Slot[]): void {
    for (let i = 0; i < slots.length; i++) this.write(slots[i], slots[i].fed as InputTensor);
    let moved: boolean | undefined;
    try {
      moved = this.engine?.run();
    } catch (trap) {
      fail('runtime', this.#explain(trap));
    }
    // Asking for the buffer is slow. Unless it is shared, it can have changed only if the header is now empty.
    if (this.#isShared || this.header.length === 0) this.#followMemory();
    if (moved) this.execute(slots);
  }

  write(input: Slot, tensor: InputTensor): void {
    (this.viewOf(input) as Float32Array).set(elementsOf(tensor));
  }

  /** Reads the dims of an output into an array. */
  readDims(port: PortLayout, dims: number[]): number[] {
    for (let axis = 0; axis < port.dims.length; axis++) dims[axis] = this.header[port.cell + 1 + axis];
    return dims;
  }

  addressOf({ cell, baseCell }: PortLayout): number {
    return this.header[cell] + (baseCell ? this.header[baseCell] : 0);
  }

  viewAt(port: Port, address: number, size: number): TypedArray {
    return new (arrayOf(port))(this.header.buffer, size && this.header.byteOffset + address, size);
  }

  viewOf(slot: Slot): TypedArray {
    const address = this.addressOf(slot.port);
    const size = sizeOf(slot.dims);
    if (slot.address !== address || slot.view?.length !== size) slot.view = this.viewAt(slot.port, address, size);
    slot.address = address;
    return slot.view;
  }

  dispose(): void {
    this.engine?.dispose?.();
    this.engine = undefined;
    this.#followMemory();
    for (const slot of this.inputs) slot.fed = undefined;
  }

  #layOut(): void {
    const sizes = new Map<number, number>();
    for (const { port, dims } of this.inputs) bindShape(port, dims, port.sizeCells ?? [], sizes);
    for (const [cell, size] of sizes) this.header[cell] = size;
    this.header[CELLS.entropy] = Math.random() * 2 ** 32;
    try {
      this.engine?.prepare();
    } catch (trap) {
      const shapes = this.inputs.map(({ port, dims }) => `'${port.name}' is ${formatDims(dims)}`);
      fail('invalid-input', `the inputs' shapes do not fit the model (${shapes.join(', ')}): ${this.#explain(trap)}`);
    }
    this.#followMemory();
    this.prepared = true;
  }

  #explain(trap: unknown): string {
    this.#followMemory();
    const message = this.manifest.messages[this.header[CELLS.trap] - 1];
    const index = this.header[CELLS.badIndex];
    this.header[CELLS.trap] = 0;
    this.header[CELLS.badIndex] = 0;
    return (message ?? String(trap)) + (index ? `: ${index ^ TOP_BIT}` : '');
  }

  /** Growing a memory empties every view of it, or leaves them short where it is shared. */
  #followMemory(): void {
    const buffer = this.engine?.memory.buffer;
    if (buffer === this.#buffer) return;
    this.#buffer = buffer;
    this.#isShared = !(buffer instanceof ArrayBuffer);
    this.header = buffer ? new Int32Array(buffer, this.manifest.headerStart) : new Int32Array();
    for (const slot of [...this.inputs, ...this.outputs]) slot.view = undefined;
  }
}

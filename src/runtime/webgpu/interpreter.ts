// Interprets a plan. It keeps the header and the registers, and knows which buffer each address of the arena lies in.
import { fail } from '../../base/errors.ts';
import { CELLS } from '../header.ts';
import type { Engine } from '../instance.ts';
import { arrayOf } from '../tensors.ts';
import type { Gpu, Span } from './device.ts';
import type { Operand, Plan, Step, Steps } from './plan.ts';
import { applyPrimitive, parseScalar, type Scalar } from './scalars.ts';

/** It stops where it needs some bytes of the device, and goes on once it is given them. */
type Execution = Generator<Span, boolean, ArrayBuffer>;

/** A read takes its neighbours along, which are often wanted next. */
const WINDOW = 1024;

export class Interpreter implements Engine {
  readonly memory: { readonly buffer: ArrayBuffer };
  readonly #plan: Plan;
  readonly #gpu: Gpu;
  readonly #weights: readonly GPUBuffer[];
  readonly #messages: readonly string[];
  readonly #header: Int32Array;
  /** Where each region starts, and then where the last ends. */
  readonly #bounds: number[];
  /** How many of those `prepare` has laid out. */
  #prepared = 1;
  readonly #registers = new Map<number, Scalar>();
  /** What the host knows of some buffers: their bytes from an offset on. */
  readonly #known = new Map<GPUBuffer, readonly [offset: number, bytes: ArrayBufferLike]>();

  constructor(plan: Plan, gpu: Gpu, weights: readonly GPUBuffer[], messages: readonly string[]) {
    this.memory = { buffer: new ArrayBuffer(plan.headerBytes) };
    this.#plan = plan;
    this.#gpu = gpu;
    this.#weights = weights;
    this.#messages = messages;
    this.#header = new Int32Array(this.memory.buffer);
    this.#bounds = [plan.headerBytes];
  }

  /** It only does arithmetic on sizes. A region gets its buffer when it is first used. */
  prepare(): void {
    this.#bounds.length = 1;
    this.#registers.clear();
    this.#execute(this.#plan.prepare).next();
    this.#prepared = this.#bounds.length;
  }

  /** An engine's own way is to run at once, which this cannot. */
  run(): never {
    return fail('internal', 'a GPU runs asynchronously');
  }

  /** Before the inputs are written. */
  begin(): void {
    this.#bounds.length = this.#prepared;
    this.#registers.clear();
    this.#known.clear();
    this.#gpu.upload(this.#gpu.status, new Uint8Array(4));
  }

  /** The bytes of the arena from an address on. */
  spanAt(address: number, bytes: number): Span {
    const region = this.#bounds.findLastIndex((start) => start <= address);
    const [start, end] = this.#bounds.slice(region);
    return [this.#gpu.named(`region ${region}`, end - start), address - start, bytes];
  }

  /** The address is that of a region. */
  write(address: number, bytes: Uint8Array): void {
    const [buffer] = this.spanAt(address, 0);
    this.#gpu.upload(buffer, bytes);
    this.#known.set(buffer, [0, new Uint8Array(bytes.subarray(0, WINDOW)).buffer]);
  }

  /** Records the whole program, and waits only where it needs the data. */
  async record(): Promise<void> {
    const execution = this.#execute(this.#plan.run);
    const advance = (bytes?: ArrayBuffer) => this.#gpu.watch(() => execution.next(bytes as ArrayBuffer));
    try {
      for (let next = advance(); !next.done; next = advance((await this.read([next.value]))[0]));
    } catch (error) {
      // A kernel's trap came first.
      await this.read([]);
      throw error;
    }
  }

  /** It fails where a kernel has trapped. */
  async read(spans: readonly Span[]): Promise<ArrayBuffer[]> {
    const traps = this.#plan.shaders.some((shader) => shader.traps);
    const results = await this.#gpu.read(traps ? [...spans, [this.#gpu.status, 0, 4]] : spans);
    const [status] = traps ? new Int32Array(results[spans.length]) : [0];
    if (status) this.#trap(~status);
    return results;
  }

  #trap(message: number): never {
    return fail('runtime', this.#messages[message - 1]);
  }

  readonly #value = (operand: Operand): Scalar =>
    typeof operand === 'number' ? operand : (this.#registers.get(operand[0]) ?? 0);

  readonly #number = (operand: Operand): number => this.#value(operand) as number;

  /** Gives false where an `unless` has ended it. */
  *#execute(steps: Steps): Execution {
    const registers = this.#registers;
    for (const step of steps) {
      if (step[0] === 'unless') {
        if (!this.#value(step[1])) return false;
      } else if (step[0] === 'if') {
        yield* this.#execute(this.#value(step[1]) ? step[2] : step[3]);
      } else if (step[0] === 'loop') {
        while (yield* this.#execute(step[1]));
      } else if (step[0] === 'repeat') {
        for (let i = 0, count = this.#number(step[2]); i < count; i++) {
          registers.set(step[1], i);
          yield* this.#execute(step[3]);
        }
      } else if (step[0] === 'read') {
        const [, to, type, isWeights, address, offset] = step;
        registers.set(to, yield* this.#element(type, isWeights, this.#number(address) + this.#number(offset)));
      } else {
        this.#take(step);
      }
    }
    return true;
  }

  #take(step: Step): unknown {
    const registers = this.#registers;
    switch (step[0]) {
      case 'copy':
        return registers.set(step[1], this.#value(step[2]));
      case 'parse':
        return registers.set(step[1], parseScalar(step[2], step[3]));
      case 'apply':
        return registers.set(step[1], applyPrimitive(step[2], step[3], step[4], step[5].map(this.#value)));
      case 'get':
        return registers.set(step[1], this.#header[step[2]]);
      case 'put':
        return this.#header.set([this.#number(step[2])], step[1]);
      case 'require':
        if (this.#value(step[1])) return;
        this.#header[CELLS.trap] = step[2];
        return this.#trap(step[2]);
      case 'extend':
        return this.#bounds.push(this.#number(step[1]));
      case 'dispatch':
        return this.#dispatch(step[1], this.#number(step[2]), step[3], step[4]);
    }
  }

  *#element(array: string, isWeights: number, address: number): Generator<Span, Scalar, ArrayBuffer> {
    const { chunks } = this.#plan;
    const chunk = chunks.findLastIndex((start) => start <= address);
    const [buffer, offset] = isWeights ? [this.#weights[chunk], address - chunks[chunk]] : this.spanAt(address, 0);
    let [first, bytes] = this.#known.get(buffer) ?? [0, new ArrayBuffer(0)];
    if (offset < first || offset >= first + bytes.byteLength) {
      first = offset - (offset % WINDOW);
      bytes = yield [buffer, first, Math.min(WINDOW, buffer.size - first)];
      this.#known.set(buffer, [first, bytes]);
    }
    return new (arrayOf({ array }))(bytes, offset - first, 1)[0];
  }

  #dispatch(shader: number, groups: number, bindings: readonly (readonly Operand[])[], args: readonly Operand[]): void {
    if (groups <= 0) return;
    const starts: number[] = [];
    const buffers = bindings.map((addresses, i) => {
      const parts = addresses.map((address) => this.#bufferAt(this.#number(address), i));
      if (this.#plan.shaders[shader].writes[i]) this.#known.delete(parts[0]);
      return parts.length === 1 ? parts[0] : this.#join(parts, starts);
    });
    this.#gpu.dispatch(shader, groups, buffers, [...starts, ...args.map(this.#number)]);
  }

  /** A tensor with no elements may have no region. Each binding has a stand-in of its own for that. */
  #bufferAt(address: number, binding: number): GPUBuffer {
    const weights = address < 0 ? this.#weights[~address] : undefined;
    return weights ?? (address > 0 ? this.spanAt(address, 0)[0] : this.#gpu.named(`empty ${binding}`, 0));
  }

  /** For a kernel that reads more buffers than can be bound. */
  #join(parts: readonly GPUBuffer[], starts: number[]): GPUBuffer {
    const total = parts.reduce((start, { size }) => starts.push(start) && start + size, 0);
    const joined = this.#gpu.named('joined', total);
    for (const [i, part] of parts.entries()) this.#gpu.transfer([part, 0, part.size], joined, starts[i]);
    return joined;
  }
}

// How threads share a kernel. The caller posts it in a mailbox, and then claims parts like any worker, so a
// model runs all the same where workers are late, busy or not allowed.

import { MAX_PARAMETERS } from '../../compile/cpu/procedures.ts';
import { aligned } from '../../runtime/header.ts';
import { Assembler } from './assembler.ts';
import type { WasmFunction } from './encoding.ts';

/** Offsets in the mailbox. The two counters have a cache line each. */
const UNCLAIMED = 0;
const UNFINISHED = 64;
const KERNEL = 128;
const ARGUMENTS = 132;
export const MAILBOX_BYTES = aligned(ARGUMENTS + 4 * MAX_PARAMETERS);

const WORD_ALIGNMENT = 2;
/** In place of a count of unclaimed parts, it stops the workers. */
const STOPPED = -1;
/** About a tenth of a millisecond, which covers the gaps between the shared kernels of one call. */
const SPINS_BEFORE_SLEEP = 200_000;
const FOREVER = -1;

export class Mailbox {
  readonly #address: number;
  readonly #functions: WasmFunction[];
  /** The index of the function that claims and runs parts until none is left. */
  readonly #takeParts: number;
  /** For each shared kernel's function, which of its arguments is the part. */
  readonly #kernels = new Map<number, number>();

  constructor(address: number, functions: WasmFunction[]) {
    this.#address = address;
    this.#functions = functions;
    this.#takeParts = functions.push({ name: 'takeParts', params: 0, locals: [], code: [] }) - 1;
  }

  /** Runs all the parts of a kernel. Each of `args` writes an argument, and the one for the part is absent. */
  post(asm: Assembler, kernel: number, args: readonly ((() => void) | undefined)[], parts: number): void {
    this.#kernels.set(kernel, args.indexOf(undefined));
    for (const [i, write] of args.entries()) if (write) this.#access(asm, 'i32.store', ARGUMENTS + 4 * i, write);
    this.#access(asm, 'i32.store', KERNEL, kernel);
    this.#access(asm, 'i32.store', UNFINISHED, parts);
    this.#announce(asm, parts);
    asm.emit('call', this.#takeParts);
    asm.structure('loop', () => {
      this.#access(asm, 'i32.atomic.load', UNFINISHED);
      asm.emit('br_if', 0);
    });
  }

  /** Adds the exports `work`, which a worker calls, and `stop`, which makes that return. */
  finish(): void {
    const written = (name: string, write: (asm: Assembler) => void): WasmFunction => {
      const asm = new Assembler();
      write(asm);
      return { ...asm.finish(0), name };
    };
    this.#functions[this.#takeParts] = written('takeParts', (asm) => this.#claimAndRun(asm));
    this.#functions.push(
      { ...written('work', (asm) => this.#work(asm)), exported: true },
      { ...written('stop', (asm) => this.#announce(asm, STOPPED)), exported: true },
    );
  }

  #access(asm: Assembler, instruction: string, offset: number, ...operands: (number | (() => void))[]): void {
    for (const operand of [this.#address, ...operands])
      typeof operand === 'number' ? asm.constant('i32', operand) : operand();
    asm.emit(instruction, WORD_ALIGNMENT, offset);
  }

  #announce(asm: Assembler, unclaimed: number): void {
    this.#access(asm, 'i32.atomic.store', UNCLAIMED, unclaimed);
    this.#access(asm, 'memory.atomic.notify', UNCLAIMED, FOREVER);
    asm.emit('drop');
  }

  #returnIf(asm: Assembler, comparison: string, bound: number): void {
    asm.constant('i32', bound);
    asm.emit(comparison);
    asm.structure('if', () => asm.emit('return'));
  }

  /** The mailbox is read only after a claim, which keeps the caller from posting anew. */
  #claimAndRun(asm: Assembler): void {
    const seen = asm.borrow('i32');
    const part = asm.borrow('i32');
    const get = (local: number) => () => asm.emit('local.get', local);
    asm.structure('loop', () => {
      this.#access(asm, 'i32.atomic.load', UNCLAIMED);
      asm.emit('local.tee', seen);
      asm.constant('i32', 1);
      asm.emit('i32.sub');
      asm.emit('local.tee', part);
      this.#returnIf(asm, 'i32.lt_s', 0);
      this.#access(asm, 'i32.atomic.rmw.cmpxchg', UNCLAIMED, get(seen), get(part));
      asm.emit('local.get', seen);
      asm.emit('i32.ne');
      asm.emit('br_if', 0);
      for (const [kernel, partAt] of this.#kernels) {
        this.#access(asm, 'i32.load', KERNEL);
        asm.constant('i32', kernel);
        asm.emit('i32.eq');
        asm.structure('if', () => {
          for (let i = 0; i < this.#functions[kernel].params; i++)
            i === partAt ? asm.emit('local.get', part) : this.#access(asm, 'i32.load', ARGUMENTS + 4 * i);
          asm.emit('call', kernel);
        });
      }
      this.#access(asm, 'i32.atomic.rmw.sub', UNFINISHED, 1);
      asm.emit('drop');
      asm.emit('br', 0);
    });
  }

  #work(asm: Assembler): void {
    const spins = asm.borrow('i32');
    asm.structure('loop', () => {
      asm.emit('call', this.#takeParts);
      this.#access(asm, 'i32.atomic.load', UNCLAIMED);
      this.#returnIf(asm, 'i32.eq', STOPPED);
      asm.constant('i32', SPINS_BEFORE_SLEEP);
      asm.emit('local.set', spins);
      asm.structure('loop', () => {
        this.#access(asm, 'i32.atomic.load', UNCLAIMED);
        asm.emit('br_if', 1);
        asm.emit('local.get', spins);
        asm.constant('i32', 1);
        asm.emit('i32.sub');
        asm.emit('local.tee', spins);
        asm.emit('br_if', 0);
      });
      this.#access(asm, 'memory.atomic.wait32', UNCLAIMED, 0, () => asm.constant('i64', FOREVER));
      asm.emit('drop');
      asm.emit('br', 0);
    });
  }
}

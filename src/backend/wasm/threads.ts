// How threads share a kernel. The caller posts it in a mailbox, and then claims parts like any worker, so a
// model runs all the same where workers are late, busy or not allowed.

import { sameItems } from '../../base/arrays.ts';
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

type Source = 'part' | 'thread' | 'mailbox';
type Writer = () => void;

export class Mailbox {
  readonly #address: number;
  readonly #functions: WasmFunction[];
  /** The index of the function that claims and runs parts until none is left. It takes the thread's index. */
  readonly #takeParts: number;
  /** The shared kernels, each as a function and where its arguments come from. The mailbox names one by its place here. */
  readonly #kernels: { readonly callee: number; readonly sources: readonly Source[] }[] = [];

  constructor(address: number, functions: WasmFunction[]) {
    this.#address = address;
    this.#functions = functions;
    this.#takeParts = functions.push({ name: 'takeParts', params: 1, locals: [], code: [] }) - 1;
  }

  /** Runs all the parts of a kernel. Each of `args` writes an argument, or names one that the threads fill in. */
  post(asm: Assembler, callee: number, args: readonly (Writer | 'part' | 'thread')[], parts: Writer): void {
    const sources = args.map((arg): Source => (typeof arg === 'string' ? arg : 'mailbox'));
    const known = this.#kernels.findIndex((kernel) => kernel.callee === callee && sameItems(kernel.sources, sources));
    for (const [i, arg] of args.entries())
      if (typeof arg !== 'string') this.#access(asm, 'i32.store', ARGUMENTS + 4 * i, arg);
    this.#access(asm, 'i32.store', KERNEL, known < 0 ? this.#kernels.push({ callee, sources }) - 1 : known);
    this.#access(asm, 'i32.store', UNFINISHED, parts);
    this.#announce(asm, parts);
    asm.constant('i32', 0);
    asm.emit('call', this.#takeParts);
    asm.structure('loop', () => {
      this.#access(asm, 'i32.atomic.load', UNFINISHED);
      asm.emit('br_if', 0);
    });
  }

  /** Adds the exports `work`, which a worker calls with its index, and `stop`, which makes that return. */
  finish(): void {
    const written = (name: string, write: (asm: Assembler, thread: number) => void): WasmFunction => {
      const asm = new Assembler();
      write(asm, asm.local('thread', 'i32'));
      return { ...asm.finish(1), name };
    };
    this.#functions[this.#takeParts] = written('takeParts', (asm, thread) => this.#claimAndRun(asm, thread));
    this.#functions.push(
      { ...written('work', (asm, thread) => this.#work(asm, thread)), exported: true },
      { ...written('stop', (asm) => this.#announce(asm, STOPPED)), exported: true },
    );
  }

  #access(asm: Assembler, instruction: string, offset: number, ...operands: (number | Writer)[]): void {
    for (const operand of [this.#address, ...operands])
      typeof operand === 'number' ? asm.constant('i32', operand) : operand();
    asm.emit(instruction, WORD_ALIGNMENT, offset);
  }

  #announce(asm: Assembler, unclaimed: number | Writer): void {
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
  #claimAndRun(asm: Assembler, thread: number): void {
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
      for (const [kernel, { callee, sources }] of this.#kernels.entries()) {
        this.#access(asm, 'i32.load', KERNEL);
        asm.constant('i32', kernel);
        asm.emit('i32.eq');
        asm.structure('if', () => {
          for (const [i, source] of sources.entries())
            if (source === 'mailbox') this.#access(asm, 'i32.load', ARGUMENTS + 4 * i);
            else asm.emit('local.get', source === 'part' ? part : thread);
          asm.emit('call', callee);
        });
      }
      this.#access(asm, 'i32.atomic.rmw.sub', UNFINISHED, 1);
      asm.emit('drop');
      asm.emit('br', 0);
    });
  }

  #work(asm: Assembler, thread: number): void {
    const spins = asm.borrow('i32');
    asm.structure('loop', () => {
      asm.emit('local.get', thread);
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

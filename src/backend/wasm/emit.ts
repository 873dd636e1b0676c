// A program of the loop IR as a WebAssembly module.

import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { cutIntoProcedures, isVariable, type Name } from '../../compile/cpu/procedures.ts';
import { MAX_ARENA_BYTES, OUT_OF_MEMORY } from '../../compile/memory/buffers.ts';
import { callsRuntime, mostThreads, type Program } from '../../compile/program.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, expressionsOf, fromPool, type Kernel, type Repeat, type Statement } from '../../loop-ir/code.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import { KernelMap } from '../../loop-ir/kernel-map.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { parametersOf } from '../../loop-ir/parameters.ts';
import { loadsOf } from '../../loop-ir/transform.ts';
import { CELLS } from '../../runtime/header.ts';
import type { Threading } from '../../runtime/load/workers.ts';
import { Assembler } from './assembler.ts';
import { asBulkMove, type BulkMove } from './bulk.ts';
import { guarded, type HighBytes, hasHighBytes } from './dots.ts';
import {
  type Bytes,
  encodeModule,
  type Global,
  limitsFrom,
  PAGE_BYTES,
  SHARED_LIMITS,
  UNSHARED_LIMITS,
  type WasmFunction,
} from './encoding.ts';
import { addressOf, ExpressionWriter, type Surroundings, valueType } from './expressions.ts';
import { SizeWriter } from './sizes.ts';
import { MAILBOX_BYTES, Mailbox } from './threads.ts';

/**
 * V8 has fifteen vector registers on x64, and does all the loads of a block before its arithmetic. So a tile needs
 * a register for each sum, each row, each vector and one product, and unrolling its loop would only spill.
 */
export const WASM_MACHINE: Machine = {
  lanes: 4,
  threads: 1,
  cacheBytes: 2 ** 19,
  // Four lanes decode more slowly than they read even the cache that the cores share.
  floatWeightBytes: 2 ** 22,
  maskedAccess: false,
  stridedAccess: false,
  laneSwaps: false,
  prefetches: false,
  tiles: [{ rows: 4, vectors: 2 }],
  byteTiles: [{ rows: 4, vectors: 2 }],
  byteActivations: 'uint8',
  vectorsFor: (rows) => Math.floor((14 - rows) / (rows + 1)),
};

export interface Features {
  /** Whether it may use relaxed SIMD. Nothing but the functions' code may differ by this. */
  readonly relaxed: boolean;
}

/** The sizes through which the arena of a model with threads goes, where its needs vary. Phones refuse the last. */
const ARENA_STEPS = [2 ** 28, 2 ** 30, MAX_ARENA_BYTES];
/** The room for state that a model with threads and fixed sizes starts with. */
const FIRST_STATE_BYTES = 2 ** 22;

const CLOCK: WasmFunction = { name: 'clock', params: 0, result: 'f64', locals: [], code: [], imported: true };
const RUNTIME: WasmFunction = { ...CLOCK, name: 'runtime', params: 4 };

/** Where a function finds its buffers, and the names that are not its own. */
interface Scope {
  readonly pointer: Surroundings['pointer'];
  readonly addresses: Program['addresses'];
  readonly globals: ReadonlyMap<Name, number>;
  /** It may be running on a worker, which must live on. So it leaves the trap to the caller. */
  readonly isPart?: boolean;
}

class ModuleWriter {
  readonly functions: WasmFunction[] = [];
  readonly globals: Global[] = [];
  /** Why the program may trap. It leaves an index into this, plus one, in the header's first cell. */
  readonly messages = new Map<string, number>();
  /** The weights come first in memory, so that the arena can grow. */
  readonly headerStart: number;
  readonly features: Features;
  readonly mailbox?: Mailbox;
  /** Whether an entry has extended the arena. */
  grows = false;
  readonly #kernels = new KernelMap<number>();
  readonly #byCode = new Map<string, number>();
  readonly #constants = new Map<string, number>();

  constructor(program: Program, features: Features) {
    const { profile, threads } = program;
    const weightBytes = program.weights.bytes;
    this.features = features;
    // Imports come first.
    if (profile) this.functions.push(CLOCK);
    if (callsRuntime(program)) this.functions.push(RUNTIME);
    this.mailbox = threads.count === 1 ? undefined : new Mailbox(weightBytes, this.functions);
    this.headerStart = weightBytes + (this.mailbox ? MAILBOX_BYTES : 0);
  }

  /** The index of a function for a kernel. Kernels that come out alike share one. */
  kernel(kernel: Kernel): number {
    return this.#kernels.getOrInsert(kernel, () => this.#print(kernel));
  }

  #print(kernel: Kernel): number {
    const { template, body, parts } = kernel;
    const { buffers, sizes } = parametersOf(kernel);
    const pointers = new Map(buffers.map((buffer) => [buffer, dim.fresh()]));
    const pointer = (buffer: Buffer) => pointers.get(buffer) ?? 0;
    const params = [...pointers.values(), ...sizes];
    const scope = { pointer, addresses: new Map(), globals: new Map(), isPart: parts !== undefined };
    const written = (highBytes?: HighBytes) => new FunctionWriter(this, scope, highBytes).finish(params, body);
    const anywhere = this.#shared(template, written());
    if (!this.features.relaxed || !hasHighBytes(body)) return anywhere;
    const onArm = this.#shared(template, guarded(written('signed'), 'signed', anywhere));
    return this.#shared(template, guarded(written('unsigned'), 'unsigned', onArm));
  }

  #shared(stem: string, written: Omit<WasmFunction, 'name'>): number {
    return getOrInsert(
      this.#byCode,
      `${written.params};${written.locals};${written.code}`,
      () => this.functions.push({ ...written, name: `${stem}${this.functions.length}` }) - 1,
    );
  }

  globalFor(vector: Bytes): number {
    return getOrInsert(this.#constants, String(vector), () => this.globals.push({ vector }) - 1);
  }

  procedure(body: Block, scope: Scope): number {
    const written = new FunctionWriter(this, scope).finish([], body);
    return this.functions.push({ ...written, name: `procedure${this.functions.length}` }) - 1;
  }

  entry(name: string, block: Block, addresses: Program['addresses']): void {
    const pointer = (buffer: Buffer) => dim.add(buffer.address, buffer.constant ? 0 : this.headerStart);
    const entry = cutIntoProcedures(block, addresses);
    const declare = (global: Name) => this.globals.push(isVariable(global) ? valueType(global) : 'i32') - 1;
    const globals = new Map([...entry.globals].map((global) => [global, declare(global)]));
    const written = new FunctionWriter(this, { pointer, addresses, globals }).finish([], entry.body);
    this.functions.push({ ...written, name, exported: true });
  }
}

class FunctionWriter implements Surroundings {
  readonly pointer: Surroundings['pointer'];
  readonly relaxed: boolean;
  readonly highBytes?: HighBytes;
  readonly #module: ModuleWriter;
  readonly #scope: Scope;
  readonly #asm: Assembler;
  readonly #sizes: SizeWriter;
  #depth = 0;

  constructor(module: ModuleWriter, scope: Scope, highBytes: HighBytes = 'unknown') {
    this.#module = module;
    this.#scope = scope;
    this.pointer = scope.pointer;
    this.relaxed = module.features.relaxed;
    this.highBytes = this.relaxed ? highBytes : undefined;
    this.#asm = new Assembler(scope.globals);
    this.#sizes = new SizeWriter(this.#asm, scope.addresses);
  }

  finish(params: readonly Dim[], body: Block): Omit<WasmFunction, 'name'> {
    for (const param of params) this.#sizes.declare(param);
    this.#block(body);
    return this.#asm.finish(params.length);
  }

  imported(name: string): number {
    return this.#module.functions.findIndex((one) => one.name === name);
  }

  globalFor(vector: Bytes): number {
    return this.#module.globalFor(vector);
  }

  trap(message: string): void {
    const { messages, headerStart } = this.#module;
    this.#asm.constant('i32', headerStart);
    this.#asm.constant(
      'i32',
      getOrInsert(messages, message, () => messages.size + 1),
    );
    this.#asm.emit('i32.store', 0, 0);
    this.#asm.emit(this.#scope.isPart ? 'return' : 'unreachable');
  }

  #block(block: Block): void {
    for (const statement of block) {
      this.#statement(statement);
      this.#asm.release();
    }
  }

  #write(value: Expr): void {
    new ExpressionWriter(this.#asm, this.#sizes, this, [value]).write(value);
  }

  #statement(statement: Statement): void {
    const asm = this.#asm;
    switch (statement.kind) {
      case 'assign':
        this.#write(statement.value);
        return asm.access('set', statement.variable, valueType(statement.variable));
      case 'bind':
        this.#write(statement.value);
        this.#sizes.depths.set(statement.symbol, this.#depth);
        return asm.access('set', statement.symbol, 'i32');
      case 'store':
        return new ExpressionWriter(asm, this.#sizes, this, expressionsOf(statement)).store(
          statement.target,
          statement.value,
        );
      case 'repeat':
        return this.#loop(statement);
      case 'while':
        return asm.structure('loop', () => {
          this.#write(statement.condition);
          asm.structure('if', () => {
            this.#loopBody(statement.body);
            asm.emit('br', 1);
          });
        });
      case 'if':
        this.#write(statement.condition);
        return asm.structure('if', () => {
          this.#block(statement.body);
          if (statement.otherwise.length > 0) asm.emit('else');
          this.#block(statement.otherwise);
        });
      case 'trap':
        return this.trap(statement.message);
      case 'extend':
        return this.#extend(statement.value);
      case 'procedure':
        return asm.emit('call', this.#module.procedure(statement.body, this.#scope));
      case 'kernel':
        return this.#call(statement);
    }
  }

  #loopBody(body: Block): void {
    this.#depth++;
    this.#block(body);
    this.#depth--;
  }

  #loop(loop: Repeat): void {
    // Engines move shared memory a word at a time.
    const move = this.#module.mailbox ? undefined : asBulkMove(loop);
    if (move) this.#move(move);
    else this.#hoistAndRepeat(loop.counter, loop.count, loop.body);
  }

  /** An empty move may have an address outside the memory, which would trap. */
  #move({ to, from, bytes }: BulkMove): void {
    this.#sizes.write(bytes);
    this.#asm.structure('if', () => {
      for (const size of [addressOf(to, this), from ? addressOf(from, this) : 0, bytes]) this.#sizes.write(size);
      if (from) this.#asm.emit('memory.copy', 0, 0);
      else this.#asm.emit('memory.fill', 0);
    });
  }

  #hoistAndRepeat(counter: Dim, count: Dim, body: Block): void {
    const repeat = () => this.#repeat(counter, count, body);
    if (!body.every(({ kind }) => kind === 'assign' || kind === 'store')) return repeat();
    const loads = body.flatMap(expressionsOf).flatMap(loadsOf);
    this.#sizes.hoisting(
      loads.map((load) => addressOf(load, this)),
      counter,
      repeat,
    );
  }

  /** Tests at the bottom, so that a pass takes one branch. */
  #repeat(counter: Dim, count: Dim, body: Block): void {
    const asm = this.#asm;
    const limit = typeof count === 'number' ? undefined : asm.local(body, 'i32');
    this.#sizes.depths.set(counter, this.#depth + 1);
    const loop = () => {
      asm.constant('i32', 0);
      asm.access('set', counter, 'i32');
      asm.structure('loop', () => {
        this.#loopBody(body);
        this.#sizes.write(dim.add(counter, 1));
        asm.access('tee', counter, 'i32');
        if (limit === undefined) this.#sizes.write(count);
        else asm.emit('local.get', limit);
        asm.emit('i32.lt_s');
        asm.emit('br_if', 0);
      });
    };
    if (limit === undefined) {
      loop();
      return;
    }
    this.#sizes.write(count);
    asm.emit('local.tee', limit);
    asm.constant('i32', 0);
    asm.emit('i32.gt_s');
    asm.structure('if', loop);
  }

  #extend(bytes: Expr): void {
    const asm = this.#asm;
    const missing = asm.borrow('i32');
    this.#module.grows = true;
    this.#write(bytes);
    asm.constant('i32', this.#module.headerStart + PAGE_BYTES - 1);
    asm.emit('i32.add');
    asm.constant('i32', Math.log2(PAGE_BYTES));
    asm.emit('i32.shr_u');
    asm.emit('memory.size', 0);
    asm.emit('i32.sub');
    asm.emit('local.tee', missing);
    asm.constant('i32', 0);
    asm.emit('i32.gt_s');
    asm.structure('if', () => {
      asm.emit('local.get', missing);
      asm.emit('memory.grow', 0);
      asm.constant('i32', -1);
      asm.emit('i32.eq');
      asm.structure('if', () => this.trap(OUT_OF_MEMORY));
    });
  }

  #call(kernel: Kernel): void {
    const { buffers, sizes } = parametersOf(kernel);
    const index = this.#module.kernel(kernel);
    const args = [...buffers.map(this.pointer), ...(kernel.args ?? sizes)];
    const { parts } = kernel;
    const { mailbox, headerStart } = this.#module;
    const asm = this.#asm;
    const callAlone = () => {
      for (const arg of args) this.#sizes.write(fromPool(parts, arg) ? 0 : arg);
      asm.emit('call', index);
    };
    if (!parts || !mailbox) return callAlone();

    const writing = (size: Dim) => () => this.#sizes.write(size);
    const posted = args.map((arg) => fromPool(parts, arg) ?? writing(arg));
    const post = () => mailbox.post(asm, index, posted, writing(parts.count));
    if (typeof parts.count === 'number') post();
    else {
      this.#sizes.write(dim.sub(parts.count, 1));
      asm.structure('if', () => {
        post();
        asm.emit('else');
        callAlone();
      });
    }
    asm.constant('i32', headerStart);
    asm.emit('i32.load', 0, 4 * CELLS.trap);
    asm.structure('if', () => asm.emit('unreachable'));
  }
}

export interface WasmBuild {
  /** Exports `prepare` and `run`. The weights are to be copied to the start of its memory. */
  readonly wasm: Uint8Array<ArrayBuffer>;
  /** The pages that its memory starts with. */
  readonly pages: number;
  readonly threading?: Threading;
  readonly headerStart: number;
  readonly messages: readonly string[];
}

/** The sizes through which the memory of a model with threads goes, less its weights. */
function arenaSteps({ arenaBytes = 0, stateCells }: Program, grows: boolean): number[] {
  const from = (bytes: number) => ARENA_STEPS.filter((step) => step >= bytes);
  if (arenaBytes === 0 || grows) return from(arenaBytes);
  return stateCells ? [arenaBytes + FIRST_STATE_BYTES, ...from(arenaBytes + FIRST_STATE_BYTES)] : [arenaBytes];
}

export function emitWasm(program: Program, features: Features): WasmBuild {
  const { bytes } = program.weights;
  if (bytes > MAX_ARENA_BYTES)
    fail('limit', `the weights take ${bytes} bytes, and WebAssembly modules hold at most 2 GiB of them`);
  const module = new ModuleWriter(program, features);
  module.entry('prepare', program.prepare, program.addresses);
  module.grows = false;
  module.entry('run', program.run, program.addresses);
  module.mailbox?.finish();
  const { headerStart, functions, messages } = module;
  const pagesFor = (arenaBytes: number) => Math.ceil((headerStart + arenaBytes) / PAGE_BYTES);
  const pages = pagesFor(program.headerBytes);
  const encoded = encodeModule(functions, module.globals, module.mailbox ? SHARED_LIMITS : limitsFrom(pages));
  const threading = module.mailbox && {
    workers: mostThreads(program) - 1,
    threadsCell: program.threadsCell && headerStart / 4 + program.threadsCell,
    maxima: arenaSteps(program, module.grows).map(pagesFor),
    unshared: { at: encoded.limitsAt, limits: UNSHARED_LIMITS },
    full: { cell: headerStart / 4 + CELLS.trap, value: messages.get(OUT_OF_MEMORY) },
  };
  return {
    wasm: encoded.bytes,
    pages,
    threading,
    headerStart,
    messages: [...messages.keys()],
  };
}

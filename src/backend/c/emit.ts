// A program of the loop IR as C functions.
import { getOrInsert } from '../../base/arrays.ts';
import { cutIntoProcedures, isVariable, type Name } from '../../compile/cpu/procedures.ts';
import { OUT_OF_MEMORY } from '../../compile/memory/buffers.ts';
import type { Program } from '../../compile/program.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, expressionsOf, fromPool, type Kernel, type Statement } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { KernelMap } from '../../loop-ir/kernel-map.ts';
import { parametersOf } from '../../loop-ir/parameters.ts';
import { ExpressionWriter, type Scope, sizeText } from './expressions.ts';
import { Prelude } from './prelude.ts';
import { typeName } from './types.ts';

const pointerType = ({ dtype, constant }: Buffer): string => `${constant ? 'const ' : ''}${typeName(dtype)} *`;

interface Callee {
  readonly name: string;
  readonly mayFail: boolean;
}

/** Where a function finds its buffers, and the names that are not its own. */
interface Surroundings {
  /** A kernel's buffers are its parameters. */
  readonly buffers?: readonly Buffer[];
  readonly addresses: Program['addresses'];
  /** Their members in the struct that an entry shares with its procedures, whose type is `globalsType`. */
  readonly globals: ReadonlyMap<Name, string>;
  readonly globalsType?: string;
}

const typeOf = (name: Name): string => (isVariable(name) ? typeName(name.dtype, name.lanes) : 'size_t');

const MEMORY = `  const unsigned char *weights = host->weights;
  unsigned char *arena = host->arena;
  (void)weights, (void)arena;
`;

/** Writes a function that nothing inlines. `head` starts with the macro `KERNEL`. */
export type Definer = (head: string, body: string) => string;

class ProgramWriter {
  readonly prelude = new Prelude();
  readonly functions: string[] = [];
  /** Why the program may fail. A function returns an index into this, plus one. */
  readonly messages = new Map<string, number>();
  /** Whether `run` may need more of the arena than `prepare` asked for. */
  grows = false;
  readonly pointers: Program['pointers'];
  readonly #kernels = new KernelMap<Callee>();
  readonly #byText = new Map<string, Callee>();
  readonly #define: Definer;

  constructor(define: Definer, pointers: Program['pointers']) {
    this.pointers = pointers;
    this.#define = define;
  }

  failure(message: string): number {
    return getOrInsert(this.messages, message, () => this.messages.size + 1);
  }

  /** Kernels that come out alike share a function. One that threads share takes its arguments in an array. */
  kernel(kernel: Kernel): Callee {
    return this.#kernels.getOrInsert(kernel, () => this.#print(kernel));
  }

  #print(kernel: Kernel): Callee {
    const { template, body, parts } = kernel;
    const { buffers, sizes } = parametersOf(kernel);
    const writer = new FunctionWriter(this, { buffers, addresses: new Map(), globals: new Map() });
    const params = [
      ...buffers.map((buffer, i) => `${pointerType(buffer)}${buffer.constant ? 'restrict ' : ''}b${i}`),
      ...sizes.map((size) => `size_t ${writer.parameter(size)}`),
    ];
    const lines = writer.finish(body);
    const signature = `(${params.join(', ') || 'void'})`;
    const text = `{\n${lines}${writer.mayFail ? '  return 0;\n' : ''}}`;
    return getOrInsert(
      this.#byText,
      signature + text + (parts ? [parts.part, parts.thread].map((own) => sizes.indexOf(own)) : ''),
      () => {
        const callee = { name: `${template}${this.#byText.size}`, mayFail: writer.mayFail };
        this.functions.push(this.#define(`KERNEL ${writer.mayFail ? 'int' : 'void'} ${callee.name}${signature}`, text));
        if (parts) {
          const args = [
            ...buffers.map((buffer, i) => `(${pointerType(buffer)})args[${i}]`),
            ...sizes.map((size, i) => fromPool(parts, size) ?? `args[${buffers.length + i}]`),
          ];
          const call = `${callee.name}(${args.join(', ')})`;
          this.functions.push(`static int ${callee.name}Part(const uintptr_t *args, size_t part, size_t thread) {
  (void)thread;
  return ${writer.mayFail ? call : `${call}, 0`};
}`);
        }
        return callee;
      },
    );
  }

  /** Gives the call of it. */
  procedure(body: Block, around: Surroundings): string {
    const lines = new FunctionWriter(this, around).finish(body);
    const name = `procedure${this.functions.length}`;
    const { globalsType } = around;
    const head = `KERNEL int ${name}(Host *host${globalsType ? `, ${globalsType} *globals` : ''})`;
    this.functions.push(
      this.#define(head, `{\n${globalsType ? '  (void)globals;\n' : ''}${MEMORY}${lines}  return 0;\n}`),
    );
    return `${name}(${globalsType ? 'host, globals' : 'host'})`;
  }

  entry(name: string, block: Block, addresses: Program['addresses']): void {
    const entry = cutIntoProcedures(block, addresses);
    const globals = new Map([...entry.globals].map((global, i) => [global, `g${i}`]));
    const globalsType = globals.size > 0 ? `struct ${name}Globals` : undefined;
    const members = [...globals].map(([global, member]) => `  ${typeOf(global)} ${member};\n`);
    if (globalsType) this.functions.push(`${globalsType} {\n${members.join('')}};`);
    const lines = new FunctionWriter(this, { addresses, globals, globalsType }).finish(entry.body);
    const declaration = globalsType ? `  ${globalsType} globals[1];\n` : '';
    this.functions.push(`static int ${name}(Host *host) {\n${declaration}${MEMORY}${lines}  return 0;\n}`);
  }
}

interface Local {
  readonly type: string;
  readonly zero: string;
  isRead: boolean;
  /** Its first assignment, which declares it where no use comes before that or lies outside its block. */
  declaration?: { readonly line: number; readonly block: object };
}

class FunctionWriter implements Scope {
  mayFail = false;
  readonly #program: ProgramWriter;
  readonly #around: Surroundings;
  readonly #names = new Map<Name, string>();
  readonly #locals = new Map<string, Local>();
  readonly #lines: string[] = [];
  #temporaries = 0;
  /** The blocks that are open, the function's own first. */
  readonly #blocks: object[] = [{}];

  constructor(program: ProgramWriter, around: Surroundings) {
    this.#program = program;
    this.#around = around;
  }

  get prelude(): Prelude {
    return this.#program.prelude;
  }

  /** Names an atom that is declared elsewhere. */
  parameter(atom: Dim): string {
    const name = `i${this.#temporaries++}`;
    this.#names.set(atom, name);
    return name;
  }

  isNamed(atom: Dim): boolean {
    return this.#names.has(atom);
  }

  finish(body: Block): string {
    this.#block(body);
    const declarations: string[] = [];
    for (const [name, { type, zero, isRead, declaration }] of this.#locals) {
      const use = isRead ? '' : ` (void)${name};`;
      if (declaration)
        this.#lines[declaration.line] = this.#lines[declaration.line].replace(name, `${type} ${name}`) + use;
      else declarations.push(`  ${type} ${name} = ${zero};${use}`);
    }
    return [...declarations, ...this.#lines].map((line) => `${line}\n`).join('');
  }

  read(item: Name): string {
    const name = this.#local(item);
    const local = this.#locals.get(name);
    if (local) local.isRead = true;
    return name;
  }

  pointer(buffer: Buffer): string {
    const { buffers } = this.#around;
    if (buffers) return `b${buffers.indexOf(buffer)}`;
    const address = sizeText(buffer.address, this);
    if (this.#program.pointers?.has(buffer)) return `(${pointerType(buffer)})LOCATE(${address})`;
    return `(${pointerType(buffer)})(${buffer.constant ? 'weights' : 'arena'} + (${address}))`;
  }

  resolve(size: Dim): Dim {
    const { addresses } = this.#around;
    return addresses.size === 0 ? size : dim.substitute(size, (symbol) => addresses.get(symbol));
  }

  hold(type: string, value: string): string {
    const name = `t${this.#temporaries++}`;
    this.#line(`const ${type} ${name} = ${value};`);
    return name;
  }

  require(condition: string, message: string, report?: string): void {
    const failing = this.#failing(message);
    this.#line(`if (!(${condition})) ${report ? `{ ${report}; ${failing} }` : failing}`);
  }

  #failing(message: string): string {
    this.mayFail = true;
    return `return ${this.#program.failure(message)};`;
  }

  #local(item: Name, declaration?: Local['declaration']): string {
    const member = this.#around.globals.get(item);
    if (member) return `globals->${member}`;
    const name = getOrInsert(this.#names, item, () => {
      const fresh = `${isVariable(item) ? 'v' : 's'}${this.#temporaries++}`;
      const zero = isVariable(item) && item.lanes > 1 ? 'ZERO' : '0';
      this.#locals.set(fresh, { type: typeOf(item), zero, isRead: false, declaration });
      return fresh;
    });
    const local = this.#locals.get(name);
    if (local?.declaration && !this.#blocks.includes(local.declaration.block)) local.declaration = undefined;
    return name;
  }

  #assign(item: Name, value: string): void {
    const declaration = { line: this.#lines.length, block: this.#blocks[this.#blocks.length - 1] };
    this.#line(`${this.#local(item, declaration)} = ${value};`);
  }

  #line(text: string): void {
    this.#lines.push('  '.repeat(this.#blocks.length) + text);
  }

  #block(block: Block): void {
    for (const statement of block) this.#statement(statement);
  }

  #nested(opening: string, body: Block, first?: () => void): void {
    this.#line(`${opening} {`);
    this.#blocks.push({});
    first?.();
    this.#block(body);
    this.#blocks.pop();
    this.#line('}');
  }

  #statement(statement: Statement): void {
    const writer = new ExpressionWriter(this, expressionsOf(statement));
    switch (statement.kind) {
      case 'assign':
        return this.#assign(statement.variable, writer.write(statement.value));
      case 'bind': {
        const { symbol, value } = statement;
        const text = value.kind === 'size' ? sizeText(value.dim, this) : `(size_t)${writer.write(value)}`;
        return this.#assign(symbol, text);
      }
      case 'store':
        return this.#line(`${writer.store(statement.target, statement.value)};`);
      case 'prefetch': {
        const { buffer, index } = statement.target;
        return this.#line(`PREFETCH(${this.pointer(buffer)}, ${sizeText(index, this)});`);
      }
      case 'repeat':
        return this.#repeat(statement.counter, statement.count, statement.body);
      case 'while':
        return this.#nested('for (;;)', statement.body, () =>
          this.#line(`if (!(${writer.write(statement.condition)})) break;`),
        );
      case 'if':
        this.#nested(`if (${writer.write(statement.condition)})`, statement.body);
        return statement.otherwise.length > 0 ? this.#nested('else', statement.otherwise) : undefined;
      case 'trap':
        return this.#line(this.#failing(statement.message));
      case 'extend':
        this.#program.grows = true;
        this.require(`extend(host, (size_t)${writer.write(statement.value)})`, OUT_OF_MEMORY);
        return this.#line('arena = host->arena;');
      case 'procedure':
        this.#attempt(this.#program.procedure(statement.body, this.#around));
        return this.#line('arena = host->arena;');
      case 'kernel':
        return this.#call(statement);
    }
  }

  #repeat(counter: Dim, count: Dim, body: Block): void {
    const limit =
      typeof count === 'number'
        ? count
        : this.hold('size_t', `${this.prelude.useForSizes('max')}(${sizeText(count, this)}, 0)`);
    const isGlobal = this.#around.globals.has(counter);
    const i = isGlobal ? this.#local(counter) : this.parameter(counter);
    this.#nested(`for (${isGlobal ? '' : 'size_t '}${i} = 0; ${i} < ${limit}; ${i}++)`, body);
  }

  #attempt(call: string): void {
    const failure = this.hold('int', call);
    this.mayFail = true;
    this.#line(`if (${failure}) return ${failure};`);
  }

  #call(kernel: Kernel): void {
    const { buffers, sizes } = parametersOf(kernel);
    const { name, mayFail } = this.#program.kernel(kernel);
    const { parts } = kernel;
    const pointers = buffers.map((buffer) => this.pointer(buffer));
    const values = (kernel.args ?? sizes).map((size) => (fromPool(parts, size) ? '0' : sizeText(size, this)));
    const words = [...pointers.map((pointer) => `(uintptr_t)${pointer}`), ...values];
    const call = parts
      ? `share(host, ${name}Part, (const uintptr_t[]){${words.join(', ')}}, (int)(${sizeText(parts.count, this)}))`
      : `${name}(${[...pointers, ...values].join(', ')})`;
    if (mayFail) this.#attempt(call);
    else this.#line(`${call};`);
  }
}

export interface CProgram {
  /** Comes first in the file. */
  readonly prelude: string;
  /**
   * Ends in `prepare` and `run`, which give 0 or the number of a message, counted from 1. They need, before them:
   * - a type `Host`, with the members `weights` and `arena`;
   * - `int extend(Host *, size_t bytes)`, which may move the arena and gives 0 where it cannot make it that long;
   * - where there are caches, `LOCATE(address)`, which points to what may lie outside the arena;
   * - under threads, `int share(Host *, Part *, const uintptr_t *args, int parts)`, which gives the failure of any part.
   *   A `Part` is an `int (const uintptr_t *args, size_t part, size_t thread)`.
   */
  readonly functions: string;
  /** The first is that `extend` failed. */
  readonly messages: readonly string[];
  /** Whether the data decide how much of the arena `run` needs. */
  readonly grows: boolean;
}

export function emitC(program: Program, define: Definer = (head, body) => `${head} ${body}`): CProgram {
  const writer = new ProgramWriter(define, program.pointers);
  writer.failure(OUT_OF_MEMORY);
  writer.entry('prepare', program.prepare, program.addresses);
  writer.grows = false;
  writer.entry('run', program.run, program.addresses);
  return {
    prelude: writer.prelude.text(program.machine.lanes),
    functions: writer.functions.join('\n\n'),
    messages: [...writer.messages.keys()],
    grows: writer.grows,
  };
}

// A kernel as a compute shader. All that differs between two uses of it comes in `args`, so layers that are alike share one.
import { getOrInsert } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { isInHeader } from '../../compile/memory/header.ts';
import type { Program } from '../../compile/program.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, everyStatement, expressionsOf, type Kernel, type Statement } from '../../loop-ir/code.ts';
import type { Buffer, Expr, Load, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { nodesOf } from '../../loop-ir/transform.ts';
import type { Shader } from '../../runtime/webgpu/plan.ts';
import { Bindings, declarationOf } from './bindings.ts';
import { ExpressionWriter, type Surroundings } from './expressions.ts';
import { functionsFor } from './library.ts';
import { typeOf } from './primitives.ts';
import { rolledUp } from './rolled.ts';

export interface ShaderContext {
  readonly program: Program;
  readonly chunks: readonly number[];
  /** Whether the host gives a symbol its value. */
  isGiven(symbol: Dim): boolean;
  /** The number of a trap's message. */
  numberOf(message: string): number;
}

export interface Launch {
  readonly shader: Shader;
  readonly groups: Dim;
  /** For each binding, the addresses of its regions. */
  readonly regions: readonly (readonly Dim[])[];
  /** The int32 that the host works out. They follow a zero and the number of groups, and then the starts of joined regions. */
  readonly args: readonly Expr[];
}

const FIXED_ARGS = 2;

const argAt = (position: number): string => `args[${position >> 2}].${'xyzw'[position & 3]}`;

class ShaderWriter implements Surroundings {
  readonly #kernel: Kernel;
  readonly #context: ShaderContext;
  readonly #bindings: Bindings;
  readonly #traps: boolean;
  readonly #joined: number;
  readonly #bound: ReadonlySet<Dim>;
  readonly #lines: string[] = [];
  readonly #declarations: string[] = [];
  readonly #names = new Map<Variable | Dim, string>();
  readonly #firsts = new Map<Dim, string>();
  readonly #messages = new Map<string, string>();
  readonly #args: Expr[] = [];
  #count = 0;
  #depth = 0;

  constructor(kernel: Kernel, context: ShaderContext) {
    const statements = everyStatement(kernel.body);
    const steps = statements
      .flatMap((statement) => nodesOf(...expressionsOf(statement)))
      .filter((node) => node.kind === 'apply');
    this.#kernel = kernel;
    this.#bound = new Set(statements.flatMap((statement) => (statement.kind === 'bind' ? [statement.symbol] : [])));
    this.#context = context;
    this.#traps = statements.some(({ kind }) => kind === 'trap') || steps.some(({ op }) => op === 'check');
    this.#bindings = new Bindings(kernel, context.program, context.chunks, Number(this.#traps));
    this.#joined = this.#bindings.bound.find(({ regions }) => regions.length > 1)?.regions.length ?? 0;
  }

  finish(): Launch {
    const { grid, body } = this.#kernel;
    const { bound, locals } = this.#bindings;
    if (grid) this.#names.set(grid.group, 'group').set(grid.thread, 'thread');
    this.#block(body.at(-1)?.kind === 'barrier' ? body.slice(0, -1) : body);
    const main = [
      `@compute @workgroup_size(${grid?.size ?? 1})`,
      'fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) ids: vec3u, @builtin(local_invocation_index) own: u32) {',
      'let group = i32(id.x + id.y * ids.x); let thread = i32(own);',
      `if group >= ${argAt(1)} { return; }`,
      ...this.#declarations,
      ...this.#lines,
      '}',
    ].join('\n');
    const vectors = Math.ceil((FIXED_ARGS + this.#joined + this.#args.length) / 4);
    const code = [
      `@group(0) @binding(0) var<uniform> args: array<vec4i, ${vectors}>;`,
      ...[...bound, ...locals].map((array, i) => declarationOf(array, i + 1)),
      ...(this.#traps ? [`@group(0) @binding(${bound.length + 1}) var<storage, read_write> status: atomic<u32>;`] : []),
      ...functionsFor(main),
      main,
    ].join('\n');
    return {
      shader: {
        code,
        writes: bound.map(({ isWritten }) => Number(isWritten)),
        traps: this.#traps,
        argBytes: 16 * vectors,
      },
      groups: grid?.groups ?? 1,
      regions: bound.map(({ regions }) => regions),
      args: this.#args,
    };
  }

  readonly isSteady = (size: Dim): boolean =>
    dim.symbolsOf(size).every((symbol) => this.#context.isGiven(symbol) && !this.#bound.has(symbol));

  line(text: string): void {
    this.#lines.push(text);
  }

  define(text: string): string {
    const name = `t${this.#count++}`;
    this.line(`let ${name} = ${text};`);
    return name;
  }

  nameOf(held: Variable | Dim): string {
    return getOrInsert(this.#names, held, () => {
      if (e.isExpr(held)) return this.#declare(`: ${typeOf(held)}`);
      return this.#declare(
        this.isSteady(held) || this.#context.isGiven(held) ? ` = ${this.#arg(e.size(held))}` : ': i32',
      );
    });
  }

  given(load: Load): string | undefined {
    return isInHeader(load.buffer) ? this.#arg(load) : undefined;
  }

  placeOf({ address }: Buffer): ReturnType<Surroundings['placeOf']> {
    const { arrays, start, joined } = this.#bindings.places.get(address) ?? fail('internal', 'a buffer has no binding');
    const shift = arrays[0].hasVectors ? 4 : 2;
    const parts = joined === undefined ? [] : [`(${argAt(FIXED_ARGS + joined)} >> ${shift}u)`];
    // Weights stay where they are, but a pointer may move within the shader.
    if (typeof start === 'number')
      parts.push(getOrInsert(this.#firsts, address, () => this.#declare(` = ${this.#arg(e.size(start >> shift))}`)));
    else if (start) parts.push(new ExpressionWriter(this).write(e.shr(e.size(start), shift)));
    return { arrays, first: parts.join(' + ') };
  }

  /** The message that comes first in the program wins. A routine stops there, but a workgroup must reach its barriers. */
  trap(message: string): string {
    const number = getOrInsert(this.#messages, message, () => this.#arg(e.size(this.#context.numberOf(message))));
    return `atomicMax(&status, ~u32(${number}));${this.#kernel.template === 'routine' ? ' return;' : ''}`;
  }

  #arg(value: Expr): string {
    return argAt(FIXED_ARGS + this.#joined + this.#args.push(value) - 1);
  }

  #declare(rest: string): string {
    const name = `v${this.#declarations.length}`;
    this.#declarations.push(`var ${name}${rest};`);
    return name;
  }

  #block(block: Block): void {
    for (const statement of block.flatMap(rolledUp)) {
      // Each statement has a scope of its own and starts its names again, so that the text compresses.
      const first = this.#lines.length;
      this.#count = 0;
      this.#statement(statement, new ExpressionWriter(this));
      const mayDefine = this.#lines.length > first + 1 && !this.#lines[first].endsWith('{');
      if (mayDefine) this.#lines.push(`{ ${this.#lines.splice(first).join(' ')} }`);
    }
  }

  #braced(head: string, block: Block): void {
    this.line(`${head} {`);
    this.#block(block);
    this.line('}');
  }

  #statement(statement: Statement, writer: ExpressionWriter): void {
    switch (statement.kind) {
      case 'assign':
      case 'bind': {
        const value = writer.write(statement.value);
        return this.line(
          `${this.nameOf(statement.kind === 'bind' ? statement.symbol : statement.variable)} = ${value};`,
        );
      }
      case 'store':
        return writer.store(statement.target, statement.value);
      case 'repeat': {
        const given = writer.write(e.size(statement.count));
        const count = typeof statement.count === 'number' ? given : this.define(given);
        const i = `n${this.#depth++}`;
        this.#names.set(statement.counter, i);
        this.#braced(`for (var ${i} = 0; ${i} < ${count}; ${i}++)`, statement.body);
        this.#depth--;
        return;
      }
      case 'while':
        this.line('loop {');
        this.line(`if !${writer.write(statement.condition)} { break; }`);
        this.#block(statement.body);
        return this.line('}');
      case 'if':
        this.#braced(`if ${writer.write(statement.condition)}`, statement.body);
        return statement.otherwise.length > 0 ? this.#braced('else', statement.otherwise) : undefined;
      case 'trap':
        return this.line(this.trap(statement.message));
      case 'barrier':
        return this.line(
          statement.scope === 'device' ? 'storageBarrier(); workgroupBarrier();' : 'workgroupBarrier();',
        );
      default:
        fail('internal', `a shader has no '${statement.kind}'`);
    }
  }
}

export const launchOf = (kernel: Kernel, context: ShaderContext): Launch => new ShaderWriter(kernel, context).finish();

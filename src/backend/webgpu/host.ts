// What lies outside the kernels, as steps for the runtime to interpret. They are plain data, so a page needs no `eval`.
import { getOrInsert } from '../../base/arrays.ts';
import { bytesPerElement, DTYPES, type DType, isWide } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { isInHeader } from '../../compile/memory/header.ts';
import type { Program } from '../../compile/program.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, blocksOf, type Kernel, type Statement } from '../../loop-ir/code.ts';
import type { Apply, Expr, Load, Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { bind } from '../../loop-ir/transform.ts';
import type { Operand, Plan, Shader, Step } from '../../runtime/webgpu/plan.ts';
import { launchOf, type ShaderContext } from './shader.ts';
import { spelledOut } from './sizes.ts';
import { chunksOf } from './weights.ts';

const arrayFor = (dtype: DType): string => DTYPES[dtype].storage?.name ?? '';

/** The symbols that have their values from statements outside any kernel. */
const boundOnHost = (block: Block): Dim[] =>
  block.flatMap((statement) => {
    if (statement.kind === 'kernel') return [];
    const own = statement.kind === 'bind' ? [statement.symbol] : statement.kind === 'repeat' ? [statement.counter] : [];
    return [...own, ...blocksOf(statement).flatMap(boundOnHost)];
  });

class PlanWriter implements ShaderContext {
  readonly program: Program;
  readonly chunks: number[];
  readonly messages: string[] = [];
  readonly shaders: Shader[] = [];
  readonly #shaderNumbers = new Map<string, number>();
  readonly #bound: ReadonlySet<Dim>;
  /** Of the variables, the symbols, and the loops' counts. Registers below zero hold the steps of one statement. */
  readonly #registers = new Map<Variable | Dim | Statement, number>();
  readonly #held = new Map<Expr | Dim, Operand>();
  #steps: Step[] = [];
  #temporaries = 0;

  constructor(program: Program) {
    this.program = program;
    this.chunks = chunksOf(program.weights);
    this.#bound = new Set(boundOnHost(program.run));
  }

  isGiven(symbol: Dim): boolean {
    return this.#bound.has(symbol) || this.program.addresses.has(symbol);
  }

  numberOf(message: string): number {
    return this.messages.indexOf(message) + 1 || this.messages.push(message);
  }

  block(block: Block, before?: () => void, after?: () => void): Step[] {
    const outer = this.#steps;
    this.#steps = [];
    for (const write of [before, ...block.map((statement) => () => this.#statement(statement)), after]) {
      this.#held.clear();
      this.#temporaries = 0;
      write?.();
    }
    const steps = this.#steps;
    this.#steps = outer;
    return steps;
  }

  #registerOf(held: Variable | Dim | Statement): number {
    return getOrInsert(this.#registers, held, () => this.#registers.size);
  }

  #assign(target: Variable | Dim | Statement, value: Expr): void {
    this.#steps.push(['copy', this.#registerOf(target), this.#value(value)]);
  }

  #statement(statement: Statement): unknown {
    const steps = this.#steps;
    switch (statement.kind) {
      case 'assign':
        return this.#assign(statement.variable, statement.value);
      case 'bind':
        return this.#assign(statement.symbol, statement.value);
      case 'store':
        if (!isInHeader(statement.target.buffer)) fail('internal', 'the host stores to the device');
        return steps.push(['put', Number(statement.target.index), this.#value(statement.value)]);
      case 'repeat': {
        const { counter, count, body } = statement;
        this.#assign(statement, e.size(count));
        this.#assign(counter, e.size(0));
        return steps.push(['repeat', this.#registerOf(counter), [this.#registerOf(statement)], this.block(body)]);
      }
      case 'while': {
        const test = () => this.#steps.push(['unless', this.#value(statement.condition)]);
        return steps.push(['loop', this.block(statement.body, test)]);
      }
      case 'if':
        return steps.push([
          'if',
          this.#value(statement.condition),
          this.block(statement.body),
          this.block(statement.otherwise),
        ]);
      case 'trap':
        return steps.push(['require', 0, this.numberOf(statement.message)]);
      case 'extend':
        return steps.push(['extend', this.#value(statement.value)]);
      case 'kernel':
        return steps.push(this.#dispatch(statement));
      default:
        return fail('internal', `the host has no '${statement.kind}'`);
    }
  }

  #dispatch(kernel: Kernel): Step {
    const { shader, groups, regions, args } = launchOf(kernel, this);
    const number = getOrInsert(this.#shaderNumbers, shader.code, () => this.shaders.push(shader) - 1);
    const addresses = regions.map((joined) => joined.map((address) => this.#size(address)));
    return ['dispatch', number, this.#size(groups), addresses, args.map((arg) => this.#value(arg))];
  }

  #size(given: Dim): Operand {
    const size = bind(given, this.program.addresses);
    if (typeof size === 'number') return size;
    return dim.asSymbol(size)
      ? [this.#registerOf(size)]
      : getOrInsert(this.#held, size, () => this.#value(spelledOut(size)));
  }

  #temporary(step: (register: number) => Step): Operand {
    const register = -++this.#temporaries;
    this.#steps.push(step(register));
    return [register];
  }

  #value(node: Expr): Operand {
    if (node.kind === 'size') return this.#size(node.dim);
    if (node.kind === 'variable') return [this.#registerOf(node)];
    return getOrInsert(this.#held, node, () => {
      if (node.kind !== 'literal') return node.kind === 'load' ? this.#load(node) : this.#apply(node);
      const text = Object.is(node.value, -0) ? '-0' : String(node.value);
      const isPlain = !isWide(node.dtype) && JSON.stringify(Number(node.value)) === text;
      return isPlain ? Number(node.value) : this.#temporary((to) => ['parse', to, arrayFor(node.dtype), text]);
    });
  }

  #load({ buffer, index, offset, dtype }: Load): Operand {
    if (isInHeader(buffer)) return this.#temporary((to) => ['get', to, Number(index)]);
    const start = this.#size(buffer.address);
    const bytes = this.#value(e.mul(offset ? e.add(offset, e.size(index)) : e.size(index), bytesPerElement(dtype)));
    return this.#temporary((to) => ['read', to, arrayFor(dtype), Number(Boolean(buffer.constant)), start, bytes]);
  }

  #apply({ op, args, dtype, detail }: Apply): Operand {
    const operands = args.map((arg) => this.#value(arg));
    if (op !== 'check')
      return this.#temporary((to) => ['apply', to, op, arrayFor(dtype), arrayFor(args[0].dtype), operands]);
    this.#steps.push(['require', operands[0], this.numberOf(String(detail))]);
    return operands[1];
  }
}

export function planOf(program: Program): { plan: Plan; messages: string[] } {
  const writer = new PlanWriter(program);
  const [prepare, run] = [program.prepare, program.run].map((block) => writer.block(block));
  const { shaders, chunks, messages } = writer;
  return { plan: { shaders, chunks, headerBytes: program.headerBytes, prepare, run }, messages };
}

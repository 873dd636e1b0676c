// Keeps every function of a program small. WebAssembly limits a function's bytes, locals and parameters, and well
// below those limits engines and C compilers take time and memory that grow with the square of its length.
import { sum } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, blocksOf, expressionsOf, type Kernel, type Statement } from '../../loop-ir/code.ts';
import type { Variable } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { parametersOf } from '../../loop-ir/parameters.ts';
import { nodesOf } from '../../loop-ir/transform.ts';
import type { Program } from '../program.ts';
import { withNamedCalls } from './named-calls.ts';

/** What holds a value. */
export type Name = Variable | Dim;

export const isVariable = (name: Name): name is Variable => typeof name === 'object' && 'kind' in name;

/** `prepare` or `run`, cut into procedures. */
export interface Entry {
  readonly body: Block;
  /** The names that must outlive a call of a procedure. `body` starts by setting them to zero. */
  readonly globals: ReadonlySet<Name>;
}

export const MAX_PARAMETERS = 500;
/** Counting each statement, each node of an expression, and each use of a name or a buffer. */
const MAX_LENGTH = 3000;

type Addresses = Program['addresses'];

/** What a statement uses outside its blocks. A buffer at a fixed address is a number here. */
function namesIn(statement: Statement, addresses: Addresses): Name[] {
  const resolved = (size: Dim): readonly Dim[] =>
    dim.symbolsOf(size).flatMap((symbol) => {
      const address = addresses.get(symbol) ?? symbol;
      return typeof address === 'number' ? address : dim.symbolsOf(address);
    });
  if (statement.kind === 'kernel') {
    const { buffers, sizes } = parametersOf(statement);
    return [
      ...buffers.map(({ address }) => address),
      ...(statement.args ?? sizes),
      statement.parts?.count ?? 0,
    ].flatMap(resolved);
  }
  const read = nodesOf(...expressionsOf(statement)).flatMap((node): readonly Name[] => {
    if (node.kind === 'load') return [node.buffer.address, node.index].flatMap(resolved);
    if (node.kind === 'size') return resolved(node.dim);
    return node.kind === 'variable' ? [node] : [];
  });
  if (statement.kind === 'assign') return [statement.variable, ...read];
  if (statement.kind === 'bind') return [statement.symbol, ...read];
  return statement.kind === 'repeat' ? [statement.counter, ...read] : read;
}

/** Something that is being cut, and how much it adds to the function that it is in. */
interface Measured<T> {
  readonly code: T;
  readonly length: number;
}

const procedureOf = (body: Block): Statement => ({ kind: 'procedure', body });

function joined(statements: readonly Measured<Statement>[]): Measured<Block> {
  const length = sum(statements.map((statement) => statement.length));
  if (length <= MAX_LENGTH) return { code: statements.map(({ code }) => code), length };
  const bodies: Statement[][] = [];
  let room = 0;
  for (const statement of statements) {
    if (statement.length > room) {
      bodies.push([]);
      room = MAX_LENGTH;
    }
    bodies[bodies.length - 1].push(statement.code);
    room -= statement.length;
  }
  return joined(bodies.map((body) => ({ code: procedureOf(body), length: 1 })));
}

class Cutter {
  readonly #addresses: Addresses;
  /** What each statement uses outside its blocks, and the parameters of a kernel that has become a procedure. */
  readonly #names = new Map<Statement, readonly Name[]>();

  constructor(addresses: Addresses) {
    this.#addresses = addresses;
  }

  block(block: Block): Measured<Block> {
    return joined(block.map((statement) => this.#statement(statement)));
  }

  /** The names that two functions use, or that a procedure may carry from one step of a loop to the next. */
  globalsOf(body: Block): Set<Name> {
    const globals = new Set<Name>();
    const owners = new Map<Name, Block>();
    const walk = (block: Block, owner: Block, isRepeated: boolean, isInLoop: boolean) => {
      for (const statement of block) {
        for (const name of this.#names.get(statement) ?? []) {
          if (typeof name === 'number') continue;
          const isShared = statement.kind === 'procedure' || (owners.get(name) ?? owner) !== owner;
          if (isShared || isRepeated) globals.add(name);
          owners.set(name, owner);
        }
        if (statement.kind === 'kernel') continue;
        const loops = isInLoop || statement.kind === 'repeat' || statement.kind === 'while';
        if (statement.kind === 'procedure') walk(statement.body, statement.body, loops, loops);
        else for (const inner of blocksOf(statement)) walk(inner, owner, isRepeated, loops);
      }
    };
    walk(body, body, false, false);
    return globals;
  }

  #statement(statement: Statement): Measured<Statement> {
    const names = namesIn(statement, this.#addresses);
    if (statement.kind === 'kernel' && hasTooManyParameters(statement)) return this.#withoutParameters(statement);
    const blocks = statement.kind === 'kernel' ? [] : blocksOf(statement).map((block) => this.block(block));
    const [body, otherwise] = blocks.map((block) => block.code);
    const code = { ...statement, ...(body && { body }), ...(otherwise && { otherwise }) };
    this.#names.set(code, names);
    const own = 1 + names.length + nodesOf(...expressionsOf(statement)).length;
    return { code, length: own + sum(blocks.map((block) => block.length)) };
  }

  /** As a procedure it reads its parameters as globals, which other threads cannot see. */
  #withoutParameters(kernel: Kernel): Measured<Statement> {
    const { body, parts } = kernel;
    const names = namesIn({ ...kernel, args: undefined }, this.#addresses);
    const procedure = procedureOf(body);
    this.#names.set(procedure, names);
    if (!parts) return { code: procedure, length: 1 };
    return { code: { kind: 'repeat', counter: parts.part, count: parts.count, body: [procedure] }, length: 2 };
  }
}

function hasTooManyParameters(kernel: Kernel): boolean {
  const { buffers, sizes } = parametersOf(kernel);
  return buffers.length + sizes.length > MAX_PARAMETERS;
}

const zeroing = (name: Name): Statement =>
  isVariable(name)
    ? { kind: 'assign', variable: name, value: e.literal(name.dtype, 0) }
    : { kind: 'bind', symbol: name, value: e.size(0) };

export function cutIntoProcedures(block: Block, addresses: Addresses): Entry {
  const cutter = new Cutter(addresses);
  const body = cutter.block(withNamedCalls(block)).code;
  const globals = cutter.globalsOf(body);
  return { body: [...cutter.block([...globals].map(zeroing)).code, ...body], globals };
}

// The loop IR, and its builder.
import { assert } from '../base/errors.ts';
import type { Bounds, Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Access, Buffer, Expr, Variable } from './expr.ts';
import * as e from './expr.ts';
import { isUnderLane } from './math/half.ts';

export type Block = readonly Statement[];

export type Statement =
  | { readonly kind: 'assign'; readonly variable: Variable; readonly value: Expr }
  /** Gives a symbol the value of an int32. Symbols and variables start as zero. */
  | { readonly kind: 'bind'; readonly symbol: Dim; readonly value: Expr }
  | { readonly kind: 'store'; readonly target: Access; readonly value: Expr }
  /** For a machine that prefetches: a hint that this will soon be read. It may lie outside its buffer. */
  | { readonly kind: 'prefetch'; readonly target: Access }
  | Repeat
  | { readonly kind: 'while'; readonly condition: Expr; readonly body: Block }
  | { readonly kind: 'if'; readonly condition: Expr; readonly body: Block; readonly otherwise: Block }
  | { readonly kind: 'trap'; readonly message: string }
  /** The threads of a workgroup wait for each other, and then see what each has stored in its memory, or in the device's too. */
  | { readonly kind: 'barrier'; readonly scope: 'workgroup' | 'device' }
  /** From here on, a buffer whose size depends on the data has memory. Planning the memory replaces these. */
  | { readonly kind: 'allocate'; readonly buffer: Buffer }
  /** Makes the arena at least this many bytes long, or traps. */
  | { readonly kind: 'extend'; readonly value: Expr }
  /** A function of its own, which shares its caller's symbols and variables. Only `cutIntoProcedures` makes these. */
  | { readonly kind: 'procedure'; readonly body: Block }
  | Kernel;

/** Counts from zero. The count is taken once, and may be negative. */
export interface Repeat {
  readonly kind: 'repeat';
  readonly counter: Dim;
  readonly count: Dim;
  /** Each step stores results of its own, which no other step reads. So steps may run in any order, or at once. */
  readonly parallel?: boolean;
  readonly body: Block;
}

/** A function of its own, which takes the buffers and symbols that it reads, and sees no outer variable. */
export interface Kernel {
  readonly kind: 'kernel';
  /** What made it. */
  readonly template: 'map' | 'reduce' | 'product' | 'attention' | 'pack' | 'routine';
  readonly label: string;
  readonly body: Block;
  /** Where set, it is called once for each value of `part` below `count`, on any threads. A trap ends its own part first. */
  readonly parts?: Parts;
  /** Where set, the values of the sizes that it takes, in terms that are cheaper for its caller. */
  readonly args?: readonly Dim[];
  /** On a GPU, the threads that run it. Without one it has a single thread. */
  readonly grid?: Grid;
}

export interface Grid {
  /** How many workgroups there are, and how many threads in each. */
  readonly groups: Dim;
  readonly size: number;
  /** The symbols that tell a thread which it is. */
  readonly group: Dim;
  readonly thread: Dim;
  /** The buffers that last only as long as a workgroup, by their addresses. */
  readonly locals: ReadonlyMap<Dim, Local>;
}

export interface Local {
  readonly scope: 'workgroup' | 'thread';
  readonly bytes: number;
}

export interface Parts {
  readonly count: Dim;
  /** The symbols that tell a call which part it is, and which thread it is on. */
  readonly part: Dim;
  readonly thread: Dim;
}

/** Which of a kernel's parameters this is, if it is one that the threads fill in. */
export const fromPool = (parts: Parts | undefined, symbol: Dim): 'part' | 'thread' | undefined =>
  (['part', 'thread'] as const).find((name) => parts?.[name] === symbol);

export const blocksOf = (statement: Statement): Block[] =>
  statement.kind === 'if' ? [statement.body, statement.otherwise] : 'body' in statement ? [statement.body] : [];

export const everyStatement = (block: Block): Statement[] =>
  block.flatMap((statement) => [statement, ...blocksOf(statement).flatMap(everyStatement)]);

/** A statement's own expressions. Its target and its count are among them, as a load and a size. */
export function expressionsOf(statement: Statement): Expr[] {
  if (statement.kind === 'store') return [e.load(statement.target), statement.value];
  if (statement.kind === 'prefetch') return [e.load(statement.target)];
  if (statement.kind === 'repeat') return [e.size(statement.count)];
  return 'value' in statement ? [statement.value] : 'condition' in statement ? [statement.condition] : [];
}

/** A vector of int32 is narrowed as it is stored. */
export const isStorable = ({ buffer }: Access, { dtype, lanes }: Expr): boolean =>
  dtype === buffer.dtype || (lanes > 1 && dtype === 'int32' && isUnderLane(buffer.dtype));

/** A symbol for each position below `count`. Its range lets index arithmetic simplify. */
export function counterBelow(count: Dim): Dim {
  const counter = dim.fresh({ max: dim.sub(count, 1) });
  return typeof counter === 'number' && typeof count !== 'number' ? dim.fresh() : counter;
}

export class Code {
  #block: Statement[] = [];
  #label = '';
  #isInline = false;

  get statements(): Block {
    return this.#block;
  }

  get label(): string {
    return this.#label;
  }

  /** A new variable that holds `value`. */
  variable(value: Expr): Variable {
    const variable = e.variable(value.dtype, value.lanes);
    this.assign(variable, value);
    return variable;
  }

  assign(variable: Variable, value: Expr): void {
    assert(
      variable.dtype === value.dtype && variable.lanes === value.lanes,
      `a ${variable.dtype} is assigned ${value.dtype}`,
    );
    this.#block.push({ kind: 'assign', variable, value });
  }

  increment(variable: Variable, by = 1): void {
    this.assign(variable, e.add(variable, by));
  }

  /** A new symbol that holds an int32, so that it can be used in an index. By default it is not negative. */
  symbol(value: Expr, bounds?: Bounds): Dim {
    if (value.kind === 'literal') return Number(value.value);
    const symbol = dim.fresh(bounds);
    if (typeof symbol !== 'number') this.bind(symbol, value);
    return symbol;
  }

  bind(symbol: Dim, value: Expr): void {
    assert(value.dtype === 'int32' && dim.asSymbol(symbol), 'only a symbol can be bound, and only to an int32');
    this.#block.push({ kind: 'bind', symbol, value });
  }

  store(target: Access, value: Expr): void {
    assert(isStorable(target, value), `${value.dtype} is stored among ${target.buffer.dtype}`);
    this.#block.push({ kind: 'store', target, value });
  }

  prefetch(target: Access): void {
    this.#block.push({ kind: 'prefetch', target });
  }

  repeat(count: Dim, step: (i: Dim) => void): void {
    this.#loop(count, step, false);
  }

  /** A loop in a kernel whose steps do not depend on each other. */
  parallel(count: Dim, step: (i: Dim) => void): void {
    this.#loop(count, step, !this.#isInline);
  }

  /** Nested loops over every index of a shape. */
  forEach(shape: readonly Dim[], step: (index: Dim[]) => void): void {
    this.#nest(shape, step, false);
  }

  /** The same in a kernel, where the steps do not depend on each other. */
  forEachInParallel(shape: readonly Dim[], step: (index: Dim[]) => void): void {
    this.#nest(shape, step, !this.#isInline);
  }

  while(condition: Expr, step: () => void): void {
    this.#block.push({ kind: 'while', condition, body: this.#nested(step) });
  }

  if(condition: Expr, then: () => void, otherwise: () => void = () => {}): void {
    this.#block.push({ kind: 'if', condition, body: this.#nested(then), otherwise: this.#nested(otherwise) });
  }

  trap(message: string): void {
    this.#block.push({ kind: 'trap', message });
  }

  require(condition: Expr, message: string): void {
    this.if(e.not(condition), () => this.trap(message));
  }

  barrier(scope: 'workgroup' | 'device'): void {
    this.#block.push({ kind: 'barrier', scope });
  }

  append(statement: Statement): void {
    this.#block.push(statement);
  }

  allocate(buffer: Buffer): void {
    this.#block.push({ kind: 'allocate', buffer });
  }

  extend(bytes: Expr): void {
    this.#block.push({ kind: 'extend', value: bytes });
  }

  /** Runs `build`, with the kernels that it adds put down to `label`: the source node that they compute. */
  labelled<T>(label: string, build: () => T): T {
    const outer = this.#label;
    this.#label = label || outer;
    const built = build();
    this.#label = outer;
    return built;
  }

  /** Makes the kernels that `build` adds plain steps of the one in hand, which one thread takes in order. */
  inline(build: () => void): void {
    const outer = this.#isInline;
    this.#isInline = true;
    build();
    this.#isInline = outer;
  }

  kernel(template: Kernel['template'], build: () => void): void {
    const body = this.#nested(build);
    // A lone store is cheaper than the call would be.
    if (this.#isInline || (body.length === 1 && body[0].kind === 'store')) this.#block.push(...body);
    else if (body.length > 0) this.#block.push({ kind: 'kernel', template, label: this.#label, body });
  }

  #nest(shape: readonly Dim[], step: (index: Dim[]) => void, parallel: boolean): void {
    const from = (index: Dim[]): void =>
      index.length === shape.length
        ? step(index)
        : this.#loop(shape[index.length], (i) => from([...index, i]), parallel);
    from([]);
  }

  #loop(count: Dim, step: (i: Dim) => void, parallel: boolean): void {
    if (dim.intervalOf(count)[1] <= 0) return;
    const counter = counterBelow(count);
    if (count === 1) step(0);
    else this.#block.push({ kind: 'repeat', counter, count, parallel, body: this.#nested(() => step(counter)) });
  }

  #nested(build: () => void): Block {
    const outer = this.#block;
    this.#block = [];
    try {
      build();
      return this.#block;
    } finally {
      this.#block = outer;
    }
  }
}

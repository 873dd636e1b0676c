// The loop IR as text, for people to read. docs/architecture.md shows it.
import { getOrInsert } from '../base/arrays.ts';
import type { Dim, DimSymbol } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import { type Block, expressionsOf, type Kernel, type Statement } from './code.ts';
import type { Access, Apply, Buffer, Expr, Primitive, Variable } from './expr.ts';
import { childrenOf, sharedNodes } from './transform.ts';

const INFIX: Partial<Record<Primitive, string>> = {
  add: '+',
  sub: '-',
  mul: '*',
  div: '/',
  rem: '%',
  eq: '==',
  lt: '<',
  le: '<=',
  and: '&',
  or: '|',
  xor: '^',
  shl: '<<',
  shr: '>>',
};

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);
const typeOf = ({ dtype, lanes }: Expr): string => (lanes > 1 ? `${dtype}x${lanes}` : dtype);

/** The expressions that a statement uses more than once, with each after those that it is made of. */
function sharedIn(roots: readonly Expr[]): Expr[] {
  const shared = sharedNodes(roots);
  const ordered = new Set<Expr>();
  const visit = (node: Expr): void => {
    if (ordered.has(node)) return;
    childrenOf(node).forEach(visit);
    ordered.add(node);
  };
  roots.forEach(visit);
  return [...ordered].filter((node) => (node.kind === 'apply' || node.kind === 'load') && shared.has(node));
}

/** Names what it meets in order: `w0` for weights, `b0` for other buffers, `i0` for counters, and `s0` for sizes. */
export class LoopPrinter {
  /** By the key of a symbol. A buffer's is that of its address. */
  readonly #symbols = new Map<string, string>();
  readonly #buffers = new Map<Dim, { readonly name: string; readonly buffer: Buffer }>();
  readonly #values = new Map<Expr, string>();
  readonly #counts = new Map<string, number>();

  /** The buffers that have been printed. */
  get buffers(): { readonly name: string; readonly buffer: Buffer }[] {
    return [...this.#buffers.values()];
  }

  dim(size: Dim): string {
    return dim.format(size, this.#symbol);
  }

  block(block: Block): string[] {
    return block.flatMap((statement) => {
      const shared = sharedIn(expressionsOf(statement)).filter((node) => !this.#values.has(node));
      const temporaries = shared.map((node) => {
        const text = this.#expr(node);
        this.#values.set(node, this.#next('t'));
        return `${this.#values.get(node)} = ${text}`;
      });
      const lines = this.#statement(statement);
      // Another statement may read other values through the same expression.
      for (const node of shared) this.#values.delete(node);
      return [...temporaries, ...lines];
    });
  }

  #statement(statement: Statement): string[] {
    switch (statement.kind) {
      case 'assign': {
        const value = this.#expr(statement.value);
        const declared = this.#values.has(statement.variable) ? '' : `: ${typeOf(statement.variable)}`;
        return [`${this.#variable(statement.variable)}${declared} = ${value}`];
      }
      case 'bind':
        return [`${this.dim(statement.symbol)} = ${this.#expr(statement.value)}`];
      case 'store':
        return [`${this.#access(statement.target, statement.value.lanes)} = ${this.#expr(statement.value)}`];
      case 'prefetch':
        return [`prefetch ${this.#access(statement.target, 1)}`];
      case 'repeat': {
        const { counter, count, parallel, body } = statement;
        getOrInsert(this.#symbols, dim.asSymbol(counter)?.key ?? '', () => this.#next('i'));
        return this.#braced(`${parallel ? 'parallel ' : ''}for ${this.dim(counter)} < ${this.dim(count)}`, body);
      }
      case 'while':
        return this.#braced(`while ${this.#expr(statement.condition)}`, statement.body);
      case 'if': {
        const taken = this.#braced(`if ${this.#expr(statement.condition)}`, statement.body);
        if (statement.otherwise.length === 0) return taken;
        return [...taken.slice(0, -1), ...this.#braced('} else', statement.otherwise)];
      }
      case 'trap':
        return [`trap ${JSON.stringify(statement.message)}`];
      case 'barrier':
        return [`barrier ${statement.scope}`];
      case 'allocate':
        return [`allocate ${this.#access({ buffer: statement.buffer, index: 0 }, 1)}`];
      case 'extend':
        return [`extend ${this.#expr(statement.value)}`];
      case 'procedure':
        return this.#braced('procedure', statement.body);
      case 'kernel':
        return this.#braced(this.#kernelHead(statement), statement.body);
    }
  }

  #kernelHead({ template, label, parts }: Kernel): string {
    const shared = parts ? ` in parts ${this.dim(parts.part)} < ${this.dim(parts.count)}` : '';
    return `kernel ${template} ${JSON.stringify(label)}${shared}`;
  }

  #braced(head: string, body: Block): string[] {
    return [`${head} {`, ...indented(this.block(body)), '}'];
  }

  #expr(node: Expr): string {
    const name = this.#values.get(node);
    if (name) return name;
    if (node.kind === 'variable') return this.#variable(node);
    if (node.kind === 'literal')
      return String(node.dtype === 'float32' ? Number(Number(node.value).toPrecision(9)) : node.value);
    if (node.kind === 'size') return this.dim(node.dim);
    if (node.kind === 'apply') return this.#apply(node);
    return node.word ? `word(${this.#access(node, 1)})` : this.#access(node, node.lanes);
  }

  #apply(node: Apply): string {
    const { op, args, detail } = node;
    if (INFIX[op]) return args.map((arg) => this.#operand(arg)).join(` ${INFIX[op]} `);
    const name = op === 'cast' ? typeOf(node) : op === 'bitcast' ? `bitcast<${typeOf(node)}>` : op;
    const details = detail === undefined ? [] : [JSON.stringify(detail)];
    return `${name}(${[...args.map((arg) => this.#expr(arg)), ...details].join(', ')})`;
  }

  #operand(node: Expr): string {
    const isInfix = node.kind === 'apply' ? INFIX[node.op] : node.kind === 'size' && !dim.asAtom(node.dim);
    return isInfix && !this.#values.has(node) ? `(${this.#expr(node)})` : this.#expr(node);
  }

  /** Such as `b0[4*i0 : 4]`, for four elements from there on. */
  #access({ buffer, index, offset, stride, active }: Access, lanes: number): string {
    const { name } = getOrInsert(this.#buffers, buffer.address, () => this.#nameBuffer(buffer));
    const first = offset ? `${this.dim(index)} + ${this.#operand(offset)}` : this.dim(index);
    const count = lanes > 1 ? ` : ${this.dim(active ?? lanes)}` : '';
    return `${name}[${first}${count}${stride === undefined ? '' : ` by ${this.dim(stride)}`}]`;
  }

  #nameBuffer(buffer: Buffer): { name: string; buffer: Buffer } {
    const key = dim.asSymbol(buffer.address)?.key;
    if (key === undefined) return { name: 'header', buffer };
    // A buffer whose address was printed first keeps that name.
    const name = this.#symbols.has(key) ? `*${this.#symbols.get(key)}` : this.#next(buffer.constant ? 'w' : 'b');
    if (!this.#symbols.has(key)) this.#symbols.set(key, `&${name}`);
    return { name, buffer };
  }

  #variable(variable: Variable): string {
    return getOrInsert(this.#values, variable, () => this.#next('v'));
  }

  #symbol = ({ key, name }: DimSymbol): string => {
    if (name !== undefined) return /^(?![a-z]\d+$)[a-z]\w*$/i.test(name) ? name : JSON.stringify(name);
    return getOrInsert(this.#symbols, key, () => this.#next('s'));
  };

  #next(prefix: string): string {
    const count = this.#counts.get(prefix) ?? 0;
    this.#counts.set(prefix, count + 1);
    return `${prefix}${count}`;
  }
}

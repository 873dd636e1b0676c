import { getOrInsert, product } from '../base/arrays.ts';
import { type DType, isDType, isWide } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { type Scalar, Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { AttrValue } from './attrs.ts';
import { Builder, type Input } from './builder.ts';
import { setResults } from './edit.ts';
import type { Region, Value } from './graph.ts';
import type { AnyOp } from './op.ts';
import { listType, optionalType, type Type, tensorType } from './types.ts';

const TOKEN = /#.*|"(?:[^"\\]|\\.)*"|%[\w.]+|\?\d*|\.\.\.|\d[\d.]*(?:e[+-]?\d+)?|[a-z_]\w*(?:\.\w+)*|\S/gi;
const isNumeral = (token: string): boolean => /^(\d|-$|Infinity$|NaN$)/.test(token);

class Parser {
  readonly #text: string;
  readonly #tokens: RegExpExecArray[];
  readonly #ops: ReadonlyMap<string, AnyOp>;
  readonly #freshSymbols = new Map<string, Dim>();
  #position = 0;

  constructor(text: string, ops: ReadonlyMap<string, AnyOp>) {
    this.#text = text;
    this.#tokens = [...text.matchAll(TOKEN)].filter(([token]) => !token.startsWith('#'));
    this.#ops = ops;
  }

  graph(): Region {
    const region = this.#region();
    if (this.#peek() !== '') this.#fail('the end');
    return region;
  }

  #region(): Region {
    const b = new Builder();
    const values = new Map<string, Value>();
    this.#list('(', ')', () => {
      const name = this.#next();
      this.#expect(':');
      values.set(name, b.region.addParam(this.#type(), name.slice(1)));
    });
    this.#expect('{');
    while (this.#peek() !== 'return') this.#node(b, values);
    const result = () => (this.#peek().startsWith('%') ? this.#value(values) : b.constant(this.#tensor()));
    setResults(b.region, this.#list('return', '}', result));
    return b.region;
  }

  #node(b: Builder, values: Map<string, Value>): void {
    const names: string[] = [];
    while (this.#peek().startsWith('%')) {
      names.push(this.#next());
      // Result types are for the reader: inference gives them again.
      if (this.#accept(':')) this.#type();
      if (!this.#accept(',')) this.#expect('=');
    }
    const op = this.#ops.get(this.#peek()) ?? this.#fail('an operator');
    this.#next();
    const inputs: Input[] = [];
    const attrs: Record<string, AttrValue> = {};
    this.#list('(', ')', () => {
      if (this.#peek(1) !== '=') return inputs.push(this.#operand(values));
      const name = this.#next();
      this.#expect('=');
      attrs[name] = this.#literal();
    });
    const regions: Region[] = [];
    while (this.#peek() === '(') regions.push(this.#region());
    const { outputs } = b.node(op, inputs, attrs, regions);
    if (names.length > outputs.length) this.#fail(`only ${outputs.length} results of ${op.name}`);
    for (const [i, name] of names.entries()) values.set(name, Object.assign(outputs[i], { name: name.slice(1) }));
  }

  #value(values: Map<string, Value>): Value {
    const value = values.get(this.#peek()) ?? this.#fail('a value of this region');
    this.#next();
    return value;
  }

  #operand(values: Map<string, Value>): Input {
    if (this.#accept('_')) return undefined;
    return this.#peek().startsWith('%') ? this.#value(values) : (this.#literal() as Input);
  }

  #literal(): AttrValue {
    if (isDType(this.#peek())) return this.#tensor();
    if (this.#peek() === '[') return this.#list('[', ']', () => this.#scalar('float64'));
    if (this.#peek() === 'true' || this.#peek() === 'false') return this.#next() === 'true';
    return this.#scalar('float64') as number | string;
  }

  #scalar(dtype: DType): Scalar {
    if (this.#peek().startsWith('"')) return JSON.parse(this.#next());
    if (!isNumeral(this.#peek())) this.#fail('a number or a string');
    const numeral = (this.#accept('-') ? '-' : '') + this.#next();
    return isWide(dtype) ? BigInt(numeral) : Number(numeral);
  }

  #dtype(): DType {
    const name = this.#peek();
    if (!isDType(name)) this.#fail('an element type');
    this.#next();
    return name;
  }

  #tensor(): Tensor {
    const dtype = this.#dtype();
    const dims = this.#list('[', ']', () => Number(this.#scalar('int32')));
    const elements = this.#list('{', '}', () => this.#scalar(dtype));
    if (elements.length !== product(dims)) this.#fail(`${product(dims)} elements in the tensor before this`);
    return Tensor.of(dtype, dims, elements);
  }

  #type(): Type {
    if (this.#peek() === 'optional') {
      this.#next();
      const [content] = this.#list('<', '>', () => this.#type());
      return content.kind === 'optional' ? this.#fail('a tensor or a list') : optionalType(content);
    }
    if (!this.#accept('list'))
      return tensorType(
        this.#dtype(),
        this.#shape(() => this.#dim()),
      );
    this.#expect('<');
    const dtype = this.#dtype();
    const element = this.#peek() === '[' ? this.#shape(() => (this.#accept('_') ? undefined : this.#dim())) : 'blank';
    const [length] = this.#list(',', '>', () => this.#dim());
    return listType(dtype, length, element);
  }

  #shape<T>(extent: () => T): T[] | undefined {
    if (this.#peek(1) !== '...') return this.#list('[', ']', extent);
    this.#list('[', ']', () => this.#next());
    return undefined;
  }

  #dim(): Dim {
    let total: Dim = 0;
    do {
      let term: Dim = this.#accept('-') ? -1 : 1;
      do term = dim.mul(term, this.#factor());
      while (this.#accept('*'));
      total = dim.add(total, term);
    } while (this.#accept('+') || this.#peek() === '-');
    return total;
  }

  #factor(): Dim {
    if (!/^[\w?"]/.test(this.#peek())) this.#fail('a dimension');
    const token = this.#next();
    if (/^\d/.test(token)) return Number(token);
    if (token.startsWith('?')) return token === '?' ? dim.fresh() : getOrInsert(this.#freshSymbols, token, dim.fresh);
    if (this.#peek() !== '(' || !Object.hasOwn(dim.CALLS, token))
      return dim.named(token.startsWith('"') ? JSON.parse(token) : token);
    const [a, b] = this.#list('(', ')', () => this.#dim());
    return dim.CALLS[token as keyof typeof dim.CALLS](a, b);
  }

  #list<T>(open: string, close: string, item: () => T): T[] {
    this.#expect(open);
    const items: T[] = [];
    while (!this.#accept(close)) {
      if (items.length > 0) this.#expect(',');
      items.push(item());
    }
    return items;
  }

  #peek(ahead = 0): string {
    return this.#tokens[this.#position + ahead]?.[0] ?? '';
  }

  #next(): string {
    return (this.#tokens[this.#position++] ?? this.#fail('more'))[0];
  }

  #accept(token: string): boolean {
    if (this.#peek() !== token) return false;
    this.#position++;
    return true;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) this.#fail(`'${token}'`);
  }

  #fail(expected: string): never {
    const line = this.#text.slice(0, this.#tokens[this.#position]?.index).split('\n').length;
    return fail('invalid-model', `line ${line}: expected ${expected}, and found '${this.#peek()}'`);
  }
}

/** Reads what `printGraph` writes. Operands may also be bare literals, as for a `Builder`. */
export const parseGraph = (text: string, ops: ReadonlyMap<string, AnyOp>): Region => new Parser(text, ops).graph();

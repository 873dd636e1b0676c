// The part of Python that PyTorch prints. It has no `break`, `continue` or early `return`: the compiler rewrote those.
import { fail } from '../../base/errors.ts';
import { checkSyntaxDepth } from '../../base/limits.ts';
import { ComplexNumber } from './objects.ts';
import { syntaxError, type Token, tokenize } from './python-tokens.ts';

export type Literal = null | boolean | bigint | number | string | ComplexNumber;

export interface CallExpression {
  readonly kind: 'call';
  readonly callee: Expression;
  readonly args: readonly Expression[];
  readonly keywords: ReadonlyMap<string, Expression>;
}

export type Expression =
  | { readonly kind: 'literal'; readonly value: Literal }
  | { readonly kind: 'name'; readonly name: string }
  | { readonly kind: 'attribute'; readonly object: Expression; readonly name: string }
  | { readonly kind: 'index'; readonly object: Expression; readonly index: Expression }
  /** The items of a dictionary are keys and values in turn. */
  | { readonly kind: 'tuple' | 'list' | 'dict'; readonly items: readonly Expression[] }
  | { readonly kind: 'operator'; readonly operator: string; readonly operands: readonly Expression[] }
  | CallExpression;

export type Block = readonly Statement[];

export interface Parameter {
  readonly name: string;
  readonly type?: Expression;
  readonly fallback?: Expression;
}

export interface FunctionDefinition {
  readonly kind: 'def';
  readonly name: string;
  readonly parameters: readonly Parameter[];
  readonly body: Block;
}

export interface ClassDefinition {
  readonly kind: 'class';
  readonly name: string;
  readonly base?: string;
  readonly body: Block;
}

export type Statement =
  | { readonly kind: 'assign'; readonly target: Expression; readonly value: Expression }
  | { readonly kind: 'declare'; readonly target: Expression }
  | { readonly kind: 'evaluate' | 'return'; readonly value: Expression }
  | { readonly kind: 'if'; readonly test: Expression; readonly body: Block; readonly otherwise: Block }
  | { readonly kind: 'while'; readonly test: Expression; readonly body: Block }
  | { readonly kind: 'for' | 'with'; readonly target?: Expression; readonly value: Expression; readonly body: Block }
  | FunctionDefinition
  | ClassDefinition;

const CONSTANTS = new Map<string, Literal>([
  ['None', null],
  ['True', true],
  ['False', false],
  ['inf', Infinity],
  ['nan', Number.NaN],
]);

/** From the loosest to the tightest. */
const OPERATORS = [['or'], ['and'], ['==', '!=', '<', '<=', '>', '>='], ['+', '-'], ['*', '/', '//', '%'], ['**']];

const levelOf = ({ kind, text }: Token): number =>
  kind === 'string' ? -1 : OPERATORS.findIndex((level) => level.includes(text));

function numberOf(text: string): Literal {
  if (text.endsWith('j')) return new ComplexNumber(0, Number(text.slice(0, -1)));
  return /^\d{1,20}$/.test(text) ? BigInt(text) : Number(text);
}

/** `a.b.c`, where an expression is only that. */
export function dottedName(expression: Expression): string | undefined {
  if (expression.kind === 'name') return expression.name;
  const start = expression.kind === 'attribute' && dottedName(expression.object);
  return start ? `${start}.${expression.name}` : undefined;
}

class Parser {
  readonly #tokens: readonly Token[];
  readonly #source: string;
  #at = 0;
  #depth = 0;

  constructor(text: string, source: string) {
    this.#tokens = tokenize(text, source);
    this.#source = source;
  }

  statements(until: 'end' | 'dedent'): Block {
    const statements: Statement[] = [];
    while (!this.#accept(until)) {
      if (this.#accept('pass')) this.#expect('newline');
      else statements.push(this.#nested(() => this.#statement()));
    }
    return statements;
  }

  get #next(): Token {
    return this.#tokens[this.#at] ?? this.#tokens[this.#tokens.length - 1];
  }

  /** `what` is a mark, a keyword, or a kind of token that has no text. */
  #sees(what: string): boolean {
    const { kind, text } = this.#next;
    return kind !== 'string' && (text || kind) === what;
  }

  #accept(what: string): boolean {
    // A variable may be called `end`.
    const isThere = this.#sees(what) && !(this.#next.text && ['end', 'dedent', 'indent', 'newline'].includes(what));
    if (isThere) this.#at++;
    return isThere;
  }

  #unexpected(): never {
    const { kind, text, line } = this.#next;
    return syntaxError(`'${text || kind}' is out of place`, this.#source, line);
  }

  #expect(what: string): void {
    if (!this.#accept(what)) this.#unexpected();
  }

  #name(): string {
    return this.#next.kind === 'name' ? this.#tokens[this.#at++].text : this.#unexpected();
  }

  #nested<T>(parse: () => T): T {
    const depth = this.#depth;
    this.#deepen();
    const parsed = parse();
    this.#depth = depth;
    return parsed;
  }

  #deepen(): void {
    checkSyntaxDepth(++this.#depth);
  }

  #separated<T>(close: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.#accept(close)) {
      items.push(item());
      if (!this.#sees(close)) this.#expect(',');
    }
    return items;
  }

  #block(): Block {
    for (const part of [':', 'newline', 'indent']) this.#expect(part);
    return this.statements('dedent');
  }

  #statement(): Statement {
    if (this.#accept('def')) return this.#function();
    if (this.#accept('class')) {
      const name = this.#name();
      const [base] = this.#accept('(') ? this.#separated(')', () => this.#name()) : [];
      return { kind: 'class', name, base, body: this.#block() };
    }
    if (this.#accept('if')) {
      const test = this.#expression();
      const body = this.#block();
      return { kind: 'if', test, body, otherwise: this.#accept('else') ? this.#block() : [] };
    }
    if (this.#accept('while')) return { kind: 'while', test: this.#expression(), body: this.#block() };
    if (this.#accept('for')) {
      const target = this.#expression();
      this.#expect('in');
      return { kind: 'for', target, value: this.#expression(), body: this.#block() };
    }
    if (this.#accept('with')) {
      const value = this.#expression();
      return { kind: 'with', value, target: this.#accept('as') ? this.#expression() : undefined, body: this.#block() };
    }
    const statement = this.#simpleStatement();
    this.#expect('newline');
    return statement;
  }

  #simpleStatement(): Statement {
    if (this.#accept('return')) return { kind: 'return', value: this.#expressions() };
    const target = this.#expressions();
    const type = this.#accept(':') && this.#expression();
    if (this.#accept('=')) return { kind: 'assign', target, value: this.#expressions() };
    return type ? { kind: 'declare', target } : { kind: 'evaluate', value: target };
  }

  #function(): FunctionDefinition {
    const name = this.#name();
    this.#expect('(');
    const parameters = this.#separated(')', () => ({
      name: this.#name(),
      type: this.#accept(':') ? this.#expression() : undefined,
      fallback: this.#accept('=') ? this.#expression() : undefined,
    }));
    if (this.#accept('->')) this.#expression();
    return { kind: 'def', name, parameters, body: this.#block() };
  }

  /** One expression, or a tuple without its brackets. */
  #expressions(): Expression {
    const items = [this.#expression()];
    if (!this.#sees(',')) return items[0];
    const isAtEnd = () => this.#next.kind === 'newline' || ['=', ')', ']'].some((mark) => this.#sees(mark));
    while (this.#accept(',') && !isAtEnd()) items.push(this.#expression());
    return { kind: 'tuple', items };
  }

  #expression(loosest = 0): Expression {
    return this.#nested(() => {
      let left = this.#unary();
      for (let level = levelOf(this.#next); level >= loosest; level = levelOf(this.#next)) {
        this.#deepen();
        const operator = this.#tokens[this.#at++].text;
        left = { kind: 'operator', operator, operands: [left, this.#expression(level + 1)] };
      }
      return left;
    });
  }

  #unary(): Expression {
    if (this.#accept('not')) return { kind: 'operator', operator: 'not', operands: [this.#expression(2)] };
    if (this.#accept('-')) return { kind: 'operator', operator: 'neg', operands: [this.#expression(5)] };
    let object = this.#atom();
    for (; ; this.#deepen()) {
      if (this.#accept('.')) object = { kind: 'attribute', object, name: this.#name() };
      else if (this.#accept('(')) object = this.#call(object);
      else if (this.#accept('[')) object = { kind: 'index', object, index: this.#closedBy(']') };
      else return object;
    }
  }

  #closedBy(close: string): Expression {
    if (this.#accept(close)) return { kind: 'tuple', items: [] };
    const inside = this.#expressions();
    this.#expect(close);
    return inside;
  }

  #call(callee: Expression): CallExpression {
    const keywords = new Map<string, Expression>();
    const args = this.#separated(')', () => {
      const value = this.#expression();
      if (value.kind !== 'name' || !this.#accept('=')) return [value];
      keywords.set(value.name, this.#expression());
      return [];
    });
    return { kind: 'call', callee, args: args.flat(), keywords };
  }

  #atom(): Expression {
    if (this.#accept('(')) return this.#closedBy(')');
    if (this.#accept('[')) return { kind: 'list', items: this.#separated(']', () => this.#expression()) };
    if (this.#accept('{')) return { kind: 'dict', items: this.#separated('}', () => this.#entry()).flat() };
    const { kind, text } = this.#next;
    if (kind !== 'name' && kind !== 'number' && kind !== 'string') return this.#unexpected();
    this.#at++;
    if (kind !== 'name') return { kind: 'literal', value: kind === 'string' ? text : numberOf(text) };
    const value = CONSTANTS.get(text);
    return value === undefined ? { kind, name: text } : { kind: 'literal', value };
  }

  #entry(): Expression[] {
    const key = this.#expression();
    this.#expect(':');
    return [key, this.#expression()];
  }
}

export const parseModule = (text: string, source: string): Block => new Parser(text, source).statements('end');

export function parseExpression(text: string): Expression {
  const [statement, extra] = parseModule(text, `'${text}'`);
  return statement?.kind === 'evaluate' && !extra
    ? statement.value
    : fail('invalid-model', `'${text}' is no expression`);
}

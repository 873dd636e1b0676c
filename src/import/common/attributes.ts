import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { isJsonObject } from '../../codec/json.ts';
import { type AttrKind, type Attrs, type AttrValue, IS_KIND } from '../../ir/attrs.ts';
import type { AnyOp } from '../../ir/op.ts';

/** What to do with one attribute of a source node. */
type AttributeRule =
  /** It cannot change the result at inference. */
  | 'ignore'
  /** It is not supported, unless it holds the value `unless`. */
  | { readonly refuse: true; readonly unless?: unknown }
  /** It is the operator's attribute `to`, after `transform`. `default` is the source format's, where that differs. */
  | { readonly to?: string; readonly transform?: (value: unknown) => unknown; readonly default?: unknown };

export type AttributeRules = Readonly<Record<string, AttributeRule>>;

/** Turns a format's own spelling into the kind asked for, where it can: 0 and 1 into booleans, say. */
export type Coercion = (value: unknown, kind: AttrKind) => unknown;

export const standardCoercion: Coercion = (value, kind) => {
  if (Array.isArray(value)) return value.map((item) => standardCoercion(item, 'int'));
  const plain = typeof value === 'bigint' ? Number(value) : value;
  return kind === 'bool' && (plain === 0 || plain === 1) ? plain === 1 : plain;
};

/** A value from a file, for a message. An importer may have put tensors of its own into it, which have cycles. */
export const showValue = (value: unknown): string => {
  const plain = (_: string, item: unknown) => {
    if (typeof item === 'bigint') return Number(item);
    const isData =
      typeof item !== 'object' ||
      item === null ||
      Array.isArray(item) ||
      isJsonObject(item) ||
      ArrayBuffer.isView(item);
    return isData ? item : 'a tensor';
  };
  const text = JSON.stringify(value, plain) ?? String(value);
  return text.length > 60 ? `${text.slice(0, 60)}…` : text;
};

export interface AttributeOptions {
  readonly coerce?: Coercion;
}

/**
 * The attributes of one source node. A reader with no default requires its attribute, and `null` counts as
 * absent. `finish` fails on any that nothing read, so that none is ever ignored by accident.
 */
export class Attributes {
  readonly #values: ReadonlyMap<string, unknown>;
  readonly #unread: Set<string>;
  readonly #options: AttributeOptions;

  constructor(values: Iterable<readonly [string, unknown]>, options: AttributeOptions = {}) {
    this.#values = new Map([...values].filter(([, value]) => value !== undefined && value !== null));
    this.#unread = new Set(this.#values.keys());
    this.#options = options;
  }

  has(name: string): boolean {
    return this.#values.has(name);
  }

  /** The value as the format gave it, for what has no reader here: a subgraph, say. */
  raw(name: string): unknown {
    this.#unread.delete(name);
    return this.#values.get(name);
  }

  int(name: string, fallback?: number): number {
    return this.#required(name, 'int', fallback);
  }

  float(name: string, fallback?: number): number {
    return this.#required(name, 'float', fallback);
  }

  bool(name: string, fallback?: boolean): boolean {
    return this.#required(name, 'bool', fallback);
  }

  string(name: string, fallback?: string): string {
    return this.#required(name, 'string', fallback);
  }

  dtype(name: string, fallback?: DType): DType {
    return this.#required(name, 'dtype', fallback);
  }

  tensor(name: string, fallback?: Tensor): Tensor {
    return this.#required(name, 'tensor', fallback);
  }

  ints(name: string, fallback?: readonly number[]): readonly number[] {
    return this.#required(name, 'ints', fallback);
  }

  floats(name: string, fallback?: readonly number[]): readonly number[] {
    return this.#required(name, 'floats', fallback);
  }

  strings(name: string, fallback?: readonly string[]): readonly string[] {
    return this.#required(name, 'strings', fallback);
  }

  /** Looks a string attribute up in a table, and refuses a value that the table lacks. */
  choice<T>(name: string, table: Readonly<Record<string, T>>, fallback?: string): T {
    const key = this.string(name, fallback);
    if (Object.hasOwn(table, key)) return table[key];
    return fail('unsupported', `${name}='${key}' is not supported (only ${Object.keys(table).join(', ')})`);
  }

  /** All of them, as the format gave them. */
  all(): ReadonlyMap<string, unknown> {
    this.#unread.clear();
    return this.#values;
  }

  ignore(...names: string[]): void {
    for (const name of names) this.#unread.delete(name);
  }

  /** Applies the rules, and returns the attributes that they rename or transform, under their new names. */
  apply(rules: AttributeRules): Map<string, unknown> {
    const renamed = new Map<string, unknown>();
    for (const [name, rule] of Object.entries(rules)) {
      const value = this.raw(name);
      if (rule === 'ignore') continue;
      if ('refuse' in rule) {
        const kind =
          typeof rule.unless === 'boolean'
            ? 'bool'
            : typeof rule.unless === 'number'
              ? 'float'
              : Array.isArray(rule.unless)
                ? 'ints'
                : 'string';
        if (value === undefined || showValue(this.#coerce(value, kind)) === showValue(rule.unless)) continue;
        fail('unsupported', `the attribute ${name}=${showValue(value)} is not supported`);
      }
      const given = value ?? rule.default;
      renamed.set(rule.to ?? name, given !== undefined && rule.transform ? rule.transform(given) : given);
    }
    return renamed;
  }

  /** The attributes for one of our operators: those that the rules give, and the rest by their own names. */
  translate(op: AnyOp, rules: AttributeRules = {}): Attrs {
    const renamed = this.apply(rules);
    const entries = Object.entries(op.attrs).map(([name, { kind }]) => {
      const value = renamed.has(name) ? renamed.get(name) : Object.hasOwn(rules, name) ? undefined : this.raw(name);
      return [name, this.#checked(name, kind, value)];
    });
    return Object.fromEntries(entries);
  }

  finish(): void {
    const unread = [...this.#unread].map((name) => `${name}=${showValue(this.#values.get(name))}`);
    if (unread.length > 0) fail('unsupported', `the attribute ${unread.join(', ')} is not supported`);
  }

  #coerce(value: unknown, kind: AttrKind): unknown {
    return (this.#options.coerce ?? standardCoercion)(value, kind);
  }

  #checked(name: string, kind: AttrKind, given: unknown): AttrValue | undefined {
    if (given === undefined) return undefined;
    const value = this.#coerce(given, kind);
    if (!IS_KIND[kind](value))
      fail('invalid-model', `the attribute '${name}' must be of kind ${kind}, and is ${showValue(given)}`);
    return value as AttrValue;
  }

  #required<T>(name: string, kind: AttrKind, fallback: T | undefined): T {
    const value = this.#checked(name, kind, this.raw(name)) as T | undefined;
    return value ?? fallback ?? fail('invalid-model', `the attribute '${name}' is missing`);
  }
}

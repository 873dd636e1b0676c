// Attribute schemas. An operator's attribute types derive from these objects.
import { type DType, isDType } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';

/** Explicit amounts, all the starts and then all the ends, or "same" padding that awaits a known size. */
export type Padding = readonly number[] | 'same_upper' | 'same_lower';

interface Kinds {
  int: number;
  /** An axis of the first operand. It is made non-negative as soon as that operand's rank is known. */
  axis: number;
  /** Held at float32 precision, as in ONNX. */
  float: number;
  bool: boolean;
  string: string;
  dtype: DType;
  tensor: Tensor;
  ints: readonly number[];
  floats: readonly number[];
  strings: readonly string[];
  padding: Padding;
  /** Data that only the format which it came from understands. */
  opaque: object;
}

export type AttrKind = keyof Kinds;
export type AttrValue = Kinds[AttrKind];
export type Attrs = { readonly [name: string]: AttrValue | undefined };

export interface AttrSpec<T = AttrValue | undefined, Required extends boolean = boolean> {
  readonly kind: AttrKind;
  readonly required: Required;
  readonly default?: T;
  readonly choices?: readonly string[];
}

export type AttrSchema = { readonly [name: string]: AttrSpec };

type ValueOf<S> = S extends AttrSpec<infer T> ? T : never;
type RequiredKeys<S extends AttrSchema> = { [K in keyof S]: S[K]['required'] extends true ? K : never }[keyof S];

/** The attributes of a node, with defaults filled in. */
export type AttrsOf<S extends AttrSchema> = { readonly [K in keyof S]: ValueOf<S[K]> };
/** The attributes that a builder takes. */
export type AttrsInit<S extends AttrSchema> = Partial<AttrsOf<S>> & Pick<AttrsOf<S>, RequiredKeys<S>>;

interface Declare<T> {
  (): AttrSpec<T, true>;
  (fallback: T): AttrSpec<T, false>;
}

const declarer = <K extends AttrKind>(kind: K) =>
  ((fallback?: Kinds[K]) => ({ kind, required: fallback === undefined, default: fallback })) as Declare<Kinds[K]>;

/** `attr.int()` is required, `attr.int(1)` has a default, and `attr.optional(attr.int())` may be absent. */
export const attr = {
  int: declarer('int'),
  axis: declarer('axis'),
  float: declarer('float'),
  bool: declarer('bool'),
  string: declarer('string'),
  dtype: declarer('dtype'),
  tensor: declarer('tensor'),
  ints: declarer('ints'),
  floats: declarer('floats'),
  strings: declarer('strings'),
  padding: declarer('padding'),
  opaque: declarer('opaque'),
  /** The first choice is the default. */
  oneOf: <const T extends string>(...choices: T[]): AttrSpec<T, false> => ({
    kind: 'string',
    required: false,
    default: choices[0],
    choices,
  }),
  optional: <T>(spec: AttrSpec<T>): AttrSpec<T | undefined, false> => ({
    ...spec,
    required: false,
    default: undefined,
  }),
};

const isNumber = (value: unknown) => typeof value === 'number';
const isString = (value: unknown) => typeof value === 'string';
const listOf = (isItem: (item: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.every(isItem);

export const IS_KIND: Readonly<Record<AttrKind, (value: unknown) => boolean>> = {
  int: Number.isInteger,
  axis: Number.isInteger,
  float: isNumber,
  bool: (value) => typeof value === 'boolean',
  string: isString,
  dtype: isDType,
  tensor: (value) => value instanceof Tensor,
  ints: listOf(Number.isInteger),
  floats: listOf(isNumber),
  strings: listOf(isString),
  padding: (value) => value === 'same_upper' || value === 'same_lower' || listOf(Number.isInteger)(value),
  opaque: (value) => typeof value === 'object',
};

/** Checks attributes against their schema, and fills in the defaults. */
export function completeAttrs(opName: string, schema: AttrSchema, given: Attrs): Attrs {
  for (const [name, value] of Object.entries(given)) {
    if (value !== undefined && !Object.hasOwn(schema, name))
      fail('unsupported', `${opName} has no attribute '${name}'`);
  }
  const attrs: Record<string, AttrValue | undefined> = {};
  for (const [name, { kind, required, default: fallback, choices }] of Object.entries(schema)) {
    const value = given[name] ?? fallback;
    if (value === undefined) {
      if (required) fail('invalid-model', `${opName} needs the attribute '${name}'`);
    } else if (!IS_KIND[kind](value)) {
      fail('invalid-model', `the attribute '${name}' of ${opName} must be of kind ${kind}`);
    } else if (choices && !choices.includes(value as string)) {
      fail('unsupported', `${opName} with ${name}='${value}' is not supported (only ${choices.join(', ')})`);
    }
    if (kind === 'float' && typeof value === 'number') attrs[name] = Math.fround(value);
    else attrs[name] = kind === 'floats' && Array.isArray(value) ? value.map(Math.fround) : value;
  }
  return attrs;
}

export function sameAttr(a: AttrValue | undefined, b: AttrValue | undefined): boolean {
  if (a instanceof Tensor && b instanceof Tensor) return a.equals(b);
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => Object.is(item, b[i]));
  return Object.is(a, b);
}

export const sameAttrs = (a: Attrs, b: Attrs): boolean => Object.keys(a).every((name) => sameAttr(a[name], b[name]));

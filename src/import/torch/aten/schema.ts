// An operator's parameters, written as PyTorch writes them: 'Tensor self, int[] dims=[], *, ScalarType? dtype=None'.
// Neither format says what a left-out argument is, and TorchScript does not name an overload, so both are read from here.
import { repeat } from '../../../base/arrays.ts';
import { type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import { scalarTypeBy } from '../../../codec/torch/tensors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { Size } from '../../../ops/build/index.ts';
import { Complex, fromReal } from '../../common/complex.ts';
import { requireNumber } from '../../common/values.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import {
  ComplexNumber,
  Device,
  Dict,
  type IValue,
  isScalar,
  knownItems,
  List,
  type Scalar,
  Sequence,
  Sym,
  scalarIn,
  Tuple,
  typeOfScalar,
  valueOfScalar,
} from '../machine/values.ts';

/** What an operator's row is given for each type of parameter. */
interface Types {
  Tensor: Value;
  /** A tensor of positions, and one of booleans. */
  Index: Value;
  Mask: Value;
  /** The tensor itself, for a row that returns it or writes to it. */
  Alias: TorchTensor;
  /** A tensor or a number. It covers the overloads `.Tensor` and `.Scalar`. */
  Operand: Value | Scalar;
  /** The same, which may be complex. */
  Complex: Complex;
  Scalar: Scalar;
  SymInt: Size;
  int: number;
  float: number;
  bool: boolean;
  str: string;
  ScalarType: DType;
  Device: Device;
  List: List;
  /** A list whose length is not known. */
  Sequence: Sequence;
  Dict: Dict;
  Any: IValue;
}

type TypeOf<T extends string> = T extends `${infer Inner}?`
  ? TypeOf<Inner> | undefined
  : T extends `${infer Item}[${string}]`
    ? TypeOf<Item>[]
    : Types[T & keyof Types];

type Split<S extends string> = S extends `${infer First}, ${infer Rest}` ? First | Split<Rest> : S;
type NameOf<P> = P extends `${string} ${infer Name}` ? (Name extends `${infer Bare}=${string}` ? Bare : Name) : never;

export type Arguments<S extends string> = {
  readonly [P in Split<S> as NameOf<P>]: P extends `${infer T} ${string}` ? TypeOf<T> : never;
};

/** Thrown where a float is given for an index or a mask. A scripted model does not say what its inputs are. */
export class WrongElementType extends Error {
  readonly operand: Value;
  readonly wanted: DType;

  constructor(operand: Value, wanted: DType, name: string) {
    super(`'${name}' must be ${wanted}, and is ${operand.dtype}`);
    this.operand = operand;
    this.wanted = wanted;
  }
}

export interface Conversion {
  readonly b: Builder;
  /** Which part of a complex tensor to take for a real one. Without it, a complex tensor is not accepted. */
  readonly part?: 0 | 1;
}

interface Kind<T> {
  accepts(x: IValue, part: Conversion['part']): boolean;
  convert(x: never, conversion: Conversion, name: string): T;
}

const isTensor = (x: IValue, part?: number) => x instanceof TorchTensor && (!x.isComplex || part !== undefined);
const isOf = (x: IValue, ...dtypes: DType[]) => isScalar(x) && dtypes.includes(typeOfScalar(x));
const itself = <T>(accepts: (x: IValue) => boolean): Kind<T> => ({ accepts, convert: (x) => x });

function tensorPart(x: TorchTensor, { b, part = 0 }: Conversion): Value {
  const [re, im] = partsOf(x.read(b));
  if (part === 0) return re;
  return im ?? (isFloat(re.dtype) ? fromReal(b, re).im : re);
}

const tensorOf = (wanted: DType): Kind<Value> => ({
  accepts: (x) => isTensor(x),
  convert(x: TorchTensor, { b }, name) {
    const value = tensorPart(x, { b });
    if (isFloat(value.dtype)) throw new WrongElementType(value, wanted, name);
    return value;
  },
});

const known = (x: Scalar, name: string): number => (x instanceof Sym ? requireNumber(x.value, `'${name}'`) : Number(x));

function complexOf(x: TorchTensor | ComplexNumber | Scalar, { b }: Conversion): Complex {
  if (x instanceof ComplexNumber) return new Complex(b.scalar('float64', x.re), b.scalar('float64', x.im));
  if (!(x instanceof TorchTensor))
    return new Complex(valueOfScalar(b, x, 'float64'), b.constant(Tensor.zeros('float64', [])));
  const data = x.read(b);
  return data instanceof Complex ? data : fromReal(b, data);
}

/** A number that is added to a complex tensor, or put in one, has no imaginary part. */
const scalarPart = (x: Scalar, { part }: Conversion): Scalar => (part === 1 ? 0n : x);

function operandOf(x: TorchTensor | Scalar, conversion: Conversion): Value | Scalar {
  if (!(x instanceof TorchTensor)) return scalarPart(x, conversion);
  const value = tensorPart(x, conversion);
  return x.isWrappedNumber && value.constant ? scalarIn(value.constant) : value;
}

const KINDS: { readonly [Name in keyof Types]: Kind<Types[Name]> } = {
  Tensor: { accepts: isTensor, convert: tensorPart },
  Index: tensorOf('int64'),
  Mask: tensorOf('bool'),
  Alias: itself((x) => x instanceof TorchTensor),
  Operand: {
    accepts: (x, part) => isTensor(x, part) || isScalar(x),
    convert: operandOf,
  },
  Complex: {
    accepts: (x) => x instanceof TorchTensor || x instanceof ComplexNumber || isScalar(x),
    convert: complexOf,
  },
  Scalar: { accepts: isScalar, convert: scalarPart },
  SymInt: { accepts: (x) => isOf(x, 'int64'), convert: (x: Scalar) => (x instanceof Sym ? x.value : Number(x)) },
  int: { accepts: (x) => isOf(x, 'int64'), convert: (x, _, name) => known(x, name) },
  float: { accepts: (x) => isOf(x, 'float64', 'int64'), convert: (x, _, name) => known(x, name) },
  bool: { accepts: (x) => isOf(x, 'bool'), convert: (x, _, name) => Boolean(known(x, name)) },
  str: itself((x) => typeof x === 'string'),
  ScalarType: {
    accepts: (x) => isOf(x, 'int64'),
    convert(x, { part }, name) {
      const { dtype, isComplex } = scalarTypeBy('code', known(x, name));
      return isComplex && part === undefined ? fail('unsupported', `a complex '${name}' is not supported here`) : dtype;
    },
  },
  Device: itself((x) => x instanceof Device),
  List: itself((x) => x instanceof List),
  Sequence: {
    accepts: (x) => x instanceof List && x.content instanceof Sequence,
    convert: (x: List) => x.content as Sequence,
  },
  Dict: itself((x) => x instanceof Dict),
  Any: itself(() => true),
};

/** `length` is that to which a single item is repeated, as a pool's one size serves for both its axes. */
const listOf = (item: Kind<unknown>, length?: number): Kind<unknown[]> => ({
  accepts: (x, part) =>
    knownItems(x)?.every((one) => item.accepts(one, part)) ?? (length !== undefined && item.accepts(x, part)),
  convert(x: IValue, conversion, name) {
    const items = (knownItems(x) ?? [x]).map((one) => item.convert(one as never, conversion, name));
    return length !== undefined && items.length === 1 ? repeat(items[0], length) : items;
  },
});

const optional = (kind: Kind<unknown>): Kind<unknown> => ({
  accepts: (x, part) => x === null || kind.accepts(x, part),
  convert: (x, conversion, name) => (x === null ? undefined : kind.convert(x, conversion, name)),
});

function kindOf(type: string): Kind<unknown> {
  if (type.endsWith('?')) return optional(kindOf(type.slice(0, -1)));
  const [, item, length] = /^(.*)\[(\d*)\]$/.exec(type) ?? [];
  return item ? listOf(kindOf(item), length ? Number(length) : undefined) : KINDS[type as keyof Types];
}

const NAMED_DEFAULTS: Readonly<Record<string, IValue>> = { None: null, True: true, False: false };

function defaultOf(text: string): IValue {
  if (text.startsWith('[')) return new Tuple(text.match(/-?\d+/g)?.map(BigInt) ?? []);
  if (text.startsWith('"')) return text.slice(1, -1);
  if (Object.hasOwn(NAMED_DEFAULTS, text)) return NAMED_DEFAULTS[text];
  return /^-?\d+$/.test(text) ? BigInt(text) : Number(text);
}

interface Parameter {
  readonly name: string;
  readonly type: string;
  readonly kind: Kind<unknown>;
  readonly fallback?: IValue;
  readonly isKeyword: boolean;
}

export interface Given {
  readonly args: readonly IValue[];
  readonly keywords: ReadonlyMap<string, IValue>;
}

/** They say where and how a tensor lies in memory, and nothing of its elements. */
const IGNORED_KEYWORDS = new Set([
  'layout',
  'device',
  'pin_memory',
  'memory_format',
  'non_blocking',
  'requires_grad',
  'generator',
]);

export class Schema {
  readonly parameters: readonly Parameter[];

  constructor(text: string) {
    const entries = text.split(', ').filter(Boolean);
    const star = entries.indexOf('*');
    this.parameters = entries.flatMap((entry, i) => {
      const [type, name, fallback] = entry.split(/[ =]/);
      if (type === '*') return [];
      const isKeyword = star >= 0 && i > star;
      return {
        name,
        type,
        kind: kindOf(type),
        isKeyword,
        fallback: fallback === undefined ? undefined : defaultOf(fallback),
      };
    });
  }

  /** The value of each parameter, if the arguments fit. */
  bind({ args, keywords }: Given, part?: Conversion['part']): IValue[] | undefined {
    const { parameters } = this;
    if (args.length > parameters.length || parameters[args.length - 1]?.isKeyword) return undefined;
    const isKnown = (keyword: string) =>
      IGNORED_KEYWORDS.has(keyword) || parameters.some(({ name }) => name === keyword);
    if (![...keywords.keys()].every(isKnown)) return undefined;
    const values = parameters.map(({ name, fallback }, i) => {
      if (i < args.length) return args[i];
      return keywords.has(name) ? keywords.get(name) : fallback;
    });
    const fit = values.every((value, i) => value !== undefined && parameters[i].kind.accepts(value, part));
    return fit ? (values as IValue[]) : undefined;
  }

  convert(values: readonly IValue[], conversion: Conversion): Record<string, unknown> {
    const entries = this.parameters.map(({ name, kind }, i) => [
      name,
      kind.convert(values[i] as never, conversion, name),
    ]);
    return Object.fromEntries(entries);
  }
}

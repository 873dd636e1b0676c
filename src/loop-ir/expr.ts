// Scalar expressions: what compiled code computes for one element. Use as a namespace: `import * as e`.
import { DTYPES, type DType, isFloat, isInteger, isWide } from '../base/dtype.ts';
import type { Encoded } from '../base/encoded.ts';
import { assert } from '../base/errors.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';

/** A run of elements in memory. */
export interface Buffer {
  readonly dtype: DType;
  /** A symbol for its first byte, which the memory plan or the running program gives a value. */
  readonly address: Dim;
  /** Set for weights, which lie apart from the arena. */
  readonly constant?: Tensor;
  /** How those weights are held. A kernel that decodes this never needs `constant` to be written out. */
  readonly encoded?: Encoded;
}

/** An element of a buffer: at `index`, plus `offset` where that depends on data. */
export interface Access {
  readonly buffer: Buffer;
  readonly index: Dim;
  readonly offset?: Expr;
  /** For a machine with strided access: how far apart the lanes lie, unless side by side. */
  readonly stride?: Dim;
  /** For one with masked access: only this many lanes are touched, and the others load as zero. */
  readonly active?: Dim;
}

/**
 * Each multiplies the narrow numbers that lie side by side in its first two operands, and adds all the products to its
 * third. The name says what the first holds. Against bytes, the second holds signed bytes. The last two are for
 * scalars: they multiply two int16 by two of the second's four bytes.
 */
const DOTS = ['dotUint8', 'dotInt8', 'dotUint7', 'dotBfloat16', 'dotEvenBytes', 'dotOddBytes'] as const;
export type Dot = (typeof DOTS)[number];
export const isDot = (op: string): op is Dot => DOTS.some((name) => name === op);

export type Primitive =
  | 'add'
  | 'sub'
  | 'mul'
  /** Of int32: the product over 2^31, with halves rounded up. The operands are not both −2^31. */
  | 'mulHigh'
  | 'div'
  | 'rem'
  | 'min'
  | 'max'
  /** `min` and `max` where only the first operand may be NaN, which is far cheaper. */
  | 'atMost'
  | 'atLeast'
  | 'neg'
  | 'abs'
  | 'sqrt'
  | 'floor'
  | 'ceil'
  | 'round'
  | 'eq'
  | 'lt'
  | 'le'
  | 'and'
  | 'or'
  | 'xor'
  | 'shl'
  | 'shr'
  | Dot
  | 'select'
  | 'cast'
  | 'bitcast'
  /** Gives its second operand, and stops the program with `detail` unless its first holds. It may have a `Report` too. */
  | 'check'
  /** In a program that profiles itself: the time in milliseconds, as a float64. It has no operands. */
  | 'clock'
  /** In a model with strings: the runtime's answer to four int32, as a float64. Only the caller's thread may ask. */
  | 'runtime'
  /** A vector from one scalar, a vector from a scalar for each lane, and the lane `detail` of a vector. */
  | 'splat'
  | 'pack'
  | 'lane'
  /** For a machine with lane swaps: each lane changes places with the one `detail` away. */
  | 'swap';

interface Typed {
  readonly dtype: DType;
  /** Above 1 only after vectorising. A vector of bools is a mask. */
  readonly lanes: number;
}

export interface Variable extends Typed {
  readonly kind: 'variable';
}

export interface Load extends Typed, Access {
  readonly kind: 'load';
  /** It reads the 32 bits that start at a narrower element. */
  readonly word?: boolean;
}

export interface Apply extends Typed {
  readonly kind: 'apply';
  readonly op: Primitive;
  readonly args: readonly Expr[];
  readonly detail?: string | number;
}

/** Immutable, and shared by identity: a node that is used twice in one statement is computed once. */
export type Expr =
  | (Typed & { readonly kind: 'literal'; readonly value: number | bigint })
  | (Typed & { readonly kind: 'size'; readonly dim: Dim })
  | Variable
  | Load
  | Apply;

/** A bare number takes the type of the operand beside it. */
export type Term = Expr | number | bigint;

export function literal(dtype: DType, value: number | bigint, lanes = 1): Expr {
  return {
    kind: 'literal',
    dtype,
    lanes,
    value: isWide(dtype) ? BigInt(value) : dtype === 'float32' ? Math.fround(Number(value)) : Number(value),
  };
}

/** The value of a dim, as an int32. */
export const size = (dim: Dim): Expr =>
  typeof dim === 'number' ? literal('int32', dim) : { kind: 'size', dtype: 'int32', lanes: 1, dim };

export const isExpr = (item: Dim | Expr): item is Expr => typeof item === 'object' && 'kind' in item;
export const asExpr = (item: Dim | Expr): Expr => (isExpr(item) ? item : size(item));

export const variable = (dtype: DType, lanes = 1): Variable => ({ kind: 'variable', dtype, lanes });

export const load = ({ buffer, index, offset, stride, active }: Access, lanes = 1): Load => ({
  kind: 'load',
  dtype: buffer.dtype,
  lanes,
  buffer,
  index,
  offset,
  stride,
  active,
});

export const loadWord = (access: Access): Load => ({ ...load(access), dtype: 'int32', word: true });

export function apply(op: Primitive, args: readonly Expr[], dtype: DType, detail?: string | number): Apply {
  return { kind: 'apply', op, args, dtype, lanes: args[0].lanes, detail };
}

const like = (model: Expr, term: Term): Expr =>
  typeof term === 'object' ? term : literal(model.dtype, term, model.lanes);

function pair(a: Term, b: Term): [Expr, Expr] {
  const model = typeof a === 'object' ? a : b;
  assert(typeof model === 'object', 'two bare numbers have no type');
  const x = like(model, a);
  const y = like(model, b);
  assert(x.dtype === y.dtype && x.lanes === y.lanes, `an expression mixes ${x.dtype} and ${y.dtype}`);
  return [x, y];
}

const unary =
  (op: Primitive) =>
  (x: Expr): Expr =>
    apply(op, [x], x.dtype);
const binary =
  (op: Primitive, dtype?: DType) =>
  (a: Term, b: Term): Expr => {
    const args = pair(a, b);
    return apply(op, args, dtype ?? args[0].dtype);
  };

export const add = binary('add');
export const sub = binary('sub');
export const mul = binary('mul');
/** Some machines are faster where `b` is known to be normal, which is from 2^30 up. */
export const mulHigh = (a: Expr, b: Expr, isNormal = false): Expr =>
  apply('mulHigh', [a, b], 'int32', isNormal ? 'normal' : undefined);
export const and = binary('and');
export const or = binary('or');
export const xor = binary('xor');
export const shl = binary('shl');
export const shr = binary('shr');
export const eq = binary('eq', 'bool');
export const lt = binary('lt', 'bool');
export const le = binary('le', 'bool');
export const neg = unary('neg');
export const abs = unary('abs');
export const sqrt = unary('sqrt');
export const floor = unary('floor');
export const ceil = unary('ceil');
/** Ties go to even. */
export const round = unary('round');
export const not = (x: Expr): Expr => xor(x, 1);

/** A sum that a target may fuse with the product that it adds, and round once. */
export const addProduct = (total: Term, product: Expr): Expr =>
  apply('add', pair(total, product), product.dtype, 'fusible');

/** The int32 product of two narrow integers. Some machines are faster where the first is an unsigned byte. */
export const mulNarrow = (a: Expr, b: Expr): Expr =>
  apply('mul', [cast(a, 'int32'), cast(b, 'int32')], 'int32', `${a.dtype} × ${b.dtype}`);

/** Whether a node is such a product, of an unsigned byte and one of these types. */
export const isByteTimes = (node: Expr, ...dtypes: DType[]): node is Apply =>
  node.kind === 'apply' && dtypes.some((dtype) => node.detail === `uint8 × ${dtype}`);

export function dot(op: Dot, a: Expr, b: Expr, total: Expr): Expr {
  const words = [a, b].map((word) => (word.dtype === total.dtype ? word : bitcast(word, total.dtype)));
  return apply(op, [...words, total], total.dtype);
}

/** What a check that fails stores first, and the load of the place that it stores it in. */
export type Report = readonly [value: Expr, place: Expr];

export const check = (condition: Expr, value: Expr, message: string, report?: Report): Expr =>
  apply('check', [condition, value, ...(report ?? [])], value.dtype, message);

export function reportIn({ args: [, , value, place] }: Apply): [target: Access, value: Expr] | undefined {
  return place?.kind === 'load' ? [place, value] : undefined;
}

export const clock = (): Expr => ({ kind: 'apply', op: 'clock', args: [], dtype: 'float64', lanes: 1 });

export const callRuntime = (index: number, words: readonly Expr[]): Expr =>
  apply('runtime', [size(index), ...[0, 1, 2].map((i) => words[i] ?? size(0))], 'float64');

const division =
  (op: 'div' | 'rem') =>
  (a: Term, b: Term): Expr => {
    const [x, y] = pair(a, b);
    const safe = isFloat(y.dtype) || (y.kind === 'literal' && Number(y.value) !== 0);
    return apply(op, [x, safe ? y : check(not(eq(y, 0)), y, 'an integer is divided by zero')], x.dtype);
  };

/** Integers divide towards zero. */
export const div = division('div');
/** Of integers only. It has the sign of the dividend. */
export const rem = division('rem');

const extremum =
  (op: 'min' | 'max', cheap: Primitive) =>
  (a: Term, b: Term): Expr => {
    const [x, y] = pair(a, b);
    const isBound = (side: Expr) => isFloat(side.dtype) && side.kind === 'literal' && !Number.isNaN(side.value);
    return isBound(y)
      ? apply(cheap, [x, y], x.dtype)
      : isBound(x)
        ? apply(cheap, [y, x], x.dtype)
        : apply(op, [x, y], x.dtype);
  };

/** NaN wins, as it does in `max`. */
export const min = extremum('min', 'atMost');
export const max = extremum('max', 'atLeast');
/** `max`, for where it does not matter whether a NaN in `b` wins. */
export const atLeast = binary('atLeast');
export const clamp = (x: Expr, low: Term, high: Term): Expr => min(max(x, low), high);

/** Both sides are computed. */
export function select(condition: Expr, then: Term, otherwise: Term): Expr {
  const sides = pair(then, otherwise);
  return apply('select', [condition, ...sides], sides[0].dtype);
}

export const isNarrow = (dtype: DType): boolean => isInteger(dtype) && DTYPES[dtype].bits < 32;

export function cast(x: Expr, dtype: DType): Expr {
  if (x.dtype === dtype) return x;
  if (x.kind === 'literal' && (isFloat(dtype) || (isNarrow(x.dtype) && dtype === 'int32')))
    return literal(dtype, x.value, x.lanes);
  if (dtype === 'bool') return not(eq(x, 0));
  if (x.dtype === 'bool') return select(x, literal(dtype, 1), 0);
  // Narrow integers pass through int32, where vectors can hold them.
  if (isNarrow(x.dtype) && dtype !== 'int32') return cast(cast(x, 'int32'), dtype);
  if (isNarrow(dtype) && x.dtype !== 'int32') return cast(cast(x, 'int32'), dtype);
  if (isNarrow(x.dtype) && x.kind === 'apply' && x.op === 'cast') {
    const { kind, bits } = DTYPES[x.dtype];
    return kind === 'int' ? shr(shl(x.args[0], 32 - bits), 32 - bits) : and(x.args[0], 2 ** bits - 1);
  }
  return apply('cast', [x], dtype);
}

/** The same bits, as another type of the same width. */
export const bitcast = (x: Expr, dtype: DType): Expr => apply('bitcast', [x], dtype);

export function splat(x: Expr, lanes: number): Expr {
  if (x.lanes === lanes) return x;
  return x.kind === 'literal' ? { ...x, lanes } : { ...apply('splat', [x], x.dtype), lanes };
}

export const pack = (parts: readonly Expr[]): Expr => ({
  ...apply('pack', parts, parts[0].dtype),
  lanes: parts.length,
});

export const lane = (x: Expr, position: number): Expr =>
  x.lanes === 1 ? x : { ...apply('lane', [x], x.dtype, position), lanes: 1 };

// The primitives of the loop IR on the host, for sizes and conditions. A bool is 0 or 1, and 64-bit integers are bigints.
import type { Primitive } from '../../loop-ir/expr.ts';
import { arrayOf } from '../tensors.ts';

export type Scalar = number | bigint;

const scratch = new ArrayBuffer(8);

const cells = new Map<string, { [index: number]: Scalar; readonly BYTES_PER_ELEMENT: number }>();

/** One element of a type. They all lie in the same bytes. */
function cellOf(array: string) {
  const cell = cells.get(array) ?? new (arrayOf({ array }))(scratch, 0, 1);
  cells.set(array, cell);
  return cell;
}

const isBig = (type: string): boolean => type.startsWith('Big');
const isReal = (type: string): boolean => type.startsWith('Float');

/** Rounded or wrapped, as a type holds it. */
function fitted(type: string, value: Scalar): Scalar {
  const cell = cellOf(type);
  cell[0] = isBig(type)
    ? BigInt(value)
    : typeof value === 'bigint' && !isReal(type)
      ? Number(BigInt.asIntN(32, value))
      : Number(value);
  return cell[0];
}

export const parseScalar = (type: string, text: string): Scalar => (isBig(type) ? BigInt(text) : Number(text));

/** A float saturates on its way to an integer, and NaN gives zero. */
function truncated(type: string, value: number): bigint {
  const bits = BigInt(8 * cellOf(type).BYTES_PER_ELEMENT);
  const low = type.includes('Uint') ? 0n : -(1n << (bits - 1n));
  const high = low + (1n << bits) - 1n;
  return value >= high ? high : value <= low ? low : BigInt(Math.trunc(value || 0));
}

/** Those on numbers serve bigints too, which TypeScript cannot tell. */
const ARITHMETIC: Partial<Record<Primitive, (a: number, b: number, c: number) => number | boolean>> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  rem: (a, b) => a % b,
  min: (a, b) => (b < a || Number.isNaN(b) ? b : a),
  max: (a, b) => (a < b || Number.isNaN(b) ? b : a),
  atMost: (a, b) => (b < a ? b : a),
  atLeast: (a, b) => (a < b ? b : a),
  neg: (a) => -a,
  abs: (a) => (a < 0 || Object.is(a, -0) ? -a : a),
  sqrt: Math.sqrt,
  floor: Math.floor,
  ceil: Math.ceil,
  round: (a) => (Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a)),
  eq: (a, b) => a === b,
  lt: (a, b) => a < b,
  le: (a, b) => a <= b,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  select: (a, b, c) => (a ? b : c),
  cast: (a) => a,
};

export function applyPrimitive(op: Primitive, type: string, from: string, [a, b, c]: readonly Scalar[]): Scalar {
  if (op === 'bitcast') {
    fitted(from, a);
    return cellOf(type)[0];
  }
  if (op === 'cast' && isReal(from) && !isReal(type)) return fitted(type, truncated(type, a as number));
  if (op === 'mul' && !isBig(type) && !isReal(type)) return fitted(type, Math.imul(a as number, b as number));
  if (op === 'shl' || op === 'shr') {
    const count = BigInt(b) & (isBig(type) ? 63n : 31n);
    return fitted(type, BigInt(a) << (op === 'shl' ? count : -count));
  }
  const arithmetic = ARITHMETIC[op] as (...operands: Scalar[]) => Scalar;
  return fitted(type, arithmetic(a, b, c));
}

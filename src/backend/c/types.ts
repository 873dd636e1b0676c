// How C spells element types, numbers and text.
import { encodeText } from '../../base/bytes.ts';
import { DTYPES, type DType } from '../../base/dtype.ts';

/** The type that holds an element: a bool is a byte, and a sixteen-bit float is its bits. */
export function heldAs(dtype: DType): DType {
  return dtype === 'bool' ? 'uint8' : DTYPES[dtype].format ? 'uint16' : dtype;
}

/** The type that holds an element, or one lane of a vector. A mask is a vector of int32, with all ones for true. */
export const elementType = (dtype: DType, lanes: number): DType =>
  lanes > 1 && dtype === 'bool' ? 'int32' : heldAs(dtype);

/** How the names of helpers end, such as `u8` or `f32x8`. */
export function suffixOf(dtype: DType, lanes = 1): string {
  const { kind, bits } = DTYPES[elementType(dtype, lanes)];
  return `${kind[0]}${bits}${lanes > 1 ? `x${lanes}` : ''}`;
}

export function typeName(dtype: DType, lanes = 1): string {
  if (lanes > 1) return suffixOf(dtype, lanes);
  return dtype === 'float32' ? 'float' : dtype === 'float64' ? 'double' : `${heldAs(dtype)}_t`;
}

/** Nine digits tell any two float32 apart. */
function floatLiteral(value: number, single: boolean): string {
  if (Number.isNaN(value)) return 'NAN';
  if (value < 0 || Object.is(value, -0)) return `-${floatLiteral(-value, single)}`;
  if (value === Infinity) return 'INFINITY';
  const digits = String(single ? Number(value.toPrecision(9)) : value);
  return `${digits}${/[.e]/.test(digits) ? '' : '.0'}${single ? 'f' : ''}`;
}

export function literalOf(dtype: DType, value: number | bigint): string {
  const { kind, bits } = DTYPES[heldAs(dtype)];
  if (kind === 'float') return floatLiteral(Number(value), bits === 32);
  const whole = typeof value === 'bigint' ? value : BigInt(Math.trunc(value));
  if (kind === 'uint') return `${BigInt.asUintN(bits, whole)}u`;
  const wrapped = BigInt.asIntN(bits, whole);
  return wrapped === -(2n ** BigInt(bits - 1)) ? `INT${bits}_MIN` : String(wrapped);
}

/** Any text as a string literal in plain ASCII. It holds no trigraph and no mark of a comment, so it is safe in one. */
export function stringLiteral(text: string): string {
  const escaped = (byte: number) => `\\${byte.toString(8).padStart(3, '0')}`;
  return `"${text.replace(/[^ -~]+|["\\?*]/g, (marks) => Array.from(encodeText(marks), escaped).join(''))}"`;
}

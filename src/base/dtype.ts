import { type Minifloat, minifloat, POWERS_OF_TWO } from './minifloat.ts';

export type NumberArray =
  Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | Uint8Array | Uint16Array | Uint32Array;
export type TypedArray = NumberArray | BigInt64Array | BigUint64Array;

export interface TypedArrayConstructor {
  new (length: number): TypedArray;
  new (buffer: ArrayBufferLike, byteOffset: number, length: number): TypedArray;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

export interface DTypeInfo {
  readonly kind: 'float' | 'int' | 'uint' | 'bool' | 'string' | 'unknown';
  readonly bits: number;
  /** How elements are held in memory. Types narrower than a byte take a byte each. */
  readonly storage?: TypedArrayConstructor;
  /** Set where the storage holds bit patterns, not the numbers themselves. */
  readonly format?: Minifloat;
}

const TABLE = {
  float32: { kind: 'float', bits: 32, storage: Float32Array },
  float64: { kind: 'float', bits: 64, storage: Float64Array },
  float16: { kind: 'float', bits: 16, storage: Uint16Array, format: minifloat(5, 10, 15, 'ieee') },
  bfloat16: { kind: 'float', bits: 16, storage: Uint16Array, format: minifloat(8, 7, 127, 'ieee') },
  float8e4m3fn: { kind: 'float', bits: 8, storage: Uint8Array, format: minifloat(4, 3, 7, 'finite') },
  float8e4m3fnuz: { kind: 'float', bits: 8, storage: Uint8Array, format: minifloat(4, 3, 8, 'unsigned-zero') },
  float8e5m2: { kind: 'float', bits: 8, storage: Uint8Array, format: minifloat(5, 2, 15, 'ieee') },
  float8e5m2fnuz: { kind: 'float', bits: 8, storage: Uint8Array, format: minifloat(5, 2, 16, 'unsigned-zero') },
  float8e8m0: { kind: 'float', bits: 8, storage: Uint8Array, format: POWERS_OF_TWO },
  float4e2m1: { kind: 'float', bits: 4, storage: Uint8Array, format: minifloat(2, 1, 1, 'none') },
  int2: { kind: 'int', bits: 2, storage: Int8Array },
  int4: { kind: 'int', bits: 4, storage: Int8Array },
  int8: { kind: 'int', bits: 8, storage: Int8Array },
  int16: { kind: 'int', bits: 16, storage: Int16Array },
  int32: { kind: 'int', bits: 32, storage: Int32Array },
  int64: { kind: 'int', bits: 64, storage: BigInt64Array },
  uint2: { kind: 'uint', bits: 2, storage: Uint8Array },
  uint4: { kind: 'uint', bits: 4, storage: Uint8Array },
  uint8: { kind: 'uint', bits: 8, storage: Uint8Array },
  uint16: { kind: 'uint', bits: 16, storage: Uint16Array },
  uint32: { kind: 'uint', bits: 32, storage: Uint32Array },
  uint64: { kind: 'uint', bits: 64, storage: BigUint64Array },
  bool: { kind: 'bool', bits: 8, storage: Uint8Array },
  string: { kind: 'string', bits: 0 },
  /** The result of an operator from a foreign domain, where the file does not declare it. */
  unknown: { kind: 'unknown', bits: 0 },
} as const satisfies Record<string, DTypeInfo>;

export type DType = keyof typeof TABLE;
export const DTYPES: Readonly<Record<DType, DTypeInfo>> = TABLE;

export const isDType = (name: unknown): name is DType => typeof name === 'string' && Object.hasOwn(DTYPES, name);
export const isFloat = (dtype: DType): boolean => DTYPES[dtype].kind === 'float';
export const isInteger = (dtype: DType): boolean => DTYPES[dtype].kind === 'int' || DTYPES[dtype].kind === 'uint';
export const isByte = (dtype: DType): boolean => dtype === 'int8' || dtype === 'uint8';
/** Whether elements are `bigint`s. */
export const isWide = (dtype: DType): boolean => dtype === 'int64' || dtype === 'uint64';
export const bytesPerElement = (dtype: DType): number => DTYPES[dtype].storage?.BYTES_PER_ELEMENT ?? 0;

export const LARGEST_FLOAT32 = 2 ** 128 - 2 ** 104;

/** The least and the greatest value: infinities for floats, and `bigint`s for 64-bit integers. */
export function limitsOf(dtype: DType): readonly [number, number] | readonly [bigint, bigint] {
  const { kind, bits } = DTYPES[dtype];
  if (kind === 'bool') return [0, 1];
  if (!isInteger(dtype)) return [-Infinity, Infinity];
  const low = kind === 'int' ? -(2n ** BigInt(bits - 1)) : 0n;
  const high = low + 2n ** BigInt(bits) - 1n;
  return isWide(dtype) ? [low, high] : [Number(low), Number(high)];
}

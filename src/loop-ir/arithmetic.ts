// The kinds of multiply-add. A lane has 32 bits, so it multiplies one pair of float32, two of bfloat16 or four of bytes.
import type { DType } from '../base/dtype.ts';
import type { Dot, Expr } from './expr.ts';
import * as e from './expr.ts';

export interface Arithmetic {
  readonly name: string;
  /** Of the sums. */
  readonly dtype: 'float32' | 'int32';
  /** How many multiply-adds a lane does at once. */
  readonly terms: number;
  /** Where there are several terms, both factors are words that hold them side by side. */
  accumulate(total: Expr, left: Expr, right: Expr): Expr;
}

const dots = (name: string, op: Dot, dtype: Arithmetic['dtype'], terms: number): Arithmetic => ({
  name,
  dtype,
  terms,
  accumulate: (total, left, right) => e.dot(op, left, right, total),
});

export const FLOATS: Arithmetic = {
  name: 'float32',
  dtype: 'float32',
  terms: 1,
  accumulate: (total, left, right) => e.addProduct(total, e.mul(left, right)),
};

/** By the type of the left factor. The right one is the same, except that its bytes are always signed. */
export const ARITHMETIC: Readonly<Partial<Record<DType, Arithmetic>>> = {
  float32: FLOATS,
  bfloat16: dots('bfloat16', 'dotBfloat16', 'float32', 2),
  uint8: dots('int8', 'dotUint8', 'int32', 4),
  int8: dots('int8', 'dotInt8', 'int32', 4),
};

/** Signed bytes on the left, and on the right the levels of weights, each in a byte. */
export const onUnsignedLevels = (levels: DType): Arithmetic => ({
  ...dots('int8', 'dotUint8', 'int32', 4),
  accumulate: (total, left, right) => e.dot(levels === 'uint8' ? 'dotUint8' : 'dotUint7', right, left, total),
});

/** The type in which products of these are summed. */
export const sumType = (factor: DType): DType => ARITHMETIC[factor]?.dtype ?? factor;

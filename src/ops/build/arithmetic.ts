import { DTYPES, type DType, isFloat } from '../../base/dtype.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Add, Div, Max, Min, Mul, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';

type Arithmetic = Record<'add' | 'sub' | 'mul' | 'div' | 'min' | 'max', (x: Input, y: Input) => Value>;

export const arithmetic = (b: Builder): Arithmetic => ({
  add: (x, y) => b.op(Add, [x, y]),
  sub: (x, y) => b.op(Sub, [x, y]),
  mul: (x, y) => b.op(Mul, [x, y]),
  div: (x, y) => b.op(Div, [x, y]),
  min: (x, y) => b.op(Min, [x, y]),
  max: (x, y) => b.op(Max, [x, y]),
});

/** Lowest power first, by Horner's scheme. */
export const polynomialAt = (b: Builder, x: Value, coefficients: readonly number[]): Value =>
  coefficients
    .slice(0, -1)
    .reduceRight(
      (rest, term) => b.op(Add, [b.op(Mul, [rest, x]), term]),
      b.scalar(x.dtype, coefficients[coefficients.length - 1]),
    );

/** The type to compute in: float32, unless the data is more precise. */
export const workingType = (dtype: DType): DType =>
  dtype === 'float64' || (!isFloat(dtype) && DTYPES[dtype].bits > 16) ? 'float64' : 'float32';

export const widened = (b: Builder, x: Value): Value => castTo(b, x, workingType(x.dtype));

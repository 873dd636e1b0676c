// C's `fmod`, which is exact however large the quotient is.

import { isFloat } from '../../base/dtype.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { broadcastIndex, type Index } from '../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../loop-ir/lowering.ts';
import { halves } from '../../loop-ir/math/double-word.ts';

/** A quotient up to this has an exact product with either half of a float. */
const maxQuotient = ({ dtype }: Expr): number => (dtype === 'float64' ? 2 ** 25 : 2 ** 12);

/** Takes whole multiples off, exactly. The result is negative where the quotient was rounded up to a whole number. */
function reduced(rest: Expr, divisor: Expr): Expr {
  const quotient = e.floor(e.div(rest, divisor));
  return halves(divisor).reduce((left, part) => e.sub(left, e.mul(quotient, part)), rest);
}

const withSignOf = (a: Expr, size: Expr): Expr => e.select(e.lt(a, 0), e.neg(size), size);

/** The remainder where one step finds it, which is nearly always, and otherwise NaN. */
function quickRemainder(a: Expr, b: Expr): Expr {
  const [dividend, divisor] = [a, b].map(e.abs);
  const rest = reduced(dividend, divisor);
  const isExact = e.and(e.lt(dividend, e.mul(divisor, maxQuotient(a))), e.le(0, rest));
  return e.select(isExact, withSignOf(a, rest), Number.NaN);
}

/** Long division in float64. */
function longRemainder(code: Code, a: Expr, b: Expr): Expr {
  const [dividend, divisor] = [a, b].map((x) => code.variable(e.abs(e.cast(x, 'float64'))));
  const rest = code.variable(e.select(e.and(e.lt(dividend, Infinity), e.lt(0, divisor)), dividend, Number.NaN));
  code.while(e.le(divisor, rest), () => {
    const multiple = code.variable(divisor);
    const greater = e.mul(multiple, maxQuotient(multiple));
    code.while(e.lt(greater, rest), () => code.assign(multiple, greater));
    code.assign(rest, reduced(rest, multiple));
    code.if(e.lt(rest, 0), () => code.assign(rest, e.add(rest, multiple)));
  });
  return withSignOf(a, e.cast(rest, a.dtype));
}

/** `finish` is given the remainder, with the sign of the dividend, and the divisor. */
export function lowerRemainder(
  operands: readonly Operand[],
  finish: (rest: Expr, divisor: Expr) => Expr,
  context: LowerContext,
): Operand {
  const [{ dtype }] = operands;
  if (!isFloat(dtype)) return context.elementwise(operands, (a, b) => finish(e.rem(a, b), b));
  const { shape } = context;
  const stored = operands.map((operand) => context.stored(operand));
  const result = context.allocate(
    dtype,
    shape,
    context.elementwise(stored, (a, b) => finish(quickRemainder(a, b), b)),
  );
  const isMissing = (x: Expr) => e.not(e.eq(x, x));
  const total = context.stored(
    context.reduce({
      shape: [],
      sources: [result],
      extents: shape,
      initial: e.literal(dtype, 0),
      combine: e.add,
      term: (_, index) => result.at(index),
    }),
  );
  context.routine((code) => {
    const redo = (index: Index) => {
      const [a, b] = stored.map((x) => x.at(broadcastIndex(index, x.shape, shape)));
      code.store(result.access(index), finish(longRemainder(code, a, b), b));
    };
    // The sum tells whether any is NaN, and takes less time than the search.
    code.if(isMissing(total.at([])), () =>
      code.forEach(shape, (index) => code.if(isMissing(result.at(index)), () => redo(index))),
    );
  });
  return result;
}

// C's `fmod`, which is exact however large the quotient is.

import { isFloat } from '../../base/dtype.ts';
import type { Code } from '../../kernel/code.ts';
import { halves } from '../../kernel/double-word.ts';
import type { Expr } from '../../kernel/expr.ts';
import * as e from '../../kernel/expr.ts';
import { broadcastIndex } from '../../kernel/indices.ts';
import type { LowerContext, Operand } from '../../kernel/lowering.ts';

/** A quotient up to this has an exact product with either half of a float64. */
const MAX_QUOTIENT = 2 ** 25;

/** Long division in float64. Nearly always it takes one step. */
function fmod(code: Code, a: Expr, b: Expr): Expr {
  const [dividend, divisor] = [a, b].map((x) => code.variable(e.abs(e.cast(x, 'float64'))));
  const rest = code.variable(e.select(e.and(e.lt(dividend, Infinity), e.lt(0, divisor)), dividend, Number.NaN));
  code.while(e.le(divisor, rest), () => {
    const multiple = code.variable(divisor);
    code.while(e.lt(e.mul(multiple, MAX_QUOTIENT), rest), () => code.assign(multiple, e.mul(multiple, MAX_QUOTIENT)));
    const quotient = e.floor(e.div(rest, multiple));
    const parts = a.dtype === 'float64' ? halves(multiple) : [multiple];
    code.assign(
      rest,
      parts.reduce((left, part) => e.sub(left, e.mul(quotient, part)), rest),
    );
    // The quotient may have been rounded up to a whole number.
    code.if(e.lt(rest, 0), () => code.assign(rest, e.add(rest, multiple)));
  });
  const size = e.cast(rest, a.dtype);
  return e.select(e.lt(a, 0), e.neg(size), size);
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
  const result = context.allocate(dtype, shape);
  context.routine((code) =>
    code.forEach(shape, (index) => {
      const [a, b] = stored.map((x) => x.at(broadcastIndex(index, x.shape, shape)));
      code.store(result.access(index), finish(fmod(code, a, b), b));
    }),
  );
  return result;
}

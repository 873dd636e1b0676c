import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';

/** Gaussian elimination with partial pivoting, in float64. */
export function lowerDeterminant(given: Operand, context: LowerContext): Operand {
  const x = context.stored(given);
  const n = given.shape[given.shape.length - 1];
  const rows = context.allocate('float64', [n, n]);
  const result = context.allocate(x.dtype, context.shape);
  context.routine((code) =>
    code.forEach(context.shape, (matrix) => {
      code.forEach([n, n], (index) => code.store(rows.access(index), e.cast(x.at([...matrix, ...index]), 'float64')));
      const product = code.variable(e.literal('float64', 1));
      code.repeat(n, (k) => {
        const past = (visit: (i: Dim) => void) =>
          code.repeat(dim.sub(dim.sub(n, k), 1), (i) => visit(dim.sum([k, i, 1])));
        const best = code.variable(e.size(k));
        const pivot = code.variable(rows.at([k, k]));
        past((i) =>
          code.if(e.lt(e.abs(pivot), e.abs(rows.at([i, k]))), () => {
            code.assign(best, e.size(i));
            code.assign(pivot, rows.at([i, k]));
          }),
        );
        code.repeat(n, (j) => {
          const held = code.variable(rows.at([k, j]));
          code.store(rows.access([k, j]), e.load(rows.access([best, j])));
          code.store(rows.access([best, j]), held);
        });
        code.assign(product, e.mul(product, e.select(e.eq(best, e.size(k)), pivot, e.neg(pivot))));
        past((i) => {
          const factor = code.variable(e.select(e.eq(pivot, 0), 0, e.div(rows.at([i, k]), pivot)));
          past((j) => code.store(rows.access([i, j]), e.sub(rows.at([i, j]), e.mul(factor, rows.at([k, j])))));
        });
      });
      code.store(result.access(matrix), e.cast(product, x.dtype));
    }),
  );
  return result;
}

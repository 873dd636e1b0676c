import { DTYPES, isInteger } from '../base/dtype.ts';
import { fail } from '../base/errors.ts';
import { attr } from '../ir/attrs.ts';
import { defineOp } from '../ir/op.ts';
import { tensorType } from '../ir/types.ts';
import { binary, mapElements, unary } from './elementwise-table.ts';

export const BitwiseNot = unary('BitwiseNot', { int: (x) => ~x });
export const BitwiseAnd = binary('BitwiseAnd', { int: (a, b) => a & b, commutative: true });
export const BitwiseOr = binary('BitwiseOr', { int: (a, b) => a | b, commutative: true });
export const BitwiseXor = binary('BitwiseXor', { int: (a, b) => a ^ b, commutative: true });

/** A right shift keeps the sign. An amount that is negative or past the width shifts every bit out. */
export const BitShift = defineOp({
  name: 'BitShift',
  inputs: ['x', 'amount'],
  attrs: { direction: { ...attr.string(), choices: ['LEFT', 'RIGHT'] } },
  elementwise: true,
  infer([x, amount], _, context) {
    if (x.dtype !== 'unknown' && !isInteger(x.dtype)) fail('ill-typed', `BitShift does not take ${x.dtype}`);
    return tensorType(x.dtype, context.broadcast(x.shape, amount.shape));
  },
  evaluate(operands, { direction }, { dims }) {
    const { dtype } = operands[0];
    const { bits } = DTYPES[dtype];
    return mapElements<number | bigint>(dtype, dims(), operands, (x, amount) => {
      const by = BigInt(amount < 0 || amount > bits ? bits : amount);
      return direction === 'LEFT' ? BigInt(x) << by : BigInt(x) >> by;
    });
  },
});

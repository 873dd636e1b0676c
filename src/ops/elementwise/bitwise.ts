import { range } from '../../base/arrays.ts';
import { DTYPES, isInteger } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, withDecomposition } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { Gather } from '../tensor/slice.ts';
import { Div, Mod, Mul, Sub } from './arithmetic.ts';
import { castTo } from './cast.ts';
import { binary, mapElements, unary } from './define.ts';
import { And, Greater, Less, Where } from './logic.ts';

export const BitwiseAnd = binary('BitwiseAnd', { int: (a, b) => a & b, lower: e.and, commutative: true });
export const BitwiseOr = binary('BitwiseOr', { int: (a, b) => a | b, lower: e.or, commutative: true });
export const BitwiseXor = binary('BitwiseXor', { int: (a, b) => a ^ b, lower: e.xor, commutative: true });
export const BitwiseNot = withDecomposition(unary('BitwiseNot', { int: (x) => ~x }), (b, [x]) => b.op(Sub, [-1, x]));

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
  lower([x, amounts], { direction }, context) {
    const { kind, bits } = DTYPES[x.dtype];
    const shift = direction === 'LEFT' ? e.shl : e.shr;
    const isInRange = amounts.constant?.numbers().every((amount) => amount >= 0 && amount < bits);
    return context.elementwise([x, amounts], (element, amount) => {
      if (isInRange) return shift(element, amount);
      const emptied = kind === 'int' && direction === 'RIGHT' ? e.shr(element, bits - 1) : 0;
      return e.select(e.and(e.le(0, amount), e.lt(amount, bits)), shift(element, amount), emptied);
    });
  },
  decompose(b, [x, given], { direction }) {
    const { kind, bits } = DTYPES[x.dtype];
    const keepsSign = kind === 'int' && direction === 'RIGHT';
    const limit = keepsSign ? bits - 1 : bits;
    const amount = castTo(b, given, 'int64');
    const inRange = b.op(And, [b.op(Greater, [amount, -1]), b.op(Less, [amount, limit])]);
    const powers = Tensor.vector(
      x.dtype,
      range(limit).map((n) => 1n << BigInt(n)),
    );
    const power = b.op(Gather, [powers, b.op(Where, [inRange, amount, 0])]);
    // Div rounds towards zero and a shift rounds down, so a signed operand sheds its remainder first.
    const whole = keepsSign ? b.op(Sub, [x, b.op(Mod, [x, power])]) : x;
    const emptied = keepsSign ? b.op(Mul, [castTo(b, b.op(Less, [x, 0]), x.dtype), -1]) : 0;
    return b.op(Where, [inRange, b.op(direction === 'LEFT' ? Mul : Div, [whole, power]), emptied]);
  },
});

import * as dim from '../../dim/index.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { binary, mapContents, mapElements, type Row, unary } from './define.ts';

type Ordered = number | bigint;

const comparison = (
  name: string,
  holds: (a: Ordered, b: Ordered) => boolean,
  symbolic: Row['symbolic'],
  lower: Row['lower'],
) => binary(name, { float: holds, int: holds, symbolic, lower, test: true });

const same = (a: Ordered | string, b: Ordered | string) => a === b;
export const Equal = binary('Equal', {
  float: same,
  int: same,
  string: same,
  symbolic: dim.equal,
  test: true,
  commutative: true,
  lower: e.eq,
});
export const Less = comparison('Less', (a, b) => a < b, dim.less, e.lt);
export const LessOrEqual = comparison('LessOrEqual', (a, b) => a <= b, dim.atMost, e.le);
export const Greater = comparison(
  'Greater',
  (a, b) => a > b,
  (a, b) => dim.less(b, a),
  (a, b) => e.lt(b, a),
);
export const GreaterOrEqual = comparison(
  'GreaterOrEqual',
  (a, b) => a >= b,
  (a, b) => dim.atMost(b, a),
  (a, b) => e.le(b, a),
);
export const IsNaN = unary('IsNaN', { float: Number.isNaN, test: true, lower: (x) => e.not(e.eq(x, x)) });

export const Not = unary('Not', { int: (x) => !x, test: true, lower: e.not });
export const And = binary('And', { int: (a, b) => a & b, test: true, commutative: true, lower: e.and });
export const Or = binary('Or', { int: (a, b) => a | b, test: true, commutative: true, lower: e.or });
export const Xor = binary('Xor', { int: (a, b) => a ^ b, test: true, commutative: true, lower: e.xor });

export const Where = defineOp({
  name: 'Where',
  inputs: ['condition:bool', 'x', 'y'],
  elementwise: true,
  infer: ([condition, x, y], _, context) => tensorType(x.dtype, context.broadcast(condition.shape, x.shape, y.shape)),
  contents: (operands, _, result) =>
    mapContents(result, operands, ([condition, x, y]) =>
      condition === 1 || x === y ? x : condition === 0 ? y : undefined,
    ),
  evaluate: (operands, _, { dims }) =>
    mapElements(operands[1].dtype, dims(), operands, (condition, x, y) => (condition ? x : y)),
  lower: (operands, _, context) => context.elementwise(operands, e.select),
});

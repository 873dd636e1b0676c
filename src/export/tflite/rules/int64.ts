// What LiteRT has no int64 kernel for, from the kernels that it has. Narrowing would stop the model at a large number.
import { arithmetic } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';

const size = defineRule('size-of-integer', ops.Abs, ({ operands: [x] }, b) => b.op(ops.Max, [x, b.op(ops.Neg, [x])]));

const sign = defineRule('sign-of-integer', ops.Sign, ({ operands: [x] }, b) => {
  const { min, max } = arithmetic(b);
  return min(max(x, -1), 1);
});

const position = defineRule('position-of-extreme', [ops.ArgMax, ops.ArgMin], (node, b) => {
  const x = node.input(0);
  const extreme = b.op(node.op === ops.ArgMax ? ops.ReduceMax : ops.ReduceMin, [x, [node.attrs.axis]]);
  return b.op(ops.ArgMax, [ops.castTo(b, b.op(ops.Equal, [x, extreme]), 'float32')], node.attrs);
});

/** The two remainders differ by the divisor, where something is left and the operands' signs differ. */
const remainder = defineRule('remainder-by-floor', ops.Mod, ({ operands: [x, y], attrs }, b) => {
  if (!attrs.fmod) return undefined;
  const rest = b.op(ops.Mod, [x, y], { fmod: false });
  const isAlike = b.op(ops.Equal, [b.op(ops.Less, [x, 0]), b.op(ops.Less, [y, 0])]);
  const isSame = b.op(ops.Or, [isAlike, b.op(ops.Equal, [rest, 0])]);
  return b.op(ops.Where, [isSame, rest, b.op(ops.Sub, [rest, y])]);
});

export const INT64_RULES: readonly Rule[] = [size, sign, position, remainder].map(
  (rule): Rule => ({
    ...rule,
    apply: (node, b) => (node.input(0).dtype === 'int64' ? rule.apply(node, b) : undefined),
  }),
);

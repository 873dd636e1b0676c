// BitCast as arithmetic, for the opsets that lack it. float64 holds every step exactly.
// No arithmetic tells one NaN from another, so a model that asks for the bits of one stops.
import { range } from '../../base/arrays.ts';
import { DTYPES, type DType, isInteger } from '../../base/dtype.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic, assertNone } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';

const EXPONENT_BITS: Partial<Record<DType, number>> = { float16: 5, bfloat16: 8, float32: 8 };

/** A magnitude is `significand × 2 ** (steps - shift)`, and its bits are `(steps + significand) × unit`. */
function formatOf(dtype: DType, exponentBits: number) {
  const { bits } = DTYPES[dtype];
  const shift = 2 ** (exponentBits - 1) - 2;
  return { exponentBits, shift, infinite: 2 * shift + 2, unit: 2 ** (bits - 1 - exponentBits), sign: 2 ** (bits - 1) };
}

type Format = ReturnType<typeof formatOf>;

function bitsOf(b: Builder, x: Value, { exponentBits, shift, infinite, unit, sign }: Format, to: DType): Value {
  const { add, mul, min } = arithmetic(b);
  const single = ops.castTo(b, x, 'float32');
  assertNone(b, b.op(ops.IsNaN, [single]), 'the bits of a NaN can be read only from opset 26 on');
  const isNegative = b.op(ops.Less, [add(single, b.op(ops.Reciprocal, [single])), 0]);
  let significand = min(mul(b.op(ops.Abs, [ops.castTo(b, single, 'float64')]), 2 ** shift), 2 ** infinite);
  let steps = b.scalar('float64', 0);
  for (const step of range(exponentBits).map((i) => 2 ** (exponentBits - 1 - i))) {
    const isSmall = b.op(ops.Less, [significand, 2 ** step]);
    significand = b.op(ops.Where, [isSmall, significand, mul(significand, 2 ** -step)]);
    steps = b.op(ops.Where, [isSmall, steps, add(steps, step)]);
  }
  const signBit = mul(ops.castTo(b, isNegative, 'float64'), DTYPES[to].kind === 'int' ? -sign : sign);
  return ops.castTo(b, add(mul(add(steps, significand), unit), signBit), 'int64');
}

function numberOf(b: Builder, x: Value, { shift, infinite, unit, sign }: Format): Value {
  const { add, sub, mul, max } = arithmetic(b);
  const bits = ops.castTo(b, b.op(ops.Mod, [ops.castTo(b, x, 'int64'), 2 * sign]), 'float64');
  const signBit = b.op(ops.Floor, [mul(bits, 1 / sign)]);
  const level = mul(sub(bits, mul(signBit, sign)), 1 / unit);
  const steps = max(sub(b.op(ops.Floor, [level]), 1), 0);
  const magnitude = mul(sub(level, steps), b.op(ops.Pow, [b.scalar('float64', 2), sub(steps, shift)]));
  return b.op(ops.Where, [b.op(ops.Greater, [level, infinite + 1]), NaN, mul(magnitude, add(mul(signBit, -2), 1))]);
}

export const bitCastByArithmetic = defineRule('bit-cast-by-arithmetic', ops.BitCast, (node, b) => {
  const { to } = node.attrs;
  const [from, into] = [node.input(0).dtype, to].map((dtype) => {
    const exponentBits = EXPONENT_BITS[dtype];
    return exponentBits ? formatOf(dtype, exponentBits) : undefined;
  });
  if ((!from && !isInteger(node.input(0).dtype)) || (!into && !isInteger(to))) return undefined;
  const bits = from ? bitsOf(b, node.input(0), from, to) : node.input(0);
  return ops.castTo(b, into ? numberOf(b, bits, into) : bits, to);
});

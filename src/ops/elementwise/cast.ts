import { sourceOf } from '../../base/bytes.ts';
import { DTYPES, type DType, isFloat, isInteger } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { roundHalfEven } from '../../base/minifloat.ts';
import { formatNumeral, parseNumeral } from '../../base/numerals.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { convert } from '../../loop-ir/math/half.ts';

const ROUNDING_ATTRS = { saturate: attr.bool(true), round_mode: attr.oneOf('up', 'down', 'nearest') };
type Rounding = AttrsOf<typeof ROUNDING_ATTRS>;

const isFloat8 = (dtype: DType): boolean => isFloat(dtype) && DTYPES[dtype].bits === 8;

/** The attributes say nothing for other types, so they keep their defaults there. */
const roundingFor = (to: DType, { saturate, round_mode }: Rounding): Rounding => ({
  saturate: saturate || !isFloat8(to),
  round_mode: to === 'float8e8m0' ? round_mode : 'up',
});

/** The power of two that a value becomes, or NaN where it is out of range and may not saturate. */
function toPowerOfTwo(value: number, { saturate, round_mode }: Rounding): number {
  const size = Math.abs(value);
  if (size < 2 ** -127 || size > 2 ** 127) return saturate ? size : Number.NaN;
  const nearby = 2 ** Math.round(Math.log2(size));
  const below = nearby > size ? nearby / 2 : nearby;
  return { up: size > below, down: false, nearest: size >= 1.5 * below }[round_mode] ? 2 * below : below;
}

export function castTensor(x: Tensor, to: DType, rounding: Rounding = { saturate: true, round_mode: 'up' }): Tensor {
  if (x.dtype === to) return x;
  const given = x.values();
  if (to === 'string' && isFloat(x.dtype)) return Tensor.generate(to, x.dims, (i) => formatNumeral(Number(given[i])));
  const values = x.dtype === 'string' ? Array.from(given, (text) => parseNumeral(String(text))) : given;
  const { format } = DTYPES[to];
  // Unlike the wider integers, these take the nearest.
  if (isFloat(x.dtype) && isInteger(to) && DTYPES[to].bits < 8)
    return Tensor.generate(to, x.dims, (i) => roundHalfEven(Number(values[i])));
  if (!format || !isFloat8(to)) return Tensor.of(to, x.dims, values);
  const rounded = (value: number) => (to === 'float8e8m0' ? toPowerOfTwo(value, rounding) : value);
  const bits = Uint8Array.from(values, (value) => format.encode(rounded(Number(value)), rounding.saturate));
  return new Tensor(to, x.dims, bits);
}

export const Cast = defineOp({
  name: 'Cast',
  inputs: ['x'],
  attrs: { to: attr.dtype(), ...ROUNDING_ATTRS },
  elementwise: true,
  normalize: (_, attrs) => roundingFor(attrs.to, attrs),
  infer: ([x], { to }) => tensorType(to, x.shape),
  contents: ([x], { to }) =>
    to !== 'bool'
      ? x.contents
      : x.contents?.map((entry) => {
          const zero = entry === undefined ? undefined : dim.equal(entry, 0);
          return zero === undefined ? undefined : Number(!zero);
        }),
  evaluate: ([x], attrs) => castTensor(x, attrs.to, attrs),
  lower: ([x], { to }, context) => context.elementwise([x], (element) => convert(element, to)),
});

/** Adds a Cast only where the type differs. A number stands for an int64 scalar. */
export function castTo(b: Builder, x: Value | number, to: DType): Value {
  if (typeof x === 'number') return b.constant(castTensor(Tensor.scalar('int64', x), to));
  return x.dtype === to ? b.local(x) : b.op(Cast, [x], { to });
}

export const CastLike = defineOp({
  name: 'CastLike',
  inputs: ['x', 'target_type:tensor'],
  attrs: ROUNDING_ATTRS,
  infer: ([x, like]) => tensorType(like.dtype, x.shape),
  decompose: (b, [x, { dtype: to }], attrs) => (x.dtype === to ? x : b.op(Cast, [x], { to, ...attrs })),
});

export const BitCast = defineOp({
  name: 'BitCast',
  inputs: ['x'],
  attrs: { to: attr.dtype() },
  elementwise: true,
  infer([x], { to }) {
    if (x.dtype !== 'unknown' && (DTYPES[x.dtype].bits !== DTYPES[to].bits || to === 'string'))
      fail('ill-typed', `the bits of ${x.dtype} cannot be read as ${to}`);
    return tensorType(to, x.shape);
  },
  evaluate([x], { to }) {
    const { bits } = DTYPES[to];
    if (bits >= 8) return Tensor.fromSource(to, x.dims, sourceOf(x.bytes()));
    // Narrow elements take a byte each, whose spare bits hold the sign.
    const patterns = x.bytes().map((byte) => byte % 2 ** bits);
    return isFloat(to) ? new Tensor(to, x.dims, patterns) : Tensor.of(to, x.dims, patterns);
  },
  lower: ([x], { to }, context) => context.elementwise([x], (element) => e.bitcast(element, to)),
});

/** Builds a formula in float32 where its operands are narrower floats, and rounds only its result. */
export function inFloat32(b: Builder, operands: readonly Value[], formula: (...wide: Value[]) => Value): Value {
  const { dtype } = operands[0];
  const wide = DTYPES[dtype].format ? 'float32' : dtype;
  return castTo(b, formula(...operands.map((operand) => castTo(b, operand, wide))), dtype);
}

// Integers that stand for real numbers: how a graph says so, and the conversions each way. None here is in blocks.
import { range, sameItems } from '../../base/arrays.ts';
import { DTYPES, type DType, isInteger, limitsOf } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { type Quantization, realNumbers } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { unsqueeze } from '../build/shapes.ts';
import { Clip } from '../elementwise/activations.ts';
import { Add, Div, Mul, Round, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { DequantizeLinear, QuantizeLinear } from './quantize.ts';

export type { Quantization };

export const perTensor = (dtype: DType, scale: number, zero = 0): Quantization => ({
  dtype,
  scales: [scale],
  zeros: [zero],
  axis: 0,
});

/** What a QuantizeLinear or a DequantizeLinear converts by, if it is constant, in float32, and not in blocks. */
export function quantizationIn(node: Node<unknown> | undefined): Quantization | undefined {
  if (!node?.is(QuantizeLinear) && !node?.is(DequantizeLinear)) return undefined;
  const [x, scale, zero] = node.inputs as [Value, Value, Value?];
  const [real, stored] = node.op === QuantizeLinear ? [x, node.output] : [node.output, x];
  const isPlain = node.attrs.block_size === 0 && !(node.is(QuantizeLinear) && node.attrs.precision);
  if (!isPlain || real.dtype !== 'float32' || scale.dtype !== 'float32' || !isInteger(stored.dtype)) return undefined;
  if (!scale.constant || (zero && !zero.constant)) return undefined;
  const scales = [...scale.constant.numbers()];
  const zeros = zero?.constant?.numbers() ?? [0];
  if (zeros.length !== 1 && zeros.length !== scales.length) return undefined;
  const { axis } = node.attrs;
  return {
    dtype: stored.dtype,
    scales,
    zeros: scales.map((_, i) => zeros[i % zeros.length]),
    axis: scales.length > 1 ? (axis + x.rank) % x.rank : 0,
  };
}

export const sameQuantization = (a: Quantization, b: Quantization): boolean =>
  a.scales.length === 1 && a.dtype === b.dtype && sameItems(a.scales, b.scales) && sameItems(a.zeros, b.zeros);

/** The least and the greatest real number that a tensor can hold. */
export function rangeOf({ dtype, scales, zeros }: Quantization): readonly [number, number] {
  if (scales.length > 1) fail('unsupported', 'only a constant may have a scale for each channel');
  const [low, high] = limitsOf(dtype).map((limit) => (Number(limit) - zeros[0]) * scales[0]);
  return [low, high];
}

const parameter = (dtype: DType, values: readonly number[]): Tensor =>
  Tensor.of(dtype, values.length > 1 ? [values.length] : [], values);

/** The scale and the zero point as floats that broadcast against `x`. */
function spread(b: Builder, x: Value, { scales, zeros, axis }: Quantization): Value[] {
  const trailing = scales.length > 1 ? range(x.rank - 1 - axis, 1) : [];
  return [scales, zeros].map((values) => unsqueeze(b, b.constant(parameter('float32', values)), trailing));
}

/** As arithmetic, which a type that DequantizeLinear lacks always is, it converts a constant at once. */
export function dequantize(b: Builder, x: Value, how: Quantization, asArithmetic = false): Value {
  const { dtype, scales, zeros, axis } = how;
  if (!asArithmetic && (DTYPES[dtype].bits <= 16 || dtype === 'int32')) {
    // A bias's zeros would take as much room as it does.
    const isCentred = dtype === 'int32' && !zeros.some(Boolean);
    const operands = [x, parameter('float32', scales), isCentred ? undefined : parameter(dtype, zeros)];
    return b.op(DequantizeLinear, operands, scales.length > 1 ? { axis } : {});
  }
  const { constant } = x;
  if (constant) return b.constant(new Tensor('float32', constant.dims, () => realNumbers(constant, how)), x.name);
  const [scale, zero] = spread(b, x, how);
  return b.op(Mul, [b.op(Sub, [castTo(b, x, 'float32'), zero]), scale]);
}

export function quantize(b: Builder, x: Value, how: Quantization, asArithmetic = false): Value {
  const { dtype, scales, zeros, axis } = how;
  if (!asArithmetic && DTYPES[dtype].bits <= 16) {
    const operands = [x, parameter('float32', scales), parameter(dtype, zeros)];
    return b.op(QuantizeLinear, operands, scales.length > 1 ? { axis } : {});
  }
  const [scale, zero] = spread(b, x, how);
  const steps = b.op(Add, [b.op(Round, [b.op(Div, [x, scale])]), zero]);
  const wide = DTYPES[dtype].bits > 16 ? castTo(b, steps, 'float64') : steps;
  return castTo(b, b.op(Clip, [wide, ...limitsOf(dtype)]), dtype);
}

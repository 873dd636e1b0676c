import { limitsOf } from '../../../src/base/dtype.ts';
import { ensure } from '../builder.mjs';
import { combine } from '../sizes.mjs';
import { rightFactor } from './reductions.mjs';
import { flag } from './steps.mjs';
import { filtersFor } from './windows.mjs';

const BYTES = ['int8', 'uint8'];

const scales = (g, dims = [], dtype = 'float32') =>
  g.weights(dtype, dims, () => g.pick([0.5, 1, 0.25, 0.1, 0.02, 0.0371]));

function anyLevel(g, dtype) {
  const [low, high] = dtype.includes('int') && dtype !== 'int32' ? limitsOf(dtype) : [-6, 6];
  return () => g.between(low, high);
}

const levels = (g, dtype, dims) => g.weights(dtype, dims, anyLevel(g, dtype));

function zeroPoints(g, dtype, dims = []) {
  const mustBeZero = dtype === 'int32' || dtype.startsWith('float');
  return g.weights(dtype, dims, mustBeZero || g.chance(0.3) ? () => 0 : anyLevel(g, dtype));
}

/** One scale for a whole tensor, or for each slice of it, or for each block. */
function granularity(g, x) {
  if (g.opset < 13 || x.rank === 0 || g.chance(0.4)) return { dims: [], attrs: {} };
  const axis = g.axis(x.rank);
  if (g.opset < 21 || g.chance(0.6)) return { dims: [x.dims.at(axis)], attrs: { axis } };
  return {
    dims: x.dims.with(
      axis,
      combine((n) => Math.ceil(n / 2), x.dims.at(axis)),
    ),
    attrs: { axis, block_size: 2 },
  };
}

/** Now and then deep enough for the integer kernels. */
function bytes(g, lowest, highest, depthAxis) {
  if (g.chance(0.3)) return g.operand(BYTES, lowest, highest);
  const dtype = g.pick(BYTES);
  const dims = g.shape(g.between(lowest, highest)).map((size) => combine((n) => Math.min(n, 7), size));
  return g.input(dtype, dims.with(depthAxis, g.pick([3, 16, 19, 32])), anyLevel(g, dtype));
}

const dequantized = (g, x, dims = [], attrs = {}) =>
  g.op('DequantizeLinear', [x, scales(g, dims), g.maybe(zeroPoints(g, x.dtype, dims))], attrs);

export const QUANTIZED = {
  QuantizeLinear(g) {
    const x = g.operand('QuantizeLinear');
    const { dims, attrs } = granularity(g, x);
    const dtype = g.pick(g.typesOf('QuantizeLinear', 2));
    const zero = g.chance(0.8) ? zeroPoints(g, dtype, dims) : undefined;
    const output_dtype = zero ? undefined : g.maybe(dtype);
    const scale = scales(g, dims, x.dtype);
    const y = g.op('QuantizeLinear', [x, scale, zero], { ...attrs, output_dtype, saturate: flag(g) });
    return g.chance(0.5) ? g.op('DequantizeLinear', [y, scale, zero], attrs) : y;
  },
  DequantizeLinear(g) {
    const dtype = g.pick(g.typesOf('DequantizeLinear'));
    const x = g.chance(0.5) ? g.operand('DequantizeLinear') : g.constant(levels(g, dtype, g.shape(2)));
    const { dims, attrs } = granularity(g, x);
    const scale = scales(g, dims, g.dtype(g.typesOf('DequantizeLinear', 1)));
    return g.op('DequantizeLinear', [x, scale, g.maybe(zeroPoints(g, x.dtype, dims))], attrs);
  },
  DynamicQuantizeLinear: (g) => g.ops('DynamicQuantizeLinear', [g.operand('DynamicQuantizeLinear')], {}, 3),
  MatMulInteger(g) {
    const x = bytes(g, 1, 3, -1);
    const weights = rightFactor(g, x, (dims) => levels(g, g.pick(BYTES), dims));
    const columns = weights.dims.length === 2 && g.chance(0.3) ? weights.dims.slice(1) : [];
    return g.op('MatMulInteger', [
      x,
      weights,
      g.maybe(zeroPoints(g, x.dtype)),
      g.maybe(zeroPoints(g, weights.dtype, columns)),
    ]);
  },
  QLinearMatMul(g) {
    const x = bytes(g, 2, 3, -1);
    const weights = rightFactor(g, x, (dims) => levels(g, g.pick(BYTES), dims));
    const operands = [x, weights].flatMap((each) => [each, scales(g), zeroPoints(g, each.dtype)]);
    return g.op('QLinearMatMul', [
      ...operands,
      g.numbers([g.pick([3, 40, 64])], 'float32', []),
      zeroPoints(g, x.dtype),
    ]);
  },
  ConvInteger(g) {
    const x = bytes(g, 3, 4, 1);
    const { attrs, dims } = filtersFor(g, x);
    const weights = levels(g, g.pick(BYTES), dims);
    return g.op(
      'ConvInteger',
      [x, weights, g.maybe(zeroPoints(g, x.dtype)), g.maybe(zeroPoints(g, weights.dtype))],
      attrs,
    );
  },
  QLinearConv(g) {
    const x = bytes(g, 3, 4, 1);
    const { attrs, dims, filters } = filtersFor(g, x);
    const weights = levels(g, g.pick(BYTES), dims);
    const given = [
      x,
      scales(g),
      zeroPoints(g, x.dtype),
      weights,
      scales(g, g.pick([[], [filters]])),
      zeroPoints(g, weights.dtype),
    ];
    const result = [g.numbers([g.pick([3, 40, 64])], 'float32', []), zeroPoints(g, x.dtype)];
    return g.op(
      'QLinearConv',
      [...given, ...result, g.maybe(g.weights('int32', [filters], () => g.between(-999, 999)))],
      attrs,
    );
  },
  dequantizedProduct(g) {
    const x = bytes(g, 2, 4, g.pick([1, -1]));
    ensure(g.opset >= 13);
    const { attrs, dims } = x.rank > 2 && g.chance(0.6) ? filtersFor(g, x) : { dims: [x.dims.at(-1), g.size()] };
    const axis = g.between(0, 1);
    const weights = dequantized(g, levels(g, g.pick(BYTES), dims), g.pick([[], [dims[axis]]]), { axis });
    return g.op(attrs ? 'Conv' : 'MatMul', [dequantized(g, x), weights], attrs);
  },
};

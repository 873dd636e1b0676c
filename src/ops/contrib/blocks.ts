// Weights that are quantised in blocks, with their codes packed into bytes.
import { range } from '../../base/arrays.ts';
import { isInteger } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import { fromPacked, packedSource } from '../../base/packed.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { requireUpTo } from '../build/checks.ts';
import { countTo } from '../build/coordinates.ts';
import { repeatEach, reshape, sliceAxis, swapLast, withTrailingAxes } from '../build/shapes.ts';
import { int64, minus, type Size, sizeOf, sizesOf, times } from '../build/sizes.ts';
import { requireRankAtLeast } from '../build/types.ts';
import { Mod } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Where } from '../elementwise/logic.ts';
import { MatMul } from '../nn/matmul.ts';
import { DequantizeLinear } from '../quantized/quantize.ts';
import { Gather } from '../tensor/slice.ts';
import { domain } from './domain.ts';

const CODE_TYPES = { 2: 'uint2', 4: 'uint4', 8: 'uint8' } as const;

const codeType = (bits: number) =>
  CODE_TYPES[bits as keyof typeof CODE_TYPES] ?? fail('unsupported', `bits=${bits} is not supported (only 2, 4, 8)`);

/** The zero point where none is given. */
const middleCode = (bits: number): number => 2 ** (bits - 1);

/** The codes that the bytes of the last axis hold, as uint8. */
function unpack(b: Builder, bytes: Value, bits: number): Value {
  if (bits === 8) return bytes;
  const sizes = sizesOf(b, bytes);
  const places = range(8 / bits).map((i) => 2 ** (bits * i));
  const shifted = arithmetic(b).div(withTrailingAxes(b, castTo(b, bytes, 'int32'), 1), places);
  const codes = castTo(b, b.op(Mod, [shifted, 2 ** bits]), 'uint8');
  return reshape(b, codes, sizes.with(-1, times(b, sizes[bytes.rank - 1], places.length)));
}

/** The first `width` positions of the last axis. */
const trimmed = (b: Builder, x: Value, width: Size): Value =>
  x.shape.at(-1) === width ? x : sliceAxis(b, x, x.rank - 1, 0, width);

/** The first `width` codes of each of `rows`, which start on a byte. A constant's bytes serve as they are. */
function codeMatrix(b: Builder, bytes: Value, bits: number, rows: number, width: number, step = 8 / bits): Value {
  const padded = Math.ceil(width / step) * step;
  const codes = bytes.constant
    ? b.constant(fromPacked(codeType(bits), [rows, padded], packedSource(bytes.constant)), bytes.name)
    : unpack(b, reshape(b, bytes, [rows, (padded * bits) / 8]), bits);
  return trimmed(b, codes, width);
}

/** The weights of a MatMulNBits, of shape [N, K]. */
export function blockWeights(
  b: Builder,
  inputs: readonly (Value | undefined)[],
  { K, N, bits, block_size }: Readonly<Record<'K' | 'N' | 'bits' | 'block_size', number>>,
): Value {
  const [a, bytes, scales, zeroPoints, groups] = inputs as [Value, Value, Value, Value?, Value?];
  const { sub, mul } = arithmetic(b);
  const blocks = Math.ceil(K / block_size);
  const byBlock = (x: Value) =>
    x.constant ? b.constant(x.constant.reshape([N, blocks]), x.name) : reshape(b, x, [N, blocks]);
  const codes = codeMatrix(b, bytes, bits, N, K, block_size);
  const zero = !zeroPoints
    ? b.constant(new Tensor(codes.dtype, [N, blocks], new Uint8Array(N * blocks).fill(middleCode(bits))))
    : isInteger(zeroPoints.dtype)
      ? codeMatrix(b, zeroPoints, bits, N, blocks)
      : byBlock(zeroPoints);
  if (!groups && zero.dtype === codes.dtype)
    return b.op(DequantizeLinear, [codes, byBlock(scales), zero], { axis: 1, block_size });

  const block = groups ? trimmed(b, groups, K) : arithmetic(b).div(countTo(b, K), block_size);
  const spread = (x: Value) => b.op(Gather, [castTo(b, x, 'float32'), block], { axis: 1 });
  return castTo(b, mul(sub(castTo(b, codes, 'float32'), spread(zero)), spread(byBlock(scales))), a.dtype);
}

/** A product with the transpose of `N` rows of `K` weights. `g_idx` gives the block of each weight in a row. */
export const MatMulNBits = defineExtension({
  domain,
  type: 'MatMulNBits',
  inputs: ['a', 'b:int', 'scales', 'zero_points:tensor?', 'g_idx:int?', 'bias?'],
  attrs: {
    K: attr.int(),
    N: attr.int(),
    // Older runtimes have no default for it.
    bits: { ...attr.int(4), required: true },
    block_size: attr.int(),
    /** The least precise type that `a` may be rounded to: 1 float32, 2 float16, 3 bfloat16, 4 int8. */
    accuracy_level: attr.int(0),
    weight_prepacked: attr.int(0),
  },
  infer([a, weights, scales, zero, groups, bias], { K, N, bits, block_size, weight_prepacked }, context) {
    codeType(bits);
    if (weight_prepacked) fail('unsupported', 'weights that are prepacked for a GPU are not supported');
    if (weights.shape?.includes(0)) fail('unsupported', 'empty weights are not supported');
    if (weights.dtype !== 'uint8' || Math.min(K, N, block_size) < 1 || block_size % 8 !== 0)
      fail('ill-typed', 'MatMulNBits needs weights in uint8, positive sizes, and blocks of whole bytes');
    const blocks = Math.ceil(K / block_size);
    const sizes = [
      [weights, (N * blocks * block_size * bits) / 8, 'bytes of weights'],
      [scales, N * blocks, 'scales'],
      [zero, N * (zero?.dtype === 'uint8' ? Math.ceil((blocks * bits) / 8) : blocks), 'zero points'],
      [bias, N, 'biases'],
    ] as const;
    for (const [type, size, what] of sizes)
      if (type?.shape) context.agree(dim.product(type.shape), size, `the ${what} given and needed`);
    if (groups?.shape) context.requireAtMost(K, dim.product(groups.shape), "'g_idx' is too short");
    requireRankAtLeast(a, 1, 'MatMulNBits');
    if (a.shape) context.agree(a.shape[a.shape.length - 1], K, 'the inner dimensions');
    return tensorType(a.dtype, a.shape?.with(-1, N));
  },
  check(b, [, , , , groups], { K, block_size }) {
    if (groups) requireUpTo(b, groups, Math.ceil(K / block_size) - 1, "'g_idx' names a block that is not there");
  },
  decompose(b, inputs, attrs) {
    const product = b.op(MatMul, [inputs[0], swapLast(b, blockWeights(b, inputs, attrs))]);
    return inputs[5] ? arithmetic(b).add(product, inputs[5]) : product;
  },
});

const FP4 = [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4];
/** What each code stands for: in bitsandbytes' floats of four bits, and in quantiles of the normal distribution. */
const CODEBOOKS = [
  [...FP4, ...FP4.map((value) => -value)],
  [
    -1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0, 0.0795803, 0.1609302, 0.2461123,
    0.33791524, 0.44070983, 0.562617, 0.72295684, 1,
  ],
];

/** The blocks run on through the `N` rows, and the first code of a byte is in its high bits. */
export const MatMulBnb4 = defineExtension({
  domain,
  type: 'MatMulBnb4',
  inputs: ['a', 'b:int', 'absmax'],
  attrs: {
    K: attr.int(),
    N: attr.int(),
    block_size: attr.int(),
    quant_type: attr.int(),
    transB: attr.bool(true),
    training_mode: attr.bool(false),
  },
  decompose(b, [a, bytes, scales], { K, N, block_size, quant_type, transB }) {
    if (!transB) return refuse('transB=0 is for training');
    const codebook = CODEBOOKS[quant_type] ?? fail('unsupported', `quant_type=${quant_type} is not supported`);
    const pairs = Tensor.generate(a.dtype, [256, 2], (i) => codebook[i % 2 ? (i >> 1) % 16 : i >> 5]);
    const values = b.op(Gather, [pairs, castTo(b, reshape(b, bytes, [-1]), 'int32')]);
    const flat = (x: Value) => trimmed(b, reshape(b, x, [-1]), N * K);
    const spread = repeatEach(b, reshape(b, scales, [-1]), 0, block_size);
    const weights = reshape(b, arithmetic(b).mul(flat(values), flat(spread)), [N, K]);
    return b.op(MatMul, [a, swapLast(b, weights)]);
  },
});

/** The slices of a table of codes, in float32. Narrow codes are gathered as the bytes that hold them where they can be. */
function gatherCodes(b: Builder, table: Value, positions: Value, axis: number, bits: number): Value {
  const { add, sub } = arithmetic(b);
  const pick = (x: Value) => b.op(Gather, [x, positions], { axis });
  if (table.dtype === 'uint8') return castTo(b, unpack(b, pick(table), bits), 'float32');
  const { constant } = table;
  const width = constant?.dims.at(-1) ?? 1;
  if (!constant || width % 2 !== 0 || axis === table.rank - 1)
    return castTo(b, pick(castTo(b, table, 'int8')), 'float32');
  const bytes = b.constant(
    Tensor.fromSource('uint8', constant.dims.with(-1, width / 2), packedSource(constant)),
    table.name,
  );
  const codes = castTo(b, unpack(b, pick(bytes), 4), 'int32');
  return castTo(b, table.dtype === 'int4' ? sub(b.op(Mod, [add(codes, 8), 16]), 8) : codes, 'float32');
}

/** Gather from a quantised table. Codes in uint8 are packed along the last axis. An index out of range gives zeros. */
export const GatherBlockQuantized = defineExtension({
  domain,
  type: 'GatherBlockQuantized',
  inputs: ['data', 'indices:int', 'scales:tensor', 'zero_points?'],
  attrs: { bits: attr.int(4), block_size: attr.int(128), gather_axis: attr.int(0), quantize_axis: attr.int(1) },
  infer([data, indices, scales], { bits, block_size, gather_axis }) {
    if (!['uint8', 'int4', 'uint4'].includes(data.dtype))
      fail('unsupported', `a table of ${data.dtype} is not supported`);
    if (block_size < 1) fail('ill-typed', "'block_size' must be positive");
    codeType(bits);
    if (!data.shape || !indices.shape) return tensorType(scales.dtype, undefined);
    const axis = normalizeAxis(gather_axis, data.shape.length);
    const perElement = data.dtype === 'uint8' ? 8 / bits : 1;
    if (perElement > 1 && axis === data.shape.length - 1) fail('ill-typed', 'packed codes cannot be gathered');
    const shape = data.shape.with(-1, dim.mul(data.shape[data.shape.length - 1], perElement));
    return tensorType(scales.dtype, shape.toSpliced(axis, 1, ...indices.shape));
  },
  decompose(b, [data, given, scales, zeroPoints], { bits, block_size, gather_axis, quantize_axis }) {
    const { sub, mul, div, min, max } = arithmetic(b);
    const axis = normalizeAxis(gather_axis, data.rank);
    const blocked = normalizeAxis(quantize_axis, data.rank);
    const rows = sizeOf(b, data, axis);
    const indices = int64(b, given);
    const inside = max(min(indices, minus(b, rows, 1)), minus(b, 0, rows));
    const positions = b.op(Mod, [inside, rows]);

    // Only the rows that are asked for are dequantised.
    const codesAt = (table: Value, at: Value) => gatherCodes(b, table, at, axis, bits);
    const scalesAt = (table: Value, at: Value) => castTo(b, b.op(Gather, [table, at], { axis }), 'float32');
    const codes = codesAt(data, positions);
    const blockAxis = blocked < axis ? blocked : blocked + given.rank - 1;
    const spread = (table: Value, pick: typeof codesAt) => {
      if (blocked === axis) return pick(table, div(positions, block_size));
      const block = div(countTo(b, sizeOf(b, codes, blockAxis)), block_size);
      return b.op(Gather, [pick(table, positions), block], { axis: blockAxis });
    };
    const zero = zeroPoints ? spread(zeroPoints, codesAt) : data.dtype === 'uint8' ? middleCode(bits) : 0;
    const values = mul(sub(codes, zero), spread(scales, scalesAt));
    const isInside = withTrailingAxes(b, b.op(Equal, [inside, indices]), data.rank - 1 - axis);
    return castTo(b, b.op(Where, [isInside, values, 0]), scales.dtype);
  },
});

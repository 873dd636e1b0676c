// Operators whose older versions differ from the newest by more than an attribute that became an operand.
import { range, repeat } from '../../base/arrays.ts';
import { type DType, isDType, LARGEST_FLOAT32 } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import { FORMER_HAMMING } from '../../codec/onnx/opsets.ts';
import type { TypeProto } from '../../codec/onnx/schema.ts';
import type { Value } from '../../ir/graph.ts';
import { sizeOf, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type Call, type Converter, type Converters, currentOperands, exactInts, operand, standard } from './call.ts';
import { decodeType } from './types.ts';

/** `convert` serves the opsets below `opset`. */
const before =
  (opset: number, convert: Converter): Converter =>
  (call) =>
    call.opset < opset ? convert(call) : standard(call);

const forEach = (types: readonly string[], convert: Converter): Converters =>
  Object.fromEntries(types.map((type) => [type, convert]));

/** Appends axes of size 1 to `y`, so that its first axis meets axis `axis` of `x`. */
function alignedAt({ b }: Call, x: Value, y: Value, axis: number): Value {
  const missing = x.rank - normalizeAxis(axis, x.rank) - y.rank;
  return missing > 0 && y.rank > 0 ? b.op(ops.Unsqueeze, [y, range(missing, y.rank)]) : y;
}

const legacyBroadcast = before(7, (call) => {
  const x = operand(call, 0);
  const y = operand(call, 1);
  const aligned = call.attrs.bool('broadcast', false) && call.attrs.has('axis');
  const axis = call.attrs.int('axis', 0);
  return standard(call, { inputs: [x, aligned ? alignedAt(call, x, y, axis) : y] });
});

/** These worked on all the axes from `axis` on, taken as one. */
const flattenedSoftmax = before(13, (call) => {
  const { b } = call;
  const x = operand(call, 0);
  const axis = call.attrs.int('axis', 1);
  const { shape } = x.tensor;
  const isAlone = shape ? shape.slice(normalizeAxis(axis, shape.length) + 1).every((n) => n === 1) : axis === -1;
  if (isAlone) return standard(call, { attrs: { axis } });
  const [rows] = standard(call, { inputs: [b.op(ops.Flatten, [x], { axis })], attrs: { axis: 1 } });
  return b.op(ops.Reshape, [rows, b.op(ops.Shape, [x])], { allowzero: true });
});

const CONSTANT_FORMS: Readonly<Record<string, (call: Call, name: string) => Tensor>> = {
  value: ({ attrs }, name) => attrs.tensor(name),
  sparse_value: ({ attrs }, name) => attrs.tensor(name),
  value_float: ({ attrs }, name) => Tensor.scalar('float32', attrs.float(name)),
  value_floats: ({ attrs }, name) => Tensor.vector('float32', attrs.floats(name)),
  value_int: ({ attrs }, name) => Tensor.scalar('int64', attrs.raw(name) as bigint),
  value_ints: ({ attrs }, name) => exactInts(attrs, name),
  value_string: ({ attrs }, name) => Tensor.scalar('string', attrs.string(name)),
  value_strings: ({ attrs }, name) => Tensor.vector('string', attrs.strings(name)),
};

/** The one behaviour that Upsample and the first Resize had. */
export function legacyResize(call: Call, scales: Value | Tensor): Value {
  const mode = call.attrs.choice(
    'mode',
    { nearest: 'nearest', linear: 'linear', bilinear: 'linear' } as const,
    'nearest',
  );
  const resized = (x: Value, factors: Value | Tensor, nearest_mode: 'floor' | 'ceil') =>
    call.b.op(ops.Resize, [x, undefined, factors], {
      mode,
      coordinate_transformation_mode: 'asymmetric',
      nearest_mode,
    });
  const x = operand(call, 0);
  const known = (scales instanceof Tensor ? scales : scales.constant)?.numbers();
  if (mode === 'linear' || call.type === 'Upsample' || known?.every((scale) => scale >= 1))
    return resized(x, scales, 'floor');
  // onnxruntime rounds up on an axis that shrinks.
  if (known?.every((scale) => scale <= 1)) return resized(x, scales, 'ceil');
  return resized(resized(x, call.b.op(ops.Min, [scales, 1]), 'ceil'), call.b.op(ops.Max, [scales, 1]), 'floor');
}

/** Opset 11 had no way to leave these operands out, so it took an empty one for absent. */
const unlessEmpty = (x: Value | undefined) => (x?.tensor.shape?.[0] === 0 ? undefined : x);

const LARGEST: Partial<Record<DType, number>> = { float16: 65504, float32: LARGEST_FLOAT32, float64: Number.MAX_VALUE };

export const VERSIONED: Converters = {
  ...forEach(['Add', 'Sub', 'Mul', 'Div', 'Pow', 'And', 'Or', 'Xor', 'Equal', 'Less', 'Greater'], legacyBroadcast),
  ...forEach(['Softmax', 'LogSoftmax', 'Hardmax'], flattenedSoftmax),

  Constant(call) {
    const form = Object.keys(CONSTANT_FORMS).find((name) => call.attrs.has(name));
    return call.b.constant(form ? CONSTANT_FORMS[form](call, form) : fail('invalid-model', 'a Constant has no value'));
  },
  Cast: before(6, (call) => {
    const name = call.attrs
      .string('to')
      .toLowerCase()
      .replace(/^float$/, 'float32')
      .replace('double', 'float64');
    const to = isDType(name) ? name : fail('unsupported', `the element type ${name} is not supported`);
    return call.b.op(ops.Cast, [operand(call, 0)], { to });
  }),
  // A bound that is left out is the last finite number, so it stops an infinity.
  Clip(call) {
    const [x, min, max] = currentOperands(call);
    const largest = call.opset < 11 ? LARGEST_FLOAT32 : LARGEST[operand(call, 0).dtype];
    return standard(call, { inputs: [x, min ?? (largest && -largest), max ?? largest] });
  },
  Concat: before(4, (call) => standard(call, { rules: { axis: { default: 1 } } })),
  Gemm: before(7, (call) => standard(call, { rules: { broadcast: 'ignore' } })),
  // A slope was one for each channel.
  PRelu: before(7, (call) => {
    const x = operand(call, 0);
    const slope = operand(call, 1);
    return standard(call, { inputs: [x, slope.rank === 1 && x.rank > 2 ? alignedAt(call, x, slope, 1) : slope] });
  }),
  Pad: before(2, (call) => {
    const [x, , fill] = currentOperands(call);
    return standard(call, { inputs: [x, exactInts(call.attrs, 'paddings'), fill] });
  }),
  Split: before(18, (call) => {
    const [x, sizes] = currentOperands(call);
    return standard(call, { inputs: [x, sizes && ops.castTo(call.b, sizes, 'int64')], attrs: { even: !sizes } });
  }),
  Tile: before(6, (call) => {
    const { b } = call;
    const [x, count, axis] = range(3).map((i) =>
      i === 0 ? operand(call, 0) : ops.castTo(b, operand(call, i), 'int64'),
    );
    const repeats = b.op(ops.Where, [b.op(ops.Equal, [range(x.rank), axis]), count, repeat(1, x.rank)]);
    return b.op(ops.Tile, [x, repeats]);
  }),
  Resize(call) {
    if (call.opset < 11) return legacyResize(call, operand(call, 1));
    return standard(call, { inputs: call.inputs.map((x, i) => (i === 0 ? x : unlessEmpty(x))) });
  },
  BatchNormalization: before(9, (call) => {
    const { b, attrs } = call;
    attrs.ignore('is_test');
    if (attrs.bool('spatial', true)) return standard(call);
    // Statistics were kept for each element of an example, which is the same as each being a channel.
    const [x, ...statistics] = range(5).map((i) => operand(call, i));
    const inputs = [b.op(ops.Flatten, [x]), ...statistics.map((each) => b.op(ops.Reshape, [each, [-1]]))];
    return b.op(ops.Reshape, [standard(call, { inputs })[0], b.op(ops.Shape, [x])], { allowzero: true });
  }),
  // PyTorch writes `unbind` as parts of size 1 without `keepdims`. onnxruntime then drops the axis, against the letter of ONNX.
  SplitToSequence(call) {
    const size = call.inputs[1]?.constant;
    return standard(call, size?.rank === 0 && Number(size.item()) === 1 ? { inputs: [operand(call, 0)] } : {});
  },
  Dropout: before(12, (call) => standard(call, { rules: { is_test: 'ignore' } })),
  DFT: before(20, (call) => standard(call, { inputs: [call.inputs[0], call.inputs[1], call.attrs.int('axis', 1)] })),
  HammingWindow: before(29, (call) => standard(call, { attrs: FORMER_HAMMING })),
  // Each element is computed afresh, so nothing accumulates.
  Range: (call) => standard(call, { rules: { stash_type: 'ignore' } }),
  Optional(call) {
    const declared = call.attrs.raw('type') as TypeProto | undefined;
    if (call.inputs[0] || !declared) return standard(call);
    const type = decodeType(declared);
    if (type.kind === 'optional') fail('unsupported', 'nested optionals are not supported');
    const shape = type.kind === 'tensor' ? type.shape : type.element === 'blank' ? undefined : type.element;
    const dims = shape?.map((extent) => (typeof extent === 'number' ? extent : -1));
    return standard(call, { attrs: { dtype: type.dtype, dims, list: type.kind === 'list' } });
  },
  GridSample: before(20, (call) =>
    standard(call, { rules: { mode: { transform: (mode) => String(mode).replace(/^bi/, '') } } }),
  ),
  // A scale and a bias were one for each group.
  GroupNormalization: before(21, (call) => {
    const { b } = call;
    const x = operand(call, 0);
    const width = vectorOf(b, [1, b.op(ops.Div, [sizeOf(b, x, 1), call.attrs.int('num_groups')])]);
    const perChannel = (position: number) =>
      b.op(ops.Reshape, [b.op(ops.Expand, [b.op(ops.Unsqueeze, [operand(call, position), [1]]), width]), [-1]]);
    return standard(call, { inputs: [x, perChannel(1), perChannel(2)] });
  }),
  RoiAlign: before(16, (call) => standard(call, { attrs: { coordinate_transformation_mode: 'output_half_pixel' } })),
};

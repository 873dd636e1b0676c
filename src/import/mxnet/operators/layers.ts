// Layers with weights.
import { range, sameItems } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import type { Value } from '../../../ir/graph.ts';
import { formatShape } from '../../../ir/types.ts';
import {
  arithmetic,
  broadcastAlong,
  countTo,
  reshape,
  sizeOf,
  sizesOf,
  sizeValue,
  stack,
  transpose,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { toChannelsFirst, withChannelsFirst } from '../../tf-ops/channels-last.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';

const LAYOUTS = { NCW: false, NCHW: false, NCDHW: false, NWC: true, NHWC: true, NDHWC: true };

export const isChannelsLast = (attrs: Attributes): boolean => attrs.choice('layout', LAYOUTS, 'NCHW');

/** Runs `build` on the first operand with its channels first, whatever the node's layout. */
export const inLayout = ({ b, attrs, x }: Call, build: (x: Value) => Value): Value =>
  withChannelsFirst(b, x, { rank: x.rank, channelsFirst: !isChannelsLast(attrs) }, build);

/** The attributes repeat what the weights' shape says, which shows up the parameters of another model. */
export function checkSizes(weights: Value, actual: readonly unknown[], stated: readonly number[]): void {
  if (actual.every((size) => typeof size === 'number') && !sameItems(actual, stated))
    fail(
      'invalid-model',
      `its weights are ${formatShape(weights.shape)}, where its attributes give ${formatShape(stated)}`,
      {
        hint: 'The parameter file may belong to another model.',
      },
    );
}

/** The weights are the operand `at`, and the bias the next. */
function convolutionOf(call: Call, { isTransposed = false, at = 1 } = {}) {
  const { b, attrs } = call;
  const kernel = attrs.ints('kernel');
  const group = countIn(attrs, 'num_group', 1);
  const rank = call.input(0, kernel.length + 2).rank;
  const given = call.input(at, rank);
  const weights = isChannelsLast(attrs) ? toChannelsFirst(b, given) : given;
  const filters = attrs.int('num_filter') / (isTransposed ? group : 1);
  checkSizes(given, [weights.shape[isTransposed ? 1 : 0], ...weights.shape.slice(2)], [filters, ...kernel]);
  const [strides, dilations] = ['stride', 'dilate'].map((name) => call.perAxis(name, kernel.length, 1));
  const pad = call.perAxis('pad', kernel.length, 0);
  const bias = attrs.bool('no_bias', isTransposed) ? undefined : call.input(at + 1);
  return { kernel, weights, bias, window: { strides, dilations, group, pads: [...pad, ...pad] } };
}

type Window = ReturnType<typeof convolutionOf>['window'];

const deconvolution: Converter = (call) => {
  const { kernel, weights, bias, window } = convolutionOf(call, { isTransposed: true });
  const adjustments = call.perAxis('adj', kernel.length, 0);
  const target = call.attrs.ints('target_shape', []).some(Boolean) && call.perAxis('target_shape', kernel.length);
  return inLayout(call, (x) => {
    const build = (pads: readonly number[], output_padding: readonly number[]) =>
      call.b.op(ops.ConvTranspose, [x, weights, bias], { ...window, pads, output_padding });
    if (!target) return build(window.pads, adjustments);
    const excess = target.map((size, i) => {
      const extent = x.shape[i + 2];
      if (typeof extent !== 'number')
        fail('needs-constant', 'target_shape needs an input of a fixed size', {
          hint: `Fix it with ${option('shapes')}.`,
        });
      return window.strides[i] * (extent - 1) + window.dilations[i] * (kernel[i] - 1) + 1 - size;
    });
    return build([...excess.map((total) => Math.ceil(total / 2)), ...excess.map((total) => Math.floor(total / 2))], []);
  });
};

/** The first version reads zero just before an image, and its edge just after it, where ONNX fades out on both sides. */
function withHardEdges({ b, x }: Call, offsets: Value, kernel: readonly number[], window: Window): Value[] {
  const { add, sub, mul, min } = arithmetic(b);
  const [batch, , ...sides] = sizesOf(b, offsets);
  const byTap = reshape(b, offsets, [batch, -1, ...kernel, 2, ...sides]);
  const axes = range(2).map((i) => {
    const taps = mul(countTo(b, kernel[i], 3 - i), window.dilations[i]);
    const starts = sub(mul(countTo(b, sides[i], 1 - i), window.strides[i]), window.pads[i]);
    const regular = ops.castTo(b, add(taps, starts), x.dtype);
    const at = add(regular, b.op(ops.Gather, [byTap, i], { axis: 4 }));
    const size = ops.castTo(b, sizeValue(b, sizeOf(b, x, i + 2)), x.dtype);
    const isInside = b.op(ops.And, [b.op(ops.GreaterOrEqual, [at, 0]), b.op(ops.Less, [at, size])]);
    return { isInside, offset: sub(min(at, sub(size, 1)), regular) };
  });
  const mask = ops.castTo(b, b.op(ops.And, [axes[0].isInside, axes[1].isInside]), x.dtype);
  return [stack(b, [axes[0].offset, axes[1].offset], 4), mask].map((each) => reshape(b, each, [batch, -1, ...sides]));
}

/** The offsets come before the weights, and so does the mask if there is one. */
const deformable =
  (hasMask: boolean): Converter =>
  (call) => {
    const { b, attrs, x } = call;
    attrs.ignore('im2col_step');
    const { kernel, weights, bias, window } = convolutionOf(call, { at: hasMask ? 3 : 2 });
    const given = call.input(1, 4);
    const [offsets, mask] = hasMask ? [given, call.input(2)] : withHardEdges(call, given, kernel, window);
    const operands = [x, weights, offsets, bias, mask];
    return b.op(ops.DeformConv, operands, { ...window, offset_group: countIn(attrs, 'num_deformable_group', 1) });
  };

const fullyConnected: Converter = (call) => {
  const { b, attrs, x } = call;
  const weights = call.input(1, 2);
  checkSizes(weights, [weights.shape[0]], [attrs.int('num_hidden')]);
  const rows = attrs.bool('flatten', true) && x.rank !== 2 ? b.op(ops.Flatten, [x], { axis: 1 }) : x;
  const bias = attrs.bool('no_bias', false) ? undefined : call.input(2);
  // A sparse bias is a column.
  const offsets = bias && bias.rank > 1 ? reshape(b, bias, [-1]) : bias;
  if (offsets) checkSizes(offsets, offsets.shape, [attrs.int('num_hidden')]);
  if (rows.rank === 2) return b.op(ops.Gemm, [rows, weights, offsets], { transB: true });
  const product = b.op(ops.MatMul, [rows, transpose(b, weights, [1, 0])]);
  return offsets ? b.op(ops.Add, [product, offsets]) : product;
};

const leakyRelu: Converter = (call) => {
  const { b, attrs, x } = call;
  const alpha = attrs.float('slope', 0.25);
  const middle = (attrs.float('lower_bound', 0.125) + attrs.float('upper_bound', 0.334)) / 2;
  const kinds = {
    leaky: () => b.op(ops.LeakyRelu, [x], { alpha }),
    rrelu: () => b.op(ops.LeakyRelu, [x], { alpha: middle }),
    elu: () => b.op(ops.Elu, [x], { alpha }),
    selu: () => b.op(ops.Selu, [x]),
    gelu: () => b.op(ops.Gelu, [x]),
    prelu: () => b.op(ops.PRelu, [x, broadcastAlong(b, call.input(1, 1), 1, x)]),
  };
  return attrs.choice('act_type', kinds, 'leaky')();
};

export const LAYERS: Converters = {
  Convolution(call) {
    const { weights, bias, window } = convolutionOf(call);
    return inLayout(call, (x) => call.b.op(ops.Conv, [x, weights, bias], window));
  },
  Deconvolution: deconvolution,
  FullyConnected: fullyConnected,
  LeakyReLU: leakyRelu,
  _contrib_ModulatedDeformableConvolution: deformable(true),
  _contrib_DeformableConvolution: deformable(false),
};

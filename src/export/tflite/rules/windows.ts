// Convolutions and pools, with their channels last and with padding that TFLite can say. Each is wrapped in Transposes,
// which the choice of layouts then cancels.
import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { isUsed, type Node, type Value } from '../../../ir/graph.ts';
import { type AttrsOfOp, type Op, refuse } from '../../../ir/op.ts';
import { staticShape } from '../../../ir/types.ts';
import { concat, Extents, sliceAxis, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type WindowAttrs, type WindowAxis, windowAxes } from '../../../ops/nn/window.ts';
import { transposed } from '../../../passes/layout/permutations.ts';
import { soleProducer, soleSlicedAxis } from '../../../passes/match.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { fromChannelsLast, toChannelsLast } from '../../common/ports.ts';
import * as own from '../operators.ts';
import { isNeverNegative } from '../signs.ts';
import { relaid } from './weights.ts';

export const withChannelsLast = (b: Builder, x: Value, layer: (x: Value) => Value): Value =>
  transposed(b, layer(transposed(b, x, toChannelsLast(x.rank))), fromChannelsLast(x.rank));

/** A layer along one axis is one over a single row. */
const overOneRow = defineRule(
  'over-one-row',
  [ops.Conv, ops.ConvTranspose, ops.MaxPool, ops.AveragePool] as Op[],
  (node, b) => {
    if (node.input(0).rank !== 3 || node.outputs.slice(1).some(isUsed)) return undefined;
    const led = (name: string, first: number) => {
      const list = node.attrs[name] as readonly number[] | undefined;
      return list?.length ? { [name]: [first, ...list.slice(-1)] } : {};
    };
    const pads = node.attrs.pads as string | readonly number[];
    const attrs = {
      ...Object.assign({}, ...['strides', 'dilations', 'kernel_shape', 'output_shape'].map((name) => led(name, 1))),
      ...led('output_padding', 0),
      pads: typeof pads === 'string' ? pads : pads.flatMap((amount) => [0, amount]),
    };
    const inputs = node.inputs.map((input, i) => (input && i < 2 ? unsqueeze(b, input, [2]) : input));
    return b.op(ops.Squeeze, [b.copy(node, inputs, attrs)[0], [2]]);
  },
);

/** The padding of TFLite's that puts every window where these axes have it. */
function builtinPadding(axes: readonly WindowAxis[]): WindowAttrs['pads'] | undefined {
  const window = { strides: axes.map(({ stride }) => stride), dilations: axes.map(({ dilation }) => dilation) };
  const fits = (pads: WindowAttrs['pads']) =>
    windowAxes(
      axes.map(({ input }) => input),
      axes.map(({ kernel }) => kernel),
      { ...window, pads },
    ).every(({ before, output }, i) => dim.equal(before, axes[i].before) && dim.equal(output, axes[i].output));
  return ([[], 'same_upper'] as const).find(fits);
}

/** Data with its channels last, and all the padding that the windows reach. */
function padded(b: Builder, sizes: Extents, x: Value, axes: readonly WindowAxis[], fill?: number): Value {
  const reach = ({ input, before, stride, span, output }: WindowAxis) =>
    dim.sub(dim.add(dim.mul(dim.sub(output, 1), stride), span), dim.add(input, before));
  const after = axes.map((axis) =>
    dim.provedAtMost(reach(axis), axis.after) ? axis.after : dim.max(axis.after, reach(axis)),
  );
  return b.op(ops.Pad, [x, sizes.vector([0, ...axes.map(({ before }) => before), 0, 0, ...after, 0]), fill]);
}

function convolveByGroups(node: Node<AttrsOfOp<typeof ops.Conv>>, b: Builder): Value {
  const { group } = node.attrs;
  const parts = node.operands.map((operand, i) =>
    b.ops(ops.Split, [operand], { axis: i === 0 ? 1 : 0, num_outputs: group }),
  );
  const results = range(group).map(
    (i) =>
      b.copy(
        node,
        parts.map((each) => each[i]),
        { group: 1 },
      )[0],
  );
  return concat(b, results, 1);
}

const convolve = defineRule('convolve-channels-last', ops.Conv, (node, b) => {
  const [x, weights, bias] = node.operands;
  const { strides, dilations, group } = node.attrs;
  const kernel = staticShape(weights.shape);
  if (x.rank < 4) return undefined;
  if (!kernel || x.rank > 5) return refuse('a convolution needs weights of fixed sizes, over at most three axes');
  if (x.rank === 5 && group > 1) return convolveByGroups(node, b);
  const op = x.rank === 5 ? own.Conv3D : group > 1 && kernel[1] === 1 ? own.DepthwiseConv2D : own.Conv2D;
  const sizes = new Extents(b);
  const axes = windowAxes(sizes.of(x).slice(2), kernel.slice(2), node.attrs);
  const pads = builtinPadding(axes);
  return withChannelsLast(b, x, (data) =>
    b.op(op, [pads ? data : padded(b, sizes, data, axes), relaid(b, weights, op.filterOrder), bias], {
      strides,
      dilations,
      group,
      pads: pads ?? [],
    }),
  );
});

const convolveTransposed = defineRule('convolve-transposed-channels-last', ops.ConvTranspose, (node, b) => {
  const [x, weights, bias] = node.operands;
  const kernel = staticShape(weights.shape);
  if (x.rank !== 4 || !kernel || node.attrs.group > 1) return undefined;
  const sizes = new Extents(b);
  const [batch, , ...spatial] = sizes.of(x);
  const axes = ops.transposedAxes(spatial, kernel.slice(2), node.attrs);
  if (axes.some(({ dilation, stride, after }) => dilation > 1 || !dim.provedLess(-stride, after))) return undefined;
  const pads = builtinPadding(axes);
  // Any other padding is cut off afterwards.
  const extents = axes.map(({ input, before, after }) => (pads ? input : dim.sum([before, input, dim.max(after, 0)])));
  return withChannelsLast(b, x, (data) => {
    const operands = [data, relaid(b, weights, [1, 2, 3, 0]), bias, sizes.vector([batch, ...extents, kernel[1]])];
    const whole = b.op(own.TransposeConv2D, operands, {
      strides: axes.map(({ stride }) => stride),
      same: pads === 'same_upper',
    });
    const crop = (y: Value, { before, input }: WindowAxis, i: number) =>
      sliceAxis(b, y, 1 + i, sizes.size(before), sizes.size(dim.add(before, input)));
    return pads ? whole : axes.reduce(crop, whole);
  });
});

type PoolNode = Node<AttrsOfOp<typeof ops.MaxPool> | AttrsOfOp<typeof ops.AveragePool>>;

/** TFLite's pools take no dilation. */
function poolingOf(node: PoolNode, b: Builder) {
  const x = node.input(0);
  if (x.rank !== 4 || node.outputs.slice(1).some(isUsed)) return undefined;
  const sizes = new Extents(b);
  const axes = ops.poolAxes(sizes.of(x).slice(2), node.attrs);
  const { kernel_shape, strides } = node.attrs;
  return axes.every(({ dilation }) => dilation === 1)
    ? { x, sizes, axes, pads: builtinPadding(axes), window: { kernel_shape, strides } }
    : undefined;
}

const maxPool = defineRule('max-pool-channels-last', ops.MaxPool, (node, b) => {
  const pooling = node.output.dtype === 'float32' ? poolingOf(node, b) : undefined;
  if (!pooling) return undefined;
  const { x, sizes, axes, pads, window } = pooling;
  // Delegates take a padding of zeros more readily.
  const fill = isNeverNegative(x) ? undefined : -Infinity;
  return withChannelsLast(b, x, (data) =>
    b.op(own.MaxPool2D, [pads ? data : padded(b, sizes, data, axes, fill)], { ...window, pads: pads ?? [] }),
  );
});

const averagePool = defineRule('average-pool-channels-last', ops.AveragePool, (node, b) => {
  const pooling = poolingOf(node, b);
  if (!pooling) return undefined;
  const { x, sizes, axes, pads, window } = pooling;
  const { count_include_pad, ceil_mode, kernel_shape } = node.attrs;
  const hasPadding = axes.some(({ before, after }) => before !== 0 || after !== 0);
  if (pads && !(count_include_pad && hasPadding))
    return withChannelsLast(b, x, (data) => b.op(own.AveragePool2D, [data], { ...window, pads }));
  const means = withChannelsLast(b, x, (data) => b.op(own.AveragePool2D, [padded(b, sizes, data, axes)], window));
  if (count_include_pad && !ceil_mode) return means;
  const counts = ops.windowCounts(b, x, node.attrs, x.dtype);
  return b.op(ops.Mul, [means, b.op(ops.Div, [kernel_shape[0] * kernel_shape[1], counts])]);
});

const depthToSpace = defineRule('depth-to-space-channels-last', ops.DepthToSpace, (node, b) => {
  const x = node.input(0);
  const { blocksize, mode } = node.attrs;
  const depth = node.output.shape[1];
  if (typeof depth !== 'number') return undefined;
  // The builtin reads the place within a block first, and then the channel.
  const order = range(blocksize ** 2).flatMap((place) =>
    range(depth).map((channel) => channel * blocksize ** 2 + place),
  );
  return withChannelsLast(b, x, (data) =>
    b.op(own.DepthToSpace2D, [mode === 'CRD' && depth > 1 ? b.op(ops.Gather, [data, order], { axis: 3 }) : data], {
      blocksize,
    }),
  );
});

const spaceToDepth = defineRule('space-to-depth-channels-last', ops.SpaceToDepth, (node, b) =>
  node.attrs.mode === 'CRD'
    ? undefined
    : withChannelsLast(b, node.input(0), (data) => b.op(own.SpaceToDepth2D, [data], node.attrs)),
);

/** A causal convolution is often written as one that is padded at both ends, whose last results are cut off. */
export const cropPadding = defineRule('crop-padding', ops.Slice, (node, b) => {
  const layer = soleProducer(node.input(0), ops.Conv);
  const taken = layer && soleSlicedAxis(node);
  if (!layer || !taken || taken.axis < 2 || taken.step !== 1 || taken.start !== 0) return undefined;
  const { pads, strides } = layer.attrs;
  const at = pads.length / 2 + taken.axis - 2;
  const dropped = taken.length === undefined ? undefined : dim.sub(layer.output.shape[taken.axis], taken.length);
  if (typeof pads === 'string' || typeof dropped !== 'number') return undefined;
  const after = pads[at] - dropped * strides[taken.axis - 2];
  return after < 0 ? undefined : b.copy(layer, layer.inputs, { pads: pads.with(at, after) });
});

export const WINDOW_RULES: readonly Rule[] = [
  overOneRow,
  convolve,
  convolveTransposed,
  maxPool,
  averagePool,
  depthToSpace,
  spaceToDepth,
];

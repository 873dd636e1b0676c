// What TFLite has and ONNX cannot say. Only legalising for TFLite writes these, so they need no more than a shape rule.
import { invertPermutation, permute } from '../../base/arrays.ts';
import { attr } from '../../ir/attrs.ts';
import { type AnyOp, type AttrsOfOp, defineOp, type Op } from '../../ir/op.ts';
import { erased, shapeOf, type TensorType, tensorType } from '../../ir/types.ts';
import { resultOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { fromChannelsLast, toChannelsLast } from '../common/ports.ts';

const permuted = (type: TensorType, order: readonly number[]) => tensorType(type.dtype, permute(shapeOf(type), order));

interface Layer<A> extends Op<A, Partial<A>> {
  /** Takes the axes of ONNX's weights to those of the builtin's. */
  readonly filterOrder: readonly number[];
}

/** A layer whose data has its channels last. Its `pads` are none or `same_upper`. */
function channelsLast<O extends AnyOp>(name: string, op: O, filterOrder: readonly number[] = []) {
  const layer: AnyOp = defineOp({
    name,
    inputs: ['x', 'filter?', 'bias?'],
    attrs: op.attrs,
    infer([x, filter, bias], attrs, context) {
      const rank = shapeOf(x).length;
      const operands = [
        permuted(x, fromChannelsLast(rank)),
        filter && permuted(filter, invertPermutation(filterOrder)),
      ];
      const result = [resultOf(op, [...operands, bias], attrs, context)].flat();
      return permuted(result[0], toChannelsLast(rank));
    },
  });
  return Object.assign(layer, { filterOrder }) as Layer<AttrsOfOp<O>>;
}

export const Conv2D = channelsLast('Conv2D', ops.Conv, [0, 2, 3, 1]);
export const DepthwiseConv2D = channelsLast('DepthwiseConv2D', ops.Conv, [1, 2, 3, 0]);
export const Conv3D = channelsLast('Conv3D', ops.Conv, [2, 3, 4, 1, 0]);
export const MaxPool2D = channelsLast('MaxPool2D', ops.MaxPool);
export const AveragePool2D = channelsLast('AveragePool2D', ops.AveragePool);
export const DepthToSpace2D = channelsLast('DepthToSpace2D', ops.DepthToSpace);
export const SpaceToDepth2D = channelsLast('SpaceToDepth2D', ops.SpaceToDepth);

/** The filter is [outputs, height, width, inputs]. */
export const TransposeConv2D = defineOp({
  name: 'TransposeConv2D',
  inputs: ['x', 'filter', 'bias?', 'shape:int64'],
  attrs: { strides: attr.ints(), same: attr.bool(false) },
  infer: ([x, , , shape], _, context) => tensorType(x.dtype, ops.shapeFrom(shape, context)),
});

export const Resize2D = defineOp({
  name: 'Resize2D',
  inputs: ['x', 'sizes:int64'],
  attrs: { linear: attr.bool(false), align_corners: attr.bool(false), half_pixel_centers: attr.bool(false) },
  infer: ([x, sizes], _, context) =>
    tensorType(x.dtype, shapeOf(x).toSpliced(1, 2, ...(ops.shapeFrom(sizes, context) ?? []))),
});

/** The weights are [outputs, inputs]. */
export const FullyConnected = defineOp({
  name: 'FullyConnected',
  inputs: ['x', 'weights', 'bias?'],
  infer: ([x, weights]) => tensorType(x.dtype, shapeOf(x).with(-1, shapeOf(weights)[0])),
});

/** A Gather whose indices are not negative. With `in_range`, they are known to lie on the axis. */
export const Take = defineOp({
  name: 'Take',
  inputs: ['x', 'indices:int'],
  attrs: { axis: attr.axis(0), in_range: attr.bool(false) },
  infer: (operands, { axis }, context) => resultOf(ops.Gather, operands, { axis }, context),
});

/** `x`, with `update` in place of the part that begins at `starts`. */
export const UpdateSlice = defineOp({
  name: 'UpdateSlice',
  inputs: ['x', 'update', 'starts:int'],
  infer: ([x]) => erased(x),
});

/** Folds the rows of `x` that have the same id, into the first `count` rows of a result. */
export const FoldSegments = defineOp({
  name: 'FoldSegments',
  inputs: ['x', 'ids:int', 'count:int64'],
  attrs: { reduction: attr.oneOf('add', 'mul', 'max', 'min') },
  infer: ([x, , count], _, context) => tensorType(x.dtype, shapeOf(x).with(0, count.contents?.[0] ?? context.fresh())),
});

/**
 * One direction of an LSTM. `state` has the hidden state's rows, then the cell state's. The parameters are TFLite's: input
 * weights, recurrent weights and biases, four of each. It gives the outputs, and the last states as [1, batch, hidden].
 */
export const SequenceLstm = defineOp({
  name: 'SequenceLstm',
  inputs: ['x', 'state', '...parameters'],
  attrs: { time_major: attr.bool(true) },
  infer([x, state]) {
    const [rows, hidden] = shapeOf(state);
    const last = tensorType(x.dtype, [1, Number(rows) / 2, hidden]);
    return [tensorType(x.dtype, shapeOf(x).with(2, hidden)), last, last];
  },
});

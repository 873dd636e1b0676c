import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import { attr } from '../../../ir/attrs.ts';
import { defineOp } from '../../../ir/op.ts';
import { tensorType } from '../../../ir/types.ts';
import * as e from '../../../loop-ir/expr.ts';
import { resultOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { channelsLast, windowsOver } from '../../../ops/nn/lower/windows.ts';
import { WINDOW_ATTRS, windowAxes } from '../../../ops/nn/window.ts';

/** A Conv of bytes with a group for each channel, which sums in int32. Its input is padded with the scalar `padding`. */
export const DepthwiseConv = defineOp({
  name: 'DepthwiseConv',
  inputs: ['x:int', 'weights:int', 'padding:int'],
  attrs: { ...WINDOW_ATTRS, group: attr.int(1) },
  infer: ([x, weights], attrs, context) => tensorType('int32', resultOf(ops.Conv, [x, weights], attrs, context).shape),
  lower([x, given, padding], attrs, context) {
    const { shape } = context;
    const axes = windowAxes(x.shape.slice(2), given.shape.slice(2), attrs);
    const fill = context.stored(padding).at([]);
    const windows = windowsOver(x, axes, fill, context, channelsLast(shape.length), { everyTap: true });
    const weights = context.stored(given, [...range(shape.length - 1, 1), 0]);
    const perChannel = dim.floorDiv(shape[1], attrs.group);
    return context.reduce({
      shape,
      sources: [],
      extents: windows.taps,
      initial: e.literal('int32', 0),
      combine: e.addProduct,
      term([batch, filter, ...position], tap) {
        const element = windows.at(batch, dim.floorDiv(filter, perChannel), position, tap);
        return e.mulNarrow(element, weights.at([filter, 0, ...tap]));
      },
    });
  },
});

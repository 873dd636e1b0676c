import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import * as e from '../../loop-ir/expr.ts';
import { castTo } from '../elementwise/cast.ts';
import { windowsOver } from '../nn/lower/windows.ts';
import { foldWindows, POOL_ATTRS, poolAxes, pooledType } from '../nn/pool.ts';

/** The sum of each window of narrow integers, as int32. */
export const WindowSum = defineOp({
  name: 'WindowSum',
  inputs: ['x:int'],
  attrs: POOL_ATTRS,
  infer: ([x], attrs, context) => tensorType('int32', pooledType(x, attrs, context).shape),
  decompose: (b, [x], attrs) => foldWindows(b, castTo(b, x, 'int32'), attrs, 'sum'),
  lower([x], attrs, context) {
    const windows = windowsOver(x, poolAxes(x.shape.slice(2), attrs), e.literal(x.dtype, 0), context);
    return context.reduce({
      shape: context.shape,
      sources: [],
      extents: windows.taps,
      initial: e.literal('int32', 0),
      combine: e.add,
      term: ([batch, channel, ...position], tap) => e.cast(windows.at(batch, channel, position, tap), 'int32'),
    });
  },
});

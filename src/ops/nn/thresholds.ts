import { limitsOf } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { positionsAlong } from '../build/coordinates.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, Greater, Less, Where } from '../elementwise/logic.ts';
import { Pad } from '../tensor/pad.ts';
import { ArgMax } from '../tensor/reduce.ts';

/** 1 at the first maximum along the axis, and 0 elsewhere. */
export const Hardmax = defineOp({
  name: 'Hardmax',
  inputs: ['x'],
  attrs: { axis: attr.axis(-1) },
  alongAxis: true,
  infer: ([x]) => erased(x),
  decompose(b, [x], { axis }) {
    // ArgMax refuses an empty axis. One more element, that never wins, gives it something to choose.
    const candidates = dim.provedLess(0, x.shape[axis]) ? x : b.op(Pad, [x, [0, 1], limitsOf(x.dtype)[0], [axis]]);
    return castTo(b, b.op(Equal, [b.op(ArgMax, [candidates], { axis }), positionsAlong(b, x, axis)]), x.dtype);
  },
});

export const Shrink = defineOp({
  name: 'Shrink',
  inputs: ['x'],
  attrs: { bias: attr.float(0), lambd: attr.float(0.5) },
  elementwise: true,
  infer: ([x]) => erased(x),
  decompose(b, [given], { bias, lambd }) {
    const [{ add, sub }, x] = [arithmetic(b), widened(b, given)];
    const upper = b.op(Where, [b.op(Greater, [x, lambd]), sub(x, bias), 0]);
    return castTo(b, b.op(Where, [b.op(Less, [x, -lambd]), add(x, bias), upper]), given.dtype);
  },
});

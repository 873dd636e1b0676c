import { limitsOf } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { positionsAlong } from '../build/coordinates.ts';
import { Div, Exp, Log, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal } from '../elementwise/logic.ts';
import { Pad } from '../tensor/pad.ts';
import { ArgMax, ReduceMax, ReduceSum } from '../tensor/reduce.ts';

interface Parts {
  readonly shifted: Value;
  readonly powers: Value;
  readonly total: Value;
}

const softmaxLike = (name: string, finish: (b: Builder, parts: Parts) => Value) =>
  defineOp({
    name,
    inputs: ['x'],
    attrs: { axis: attr.axis(-1) },
    alongAxis: true,
    infer: ([x]) => erased(x),
    decompose(b, [x], { axis }) {
      const shifted = b.op(Sub, [x, b.op(ReduceMax, [x, [axis]])]);
      const powers = b.op(Exp, [shifted]);
      return finish(b, { shifted, powers, total: b.op(ReduceSum, [powers, [axis]]) });
    },
  });

export const Softmax = softmaxLike('Softmax', (b, { powers, total }) => b.op(Div, [powers, total]));
export const LogSoftmax = softmaxLike('LogSoftmax', (b, { shifted, total }) =>
  b.op(Sub, [shifted, b.op(Log, [total])]),
);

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

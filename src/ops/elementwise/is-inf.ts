import { LARGEST_FLOAT32 } from '../../base/dtype.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { Abs } from './arithmetic.ts';
import { castTo } from './cast.ts';
import { Greater, Less } from './logic.ts';
export const IsInf = defineOp({
  name: 'IsInf',
  inputs: ['x'],
  attrs: { detect_negative: attr.bool(true), detect_positive: attr.bool(true) },
  elementwise: true,
  infer: ([x]) => tensorType('bool', x.shape),
  decompose(b, [given], { detect_negative: negative, detect_positive: positive }) {
    // Some of the narrow types have no infinity to compare with.
    const [x, largest] =
      given.dtype === 'float64' ? [given, Number.MAX_VALUE] : [castTo(b, given, 'float32'), LARGEST_FLOAT32];
    if (positive) return b.op(Greater, [negative ? b.op(Abs, [x]) : x, largest]);
    return b.op(Less, [x, negative ? -largest : -Infinity]);
  },
});

import { attr } from '../../ir/attrs.ts';
import { isUsed } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { erased, numberIn, tensorType } from '../../ir/types.ts';
import { arithmetic, widened } from '../build/arithmetic.ts';
import { filled } from '../build/sizes.ts';
import { castTo } from '../elementwise/cast.ts';
import { GreaterOrEqual, Where } from '../elementwise/logic.ts';
import { Shape } from '../tensor/shape.ts';
import { RandomUniformLike } from './random.ts';

/** The second result says which elements were kept. */
export const Dropout = defineOp({
  name: 'Dropout',
  inputs: ['x', 'ratio:tensor?', 'training_mode:bool?'],
  attrs: { seed: attr.optional(attr.int()) },
  impure: true,
  infer: ([x]) => [erased(x), tensorType('bool', x.shape)],
  decompose(b, [x, ratio, training], { seed }, node) {
    if (!training || numberIn(training.tensor) === 0 || numberIn(ratio?.tensor) === 0)
      return [x, isUsed(node.outputs[1]) ? filled(b, 'bool', b.op(Shape, [x]), 1) : undefined];
    const { sub, div } = arithmetic(b);
    const wide = widened(b, x);
    const rate = b.op(Where, [training, ratio ? castTo(b, ratio, wide.dtype) : b.scalar(wide.dtype, 0.5), 0]);
    const kept = b.op(GreaterOrEqual, [b.op(RandomUniformLike, [wide], { seed }), rate]);
    return [castTo(b, b.op(Where, [kept, div(wide, sub(1, rate)), 0]), x.dtype), kept];
  },
});

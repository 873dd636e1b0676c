import { attr } from '../ir/attrs.ts';
import { isUsed } from '../ir/graph.ts';
import { defineOp, refuse } from '../ir/op.ts';
import { erased, numberIn, tensorType } from '../ir/types.ts';
import { Shape } from './shape.ts';
import { filled } from './sizes.ts';

/** The second result says which elements were kept. */
export const Dropout = defineOp({
  name: 'Dropout',
  inputs: ['x', 'ratio:tensor?', 'training_mode:bool?'],
  attrs: { seed: attr.optional(attr.int()) },
  impure: true,
  infer: ([x]) => [erased(x), tensorType('bool', x.shape)],
  decompose(b, [x, ratio, training], _, node) {
    if (!training || numberIn(training.tensor) === 0 || numberIn(ratio?.tensor) === 0)
      return [x, isUsed(node.outputs[1]) ? filled(b, 'bool', b.op(Shape, [x]), 1) : undefined];
    return refuse('it may be in training mode');
  },
});

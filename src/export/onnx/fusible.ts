// Normalisations that an opset lacks, in the spelling that onnxruntime's optimiser fuses into one kernel again.
import { range } from '../../base/arrays.ts';
import { isUsed } from '../../ir/graph.ts';
import { arithmetic, widened } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';

export const spellOutNormalization = defineRule(
  'spell-out-normalization',
  [ops.LayerNormalization, ops.RMSNormalization],
  (node, b) => {
    const [x, scale, bias] = node.operands;
    const { axis, epsilon, stash_type } = node.attrs;
    if (stash_type !== 'float32' || node.outputs.slice(1).some(isUsed)) return undefined;
    const { add, sub, mul, div } = arithmetic(b);
    const axes = range(x.rank - axis, axis - x.rank);
    const wide = widened(b, x);
    const centred = node.op === ops.LayerNormalization ? sub(wide, b.op(ops.ReduceMean, [wide, axes])) : wide;
    const variance = b.op(ops.ReduceMean, [b.op(ops.Pow, [centred, b.scalar(wide.dtype, 2)]), axes]);
    const scaled = mul(ops.castTo(b, div(centred, b.op(ops.Sqrt, [add(variance, epsilon)])), scale.dtype), scale);
    return bias ? add(scaled, bias) : scaled;
  },
);

// Inference takes a size that is computed for a Reshape as it stands, where it is 0 only if the tensor is empty.
// ONNX would copy an axis there, and then fail or give another empty shape.
import * as dim from '../../dim/index.ts';
import { Builder } from '../../ir/builder.ts';
import { sizeOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

const MESSAGE = 'a computed size of 0 would copy an axis of an empty tensor, which is not supported';

/** For use before any rule has rewritten those nodes. An assertion in a loop would keep it from being recognised. */
export const checkEmptyReshapes: Pass = (graph) => {
  const checked = new Set<string>();
  for (const node of graph.nodes()) {
    if (!node.is(ops.Reshape) || node.attrs.allowzero) continue;
    const [x, target] = node.operands;
    for (const [axis, extent] of x.tensor.shape?.entries() ?? []) {
      const size = target.tensor.contents?.[axis];
      if (typeof size !== 'object' || size !== node.output.shape[axis]) continue;
      const key = [size, extent].map(dim.keyOf).join();
      if (checked.has(key) || dim.provedLess(0, size) || ops.emptiesAny(size, [extent])) continue;
      checked.add(key);
      const b = new Builder(node);
      const isZero = b.op(ops.Equal, [b.op(ops.Gather, [target, axis]), 0]);
      const copies = b.op(ops.And, [isZero, b.op(ops.Greater, [sizeOf(b, x, axis), 0])]);
      b.from(node.sources, () => b.node(ops.Assert, [b.op(ops.Not, [copies])], { message: MESSAGE }));
    }
  }
};

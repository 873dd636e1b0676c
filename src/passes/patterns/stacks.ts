import { complete, sameItems } from '../../base/arrays.ts';
import * as ops from '../../ops/index.ts';
import { soleProducer } from '../match.ts';
import { reshapeTo } from '../simplify/reshapes.ts';
import { definePattern } from './pattern.ts';

/** ONNX stacks with an Unsqueeze for each part. Joining the parts as they are leaves the same order of elements. */
export const stackByReshape = definePattern(ops.Reshape, [ops.Concat], (node, b) => {
  const axis = Number(node.attrs.axis);
  const shape = node.output.shape.toSpliced(axis, 1);
  const parts = complete(node.operands.map((part) => soleProducer(part, ops.Unsqueeze)?.input(0)));
  if (new Set(parts).size < 2 || axis === shape.length || !parts?.every((part) => sameItems(part.shape, shape)))
    return undefined;
  return reshapeTo(b, b.op(ops.Concat, parts, { axis }), node.output.shape);
});

// A Scan over reversed tensors is a Scan in the other direction.
import { complete } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { reversed } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { sourceAxes } from '../../axes.ts';
import { soleSlicedAxis } from '../../match.ts';
import { copyOf, rebuild, scanRule } from '../loop.ts';

/** The axis that a node reverses, if that is all it does. */
function reversedAxis(node: Node<unknown>): number | undefined {
  const taken = node.op === ops.Slice ? soleSlicedAxis(node) : undefined;
  const whole =
    taken?.step === -1 && taken.length !== undefined && dim.equal(taken.length, node.input(0).shape[taken.axis]);
  return whole ? taken.axis : undefined;
}

/** The nodes that cost little to apply again, on the other side of a reversal. */
const isCheap = ({ op, operands }: Node): boolean =>
  op === ops.Transpose || op === ops.Unsqueeze || (Boolean(op.elementwise) && operands.length === 1);

/** `value` reversed along an axis, where that only takes undoing an earlier reversal. */
function unreversed(b: Builder, value: Value, axis: number): Value | undefined {
  const between: Node[] = [];
  let at: number | undefined = axis;
  for (let node = value.producer; node && at !== undefined; node = node.inputs[0]?.producer) {
    if (reversedAxis(node) === at)
      return between.reduceRight((x, step) => b.copy(step, [x, ...step.inputs.slice(1)])[0], node.input(0));
    between.push(node);
    at = isCheap(node) ? sourceAxes(node)?.[at] : undefined;
  }
  return undefined;
}

export const reverseScan = scanRule('reverse-scan', (loop, b) => {
  const operands = complete(loop.sliced.map(({ operand }) => unreversed(b, operand, 0)));
  if (!operands) return undefined;
  const sliced = loop.sliced.map(({ param }, i) => ({ param, operand: operands[i] }));
  const outputs = rebuild(b, { ...loop, sliced, reverse: !loop.reverse });
  for (const { output } of loop.collected) outputs.set(output, reversed(b, copyOf(outputs, output)));
  return outputs;
});

export const cancelReversals = defineRule('cancel-reversals', ops.Slice, (node, b) => {
  const axis = reversedAxis(node);
  return axis === undefined ? undefined : unreversed(b, node.input(0), axis);
});

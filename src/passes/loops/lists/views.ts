// A list that was made from a tensor is only a view of it, so whatever reads the list can read the tensor.

import { normalizeAxis } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import { asIndex, joinRows, moveAxis, sizeOf, sizeValue } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { decompose } from '../../../rewrite/legalize.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { type Copies, loopRule, rebuild } from '../loop.ts';
import { rebuildIf } from '../tidy.ts';

export const viewedBy = (list: Value): Value | undefined => producerOf(list, ops.ListFromTensor)?.input(0);

export const readView = defineRule('read-list-view', ops.SequenceAt, (node, b) => {
  const x = viewedBy(node.input(0));
  const position = node.input(1);
  return x && b.op(ops.Gather, [x, position.tensor.shape?.length === 0 ? position : asIndex(b, position)]);
});

const stackView = defineRule('stack-list-view', ops.ListStack, (node) => viewedBy(node.input(0)));

export const joinView = defineRule('join-list-view', ops.ConcatFromSequence, (node, b) => {
  const buffer = viewedBy(node.input(0));
  if (!buffer) return undefined;
  const axis = normalizeAxis(node.attrs.axis, node.attrs.new_axis ? buffer.rank : buffer.rank - 1);
  return node.attrs.new_axis ? moveAxis(b, buffer, 0, axis) : joinRows(b, buffer, axis);
});

export const measureList = defineRule('measure-list', ops.SequenceLength, (node, b) => {
  const maker = node.input(0).producer;
  if (maker?.is(ops.ListFromTensor)) return sizeValue(b, sizeOf(b, maker.input(0), 0));
  if (maker?.is(ops.ListReserve)) return asIndex(b, maker.input(0));
  return maker?.is(ops.ListSet) && !maker.attrs.grow ? b.op(ops.SequenceLength, [maker.input(0)]) : undefined;
});

/** PyTorch's `unbind`, for a loop to read. */
const splitIntoView = defineRule('split-into-view', ops.SplitToSequence, (node, b) =>
  [...node.output.users].some(({ op }) => op === ops.While) ? decompose.apply(node as Node, b) : undefined,
);

/** Has a region capture the tensors behind its views, and make the views itself. */
function remakeViews(inner: Builder, known: Copies): void {
  for (const [param, operand] of known) {
    const x = viewedBy(operand);
    if (x) known.set(param, inner.op(ops.ListFromTensor, [x]));
  }
}

export const sinkViewsIntoLoop = loopRule('sink-list-views', (loop, b) =>
  loop.invariants.some(({ operand }) => viewedBy(operand)) ? rebuild(b, loop, remakeViews) : undefined,
);

export const sinkViewsIntoIf = defineRule('sink-list-views', ops.If, (node, b) => {
  if (!node.operands.some(viewedBy)) return undefined;
  return rebuildIf(b, node, (inner, branch, known) => {
    remakeViews(inner, known);
    return inner.transplant(branch, known, branch.results, { effects: true });
  });
});

export const listViewRules: readonly Rule[] = [
  readView,
  stackView,
  joinView,
  measureList,
  splitIntoView,
  sinkViewsIntoLoop,
  sinkViewsIntoIf,
];

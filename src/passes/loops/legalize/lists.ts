// The two ways to be rid of lists: for ONNX, which has sequences, and for compiled code, which has only tensors.

import { option } from '../../../base/option-names.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { legalize, type Target } from '../../../rewrite/legalize.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';
import { defineRule, indexRules, type Rule } from '../../../rewrite/rule.ts';
import { foldKnownResults } from '../../simplify/fold.ts';
import { listBufferRules, sequenceBufferRules } from '../lists/buffers.ts';
import { separateEmptyLists } from '../lists/empty.ts';
import { raggedListRules } from '../lists/ragged.ts';
import { joinRaggedLists } from '../lists/ragged-buffers.ts';
import { staticListRules } from '../lists/static.ts';

const isList = ({ type }: Value): boolean => type.kind === 'list';
const touchesList = (node: Node): boolean => node.operands.some(isList) || node.outputs.some(isList);

/** Applies rules until none applies, whatever limit there is on optional rewrites. Each must make progress. */
function exhaust(rules: readonly Rule[]): Pass {
  const rulesFor = indexRules(rules);
  return (graph, rewriter) => {
    const visit = (node: Node) =>
      touchesList(node) && rulesFor(node.op).some((rule) => rewriter.apply(rule, node) === true);
    while (rewriter.sweep(graph, visit));
  };
}

const NOT_IN_ONNX: ReadonlySet<AnyOp> = new Set<AnyOp>([
  ops.ListReserve,
  ops.ListSet,
  ops.ListFromTensor,
  ops.ListStack,
]);

const ONNX: Target = {
  task: 'write a list in ONNX',
  objection: ({ op }) =>
    NOT_IN_ONNX.has(op)
      ? {
          reason: 'the rank of its elements is unknown',
          hint: `Give the shapes of the inputs with ${option('shapes')}.`,
        }
      : undefined,
  rules: [
    defineRule('view-to-sequence', ops.ListFromTensor, (node, b) =>
      b.op(ops.SplitToSequence, [node.input(0)], { keepdims: false }),
    ),
    defineRule('stack-sequence', ops.ListStack, (node, b) =>
      b.op(ops.ConcatFromSequence, [node.input(0)], { axis: 0, new_axis: true }),
    ),
  ],
};

const TENSORS_ONLY: Target = {
  task: 'keep a list in a tensor',
  objection: (node) => (touchesList(node) ? { reason: `${node.op.name} needs a list` } : undefined),
  rules: [foldKnownResults, ...sequenceBufferRules, ...listBufferRules, ...raggedListRules],
};

/** Leaves only what ONNX can say: tensors, and the sequences that the model had. */
export const fitListsToOnnx: Pass = (graph, rewriter) =>
  rewriter.run(graph, [separateEmptyLists, joinRaggedLists, exhaust(listBufferRules), legalize(ONNX)]);

/** Leaves no list at all, or fails on those whose elements may differ in shape. */
export const legalizeLists: Pass = (graph, rewriter) =>
  rewriter.run(graph, [
    exhaust([foldKnownResults, ...staticListRules]),
    separateEmptyLists,
    joinRaggedLists,
    legalize(TENSORS_ONLY),
  ]);

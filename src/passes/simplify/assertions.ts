// Assertions that a model makes of its data.
import { fail } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { erase, eraseDeadNodes } from '../../ir/edit.ts';
import { hasEffect, type Node } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';

/** The assertion with which a branch of an If is bound to fail. */
function failureIn(owner: Node<unknown>, index: number): Node | undefined {
  const branch = owner.regions[index];
  const first = branch.nodes().find(hasEffect);
  if (first?.op !== ops.Assert) return undefined;
  const asserted = first.input(0);
  const position = branch.params.indexOf(asserted);
  const isCondition = position >= 0 && owner.input(1 + position) === owner.input(0);
  return numberIn(asserted.tensor) === 0 || (isCondition && index === 1) ? first : undefined;
}

/** TensorFlow puts most assertions in the branch that is taken when they fail. The other is then all that can run. */
export const assertInsteadOfBranch = defineRule('assert-instead-of-branch', ops.If, (node, b) => {
  const [condition, ...captured] = node.operands;
  for (const index of [0, 1]) {
    const failure = failureIn(node, index);
    if (!failure || node.regions[1 - index].traps) continue;
    b.copy(failure, [index === 0 ? b.op(ops.Not, [condition]) : condition]);
    return b.inline(node.regions[1 - index], captured);
  }
  return undefined;
});

/** For a format that has no assertion. One that is known to fail does so now. */
export const dropOptionalAssertions =
  (notify: Notify, format = 'ONNX'): Pass =>
  (graph) => {
    const assertions = graph.allNodes().filter((node) => node.op === ops.Assert && node.attrs.optional);
    if (assertions.length === 0) return;
    const failing = assertions.find((node) => node.parent === graph && numberIn(node.input(0).tensor) === 0);
    if (failing) fail('runtime', String(failing.attrs.message), { node: failing.sources[0] });
    assertions.forEach(erase);
    eraseDeadNodes(graph);
    notify(
      'assertions-left-out',
      `${format} has no assertion, so the model's are left out. Compiled code checks them.`,
    );
  };

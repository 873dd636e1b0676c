import { Builder } from '../../../ir/builder.ts';
import { eraseIfDead, setInputs } from '../../../ir/edit.ts';
import * as ops from '../../../ops/index.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';

/**
 * Gives each use of an empty list one of its own. Lists that start alike have been merged into one value,
 * and each needs a tensor that suits what it comes to hold.
 */
export const separateEmptyLists: Pass = (graph) => {
  for (const node of graph.allNodes().filter(({ op }) => op === ops.ListReserve || op === ops.SequenceEmpty)) {
    const { output } = node;
    if ([...output.users].flatMap(({ inputs }) => inputs.filter((input) => input === output)).length < 2) continue;
    const b = new Builder(node);
    const copy = () => b.from(node.sources, () => b.copy(node, node.inputs))[0];
    for (const user of [...output.users])
      setInputs(
        user,
        user.inputs.map((input) => (input === output ? copy() : input)),
      );
    eraseIfDead(node);
  }
};

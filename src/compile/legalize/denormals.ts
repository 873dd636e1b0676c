// A state that decays gets stuck among the denormal numbers, on which many processors are a hundred times slower.
import { Builder } from '../../ir/builder.ts';
import { setInputs } from '../../ir/edit.ts';
import type { Region, Value } from '../../ir/graph.ts';
import { sameType } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

const SMALLEST_NORMAL = 2 ** -126;

/** The state of each loop, and the outputs that could be fed back to an input. */
function statesIn(graph: Region): Value[] {
  const carried = graph
    .allNodes()
    .flatMap((node) =>
      node.is(ops.Scan) ? ops.scanParts(node).state : node.is(ops.While) ? ops.whileParts(node).state : [],
    );
  const fedBack = graph.results.filter((result) => graph.params.some((param) => sameType(param.type, result.type)));
  return [...carried.map(({ result }) => result), ...fedBack];
}

/** Makes a state zero where it would be denormal, in the kernel that sums it. */
export const flushDenormalStates: Pass = (graph) => {
  const values = new Set(statesIn(graph));
  for (const value of values) {
    const node = value.producer;
    if (!node?.next || value.dtype !== 'float32') continue;
    if (node.op.moves || node.op === ops.Where) for (const operand of node.operands) values.add(operand);
    if (![ops.Add, ops.Sub, ops.Mul].some((op) => op === node.op)) continue;
    const users = [...value.users];
    const b = new Builder(node.next);
    const flushed = b.from(node.sources, () =>
      b.op(ops.Where, [b.op(ops.Less, [b.op(ops.Abs, [value]), SMALLEST_NORMAL]), 0, value]),
    );
    for (const user of users)
      setInputs(
        user,
        user.inputs.map((input) => (input === value ? flushed : input)),
      );
  }
};

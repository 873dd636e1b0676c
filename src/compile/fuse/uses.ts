// What a value's uses mean for fusion: whether it must be stored, and whether its memory may be reused.
import { sameItems } from '../../base/arrays.ts';
import { hasEffect, type Node, type Region, type Value } from '../../ir/graph.ts';
import { dimsIn } from '../../ir/types.ts';

/** A node whose results follow from shapes reads none of its operands' elements. */
export const readsElements = (node: Node): boolean =>
  node.outputs.length === 0 || !node.outputs.every((output) => dimsIn(output.tensor));

/** The nodes that have to be lowered. The others make tensors of which only the shapes are asked for. */
export function neededNodes(region: Region): Set<Node> {
  const needed = new Set([region.end]);
  for (const node of region.nodes().reverse()) {
    const isRead = ({ users }: Value) => [...users].some((user) => needed.has(user) && readsElements(user));
    // A size that depends on data is measured as its node is lowered.
    if (hasEffect(node) || node.symbols.length > 0 || node.regions.length > 0 || node.outputs.some(isRead))
      needed.add(node);
  }
  return needed;
}

/**
 * The values that more than one kernel would compute, were they not stored. A value with several users is not
 * among them where all are elementwise and end in one result, as in `x * sigmoid(x)`.
 */
export function sharedValues(region: Region, needed: ReadonlySet<Node>): Set<Value> {
  const shared = new Set<Value>();
  const roots = new Map<Node, Node>();
  for (const node of region.nodes().reverse()) {
    for (const value of node.outputs) {
      const readers = [...value.users].filter((user) => needed.has(user) && readsElements(user));
      const aligned = readers.every((reader) => reader.op.elementwise && sameItems(reader.output.shape, value.shape));
      const [root, ...others] = new Set(readers.map((reader) => roots.get(reader) ?? reader));
      const uses = readers.flatMap((reader) => reader.inputs.filter((input) => input === value));
      if (aligned && root && others.length === 0) roots.set(node, root);
      else if (uses.length > 1) shared.add(value);
    }
  }
  return shared;
}

/** One node reads it, in one place, and that is no loop, which would read it in every step. */
export function isReadOnce(value: Value): boolean {
  const [reader, ...others] = [...value.users].filter(readsElements);
  return (
    others.length === 0 && reader?.regions.length === 0 && reader.inputs.filter((input) => input === value).length === 1
  );
}

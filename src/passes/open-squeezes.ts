// A Squeeze with no axes drops each that has size 1. Where a size is open, so is the rank of all that follows.
import { range } from '../base/arrays.ts';
import * as dim from '../dim/index.ts';
import type { Builder } from '../ir/builder.ts';
import type { Node, Value } from '../ir/graph.ts';
import { lengthOf } from '../ir/types.ts';
import { sizeOf } from '../ops/build/index.ts';
import * as ops from '../ops/index.ts';
import { canonicalize } from '../rewrite/canonicalize.ts';
import { defineRule } from '../rewrite/rule.ts';

export function isOpenSqueeze({ op, inputs: [x, axes], outputs }: Node): boolean {
  if (op !== ops.Squeeze) return false;
  const listsNone = !axes || lengthOf(axes.tensor) === 0;
  return listsNone && Boolean(x?.tensor.shape) && !outputs[0].tensor.shape;
}

const without = (b: Builder, x: Value, axis: number): Value => b.op(ops.Squeeze, [x, [axis]]);

/** `whereOpen` decides on an axis whose size may be 1. The last go first, so that none is renumbered. */
const squeezing = (name: string, whereOpen: (b: Builder, rest: Value, axis: number, x: Value) => Value) =>
  defineRule(name, ops.Squeeze, (node, b) => {
    if (!isOpenSqueeze(node)) return undefined;
    const x = node.input(0);
    return range(x.rank).reduceRight((rest, axis) => {
      const isOne = dim.equal(x.shape[axis], 1);
      if (isOne === undefined) return whereOpen(b, rest, axis, x);
      return isOne ? without(b, rest, axis) : rest;
    }, x);
  });

/** Leaves an If for each open axis, into whose branches `resolveBranchRanks` sinks what follows. */
export const branchOnOpenSqueezes = canonicalize([
  squeezing('branch-on-open-squeeze', (b, rest, axis, x) => {
    const isOne = b.op(ops.Equal, [sizeOf(b, x, axis), 1]);
    return ops.buildIf(
      b,
      isOne,
      (inner) => [without(inner, rest, axis)],
      (inner) => [inner.local(rest)],
    )[0];
  }),
]);

/** Only for learning the types, since it changes what a size of 1 gives. */
export const keepOpenAxes = canonicalize([squeezing('keep-open-axes', (b, rest) => b.op(ops.Identity, [rest]))]);

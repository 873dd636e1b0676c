// An embedding that is tied to a product's weights is kept once only if it lies row by row. onnxruntime's model builder
// stores it the other way round, and looks rows up in its transpose.
import type { Node, Value } from '../../ir/graph.ts';
import { swapLast } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { mergeTransposes } from '../../passes/layout/transposes.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';

const isLookedUp = (table: Value): boolean =>
  [...table.users].some((user) => user.is(ops.Gather) && user.attrs.axis === 0 && user.input(0) === table);

const givesTable = (user: Node): boolean =>
  user.is(ops.Transpose) && user.attrs.perm?.[0] === 1 && isLookedUp(user.output);

const storeByRows = defineRule('store-table-by-rows', ops.Constant, ({ output, attrs: { value } }, b) =>
  value.rank === 2 && [...output.users].some(givesTable) && !isLookedUp(output)
    ? swapLast(b, b.constant(value.transpose([1, 0]), output.name))
    : undefined,
);

/** They must not meet folding, which would undo the first before the second has applied. */
export const tiedTableRules: readonly Rule[] = [storeByRows, mergeTransposes];

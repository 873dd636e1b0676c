// A sequence whose every element is a value of the graph needs no existence at run time.
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type ListType, numberIn } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';

/** Beyond this, a chain of insertions would cost quadratic time, and a split would swell the graph. */
const MAX_ITEMS = 1024;

function itemsOf({ producer }: Value): readonly Value[] | undefined {
  const isLiteral = producer?.op === ops.SequenceConstruct || producer?.op === ops.SequenceEmpty;
  return isLiteral && producer.inputs.length <= MAX_ITEMS ? producer.operands : undefined;
}

const listOf = (b: Builder, items: readonly Value[], dtype: Value['dtype']): Value =>
  items.length === 0 ? b.op(ops.SequenceEmpty, [], { dtype }) : b.op(ops.SequenceConstruct, items);

/** A known position from the front, if it is at most `last`, which is also where one that is left out stands. */
function positionOf(position: Value | undefined, length: number, last: number): number | undefined {
  const given = position ? numberIn(position.tensor) : last;
  return given !== undefined && given >= -length && given <= last ? given + (given < 0 ? length : 0) : undefined;
}

const readItem = defineRule('read-known-item', ops.SequenceAt, (node) => {
  const items = itemsOf(node.input(0));
  const at = items && positionOf(node.input(1), items.length, items.length - 1);
  return at === undefined ? undefined : items?.[at];
});

const insertItem = defineRule('insert-known-item', ops.SequenceInsert, (node, b) => {
  const items = itemsOf(node.input(0));
  const at = items && positionOf(node.inputs[2], items.length, items.length);
  return items && at !== undefined ? b.op(ops.SequenceConstruct, items.toSpliced(at, 0, node.input(1))) : undefined;
});

const eraseItem = defineRule('erase-known-item', ops.SequenceErase, (node, b) => {
  const items = itemsOf(node.input(0));
  const at = items && positionOf(node.inputs[1], items.length, items.length - 1);
  return items && at !== undefined ? listOf(b, items.toSpliced(at, 1), node.output.dtype) : undefined;
});

export function stacked(b: Builder, items: readonly Value[], axis = 0): Value {
  const parts = items.map((item) => b.op(ops.Unsqueeze, [item, [axis]]));
  return b.op(ops.Concat, parts, { axis });
}

const joinItems = defineRule('join-known-items', ops.ConcatFromSequence, (node, b) => {
  const items = itemsOf(node.input(0));
  const { axis, new_axis } = node.attrs;
  if (!items?.length) return undefined;
  return new_axis ? stacked(b, items, axis) : b.op(ops.Concat, items, { axis });
});

const passesListOn = (node: Node): boolean => node.regions.length > 0 || node === node.parent.end;

const splitIntoItems = defineRule('split-into-known-items', ops.SplitToSequence, (node, b) => {
  const [x, split] = node.operands;
  const { axis, keepdims } = node.attrs;
  const count = (node.output.type as ListType).length;
  if (typeof count !== 'number' || count < 1 || count > MAX_ITEMS || [...node.output.users].some(passesListOn))
    return undefined;
  const size = numberIn(split?.tensor) ?? 1;
  const length = x.shape[axis];
  let sizes: Value;
  if (split?.rank === 1) sizes = ops.castTo(b, split, 'int64');
  else if (typeof length !== 'number') return undefined;
  else sizes = b.ints(Array.from({ length: count }, (_, i) => Math.min(size, length - i * size)));
  const parts = b.ops(ops.Split, [x, sizes], { axis, num_outputs: count });
  return b.op(
    ops.SequenceConstruct,
    split || keepdims ? parts : parts.map((part) => b.op(ops.Squeeze, [part, [axis]])),
  );
});

export const staticListRules: readonly Rule[] = [readItem, insertItem, eraseItem, joinItems, splitIntoItems];

// `tf.scan` collects the whole of a packed state, and the model then takes the part that it wants.
import type { Builder } from '../../../ir/builder.ts';
import { replaceUses } from '../../../ir/edit.ts';
import { isUsed, type Node, soleUser, type Value } from '../../../ir/graph.ts';
import { numberIn } from '../../../ir/types.ts';
import { sliceAxis } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { soleSlicedAxis } from '../../match.ts';
import { scanRule } from '../loop.ts';

type Cut = (b: Builder, row: Value) => Value;

/** For a node that takes a fixed part of every step's row, how to take that from one row. */
function cutIn(node: Node<unknown>, all: Value): Cut | undefined {
  if (node.inputs[0] !== all || !node.operands.slice(1).every(({ constant }) => constant)) return undefined;
  if (node.is(ops.Gather)) {
    const { axis } = node.attrs;
    const indices = node.input(1);
    const isOne = axis > 0 && numberIn(indices.tensor) !== undefined;
    return isOne ? (b, row) => b.op(ops.Gather, [row, indices.constant], { axis: axis - 1 }) : undefined;
  }
  const { axis = 0, start, length, step } = (node.is(ops.Slice) && soleSlicedAxis(node)) || {};
  const isFixed = axis > 0 && step === 1 && typeof start === 'number' && typeof length === 'number';
  return isFixed ? (b, row) => sliceAxis(b, row, axis - 1, start, start + length) : undefined;
}

export const narrowCollected = scanRule('narrow-collected', (loop, b) => {
  const { body, state, sliced, collected } = loop;
  const readers = collected.map(({ output, result }) => {
    const node = state.some((slot) => slot.result === result) ? soleUser(output) : undefined;
    const cut = node?.outputs.some(isUsed) ? cutIn(node, output) : undefined;
    return node && cut && { node, cut };
  });
  if (!readers.some(Boolean)) return undefined;
  const operandsOf = (slots: readonly ops.Passed[]) => slots.map(({ operand }) => operand);
  const results = ops.buildScan(
    b,
    { ...loop, state: operandsOf(state), sliced: operandsOf(sliced) },
    (inner, now, slices) => {
      const all = inner.inline(body, [...now, ...slices, ...operandsOf(loop.invariants)]);
      const rows = all.slice(state.length);
      return {
        state: all.slice(0, state.length),
        collected: [...rows, ...readers.flatMap((reader, i) => reader?.cut(inner, rows[i]) ?? [])],
      };
    },
  );
  const parts = results.collected.slice(collected.length);
  for (const [i, { node }] of readers.flatMap((reader) => reader ?? []).entries()) replaceUses(node.output, parts[i]);
  return [...results.state, ...results.collected.slice(0, collected.length)];
});

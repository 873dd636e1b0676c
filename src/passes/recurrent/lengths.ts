// What is known of a recurrence's lengths, and the steps beyond them.
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { setInputs } from '../../ir/edit.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { dimsIn, numberIn } from '../../ir/types.ts';
import { sizeOf, sliceAxis } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { sameValue } from '../facts.ts';
import { dimIn, soleSlicedAxis } from '../match.ts';
import { arrange, rearrangementOf } from './rearrangements.ts';

const isIndex = ({ dtype }: Value) => dtype === 'int32' || dtype === 'int64';

/** Lengths fit 32 bits, so casts between the two index types change nothing. */
function uncast(value: Value): Value {
  let source = value;
  while (source.producer?.op === ops.Cast && isIndex(source) && isIndex(source.producer.input(0)))
    source = source.producer.input(0);
  return source;
}

/** Lengths as they were before they were cast, or bounded to at least the number of `steps`. */
function unbounded(lengths: Value, steps: dim.Dim): Value {
  const value = uncast(lengths);
  const [source, low, high] = producerOf(value, ops.Clip)?.inputs ?? [];
  const isLoose = low && numberIn(low.tensor) === 0 && high && dim.provedAtMost(steps, dimIn(high) ?? -1);
  return source && isLoose ? unbounded(source, steps) : value;
}

/** Whether two vectors of lengths end every row of so many steps at the same place. */
export function sameLengths(a: Value | undefined, b: Value | undefined, steps: dim.Dim): boolean {
  if (!a || !b) return a === b;
  const [x, y] = [a, b].map((lengths) => unbounded(lengths, steps));
  const p = x.constant?.numbers();
  const q = y.constant?.numbers();
  return p && q ? p.length === q.length && p.every((length, i) => length === q[i]) : sameValue(x, y);
}

/** A mask takes any length, and the operators only those from 0 to the number of steps of `x`. */
export function boundedLengths(b: Builder, lengths: Value, x: Value): Value {
  const wide = isIndex(lengths) ? lengths : ops.castTo(b, lengths, 'int64');
  return ops.castTo(b, b.op(ops.Clip, [wide, 0, ops.castTo(b, sizeOf(b, x, 0), wide.dtype)]), 'int32');
}

const MAX_DEPTH = 12;

/** Whether a count is at least the longest of some lengths, or else at least all the `steps` there are. */
function covers(count: Value, lengths: Value, steps: dim.Dim, depth = 0): boolean {
  if (dim.provedAtMost(steps, dimIn(count) ?? -1)) return true;
  const node = rearrangementOf(uncast(count)).source.producer;
  if (!node || depth > MAX_DEPTH) return false;
  const holds = (operand: Value | undefined) => operand !== undefined && covers(operand, lengths, steps, depth + 1);
  const [x, low, high] = node.inputs;
  if (node.op === ops.Min) return node.operands.every(holds);
  if (node.op === ops.Max) return node.operands.some(holds);
  if (node.op === ops.Clip) return (holds(x) || holds(low)) && (!high || holds(high));
  if (node.op === ops.Cast) return isIndex(node.output) && isIndex(node.input(0)) && holds(x);
  return node.op === ops.ReduceMax && dim.product(node.output.shape) === 1 && sameValue(uncast(node.input(0)), lengths);
}

/** A sequence as the first `count` steps of a longer one. */
function prefixOf(sequence: Value) {
  const { source, axes } = rearrangementOf(sequence);
  const slice = producerOf(source, ops.Slice);
  const time = axes[0];
  const taken = slice && soleSlicedAxis(slice);
  if (!slice || !taken || taken.axis !== time || taken.start !== 0 || taken.step !== 1) return undefined;
  const longer = slice.input(0);
  const count = slice.input(2);
  return count.shape[0] === 1 ? { rearranged: { source: longer, axes }, steps: longer.shape[time], count } : undefined;
}

/** How many steps a prefix has. Each cut by the same count has a symbol of its own for that. */
const extentsOf = ({ count, steps }: { count: Value; steps: dim.Dim }): dim.Dim[] =>
  [...count.users].flatMap((user) => {
    const cut = user.op === ops.Slice && user.inputs[2] === count ? soleSlicedAxis(user) : undefined;
    return cut?.start === 0 && cut.step === 1 && user.input(0).shape[cut.axis] === steps
      ? [user.output.shape[cut.axis]]
      : [];
  });

/** `dynamic_rnn` stops after its longest row. An operator that is given lengths does that by itself. */
export const runAllSteps = defineRule('run-all-steps', ops.RECURRENT_OPS, (node, b) => {
  const { x, lengths: given } = ops.recurrentOperands(node);
  const prefix = given && prefixOf(x);
  if (!prefix) return undefined;
  const lengths = unbounded(given, x.shape[0]);
  if (!covers(prefix.count, lengths, prefix.steps)) return undefined;
  const longer = arrange(b, prefix.rearranged);
  const bounded = boundedLengths(b, lengths, longer);
  // The two are equal, and the old one would keep the count alive.
  for (let later: Node | undefined = node.next; later && given.dtype === 'int32'; later = later.next) {
    if (given.users.has(later))
      setInputs(
        later,
        later.inputs.map((input) => (input === given ? bounded : input)),
      );
  }
  const allow_empty = node.attrs.allow_empty && !dim.provedAtMost(1, prefix.steps);
  const [y, ...last] = b.copy(node, ops.recurrentInputs(node, { x: longer, lengths: bounded }), { allow_empty });
  return [sliceAxis(b, y, 0, 0, prefix.count), ...last];
});

/** Past the longest row a recurrence gives zeros, so cutting those steps off and padding them back does nothing. */
export const dropRepadding = defineRule('drop-repadding', ops.Pad, (node, b) => {
  const x = node.input(0);
  const pads = node.input(1);
  const fill = node.inputs[2];
  const prefix = node.attrs.mode === 'constant' && (!fill || numberIn(fill.tensor) === 0) ? prefixOf(x) : undefined;
  if (!prefix) return undefined;
  const { source, axes } = rearrangementOf(prefix.rearranged.source);
  const recurrence = source.producer;
  const lengths =
    recurrence &&
    ops.isRecurrent(recurrence) &&
    source === recurrence.output &&
    ops.recurrentOperands(recurrence).lengths;
  const amounts = dimsIn(pads.tensor);
  const [padded, ...others] = node.output.shape;
  const restores =
    amounts?.slice(0, amounts.length / 2).every((amount) => amount === 0) &&
    others.every((extent, axis) => extent === x.shape[axis + 1]) &&
    extentsOf(prefix).includes(dim.sub(prefix.steps, dim.sub(padded, x.shape[0])));
  if (!lengths || !restores || axes[prefix.rearranged.axes[0] as number] !== 0) return undefined;
  return covers(prefix.count, unbounded(lengths, prefix.steps), prefix.steps)
    ? arrange(b, prefix.rearranged)
    : undefined;
});

/** Whether a step is joined to its own sequence again, which a stream knows for padding only in that form. */
const padsEdge = (step: Value, sequence: Value): boolean =>
  [...step.users].some(({ op, operands, outputs }) =>
    op === ops.Tile || op === ops.Expand
      ? padsEdge(outputs[0], sequence)
      : op === ops.Concat && operands.includes(sequence),
  );

/** The last step of the sequence is the last state, which spares a runtime from keeping the sequence. */
export const takeLastState = defineRule('take-last-state', 'any', (node, b) => {
  if (node.op !== ops.Gather && node.op !== ops.Slice) return undefined;
  const { source, axes } = rearrangementOf(node.input(0));
  const recurrence = source.producer;
  if (
    !recurrence ||
    !ops.isRecurrent(recurrence) ||
    source !== recurrence.output ||
    ops.recurrentOperands(recurrence).lengths
  )
    return undefined;
  const taken = node.is(ops.Gather)
    ? { axis: node.attrs.axis, start: dimIn(node.input(1)), length: node.input(1).rank <= 1 ? 1 : undefined }
    : soleSlicedAxis(node);
  if (taken?.length !== 1 || axes[taken.axis] !== 0) return undefined;
  const ends = { forward: [-1, dim.sub(source.shape[0], 1)], reverse: [0], bidirectional: [] }[
    recurrence.attrs.direction
  ];
  if (!ends.some((end) => end === taken.start) || padsEdge(node.output, node.input(0))) return undefined;
  const kept = node.output.rank < axes.length ? axes.toSpliced(taken.axis, 1) : axes;
  return arrange(b, { source: recurrence.outputs[1], axes: kept.map((axis) => (axis ? axis - 1 : undefined)) });
});

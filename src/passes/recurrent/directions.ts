// Reversals become a direction, and two directions become one operator.
import { isDefined, permute, range, sameItems } from '../../base/arrays.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { sameAttr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { eraseIfDead, moveBefore, replaceUses } from '../../ir/edit.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import { filled, transpose } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { sameValue } from '../facts.ts';
import { soleProducer } from '../match.ts';
import { sameLengths } from './lengths.ts';
import { arrange, type Rearrangement, rearrangementOf } from './rearrangements.ts';
import { type Reversal, reversalOf, reverse } from './reversals.ts';

/** `value` reversed, where that only takes undoing the same reversal further back. */
function unreversed(b: Builder, value: Value, { time, batch, lengths }: Reversal) {
  const { source, axes } = rearrangementOf(value);
  const earlier = reversalOf(source);
  const isSame =
    earlier &&
    earlier.time === axes[time] &&
    earlier.batch === (batch === undefined ? undefined : axes[batch]) &&
    sameLengths(lengths, earlier.lengths, value.shape[time]);
  return isSame ? { earlier, value: arrange(b, { source: source.producer?.inputs[0] as Value, axes }) } : undefined;
}

export const undoReversal = defineRule('undo-reversal', 'any', (node, b) => {
  const reversal = node.op === ops.Slice || node.op === ops.ReverseSequence ? reversalOf(node.output) : undefined;
  return reversal && unreversed(b, node.input(0), reversal)?.value;
});

/** Moves a reversal from a recurrence's input to its output, where a bidirectional layer has its twin. */
export const turnDirection = defineRule('turn-direction', ops.RECURRENT_OPS, (node, b) => {
  const { lengths } = ops.recurrentOperands(node);
  const axes = { time: 0, batch: lengths && 1 };
  const x = ops.directionCount(node.attrs) === 1 && unreversed(b, node.input(0), { ...axes, lengths });
  if (!x) return undefined;
  const direction = node.attrs.direction === 'forward' ? 'reverse' : 'forward';
  const [y, ...last] = b.copy(node, ops.recurrentInputs(node, { x: x.value }), { direction });
  const sequence = reverse(b, b.op(ops.Squeeze, [y, [1]]), { ...axes, lengths: x.earlier.lengths });
  return [b.op(ops.Unsqueeze, [sequence, [1]]), ...last];
});

const SHARED_ATTRS = ['hidden_size', 'clip', 'input_forget', 'linear_before_reset'] as const;

function areOpposites(a: ops.RecurrentNode, b: ops.RecurrentNode): boolean {
  return (
    a.op === b.op &&
    [a, b]
      .map(({ attrs }) => attrs.direction)
      .sort()
      .join() === 'forward,reverse' &&
    SHARED_ATTRS.every((name) => sameAttr(a.attrs[name], b.attrs[name])) &&
    sameValue(a.input(0), b.input(0)) &&
    sameLengths(ops.recurrentOperands(a).lengths, ops.recurrentOperands(b).lengths, a.input(0).shape[0])
  );
}

/** Moves what the operands of `later` need to before `node`, unless they need `node` itself. */
function bringOperandsBefore(node: Node, later: Node): boolean {
  const needed = new Set(later.operands.map(({ producer }) => producer));
  const between: Node[] = [];
  for (let at = later.previous; at && at !== node; at = at.previous) {
    if (!needed.has(at)) continue;
    between.push(at);
    for (const { producer } of at.operands) needed.add(producer);
  }
  if (needed.has(node)) return false;
  for (const moved of between.reverse()) moveBefore(moved, node);
  return true;
}

function twinOf(node: ops.RecurrentNode): ops.RecurrentNode | undefined {
  if (node.attrs.direction === 'bidirectional') return undefined;
  for (let later: Node<unknown> | undefined = node.next; later; later = later.next)
    if (ops.isRecurrent(later) && areOpposites(node, later)) return later;
  return undefined;
}

export const mergeDirections = defineRule('merge-directions', ops.RECURRENT_OPS, (node, b) => {
  const twin = twinOf(node);
  if (!twin || !bringOperandsBefore(node, twin)) return undefined;
  const pair = node.attrs.direction === 'forward' ? [node, twin] : [twin, node];
  const zerosLike = (value: Value) => filled(b, value.dtype, b.op(ops.Shape, [value]));
  const operands = node.inputs.map((own, i) => {
    const some = own ?? twin.inputs[i];
    if (i === 0 || i === 4 || !some) return own;
    const zeros = () => (some.constant ? Tensor.zeros(some.dtype, some.constant.dims) : zerosLike(some));
    return b.op(
      ops.Concat,
      pair.map(({ inputs }) => inputs[i] ?? zeros()),
      { axis: 0 },
    );
  });
  const merged = b.from([...node.sources, ...twin.sources], () =>
    b.node(node.op, operands, {
      ...node.attrs,
      ...ops.activationAttrs(pair.flatMap(({ attrs }) => ops.activationsOf(attrs))),
      direction: 'bidirectional',
      allow_empty: node.attrs.allow_empty || twin.attrs.allow_empty,
    }),
  );
  const halves = merged.outputs.map((output, i) =>
    b.ops(ops.Split, [output], { axis: i === 0 ? 1 : 0, num_outputs: 2 }),
  );
  for (const [i, output] of twin.outputs.entries()) replaceUses(output, halves[i][pair.indexOf(twin)]);
  eraseIfDead(twin);
  return halves.map((half) => half[pair.indexOf(node)]);
});

/** An operator's result with the axes `rows` first, and then the units of each direction in turn. */
function sideBySide(b: Builder, both: Value, rows: readonly number[]): Value {
  const direction = both.rank - 3;
  const units = both.rank - 1;
  const width = Number(both.shape[direction]) * Number(both.shape[units]);
  return b.op(ops.Reshape, [transpose(b, both, [...rows, direction, units]), [...rows.map(() => 0), width]]);
}

/** A value as one direction of a bidirectional operator's result, with the axes that it has of that. */
function halfOf(value: Value): (Rearrangement & { readonly index: number | undefined }) | undefined {
  const { source: half, axes } = rearrangementOf(value);
  const node = half.producer;
  if (!node?.is(ops.Split) && !node?.is(ops.Gather)) return undefined;
  const source = node.input(0);
  const direction = source.producer && ops.isRecurrent(source.producer) ? source.rank - 3 : undefined;
  if (node.attrs.axis !== direction || source.shape[direction] !== 2) return undefined;
  const isDropped = half.rank < source.rank;
  if (half.rank > source.rank || (!isDropped && half.shape[direction] !== 1)) return undefined;
  const own = isDropped ? range(source.rank).toSpliced(direction, 1) : range(source.rank);
  return {
    source,
    axes: axes.map((axis) => (axis === undefined || own[axis] === direction ? undefined : own[axis])),
    index:
      node.op === ops.Gather
        ? numberIn(node.input(1).tensor)
        : node.outputs.length === 2
          ? node.outputs.indexOf(half)
          : undefined,
  };
}

/** For a Concat of the two directions of one result: that result, and its axes in the order of the Concat's elements. */
function rejoined(concat: Node<{ axis: number }> | undefined): { both: Value; order: number[] } | undefined {
  if (concat?.inputs.length !== 2) return undefined;
  const [first, second] = concat.operands.map(halfOf);
  if (
    first?.index !== 0 ||
    second?.index !== 1 ||
    first.source !== second.source ||
    !sameItems(first.axes, second.axes)
  )
    return undefined;
  const both = first.source;
  return { both, order: first.axes.toSpliced(concat.attrs.axis, 0, both.rank - 3).filter(isDefined) };
}

/** The two directions' results need not be split to be stacked, or put side by side. */
export const joinDirections = defineRule('join-directions', 'any', (node, b) => {
  const last = node.op === ops.Reshape ? node.input(0).producer : node;
  const { both, order } = rejoined(last?.is(ops.Concat) ? last : undefined) ?? {};
  if (!both || !order) return undefined;
  const shape = node.output.shape;
  const stacked = permute(both.shape, order);
  const ones = range(both.rank).filter((axis) => !order.includes(axis));
  if (ones.length > 0) {
    // A batch of one has been reshaped away, or moved.
    const target = shape.map((extent) => (typeof extent === 'number' ? extent : -1));
    const isPlain = target.filter((extent) => extent < 0).length <= 1 && !target.includes(0);
    return isPlain ? b.op(ops.Reshape, [transpose(b, both, [...ones, ...order]), target]) : undefined;
  }
  if (sameItems(shape, stacked)) return transpose(b, both, order);
  const isSideBySide = sameItems(order.slice(-2), [both.rank - 3, both.rank - 1]);
  return isSideBySide && sameItems(shape, [...stacked.slice(0, -2), dim.product(stacked.slice(-2))])
    ? sideBySide(b, both, order.slice(0, -2))
    : undefined;
});

/** A Transpose of the joined directions goes into the one that joined them. */
export const orderJoined = defineRule('order-joined-directions', ops.Transpose, (node, b) => {
  const joined = node.input(0);
  const moved = producerOf(soleProducer(joined, ops.Reshape)?.input(0), ops.Transpose);
  const both = moved?.input(0);
  if (!moved || !both?.producer || !ops.isRecurrent(both.producer)) return undefined;
  const inner = moved.attrs.perm ?? [];
  const outer = node.attrs.perm ?? [];
  const rows = outer.slice(0, -1).map((axis) => inner[axis]);
  const isJoin =
    sameItems(inner.slice(-2), [both.rank - 3, both.rank - 1]) &&
    sameItems(joined.shape.slice(0, -1), moved.output.shape.slice(0, -2));
  return isJoin && outer.at(-1) === rows.length ? sideBySide(b, both, rows) : undefined;
});

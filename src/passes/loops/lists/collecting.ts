// A list that a While only writes, one slot a step, becomes a value that it collects.
import { sameItems } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, soleUser, type Value } from '../../../ir/graph.ts';
import { type ListType, symbolsIn } from '../../../ir/types.ts';
import { reversed, sizeOf, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isAtMost, isZeros } from '../../facts.ts';
import { dimIn } from '../../match.ts';
import { keepsShapes } from '../counted/to-scan.ts';
import { type Copies, copyOf, rebuild, type StateSlot, takesAStep, type WhileLoop, whileRule } from '../loop.ts';

/** The write of a step to a list that nothing else in the body looks at. */
interface Write {
  readonly slot: StateSlot;
  readonly list: ListType;
  readonly item: Value;
  /** The position at the first step, and how far it moves at each. */
  readonly first: dim.Dim;
  readonly slope: dim.Dim;
  readonly grow: boolean;
}

function writeOf(loop: WhileLoop, slot: StateSlot): Write | undefined {
  const { operand, param, result } = slot;
  const node = result.producer;
  const list = operand.type;
  if (list.kind !== 'list' || !node || soleUser(param) !== node || soleUser(result) !== loop.body.end) return undefined;
  if (loop.state.some((other) => other !== slot && other.result === result)) return undefined;
  if (node.op === ops.SequenceInsert && !node.inputs[2])
    return { slot, list, item: node.input(1), first: list.length, slope: 1, grow: true };
  if (!node.is(ops.ListSet)) return undefined;
  const position = dimIn(node.input(1));
  const iteration = dimIn(loop.iteration);
  if (position === undefined || iteration === undefined) return undefined;
  const slope = dim.slopeOf(position, iteration);
  if (slope === undefined) return undefined;
  const first = dim.sub(position, dim.mul(slope, iteration));
  return { slot, list, item: node.input(2), first, slope, grow: node.attrs.grow };
}

const isUnwritten = ({ slot, list }: Write): boolean =>
  list.length === 0 || producerOf(slot.operand, ops.ListReserve) !== undefined;

const stacks = (node: Node): boolean =>
  node.op === ops.ListStack || (node.op === ops.ConcatFromSequence && Boolean(node.attrs.new_axis));

/** Whether the items share a shape, or the model fails unless they do. */
function isUniform(loop: WhileLoop, write: Write): boolean {
  const { output } = write.slot;
  const { element } = output.type as ListType;
  if (Array.isArray(element) && !element.includes(undefined)) return true;
  if ([...output.users].every((user) => stacks(user) || user.op === ops.SequenceLength)) return true;
  const steady = [...loop.invariants, ...loop.state].filter(({ param }) => param.type.kind === 'tensor');
  const symbols = new Set(steady.flatMap(({ param }) => symbolsIn(param.type)));
  const { shape } = write.item.tensor;
  const fixedByState = shape?.flatMap(dim.symbolsOf).every((symbol) => symbols.has(symbol)) === true;
  return fixedByState && isUnwritten(write) && keepsShapes(loop);
}

/** The number of slots that the steps did not reach. */
function slotsLeft(b: Builder, loop: WhileLoop, { slot, list, grow }: Write, rows: Value, skipped = 0): Value {
  const reached = b.op(ops.Add, [sizeOf(b, rows, 0), skipped]);
  const left = b.op(ops.Sub, [b.op(ops.SequenceLength, [slot.operand]), reached]);
  if (loop.limit && isAtMost(loop.limit, dim.sub(list.length, skipped))) return left;
  if (grow) return b.op(ops.Max, [left, 0]);
  b.node(ops.Assert, [b.op(ops.GreaterOrEqual, [left, 0])], { message: 'a loop writes past the end of a list' });
  return left;
}

/** A loop of no steps collects 0 for the sizes that only a step could give. They are those of the earlier items. */
function shapedLike(b: Builder, loop: WhileLoop, rows: Value, earlier: Value): Value {
  if (takesAStep(loop) || sameItems(rows.shape.slice(1), earlier.shape.slice(1))) return rows;
  const shape = vectorOf(b, [sizeOf(b, rows, 0), b.op(ops.Shape, [earlier], { start: 1 })]);
  return b.op(ops.Reshape, [rows, shape], { allowzero: true });
}

type Finish = (b: Builder, rows: Value, outputs: Copies) => Value;

/** How the list, as a tensor, follows from the items of all the steps. */
function finishOf(loop: WhileLoop, write: Write): Finish | undefined {
  const { slot, list, first, slope, grow } = write;
  const padded = (b: Builder, rows: Value, side: 0 | 1) => {
    if (rows.tensor.shape?.[0] === list.length || (grow && list.length === 0)) return rows;
    const amounts = [0, 0].map((zero, i) => (i === side ? slotsLeft(b, loop, write, rows) : zero));
    return b.op(ops.Pad, [rows, vectorOf(b, amounts), undefined, [0]]);
  };
  if (isUnwritten(write)) {
    if (slope === 1 && first === 0) return (b, rows) => padded(b, rows, 1);
    if (slope === -1 && !grow && first === dim.sub(list.length, 1)) return (b, rows) => padded(b, reversed(b, rows), 0);
    if (slope === 0 && first === 0 && list.length === 1) return lastItem(loop, write);
  }
  if (slope !== 1 || typeof first !== 'number' || first < 0 || !dim.provedAtMost(first, list.length)) return undefined;
  return (b, rows) => {
    const before = b.op(ops.ListStack, [slot.operand, b.op(ops.Shape, [rows], { start: 1 })]);
    const length = sizeOf(b, before, 0);
    const rest = sliceAxis(b, before, 0, b.op(ops.Sub, [length, slotsLeft(b, loop, write, rows, first)]), length);
    return b.op(ops.Concat, [sliceAxis(b, before, 0, 0, first), shapedLike(b, loop, rows, before), rest], { axis: 0 });
  };
}

/** A list of one slot holds the last step's item, or zeros if there was no step. */
function lastItem(loop: WhileLoop, { slot, list, item }: Write): Finish {
  const twin = loop.state.find(({ result }) => result === item);
  // Zeros of no known shape cannot be read, so then the model needs a step.
  const unreadable =
    list.element === 'blank' &&
    [...slot.output.users].every(
      (user) => user.op === ops.SequenceAt || (user.op === ops.ListStack && !user.inputs[1]),
    );
  const runs = unreadable || takesAStep(loop);
  if (twin && (runs || isZeros(twin.operand)))
    return (b, _, outputs) => b.op(ops.Unsqueeze, [copyOf(outputs, twin.output), [0]]);
  return (b, rows) => sliceAxis(b, runs ? rows : b.op(ops.Pad, [rows, [1, 0], undefined, [0]]), 0, -1, dim.MAX_EXTENT);
}

export const collectListWrites = whileRule('collect-list-writes', (loop, b) => {
  const writes = loop.state.flatMap((slot) => {
    const write = writeOf(loop, slot);
    const finish = write && isUniform(loop, write) && finishOf(loop, write);
    return finish ? [{ slot, finish, result: write.item, output: slot.output }] : [];
  });
  if (writes.length === 0) return undefined;
  const state = loop.state.filter((slot) => !writes.some((write) => write.slot === slot));
  const outputs = rebuild(b, { ...loop, state, collected: [...loop.collected, ...writes] });
  for (const { output, finish } of writes)
    outputs.set(output, b.op(ops.ListFromTensor, [finish(b, copyOf(outputs, output), outputs)]));
  return outputs;
});

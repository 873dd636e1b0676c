// Padding along time, by Pad or by Concat.
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { Shape } from '../../../ir/types.ts';
import { arithmetic, countTo, sizeOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { soleSlicedAxis } from '../../match.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Padding, type Timed } from '../flow.ts';
import { cropped } from './shapes.ts';

/** The amounts before and after the sequence. Negative ones crop it. */
type Sides<T> = readonly [before: T, after: T];

/** The same sequence, with at least `count` positions of padding past its end. */
function followedBy(chunk: Chunk, x: Timed, count: number, fill: Padding): Timed {
  const { b, ending } = chunk;
  if (typeof fill === 'number') return ending.followedBy(x, fill);
  const { add, sub, mul, max } = arithmetic(b);
  const history = fill === 'edge' ? count : 2 * count;
  const positions = countTo(b, sizeOf(b, x.value, x.axis));
  const last = sub(ending.positionIn(x), 1);
  const taken = b.op(ops.Where, [ending.precedes(x), positions, fill === 'edge' ? last : sub(mul(last, 2), positions)]);
  const value = b.op(ops.Gather, [chunk.withHistory(x, history), max(add(taken, history), 0)], { axis: x.axis });
  return { ...x, value: ending.insteadOf(x.value, value) };
}

/** `atAnyLength` are the same amounts for a sequence that need not be whole steps, which may be padded to those. */
function padded(
  chunk: Chunk,
  given: Timed,
  [before, after]: Sides<number>,
  atAnyLength: Sides<dim.Dim | undefined>,
  fill: Padding | undefined,
): Timed {
  const { ending } = chunk;
  ending.assume(atAnyLength[0], before);
  const kept = cropped(chunk, given, Math.max(-before, 0), Math.max(-after, 0));
  const mayPadEnd = !dim.provedAtMost(atAnyLength[1] ?? 1, 0);
  const padsEnd = after > 0 || (after === 0 && mayPadEnd && fill !== undefined);
  if (mayPadEnd && !padsEnd) ending.assume(atAnyLength[1], after);
  if (before <= 0 && !padsEnd) return kept;
  if (fill === undefined)
    cannotStream('it pads the sequence with something other than a constant, its edge or its reflection');
  const most = atAnyLength[1] === after ? after : after + kept.step;
  const x = padsEnd ? followedBy(chunk, chunk.settled(kept), most, fill) : chunk.plain(kept);
  return { ...x, tail: x.tail + Math.max(after, 0), lead: before > 0 ? { count: before, fill } : undefined };
}

export function streamPad(chunk: Chunk, node: Node<{ mode: string }>, given: Timed): Flow[] {
  const [, pads, filler, axes] = node.inputs;
  const amounts =
    (pads && ops.resolvePads(given.shape.length, pads.tensor, axes?.tensor)) ?? cannotStream('its axes are not fixed');
  const [before, after] = amounts[given.axis].map((amount) => chunk.amount(amount, 'its padding'));
  const others = [0, 1].flatMap((side) =>
    amounts.map((amount, axis) =>
      axis === given.axis ? 0 : (amount[side] ?? cannotStream('its padding depends on the data')),
    ),
  );
  const isAlone = others.every((amount) => amount === 0);
  const x = isAlone ? given : chunk.plain(given);
  const value = isAlone
    ? x.value
    : chunk.b.copy(node, [x.value, chunk.vector(others), filler && chunk.steady(filler)])[0];
  const anyPads = chunk.ending.sizes.typeOf(node.input(1));
  const atAnyLength = ops.resolvePads(given.shape.length, anyPads, axes?.tensor)?.[given.axis] ?? [before, after];
  if (atAnyLength.every((amount) => amount === 0)) return [{ ...x, value }];
  chunk.sequence(node.input(0));
  const { mode } = node.attrs;
  const constant = () => (filler ? chunk.fillOf(filler) : 0);
  const fill = mode === 'edge' || mode === 'reflect' ? mode : mode === 'constant' ? constant() : undefined;
  const shape = node.output.shape.with(x.axis, x.shape[x.axis]);
  return [padded(chunk, { ...x, value, shape }, [before, after], atAnyLength, fill)];
}

/** Whether a part is only the first or the last position of `x`, over and over. */
function repeatsEdge(part: Value, x: Value, axis: number, isLast: boolean): boolean {
  const node = part.producer;
  if (!node || node.operands[0]?.rank !== x.rank) return false;
  if (node.op === ops.Expand || node.op === ops.Tile) {
    const isAlongTime = part.shape.every((extent, i) => i === axis || extent === node.input(0).shape[i]);
    return isAlongTime && repeatsEdge(node.input(0), x, axis, isLast);
  }
  const taken = node.op === ops.Slice && node.input(0) === x ? soleSlicedAxis(node) : undefined;
  return taken?.axis === axis && taken.length === 1 && taken.start === (isLast ? dim.sub(x.shape[axis], 1) : 0);
}

/** Along time, a Concat may only pad. */
export function streamConcat(chunk: Chunk, node: Node<{ axis: number }>): Flow[] {
  const parts = node.operands;
  const at = parts.findIndex((part) => chunk.flows.get(part)?.kind === 'timed');
  const fills = new Set(
    parts
      .toSpliced(at, 1)
      .map((part, i) => (repeatsEdge(part, parts[at], node.attrs.axis, i >= at) ? 'edge' : chunk.fillOf(part))),
  );
  const [fill] = fills;
  if (fills.size > 1 || fill === undefined) cannotStream('it joins sequences end to end');
  const sides = (shapeOf: (part: Value) => Shape): Sides<dim.Dim> => {
    const lengths = parts.map((part) => shapeOf(part)[node.attrs.axis]);
    return [dim.sum(lengths.slice(0, at)), dim.sum(lengths.slice(at + 1))];
  };
  const [before, after] = sides(({ shape }) => shape).map((amount) => chunk.amount(amount, 'its padding'));
  const atAnyLength = sides((part) => chunk.ending.sizes.shapeOf(part));
  return [padded(chunk, chunk.sequence(parts[at]), [before, after], atAnyLength, fill)];
}

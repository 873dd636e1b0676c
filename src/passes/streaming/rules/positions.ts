// What depends on the position in the sequence, and on nothing else of it.
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { Shape } from '../../../ir/types.ts';
import {
  arithmetic,
  countTo,
  requireUpTo,
  type Size,
  sizeOf,
  vectorOf,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { plainAxis } from '../axes.ts';
import type { Chunk } from '../chunk.ts';
import type { Flow, Timed } from '../flow.ts';

/** The positions of a sequence that a call has in hand: those of the chunk, and perhaps some before them. */
export class Span {
  readonly length: Size;
  readonly #chunk: Chunk;
  readonly #sequence: Timed;
  /** Each of them, counted from the start of the chunk. */
  readonly #offsets: Value;
  readonly #hasWarmUp: boolean;

  /** `past` is how many come before the chunk. Where that is not a number, it is all that the stream has had. */
  constructor(chunk: Chunk, sequence: Timed, length: Size, past: Size = 0) {
    this.length = length;
    this.#chunk = chunk;
    this.#sequence = sequence;
    this.#offsets = arithmetic(chunk.b).sub(countTo(chunk.b, length), past);
    this.#hasWarmUp = sequence.delay > 0 || (typeof past === 'number' && past > 0);
  }

  /** Those outside the sequence are 0, so that they stay within any table. */
  positions(): Value {
    return this.masked(this.#unmasked(), 0, 0);
  }

  /** A value that has the span on `axis`, with `fill` outside the sequence. */
  masked(value: Value, axis: number, fill: number): Value {
    const { b, ending } = this.#chunk;
    const where = (flags: Value, x: Value) => b.op(ops.Where, [withTrailingAxes(b, flags, x.rank - 1 - axis), x, fill]);
    const begun = this.#hasWarmUp ? where(b.op(ops.LessOrEqual, [0, this.#unmasked()]), value) : value;
    return ending.insteadOf(begun, where(b.op(ops.Less, [this.#offsets, ending.positionIn(this.#sequence)]), begun));
  }

  /** The entries of a table that has one on `axis` for each position of the whole sequence. */
  entriesOf(table: Value, axis: number): Value {
    const { b } = this.#chunk;
    const count = this.#chunk.amount(table.shape[axis], 'the number of positions that it has entries for');
    const positions = this.positions();
    requireUpTo(b, positions, count - 1, `the sequence is too long: the model has entries for only ${count} positions`);
    return b.op(ops.Gather, [table, positions], { axis });
  }

  /** What a Range holds at these positions. */
  countedBy(range: Node<unknown>): Value {
    const { b } = this.#chunk;
    const { add, mul } = arithmetic(b);
    const [start, delta] = [0, 2].map((i) => this.#chunk.steady(range.input(i), 'its count'));
    return add(start, mul(ops.castTo(b, this.positions(), start.dtype), delta));
  }

  #unmasked(): Value {
    const { b, clock } = this.#chunk;
    return arithmetic(b).sub(this.#offsets, clock.startOf(this.#sequence, Infinity));
  }
}

export const spanOf = (chunk: Chunk, x: Timed): Span => new Span(chunk, x, sizeOf(chunk.b, x.value, x.axis));

/** A shape as an operand, with the given sizes on its time axes. */
export const shapeWith = (chunk: Chunk, shape: Shape, sizeOn: (axis: number) => Size | undefined): Value =>
  vectorOf(
    chunk.b,
    shape.map((extent, axis) => sizeOn(axis) ?? chunk.vector([extent])),
  );

/** A Range, a ConstantOfShape or an Expand that is as long as the sequence, and reads none. It comes as early as it may. */
export function streamGenerated(chunk: Chunk, node: Node<unknown>): Flow[] {
  const { b } = chunk;
  const { shape } = node.output;
  const axis = shape.findIndex(chunk.growsWithTime);
  const step = chunk.amount(dim.slopeOf(shape[axis], chunk.steps), 'its rate');
  const extra = chunk.amount(dim.sub(shape[axis], dim.mul(dim.add(chunk.steps, chunk.priming), step)), 'its length');
  const timing = { step, delay: Math.max(-extra, 0), tail: Math.max(extra, 0) };
  const timed = (value: Value): Timed => ({
    kind: 'timed',
    ...plainAxis(axis),
    value,
    source: node.output,
    shape,
    ...timing,
  });
  const length = chunk.length(step);
  if (node.op === ops.Range) return [timed(spanOf(chunk, timed(countTo(b, length))).countedBy(node))];
  const repeated = node.operands.slice(0, -1).map((operand) => chunk.steady(operand, 'what it repeats'));
  return b.copy(node, [...repeated, shapeWith(chunk, shape, (i) => (i === axis ? length : undefined))]).map(timed);
}

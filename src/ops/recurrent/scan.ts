// A cell along a sequence, as a Scan. The recurrent operators decompose to it, and it serves cells that they cannot say.
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { withTrailingAxes } from '../build/shapes.ts';
import { sizeOf } from '../build/sizes.ts';
import { buildScan } from '../control/regions.ts';
import { Cast } from '../elementwise/cast.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { Range } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import type { Cell } from './cells.ts';

export interface Sequence {
  /** [time, batch, …] */
  readonly x: Value;
  /** [time, batch]. A step where it is false leaves the state as it was. */
  readonly mask?: Value;
  /** int32 [batch]. With a mask, they say that it has no gaps. Without one, none is 0 and padding gives zeros. */
  readonly lengths?: Value;
  /** Whether a Scan must run with no steps too. */
  readonly allowEmpty?: boolean;
}

/** One cell, in one direction. */
export interface Direction {
  readonly cell: Cell;
  readonly backwards?: boolean;
  /** Each [batch, …], with the output first. Zeros where it is absent. */
  readonly initial?: readonly Value[];
  /** What a step under the mask gives: zeros (the default), the last output, or the state, which at first is not 0. */
  readonly whenMasked?: 'zeros' | 'repeat' | 'state';
}

export interface Recurrence {
  /** [time, batch, …], in the order of the input whatever the direction. */
  readonly outputs: Value;
  /** The output of the step that was taken last. */
  readonly last: Value;
  readonly state: readonly Value[];
}

/** Whether each step of each row is within the row's length: [time, batch, 1]. */
export function lengthMask(b: Builder, x: Value, lengths: Value): Value {
  const times = b.op(Cast, [b.op(Range, [0, sizeOf(b, x, 0), 1])], { to: lengths.dtype });
  return b.op(Less, [b.op(Unsqueeze, [times, [1, 2]]), b.op(Unsqueeze, [lengths, [1]])]);
}

export const lastOf = (b: Builder, outputs: Value, { backwards }: Direction) =>
  b.op(Gather, [outputs, backwards ? 0 : -1]);

/**
 * A masked step keeps its state, so going backwards a row starts from its own last step with no reordering.
 * A caller that wants only the state says so with `collects`, and gets no outputs.
 */
export function scanCell(b: Builder, sequence: Sequence, direction: Direction, { collects = true } = {}): Recurrence {
  const { x, mask, lengths, allowEmpty = false } = sequence;
  const { cell, backwards, initial, whenMasked = 'zeros' } = direction;
  const projected = cell.project(b, x);
  const taken = mask ?? (lengths && lengthMask(b, x, lengths));
  const start = [...(initial ?? cell.zeros(b, projected))];
  // From a state of zeros the output before is the state, and needs no place of its own.
  const carriesOutput = mask && initial && whenMasked === 'repeat';
  if (carriesOutput) start.push(cell.zeros(b, projected)[0]);
  const outputAt = carriesOutput ? cell.states : 0;
  const sliced = taken ? [projected, withTrailingAxes(b, taken, projected.rank - taken.rank)] : [projected];
  const operands = { state: start, sliced, reverse: backwards, allow_empty: allowEmpty };
  const { state, collected } = buildScan(b, operands, (inner, before, [slice, isTaken]) => {
    const after = cell.step(inner, slice, before.slice(0, cell.states));
    if (!isTaken) return { state: after, collected: collects ? [after[0]] : [] };
    const kept = before.map((value, i) => inner.op(Where, [isTaken, after[i] ?? after[0], value]));
    if (!collects) return { state: kept, collected: [] };
    const output = mask && whenMasked !== 'zeros' ? kept[outputAt] : inner.op(Where, [isTaken, after[0], 0]);
    return { state: kept, collected: [output] };
  });
  const [outputs] = collected;
  const last = mask && whenMasked === 'zeros' ? lastOf(b, outputs, direction) : state[outputAt];
  return { outputs, last, state: state.slice(0, cell.states) };
}

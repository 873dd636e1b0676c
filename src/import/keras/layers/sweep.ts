// Runs cells along a sequence: as RNN, GRU or LSTM where that is exact, and as a Scan otherwise.
import { range } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { sizesOf, stack, unsqueeze } from '../../common/indices.ts';
import type { Cell, FusedCell } from './cells.ts';

/** One cell, in one direction. */
export interface Direction {
  readonly cell: Cell;
  readonly backwards: boolean;
  /** Zeros where it is absent. */
  readonly initial?: readonly Value[];
  /** What a masked step gives: zeros, the output before it, or the state, which differs from that at the start. */
  readonly whenMasked: 'zeros' | 'repeat' | 'state';
}

export interface Sequence {
  /** [time, batch, …] */
  readonly x: Value;
  /** [time, batch] */
  readonly mask?: Value;
  /** Set where the mask is taken to have no gaps. */
  readonly lengths?: Value;
}

export interface Swept {
  /** [time, batch, …], in the order of the input whatever the direction. */
  readonly outputs: Value;
  /** The output of the step that was taken last. */
  readonly last: Value;
  readonly state: readonly Value[];
}

const OPERATORS = { RNN: ops.RNN, GRU: ops.GRU, LSTM: ops.LSTM };

const lastOf = (b: Builder, outputs: Value, { backwards }: Direction) =>
  b.op(ops.Gather, [outputs, backwards ? 0 : -1]);

function scan(b: Builder, { x, mask }: Sequence, direction: Direction): Swept {
  const { cell, backwards, initial, whenMasked } = direction;
  const projected = cell.project(b, x);
  const zeros = ops.filled(b, projected.dtype, ops.vectorOf(b, cell.stateShape(sizesOf(b, projected).slice(1))));
  const start = initial ?? range(cell.states).map(() => zeros);
  // From a state of zeros the output before is the state, and needs no place of its own.
  const carries = mask && initial && whenMasked === 'repeat';
  const sliced = mask ? [projected, unsqueeze(b, mask, range(projected.rank - mask.rank, mask.rank))] : [projected];
  const { state, collected } = ops.buildScan(
    b,
    { state: carries ? [...start, zeros] : start, sliced, reverse: backwards, allow_empty: false },
    (inner, before, [slice, counts]) => {
      const after = cell.step(inner, slice, before.slice(0, cell.states));
      if (!counts) return { state: after, collected: [after[0]] };
      const kept = before.map((value, i) => inner.op(ops.Where, [counts, after[i] ?? after[0], value]));
      const output =
        whenMasked === 'zeros' ? inner.op(ops.Where, [counts, after[0], 0]) : kept[carries ? cell.states : 0];
      return { state: kept, collected: [output] };
    },
  );
  const last = mask && whenMasked === 'zeros' ? lastOf(b, collected[0], direction) : state[carries ? cell.states : 0];
  return { outputs: collected[0], last, state: state.slice(0, cell.states) };
}

/** One operator, for one direction or for both. */
function asOperator(
  b: Builder,
  { x, mask, lengths }: Sequence,
  directions: readonly Direction[],
  cells: readonly FusedCell[],
): Swept[] {
  const [[{ kind, units, resetAfter }], [{ initial, backwards, cell }]] = [cells, directions];
  const both = (operandOf: (d: number) => Value) => stack(b, range(directions.length).map(operandOf), 0);
  const weights = range(3).map((i) => both((d) => cells[d].weights[i]));
  const start = initial?.map((_, i) => both((d) => directions[d].initial?.[i] as Value)) ?? [];
  const [y, ...ends] = b.node(OPERATORS[kind], [x, ...weights, lengths, ...start], {
    hidden_size: units,
    direction: directions.length === 2 ? 'bidirectional' : backwards ? 'reverse' : 'forward',
    ...ops.activationAttrs(cells.flatMap(({ functions }) => functions)),
    ...(kind === 'GRU' && { linear_before_reset: resetAfter }),
  }).outputs;
  return directions.map((direction, d) => {
    const own = (all: Value, axis: number) =>
      directions.length === 1 ? b.op(ops.Squeeze, [all, [axis]]) : b.op(ops.Gather, [all, d], { axis });
    const [outputs, state] = [own(y, 1), range(cell.states).map((i) => own(ends[i], 0))];
    if (!mask || !lengths) return { outputs, last: state[0], state };
    // The operators give zeros for padding, and as the state of a row that is nothing else.
    const stepped = unsqueeze(b, b.op(ops.Greater, [lengths, 0]), [1]);
    const repeats = direction.whenMasked !== 'zeros' && !direction.backwards;
    return {
      outputs: repeats ? b.op(ops.Where, [unsqueeze(b, mask, [2]), outputs, state[0]]) : outputs,
      last: direction.whenMasked === 'zeros' ? lastOf(b, outputs, direction) : state[0],
      state: state.map((value, i) =>
        direction.initial ? b.op(ops.Where, [stepped, value, direction.initial[i]]) : value,
      ),
    };
  });
}

/** Runs one direction or both, over the same sequence. */
export function sweep(b: Builder, sequence: Sequence, directions: readonly Direction[]): Swept[] {
  const isExact = ({ initial, whenMasked }: Direction) =>
    !sequence.mask || (sequence.lengths && !(initial && whenMasked === 'state'));
  const cells = directions.map((direction) => (isExact(direction) ? direction.cell.fused?.() : undefined));
  const [first, second] = cells;
  const alike =
    first && second && (['kind', 'units', 'resetAfter'] as const).every((key) => first[key] === second[key]);
  if (alike && !directions[0].backwards && directions[1].backwards && !directions[0].initial === !directions[1].initial)
    return asOperator(b, sequence, directions, [first, second]);
  return directions.flatMap((direction, i) =>
    cells[i] ? asOperator(b, sequence, [direction], [cells[i]]) : scan(b, sequence, direction),
  );
}

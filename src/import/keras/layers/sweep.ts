// Runs cells along a sequence: as RNN, GRU or LSTM where that is exact, and as a Scan otherwise.
import { range } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { sizesOf, stack, unsqueeze } from '../../common/indices.ts';
import type { Cell, FusedCell } from './cells.ts';

/** One cell, in one direction. */
export interface Pass {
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

const lastOf = (b: Builder, outputs: Value, { backwards }: Pass) => b.op(ops.Gather, [outputs, backwards ? 0 : -1]);

function scan(b: Builder, { x, mask }: Sequence, pass: Pass): Swept {
  const { cell, backwards, initial, whenMasked } = pass;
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
  const last = mask && whenMasked === 'zeros' ? lastOf(b, collected[0], pass) : state[carries ? cell.states : 0];
  return { outputs: collected[0], last, state: state.slice(0, cell.states) };
}

/** One operator, for one pass or for a forward and a backward one. */
function fuse(
  b: Builder,
  { x, mask, lengths }: Sequence,
  passes: readonly Pass[],
  cells: readonly FusedCell[],
): Swept[] {
  const [[{ kind, units, resetAfter }], [{ initial, backwards, cell }]] = [cells, passes];
  const both = (operandOf: (direction: number) => Value) => stack(b, range(passes.length).map(operandOf), 0);
  const weights = range(3).map((i) => both((direction) => cells[direction].weights[i]));
  const start = initial?.map((_, i) => both((direction) => passes[direction].initial?.[i] as Value)) ?? [];
  const [y, ...ends] = b.node(OPERATORS[kind], [x, ...weights, lengths, ...start], {
    hidden_size: units,
    direction: passes.length === 2 ? 'bidirectional' : backwards ? 'reverse' : 'forward',
    ...ops.activationAttrs(cells.flatMap(({ functions }) => functions)),
    ...(kind === 'GRU' && { linear_before_reset: resetAfter }),
  }).outputs;
  return passes.map((pass, direction) => {
    const own = (all: Value, axis: number) =>
      passes.length === 1 ? b.op(ops.Squeeze, [all, [axis]]) : b.op(ops.Gather, [all, direction], { axis });
    const [outputs, state] = [own(y, 1), range(cell.states).map((i) => own(ends[i], 0))];
    if (!mask || !lengths) return { outputs, last: state[0], state };
    // The operators give zeros for padding, and as the state of a row that is nothing else.
    const stepped = unsqueeze(b, b.op(ops.Greater, [lengths, 0]), [1]);
    const repeats = pass.whenMasked !== 'zeros' && !pass.backwards;
    return {
      outputs: repeats ? b.op(ops.Where, [unsqueeze(b, mask, [2]), outputs, state[0]]) : outputs,
      last: pass.whenMasked === 'zeros' ? lastOf(b, outputs, pass) : state[0],
      state: state.map((value, i) => (pass.initial ? b.op(ops.Where, [stepped, value, pass.initial[i]]) : value)),
    };
  });
}

/** Runs one pass, or a forward and a backward one, over the same sequence. */
export function sweep(b: Builder, sequence: Sequence, passes: readonly Pass[]): Swept[] {
  const isExact = ({ initial, whenMasked }: Pass) =>
    !sequence.mask || (sequence.lengths && !(initial && whenMasked === 'state'));
  const cells = passes.map((pass) => (isExact(pass) ? pass.cell.fused?.() : undefined));
  const [first, second] = cells;
  const alike =
    first && second && (['kind', 'units', 'resetAfter'] as const).every((key) => first[key] === second[key]);
  if (alike && !passes[0].backwards && passes[1].backwards && !passes[0].initial === !passes[1].initial)
    return fuse(b, sequence, passes, [first, second]);
  return passes.flatMap((pass, i) => (cells[i] ? fuse(b, sequence, [pass], [cells[i]]) : scan(b, sequence, pass)));
}

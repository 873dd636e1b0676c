// A recurrence carries its state from chunk to chunk, and holds it still until its sequence begins.
import { range } from '../../base/arrays.ts';
import type { Value } from '../../ir/graph.ts';
import { countTo } from '../../ops/coordinates.ts';
import * as ops from '../../ops/index.ts';
import { arithmetic } from '../../ops/shorthands.ts';
import { isZeros } from '../loops/values.ts';
import { Barred, bar, type Chunk, type Flow, type Timed } from './chunk.ts';
import { LOOKS_AHEAD } from './shapes.ts';

const BACKWARDS = 'it runs backwards, from the end of the sequence';

const lastState = ({ tail, delay, step }: Timed, value: Value): Flow =>
  tail > 0 ? new Barred(LOOKS_AHEAD) : { kind: 'latest', value, skip: Math.floor(delay / step) };

/** The operators can only stop early, so the real positions move to the front, and their results move back. */
function runLate(
  chunk: Chunk,
  x: Timed,
  before: readonly Value[],
  run: (x: Value, lengths: Value) => readonly Value[],
) {
  const { b } = chunk;
  const { add, sub, min, max } = arithmetic(b);
  const [length, nonsense] = [ops.sizeOf(b, x.value, 0), chunk.nonsense(x)];
  const [positions, last] = [countTo(b, length), sub(length, 1)];
  const shift = min(max(nonsense, 0), last);
  const lengths = b.op(ops.Expand, [
    ops.castTo(b, sub(length, shift), 'int32'),
    ops.vectorOf(b, [ops.sizeOf(b, x.value, 1)]),
  ]);
  const [y, ...after] = run(b.op(ops.Gather, [x.value, min(add(positions, shift), last)]), lengths);
  const hasBegun = b.op(ops.Less, [nonsense, length]);
  return [
    b.op(ops.Gather, [y, max(sub(positions, shift), 0)]),
    ...after.map((value, i) => b.op(ops.Where, [hasBegun, value, before[i]])),
  ];
}

export function streamRecurrence(chunk: Chunk, node: ops.RecurrentNode): Flow[] {
  if (node.attrs.direction !== 'forward') bar(BACKWARDS);
  const x = chunk.settled(chunk.sequence(node.input(0)));
  const lengths = node.inputs[4];
  if (lengths && !lengths.tensor.contents?.every((length) => length === x.shape[0]))
    bar('it stops at the length of each row, which counts from the start of the sequence');
  const carried = node.outputs.slice(1).map(({ dtype, shape }, i) => chunk.carry(node.inputs[5 + i], dtype, shape));
  const before = carried.map(({ current }) => current);
  const weights = (positions: readonly number[]) =>
    positions.map((i) => node.inputs[i] && chunk.steady(node.input(i), 'one of its weights'));
  const run = (sequence: Value, counts?: Value) =>
    chunk.b.copy(node, [sequence, ...weights([1, 2, 3]), counts, ...before, ...weights(node.is(ops.LSTM) ? [7] : [])], {
      allow_empty: false,
    });
  const [value, ...after] = x.delay === 0 ? run(x.value) : runLate(chunk, x, before, run);
  for (const [i, { state }] of carried.entries()) state.next = after[i];
  return [{ ...x, value }, ...after.map((state) => lastState(x, state))];
}

/** A recurrence across something else, such as frequency, whose batch is time. */
export function streamAcross(chunk: Chunk, node: ops.RecurrentNode, given: Timed): Flow[] {
  const x = chunk.plain(given);
  const starts = range(node.outputs.length - 1, 5);
  const operands = node.inputs.map((operand, i) => {
    if (i === 0 || !operand) return operand && x.value;
    if (i === 4 || (starts.includes(i) && !isZeros(operand)))
      bar('each step of the sequence has a state or a length of its own');
    return starts.includes(i) ? undefined : chunk.steady(operand, 'one of its weights');
  });
  return chunk.b.copy(node, operands).map((value, i) => ({ ...x, value, axis: i === 0 ? 2 : 1 }));
}

export function streamScan(chunk: Chunk, node: ops.ScanNode): Flow[] {
  const { body, state, sliced, invariants } = ops.viewScan(node);
  const shared = invariants.map(({ operand }) => chunk.steady(operand, 'something that each of its steps reads whole'));
  const given = sliced.map(({ operand }) => chunk.settled(chunk.sequence(operand)));
  if (given.some(({ axis }) => axis > 0)) bar('it loops along another axis than time');
  if (node.attrs.reverse) bar(BACKWARDS);
  const sequences = chunk.aligned(given);
  const [x] = sequences;
  const carried = state.map(({ operand }) => chunk.carry(operand, operand.dtype, operand.shape));
  const operands = {
    state: carried.map(({ current }) => current),
    sliced: [...sequences.map(({ value }) => value), ...(x.delay > 0 ? [chunk.isReal(x)] : [])],
    allow_empty: false,
  };
  const made = ops.buildScan(chunk.b, operands, (inner, before, slices) => {
    const results = inner.inline(body, [...before, ...slices.slice(0, sliced.length), ...shared]);
    const isReal = slices[sliced.length];
    return {
      state: before.map((old, i) => (isReal ? inner.op(ops.Where, [isReal, results[i], old]) : results[i])),
      collected: results.slice(before.length),
    };
  });
  for (const [i, { state }] of carried.entries()) state.next = made.state[i];
  return [...made.state.map((value) => lastState(x, value)), ...made.collected.map((value) => ({ ...x, value }))];
}

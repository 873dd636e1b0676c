import { isUsed, type Value } from '../../../ir/graph.ts';
import { arithmetic, countTo, sizeOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isZeros } from '../../facts.ts';
import type { Chunk } from '../chunk.ts';
import { cannotStream, type Flow, type Timed } from '../flow.ts';

const BACKWARDS = 'it runs backwards, from the end of the sequence';

/** Whether a last state is wanted, and the chunk may go on past the step that makes it. */
function stopsAtEnd({ ending }: Chunk, x: Timed, states: readonly Value[]): boolean {
  if (!states.some(isUsed)) return false;
  ending.awaitLast(x);
  return ending.mayFallWithin(x);
}

function lastState(chunk: Chunk, sequence: Timed, value: Value): Flow {
  const reads = [{ sequence, least: chunk.ending.mayFallWithin(sequence) ? 0 : 1 }];
  return { kind: 'latest', value, skip: Math.floor(sequence.delay / sequence.step), reads };
}

/**
 * Runs an operator on the part of a chunk that belongs to the sequence. It can only stop early, so where the sequence
 * starts late, the real positions move to the front, and their results move back.
 */
function runOnPart(
  chunk: Chunk,
  x: Timed,
  stops: boolean,
  before: readonly Value[],
  run: (x: Value, lengths: Value) => readonly Value[],
): Value[] {
  const { b } = chunk;
  const { add, sub, min, max } = arithmetic(b);
  const length = sizeOf(b, x.value, 0);
  const start = x.delay > 0 ? max(chunk.clock.startOf(x), 0) : b.scalar('int64', 0);
  const count = sub(stops ? min(chunk.ending.positionIn(x), length) : length, start);
  const rows = vectorOf(b, [sizeOf(b, x.value, 1)]);
  const lengths = b.op(ops.Expand, [ops.castTo(b, max(count, 1), 'int32'), rows]);
  const positions = countTo(b, length);
  const moved = (value: Value, from: Value) => (x.delay > 0 ? b.op(ops.Gather, [value, from]) : value);
  const [y, ...after] = run(moved(x.value, min(add(positions, start), sub(length, 1))), lengths);
  const hasRun = b.op(ops.Less, [0, count]);
  return [
    moved(y, max(sub(positions, start), 0)),
    ...after.map((value, i) => b.op(ops.Where, [hasRun, value, before[i]])),
  ];
}

function steadyWeights(chunk: Chunk, node: ops.RecurrentNode): Partial<ops.RecurrentOperands> {
  const { weights, recurrentWeights, bias, peepholes } = ops.recurrentOperands(node);
  const steady = (operand?: Value) => operand && chunk.steady(operand, 'one of its weights');
  return {
    weights: steady(weights),
    recurrentWeights: steady(recurrentWeights),
    bias: steady(bias),
    peepholes: steady(peepholes),
  };
}

export function streamRecurrence(chunk: Chunk, node: ops.RecurrentNode): Flow[] {
  if (node.attrs.direction !== 'forward') cannotStream(BACKWARDS);
  const x = chunk.settled(chunk.sequence(node.input(0)));
  const { lengths, initial } = ops.recurrentOperands(node);
  if (lengths && !lengths.tensor.contents?.every((length) => length === x.shape[0]))
    cannotStream('it stops at the length of each row, which counts from the start of the sequence');
  const carried = node.outputs.slice(1).map(({ dtype, shape }, i) => chunk.carry(initial[i], dtype, shape));
  const before = carried.map(({ current }) => current);
  const run = (sequence: Value, counts?: Value) => {
    const operands = { ...steadyWeights(chunk, node), x: sequence, lengths: counts, initial: before };
    return chunk.b.copy(node, ops.recurrentInputs(node, operands), { allow_empty: false });
  };
  const stops = stopsAtEnd(chunk, x, node.outputs.slice(1));
  const [value, ...after] = x.delay > 0 || stops ? runOnPart(chunk, x, stops, before, run) : run(x.value);
  for (const [i, { state }] of carried.entries()) state.next = after[i];
  return [{ ...x, value }, ...after.map((state) => lastState(chunk, x, state))];
}

/** A recurrence across something else, such as frequency, whose batch is time. */
export function streamAcross(chunk: Chunk, node: ops.RecurrentNode, given: Timed): Flow[] {
  const x = chunk.plain(given);
  const { lengths, initial } = ops.recurrentOperands(node);
  const weights = steadyWeights(chunk, node);
  if (lengths || initial.some((state) => state && !isZeros(state)))
    cannotStream('each step of the sequence has a state or a length of its own');
  const operands = ops.recurrentInputs(node, { ...weights, x: x.value, initial: initial.map(() => undefined) });
  return chunk.b.copy(node, operands).map((value, i) => ({ ...x, value, axis: i === 0 ? 2 : 1 }));
}

export function streamScan(chunk: Chunk, node: ops.ScanNode): Flow[] {
  const { body, state, sliced, invariants } = ops.scanParts(node);
  const shared = invariants.map(({ operand }) => chunk.steady(operand, 'something that each of its steps reads whole'));
  const given = sliced.map(({ operand }) => chunk.settled(chunk.sequence(operand)));
  if (given.some(({ axis }) => axis > 0)) cannotStream('it loops along another axis than time');
  if (node.attrs.reverse) cannotStream(BACKWARDS);
  const sequences = chunk.aligned(given);
  const [x] = sequences;
  const carried = state.map(({ operand }) => chunk.carry(operand, operand.dtype, operand.shape));
  const stops = stopsAtEnd(chunk, x, node.outputs.slice(0, state.length));
  const bounds = [...(x.delay > 0 ? [chunk.clock.isReal(x)] : []), ...(stops ? [chunk.ending.precedes(x)] : [])];
  const operands = {
    state: carried.map(({ current }) => current),
    sliced: [...sequences.map(({ value }) => value), ...(bounds.length > 1 ? [chunk.b.op(ops.And, bounds)] : bounds)],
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
  return [
    ...made.state.map((value) => lastState(chunk, x, value)),
    ...made.collected.map((value) => ({ ...x, value })),
  ];
}

// Runs an importer's cells along a sequence: as RNN, GRU or LSTM where that says the same, and otherwise as a Scan.
//
//   const cell = ops.buildCell(b, { kind: 'LSTM', gates: 'ifco', input, recurrent, biases, activations });
//   const [{ outputs, state }] = buildRecurrence(b, { x }, [{ cell }]);
//
// That gives an LSTM, with its gates put in ONNX's order. With a `projection` in the description it gives a Scan.
import { complete } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, stack, transpose, unsqueeze, withTrailingAxes } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type OperatorForm, operatorFormOf } from './operands.ts';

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
  readonly cell: ops.Cell;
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

/** From a list of values for each direction, to one list whose values have an axis of directions. */
const stackEach = (b: Builder, lists: readonly (readonly Value[])[]): Value[] =>
  lists[0].map((_, i) =>
    stack(
      b,
      lists.map((list) => list[i]),
      0,
    ),
  );

const lastOf = (b: Builder, outputs: Value, { backwards }: Direction) =>
  b.op(ops.Gather, [outputs, backwards ? 0 : -1]);

function asScan(b: Builder, { x, mask, lengths, allowEmpty = false }: Sequence, direction: Direction): Recurrence {
  const { cell, backwards, initial, whenMasked = 'zeros' } = direction;
  const projected = cell.project(b, x);
  const taken = mask ?? (lengths && ops.lengthMask(b, x, lengths));
  const start = [...(initial ?? cell.zeros(b, projected))];
  // From a state of zeros the output before is the state, and needs no place of its own.
  const carriesOutput = mask && initial && whenMasked === 'repeat';
  if (carriesOutput) start.push(cell.zeros(b, projected)[0]);
  const outputAt = carriesOutput ? cell.states : 0;
  const sliced = taken ? [projected, withTrailingAxes(b, taken, projected.rank - taken.rank)] : [projected];
  const operands = { state: start, sliced, reverse: backwards, allow_empty: allowEmpty };
  const { state, collected } = ops.buildScan(b, operands, (inner, before, [slice, isTaken]) => {
    const after = cell.step(inner, slice, before.slice(0, cell.states));
    if (!isTaken) return { state: after, collected: [after[0]] };
    const kept = before.map((value, i) => inner.op(ops.Where, [isTaken, after[i] ?? after[0], value]));
    const output = mask && whenMasked !== 'zeros' ? kept[outputAt] : inner.op(ops.Where, [isTaken, after[0], 0]);
    return { state: kept, collected: [output] };
  });
  const [outputs] = collected;
  const last = mask && whenMasked === 'zeros' ? lastOf(b, outputs, direction) : state[outputAt];
  return { outputs, last, state: state.slice(0, cell.states) };
}

/** The operators give zeros for padding, and as the state of a row that is nothing else. A mask may ask otherwise. */
function underMask(b: Builder, mask: Value, lengths: Value, direction: Direction, given: Recurrence): Recurrence {
  const { backwards, initial, whenMasked = 'zeros' } = direction;
  const { outputs, last, state } = given;
  const hasSteps = unsqueeze(b, b.op(ops.Greater, [lengths, 0]), [1]);
  return {
    outputs: whenMasked !== 'zeros' && !backwards ? b.op(ops.Where, [unsqueeze(b, mask, [2]), outputs, last]) : outputs,
    last: whenMasked === 'zeros' ? lastOf(b, outputs, direction) : last,
    state: initial ? state.map((value, i) => b.op(ops.Where, [hasSteps, value, initial[i]])) : state,
  };
}

/** One operator, for one direction or for both. Its `initial` states have an axis of directions, as its results do. */
function operatorResults(
  b: Builder,
  { x, lengths }: Sequence,
  directions: readonly Direction[],
  forms: readonly OperatorForm[],
  [h, c]: readonly Value[],
): readonly Value[] {
  const [{ kind, attrs }] = forms;
  const [w, r, bias, peepholes] = stackEach(
    b,
    forms.map(({ weights }) => weights),
  );
  const operands = [x, w, r, bias, lengths, h, ...(kind === 'LSTM' ? [c, peepholes] : [])];
  return b.node({ RNN: ops.RNN, GRU: ops.GRU, LSTM: ops.LSTM }[kind], operands, {
    ...attrs,
    ...ops.activationAttrs(forms.flatMap(({ functions }) => functions)),
    direction: directions.length === 2 ? 'bidirectional' : directions[0].backwards ? 'reverse' : 'forward',
  }).outputs;
}

function asOperator(b: Builder, sequence: Sequence, directions: readonly Direction[], forms: readonly OperatorForm[]) {
  const { mask, lengths } = sequence;
  const start = stackEach(
    b,
    directions.map(({ initial = [] }) => initial),
  );
  const [y, ...finals] = operatorResults(b, sequence, directions, forms, start);
  return directions.map((direction, position): Recurrence => {
    const own = (all: Value, axis: number) =>
      directions.length === 1 ? b.op(ops.Squeeze, [all, [axis]]) : b.op(ops.Gather, [all, position], { axis });
    const outputs = own(y, 1);
    const state = finals.map((final) => own(final, 0));
    const plain = { outputs, last: state[0], state };
    return mask && lengths ? underMask(b, mask, lengths, direction, plain) : plain;
  });
}

function formOf(b: Builder, { x, mask, lengths }: Sequence, direction: Direction): OperatorForm | undefined {
  const { cell, initial, whenMasked } = direction;
  const needsMask = mask && (!lengths || (initial && whenMasked === 'state'));
  return cell.spec && !needsMask ? operatorFormOf(b, cell.spec, x, initial) : undefined;
}

/** The forms of all the directions, where one operator can run them. */
function jointForms(b: Builder, sequence: Sequence, directions: readonly Direction[]) {
  const forms = complete(directions.map((direction) => formOf(b, sequence, direction)));
  if (!forms || directions.length === 1) return forms;
  const [forward, backward] = directions;
  const [first, second] = forms.map(({ kind, attrs, weights }) => JSON.stringify([kind, attrs, weights.length]));
  const isPair = !forward.backwards && backward.backwards && !forward.initial === !backward.initial;
  return isPair && first === second ? forms : undefined;
}

/** Runs one direction, or two over the same sequence. */
export function buildRecurrence(b: Builder, sequence: Sequence, directions: readonly Direction[]): Recurrence[] {
  const forms = jointForms(b, sequence, directions);
  if (forms) return asOperator(b, sequence, directions, forms);
  if (directions.length === 1) return [asScan(b, sequence, directions[0])];
  return directions.flatMap((direction) => buildRecurrence(b, sequence, [direction]));
}

/**
 * The same for a forward and perhaps a backward cell whose states lie together, as [directions, batch, size].
 * Gives their outputs side by side, and then their final states in that form.
 */
export function buildLayer(
  b: Builder,
  sequence: Omit<Sequence, 'mask'>,
  cells: readonly ops.Cell[],
  initial?: readonly Value[],
): Value[] {
  const directions = cells.map((cell, i) => ({
    cell,
    backwards: i === 1,
    initial: initial?.map((all) => b.op(ops.Gather, [all, i])),
  }));
  const forms = jointForms(b, sequence, directions);
  if (!forms) {
    const results = buildRecurrence(b, sequence, directions);
    const outputs = results.map((result) => result.outputs);
    return [
      concat(b, outputs, 2),
      ...stackEach(
        b,
        results.map(({ state }) => state),
      ),
    ];
  }
  const [y, ...finals] = operatorResults(b, sequence, directions, forms, initial ?? []);
  if (cells.length === 1) return [b.op(ops.Squeeze, [y, [1]]), ...finals];
  return [b.op(ops.Reshape, [transpose(b, y, [0, 2, 1, 3]), [0, 0, 2 * forms[0].attrs.hidden_size]]), ...finals];
}

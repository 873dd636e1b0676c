// Runs an importer's cells along a sequence: as RNN, GRU or LSTM where that says the same, and otherwise as a Scan.
//
//   const cell = ops.buildCell(b, { kind: 'LSTM', gates: 'ifco', input, recurrent, biases, activations });
//   const [{ outputs, state }] = buildRecurrence(b, { x }, [{ cell }]);
//
// That gives an LSTM, with its gates put in ONNX's order. With a `projection` in the description it gives a Scan.
import { columnsOf, complete } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, stack, transpose, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Direction, lastOf, type Recurrence, type Sequence, scanCell } from '../../../ops/recurrent/scan.ts';
import { type OperatorForm, operatorFormOf } from './operands.ts';

/** From a list of values for each direction, to one list whose values have an axis of directions. */
const stackEach = (b: Builder, lists: readonly (readonly Value[])[]): Value[] =>
  columnsOf(lists).map((parts) => stack(b, parts, 0));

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
  const weights = forms.map((form) => form.weights);
  const [w, r, bias, peepholes] = stackEach(b, weights);
  const operands = [x, w, r, bias, lengths, h, ...(kind === 'LSTM' ? [c, peepholes] : [])];
  return b.node({ RNN: ops.RNN, GRU: ops.GRU, LSTM: ops.LSTM }[kind], operands, {
    ...attrs,
    ...ops.activationAttrs(forms.flatMap(({ functions }) => functions)),
    direction: directions.length === 2 ? 'bidirectional' : directions[0].backwards ? 'reverse' : 'forward',
  }).outputs;
}

function asOperator(b: Builder, sequence: Sequence, directions: readonly Direction[], forms: readonly OperatorForm[]) {
  const { mask, lengths } = sequence;
  const starts = directions.map(({ initial = [] }) => initial);
  const [y, ...finals] = operatorResults(b, sequence, directions, forms, stackEach(b, starts));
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
  if (directions.length === 1) return [scanCell(b, sequence, directions[0])];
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
    const states = results.map((result) => result.state);
    return [concat(b, outputs, 2), ...stackEach(b, states)];
  }
  const [y, ...finals] = operatorResults(b, sequence, directions, forms, initial ?? []);
  if (cells.length === 1) return [b.op(ops.Squeeze, [y, [1]]), ...finals];
  return [b.op(ops.Reshape, [transpose(b, y, [0, 2, 1, 3]), [0, 0, 2 * forms[0].attrs.hidden_size]]), ...finals];
}

// RNN, GRU and LSTM, time-major, and their one decomposition to Scan. Where ONNX is loose they follow onnxruntime:
// `clip` bounds what the gates are given and not the cell state, and a sequence of no steps ends in a zero state.

import { range, repeat } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type AttrSchema, type AttrsInit, type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { isUsed, type Node, type Value } from '../../ir/graph.ts';
import { defineOp, type InferContext, type Op } from '../../ir/op.ts';
import { formatShape, numbersIn, type TensorType, tensorType } from '../../ir/types.ts';
import { requireLengths } from '../build/checks.ts';
import { filled, sizeOf, vectorOf } from '../build/sizes.ts';
import { Greater, Where } from '../elementwise/logic.ts';
import { Concat, Split } from '../tensor/concat.ts';
import { Squeeze, Unsqueeze } from '../tensor/reshape.ts';
import { Gather } from '../tensor/slice.ts';
import { type ActivationName, activationAttrs, activationsOf, namedActivation } from './activations.ts';
import { buildCell, byGate, type Cell } from './cells.ts';
import { scanCell } from './scan.ts';

const COMMON = {
  hidden_size: attr.int(),
  direction: attr.oneOf('forward', 'reverse', 'bidirectional'),
  /** Left out, these three get their defaults. On a node each has an entry for every function of every direction. */
  activations: attr.strings([]),
  activation_alpha: attr.floats([]),
  activation_beta: attr.floats([]),
  clip: attr.optional(attr.float()),
  /** As for Scan: the source runs with no steps too, so what we write must. */
  allow_empty: attr.bool(false),
};

export type RecurrentAttrs = AttrsOf<typeof COMMON> & {
  readonly input_forget?: boolean;
  readonly linear_before_reset?: boolean;
};
export type RecurrentNode = Node<RecurrentAttrs>;

interface Family {
  /** In the order of the weights, as a cell's description spells them. */
  readonly gates: string;
  readonly states: number;
  /** The default activations of one direction. */
  readonly functions: readonly ActivationName[];
}

export const CELL_FAMILIES = {
  RNN: { gates: 'h', states: 1, functions: ['Tanh'] },
  GRU: { gates: 'zrh', states: 1, functions: ['Sigmoid', 'Tanh'] },
  LSTM: { gates: 'iofc', states: 2, functions: ['Sigmoid', 'Tanh', 'Tanh'] },
} satisfies Record<string, Family>;

export type CellKind = keyof typeof CELL_FAMILIES;

export const directionCount = ({ direction }: Pick<RecurrentAttrs, 'direction'>): number =>
  direction === 'bidirectional' ? 2 : 1;

type Slots<T> = readonly (T | undefined)[];

function inferRecurrence(family: Family, operands: Slots<TensorType>, attrs: RecurrentAttrs, context: InferContext) {
  const [x, w, r, bias, lengths, initialH, initialC, peepholes] = operands;
  const { hidden_size: hidden, activations, clip } = attrs;
  const directions = directionCount(attrs);
  const { dtype, shape } = x as TensorType;
  if (!isFloat(dtype)) fail('ill-typed', `a recurrence needs floats, and got ${dtype}`);
  if (hidden < 1) fail('ill-typed', `hidden_size is ${hidden}`);
  if (clip !== undefined && !(clip > 0)) fail('ill-typed', `clip must be positive, and is ${clip}`);
  if (activations.length !== directions * family.functions.length)
    fail('ill-typed', `expected ${directions * family.functions.length} activations, and got ${activations.length}`);
  if (shape && shape.length !== 3) fail('ill-typed', `X must be [time, batch, input], and is ${formatShape(shape)}`);

  const fit = (name: string, type: TensorType | undefined, expected: readonly Dim[]) => {
    const given = type?.shape ?? expected;
    if (given.length !== expected.length)
      fail('ill-typed', `${name} must be ${formatShape(expected)}, and is ${formatShape(given)}`);
    return expected.map((extent, axis) => context.agree(extent, given[axis], `the sizes for axis ${axis} of ${name}`));
  };
  const [steps, rows, width] = shape ?? range(3).map(() => context.fresh());
  fit('W', w, [directions, family.gates.length * hidden, width]);
  fit('R', r, [directions, family.gates.length * hidden, hidden]);
  fit('B', bias, [directions, 2 * family.gates.length * hidden]);
  fit('P', peepholes, [directions, 3 * hidden]);
  fit('sequence_lens', lengths, [rows]);
  fit('initial_h', initialH, [directions, rows, hidden]);
  fit('initial_c', initialC, [directions, rows, hidden]);
  const last = tensorType(dtype, [directions, rows, hidden]);
  return [tensorType(dtype, [steps, directions, rows, hidden]), ...repeat(last, family.states)];
}

/** Whether a row takes any step. Absent where all provably do. */
function anyStep(b: Builder, x: Value, lengths: Value | undefined): Value | undefined {
  if (!lengths) return dim.provedAtMost(1, x.tensor.shape?.[0] ?? 0) ? undefined : b.op(Greater, [sizeOf(b, x, 0), 0]);
  if (numbersIn(lengths.tensor)?.every((length) => length > 0)) return undefined;
  return b.op(Greater, [b.op(Unsqueeze, [lengths, [1]]), 0]);
}

/** A recurrence that is to be written as a Scan for each direction. */
interface Scanned {
  readonly kind: CellKind;
  readonly attrs: RecurrentAttrs;
  readonly operands: Slots<Value>;
  /** For each result, whether it is needed. */
  readonly wanted: readonly boolean[];
  /** Gives the cell to run in place of the plain one. */
  readonly adapt?: (cell: Cell) => Cell;
}

function scanDirection(b: Builder, { kind, attrs, operands, wanted, adapt }: Scanned, direction: number) {
  const [x, w, r, bias, given, initialH, initialC, peepholes] = operands as [Value, Value, Value, ...Slots<Value>];
  const own = (both: Value) =>
    directionCount(attrs) === 1 ? b.op(Squeeze, [both, [0]]) : b.op(Gather, [both, direction]);
  const family = CELL_FAMILIES[kind];
  const count = family.functions.length;
  const functions = activationsOf(attrs).slice(direction * count, (direction + 1) * count);
  const cell = buildCell(b, {
    kind,
    // A forget gate that is coupled to the input gate keeps its rows.
    gates: attrs.input_forget ? 'io-c' : family.gates,
    hidden: attrs.hidden_size,
    input: own(w),
    recurrent: own(r),
    biases: bias ? b.ops(Split, [own(bias)], { num_outputs: 2 }) : [],
    peepholes: peepholes && byGate(b, own(peepholes), 'iof'),
    activations: functions.map(({ name, alpha, beta }) => namedActivation(name, alpha, beta)),
    clip: attrs.clip,
    resetAfter: attrs.linear_before_reset,
  });

  const isFull = given?.tensor.contents?.every((length) => length !== undefined && length === x.tensor.shape?.[0]);
  const lengths = isFull ? undefined : given;
  const initial = [initialH, initialC].slice(0, family.states);
  const zeros = () => filled(b, x.dtype, vectorOf(b, [sizeOf(b, x, 1), attrs.hidden_size]));
  const { outputs, state } = scanCell(
    b,
    { x, lengths, allowEmpty: attrs.allow_empty },
    {
      cell: adapt?.(cell) ?? cell,
      backwards: attrs.direction === 'reverse' || direction === 1,
      initial: initial.map((value) => (value ? own(value) : zeros())),
    },
    { collects: wanted[0] },
  );
  const last = state.map((value, i) => {
    const stepped = initial[i] && wanted[1 + i] && anyStep(b, x, lengths);
    return stepped ? b.op(Where, [stepped, value, 0]) : value;
  });
  return [outputs, ...last];
}

export function scanRecurrence(b: Builder, scanned: Scanned): (Value | undefined)[] {
  const directions = range(directionCount(scanned.attrs)).map((i) => scanDirection(b, scanned, i));
  return scanned.wanted.map((isWanted, i) => {
    if (!isWanted) return undefined;
    const axis = i === 0 ? 1 : 0;
    const parts = directions.map((results) => b.op(Unsqueeze, [results[i], [axis]]));
    return parts.length === 1 ? parts[0] : b.op(Concat, parts, { axis });
  });
}

function recurrence<S extends AttrSchema>(name: CellKind, inputs: readonly string[], attrs: S) {
  const family: Family = CELL_FAMILIES[name];
  const op = defineOp({
    name,
    inputs,
    attrs: { ...COMMON, ...attrs } as typeof COMMON,
    normalize(_, given) {
      const defaults = repeat(family.functions, directionCount(given)).flat();
      return activationAttrs(activationsOf(given.activations.length > 0 ? given : { ...given, activations: defaults }));
    },
    infer: (operands, given, context) => inferRecurrence(family, operands, given, context),
    check: (b, [x, , , , lengths]: Slots<Value>) => x && lengths && requireLengths(b, lengths, sizeOf(b, x, 0)),
    decompose: (b, operands, given, { outputs }) =>
      scanRecurrence(b, { kind: name, attrs: given, operands, wanted: outputs.map(isUsed) }),
  });
  return op as Op<unknown> as Op<AttrsOf<typeof COMMON & S>, AttrsInit<typeof COMMON & S>>;
}

const OPERANDS = ['X', 'W', 'R', 'B?', 'sequence_lens:int?', 'initial_h?'];

/** Gives Y [time, directions, batch, hidden] and Y_h [directions, batch, hidden]. */
export const RNN = recurrence('RNN', OPERANDS, {});
/** The gates are in the order update, reset, candidate. */
export const GRU = recurrence('GRU', OPERANDS, { linear_before_reset: attr.bool(false) });
/** The gates are in the order input, output, forget, candidate. It gives Y_c too. */
export const LSTM = recurrence('LSTM', [...OPERANDS, 'initial_c?', 'P?'], { input_forget: attr.bool(false) });

export const RECURRENT_OPS: readonly Op<RecurrentAttrs>[] = [RNN, GRU, LSTM];

export const isRecurrent = (node: Node<unknown>): node is RecurrentNode => RECURRENT_OPS.some((op) => node.op === op);

export interface RecurrentOperands {
  readonly x: Value;
  readonly weights: Value;
  readonly recurrentWeights: Value;
  readonly bias?: Value;
  readonly lengths?: Value;
  /** An entry for the hidden state, and one for an LSTM's cell state. */
  readonly initial: readonly (Value | undefined)[];
  readonly peepholes?: Value;
}

export function recurrentOperands(node: RecurrentNode): RecurrentOperands {
  const [x, weights, recurrentWeights] = node.operands;
  const [bias, lengths, hidden, cell, peepholes] = node.inputs.slice(3);
  const initial = node.op === LSTM ? [hidden, cell] : [hidden];
  return { x, weights, recurrentWeights, bias, lengths, initial, peepholes };
}

/** A node's operands in their order, with some replaced: for a copy of it. */
export function recurrentInputs(node: RecurrentNode, changes: Partial<RecurrentOperands>): (Value | undefined)[] {
  const { x, weights, recurrentWeights, bias, lengths, initial, peepholes } = {
    ...recurrentOperands(node),
    ...changes,
  };
  return [x, weights, recurrentWeights, bias, lengths, ...initial, ...(node.op === LSTM ? [peepholes] : [])];
}

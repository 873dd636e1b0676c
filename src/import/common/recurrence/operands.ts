// Whether RNN, GRU or LSTM computes just what a cell does, and with which operands.
import { complete } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import { evaluateConstant } from '../../../interp/constants.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';

/** One direction of an operator. */
export interface OperatorForm {
  readonly kind: ops.CellKind;
  /** Those that both directions must share. */
  readonly attrs: { readonly hidden_size: number; readonly clip?: number; readonly linear_before_reset?: boolean };
  readonly functions: readonly ops.CellActivation[];
  /** W, R, B and perhaps P, without their axis of directions. */
  readonly weights: readonly Value[];
}

/** The gate that an LSTM lacks has the other's weights, negated: 1 − σ(x) is σ(−x). */
const inOrder = (b: Builder, parts: Readonly<Record<string, Value | undefined>>, order: string): Value =>
  concat(
    b,
    [...order].map((gate) => parts[gate] ?? b.op(ops.Neg, [parts.i ?? parts.f])),
    0,
  );

function isPlainLstm(spec: ops.LstmSpec, functions: readonly ops.CellActivation[], x: Value, initial?: Value): boolean {
  const { gates, peepholes = {}, cellClip } = spec;
  if (spec.projection || spec.adjust || spec.recurrent.rank !== 2) return false;
  const own = [...'iof'].filter((gate) => gates.includes(gate));
  if (own.length < 3 && functions[0].name !== 'Sigmoid') return false;
  if (own.some((gate) => peepholes[gate]) && !own.every((gate) => peepholes[gate])) return false;
  if (cellClip === undefined) return true;
  const start = initial ? evaluateConstant(initial)?.numbers() : [0];
  return start !== undefined && ops.cellStateBound(functions, start, x.shape[0]) <= cellClip;
}

export function operatorFormOf(
  b: Builder,
  spec: ops.CellSpec,
  x: Value,
  initial: readonly Value[] = [],
): OperatorForm | undefined {
  const { kind, gates, input, recurrent, biases, clip } = spec;
  const functions = complete(spec.activations.map(({ named }) => named));
  const [rows] = input.shape;
  if (!functions || typeof rows !== 'number') return undefined;
  if (kind === 'LSTM' && !isPlainLstm(spec, functions, x, initial[1])) return undefined;

  const order = ops.CELL_FAMILIES[kind].gates;
  const hidden_size = rows / gates.length;
  const reordered = (all: Value) => (gates === order ? all : inOrder(b, ops.byGate(b, all, gates, 0), order));
  const zeros = () => b.constant(Tensor.zeros(input.dtype, [order.length * hidden_size]));
  const bothBiases = [0, 1].map((i) => (biases[i] ? reordered(biases[i]) : zeros()));
  const peepholes = kind === 'LSTM' && spec.peepholes?.o ? [inOrder(b, spec.peepholes, 'iof')] : [];
  return {
    kind,
    attrs: { hidden_size, clip, ...(kind === 'GRU' && { linear_before_reset: Boolean(spec.resetAfter) }) },
    functions,
    weights: [reordered(input), reordered(recurrent), concat(b, bothBiases, 0), ...peepholes],
  };
}

// RNN, GRU and LSTM, whose ONNX forms have a layout, and lists of activations that may be short.
import { fail } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import type { Attributes } from '../common/attributes.ts';
import { type Call, type Converters, operand, standard } from './call.ts';

const readActivations = (attrs: Attributes, kind: ops.CellKind, directions: number): ops.ActivationAttrs =>
  ops.completeActivations(kind, directions, {
    activations: attrs.strings('activations', []),
    activation_alpha: attrs.floats('activation_alpha', []),
    activation_beta: attrs.floats('activation_beta', []),
  });

function hiddenSize(call: Call): number {
  if (call.attrs.has('hidden_size')) return call.attrs.int('hidden_size');
  const size = operand(call, 2).shape.at(-1);
  return typeof size === 'number' ? size : fail('invalid-model', "the attribute 'hidden_size' is missing");
}

const BATCHED_OPERANDS = [0, 5, 6];

function importRecurrence(call: Call): readonly Value[] {
  const { b, attrs } = call;
  attrs.ignore('output_sequence');
  const batchFirst = attrs.bool('layout', false);
  const swapped = (x: Value) => b.op(ops.Transpose, [x], { perm: [1, 0, 2] });
  const directions = attrs.string('direction', 'forward') === 'bidirectional' ? 2 : 1;
  const results = standard(call, {
    inputs: call.inputs.map((x, i) => (x && batchFirst && BATCHED_OPERANDS.includes(i) ? swapped(x) : x)),
    attrs: { hidden_size: hiddenSize(call), ...readActivations(attrs, call.type as ops.CellKind, directions) },
  });
  if (!batchFirst) return results;
  return [b.op(ops.Transpose, [results[0]], { perm: [2, 0, 1, 3] }), ...results.slice(1).map(swapped)];
}

export const RECURRENT: Converters = { RNN: importRecurrence, GRU: importRecurrence, LSTM: importRecurrence };

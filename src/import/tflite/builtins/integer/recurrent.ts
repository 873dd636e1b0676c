// The integer LSTM, with 8-bit weights and outputs, and 16-bit gates and cell state; and the integer SVDF.

import { limitsOf } from '../../../../base/dtype.ts';
import { fail } from '../../../../base/errors.ts';
import * as options from '../../../../codec/tflite/options.ts';
import type { TensorInfo } from '../../../../codec/tflite/schema.ts';
import type { Builder } from '../../../../ir/builder.ts';
import type { Value } from '../../../../ir/graph.ts';
import { concat, reshape, sizeOf, sizesOf, sliceAxis, swapLast, unsqueeze } from '../../../../ops/build/index.ts';
import * as ops from '../../../../ops/index.ts';
import * as quantized from '../../../../ops/quantized/index.ts';
import { applyQuantized, perTensor, type Quantization } from '../../../../ops/quantized/index.ts';
import type { Call } from '../../call.ts';
import { quantizationOf } from '../../quantization.ts';
import * as recurrent from '../recurrent.ts';
import { withRank } from '../weights.ts';
import { isActivation, type Kernel, type Kernels, quantizationAt, signatureOf } from './kernel.ts';

/** A tensor as stored, and what it stands for. */
interface Stored {
  readonly value: Value;
  readonly quantization: Quantization;
}

/** The third operand, the bounds of the result, and the operator's attributes. */
interface Details {
  readonly bias?: Value;
  readonly bounds?: quantized.Bounds;
  readonly [attribute: string]: unknown;
}

function compute(
  b: Builder,
  op: quantized.QuantizedOp,
  operands: readonly Stored[],
  result: Quantization,
  { bias, bounds, ...attrs }: Details = {},
): Stored {
  const inputs = [...operands.map(({ value }) => value), ...(bias ? [bias] : [])];
  const signature = { operands: operands.map(({ quantization }) => quantization), result, bounds };
  return { value: applyQuantized(b, op, inputs, signature, attrs), quantization: result };
}

const inCell: typeof compute = (b, op, operands, result, details) =>
  compute(b, op, operands, result, { ...details, in_cell: true });

const RECURRENT = { kernel: 'recurrent' };

const multiply = (b: Builder, x: Stored, weights: Stored, result: Quantization, details: Details): Stored =>
  inCell(b, quantized.QuantizedMatMul, [x, transposed(b, weights)], result, { ...RECURRENT, ...details });

/** The sum of integers that have one scale, which saturates. */
const sumOf = (b: Builder, x: Stored, y: Stored, bounds?: quantized.Bounds): Stored =>
  inCell(b, quantized.QuantizedAdd, [x, y], x.quantization, { shifts: true, bounds });

/** What a gate's function takes, and what it gives. */
const GATE_INPUT = perTensor('int16', 2 ** -12);
const GATE_OUTPUT = perTensor('int16', 2 ** -15);

function oneLess(b: Builder, gate: Stored): Stored {
  const one = { ...gate, value: b.scalar('int16', 2 ** 15 - 1) };
  return inCell(b, quantized.QuantizedSub, [one, gate], GATE_OUTPUT, { shifts: true });
}

/** An LSTM has an intermediate tensor for each gate, and then one for what its projection takes. */
const HIDDEN = 4;

interface Clips {
  readonly cell_clip: number;
  readonly proj_clip: number;
}

class Lstm {
  readonly #call: Call;
  readonly #clips: Clips;
  /** The gates that it has, by their offsets among the operands. */
  readonly #gates: readonly number[];
  readonly #isNormalized: boolean;

  constructor(call: Call, clips: Clips) {
    const { weights, norms } = recurrent.LSTM_POSITIONS;
    this.#call = call;
    this.#clips = clips;
    this.#gates = call.has(weights) ? [0, 1, 2, 3] : [1, 2, 3];
    this.#isNormalized = call.has(norms + 1);
  }

  /** `x` is [time, batch, features]. */
  run(x: Value): Value {
    const call = this.#call;
    const { b } = call;
    const { state: position } = recurrent.LSTM_POSITIONS;
    const [output, cell] = [position, position + 1].map((at) => this.#operand(at));
    const recurrentWeights = withRank(call.input(1 + recurrent.RECURRENT + 1), 2, 'the recurrent weights');
    const [units, width] = sizesOf(b, recurrentWeights);
    const batch = sizeOf(b, x, 1);
    const initial = [reshape(b, output.value, [batch, width]), reshape(b, cell.value, [batch, units])];
    const { state, collected } = ops.buildScan(
      b,
      { state: initial, sliced: [x], allow_empty: true },
      (inner, [h, c], [row]) => {
        const fromInput = this.#project(inner, { ...this.#operand(0), value: row }, 1, 'int16', !this.#isNormalized);
        const next = this.#step(inner, fromInput, { ...output, value: h }, { ...cell, value: c });
        return { state: next, collected: [next[0]] };
      },
    );
    for (const [i, value] of state.entries()) recurrent.save(call, position + i, value);
    return collected[0];
  }

  #operand(position: number): Stored {
    const call = this.#call;
    return { value: call.input(position), quantization: requireScale(call.inputInfo(position)) };
  }

  #intermediate(position: number): Quantization {
    const { scope, operator } = this.#call;
    return requireScale(scope.info(operator.intermediates[position]));
  }

  /** The scale of a gate's sums. */
  #sumsOf(gate: number, dtype: 'int16' | 'int32'): Quantization {
    return perTensor(dtype, (this.#isNormalized ? this.#intermediate(gate) : GATE_INPUT).scales[0]);
  }

  /** For each gate, the product of `x` with its weights, which lie from `position` on. */
  #project(b: Builder, x: Stored, position: number, dtype: 'int16' | 'int32', isBiased: boolean): Stored[] {
    return this.#gates.map((gate) => {
      const weights = this.#operand(position + gate);
      const bias = isBiased ? this.#call.input(1 + recurrent.BIASES + gate) : undefined;
      return multiply(b, x, weights, this.#sumsOf(gate, dtype), { bias });
    });
  }

  #step(b: Builder, fromInput: readonly Stored[], output: Stored, cell: Stored): Value[] {
    const fromOutput = this.#project(b, output, 1 + recurrent.RECURRENT, 'int32', false);
    const gateAt = (name: string, seen?: Stored) => {
      const gate = recurrent.GATES.indexOf(name);
      const i = this.#gates.indexOf(gate);
      return this.#gate(b, gate, sumOf(b, fromInput[i], fromOutput[i]), seen);
    };
    const forget = gateAt('f', cell);
    const input = this.#gates.includes(0) ? gateAt('i', cell) : oneLess(b, forget);
    const [kept, added] = [
      [forget, cell],
      [input, gateAt('c')],
    ].map((factors) => inCell(b, quantized.QuantizedMul, factors, cell.quantization, { kernel: 'dense' }));
    const next = sumOf(b, kept, added, clipOf(this.#clips.cell_clip, cell.quantization));
    const squashed = inCell(b, quantized.QuantizedGateTanh, [next], GATE_OUTPUT);
    return [this.#output(b, [gateAt('o', next), squashed], output.quantization), next.value];
  }

  /** `cell` is what the gate's peephole sees, if it has one. */
  #gate(b: Builder, gate: number, sums: Stored, cell?: Stored): Stored {
    const call = this.#call;
    const peephole = 1 + recurrent.PEEPHOLES + Math.min(gate, 2);
    let x = sums;
    if (cell && call.has(peephole)) {
      const seen = inCell(
        b,
        quantized.QuantizedMul,
        [cell, this.#operand(peephole)],
        this.#sumsOf(gate, 'int32'),
        RECURRENT,
      );
      x = sumOf(b, x, seen);
    }
    if (this.#isNormalized) {
      const weights = this.#operand(recurrent.LSTM_POSITIONS.norms + gate);
      const bias = call.input(1 + recurrent.BIASES + gate);
      x = inCell(b, quantized.QuantizedGateNormalization, [x, weights], GATE_INPUT, { bias });
    }
    return inCell(b, cell ? quantized.QuantizedGateSigmoid : quantized.QuantizedGateTanh, [x], GATE_OUTPUT);
  }

  #output(b: Builder, factors: readonly Stored[], result: Quantization): Value {
    const call = this.#call;
    const position = 1 + recurrent.PROJECTION;
    const { scales, zeros } = this.#intermediate(HIDDEN);
    const hiddenAt = (zero: number) =>
      inCell(b, quantized.QuantizedMul, factors, perTensor('int8', scales[0], zero), RECURRENT);
    if (!call.has(position)) return hiddenAt(zeros[0]).value;
    // Before a projection, the kernel takes the zero point with the opposite sign.
    const hidden = hiddenAt(Math.min(-zeros[0], 127));
    const details = { bias: call.optional(position + 1), bounds: clipOf(this.#clips.proj_clip, result) };
    return multiply(b, hidden, this.#operand(position), result, details).value;
  }
}

const requireScale = (info: TensorInfo): Quantization =>
  quantizationOf(info) ?? fail('invalid-model', `the tensor '${info.name}' has no scale`);

const transposed = (b: Builder, weights: Stored): Stored => ({
  ...weights,
  value: swapLast(b, withRank(b.local(weights.value), 2, 'the weights')),
});

/** A clip bounds the stored integers, whatever their zero point. One of 0 is none. */
function clipOf(clip: number, { dtype, scales, zeros }: Quantization): quantized.Bounds | undefined {
  const most = Math.min(Math.trunc(Math.fround(clip / scales[0])), Number(limitsOf(dtype)[1]));
  return most > 0 ? [(-most - zeros[0]) * scales[0], (most - zeros[0]) * scales[0]] : undefined;
}

/** The interpreter tells this kernel by its five intermediate tensors. */
function lstmOf(call: Call, clips: Clips): recurrent.Direction | undefined {
  const isInteger = call.operator.intermediates.length === HIDDEN + 1 && signatureOf(call, [0], ['int8']);
  const cell = isInteger ? quantizationAt(call, recurrent.LSTM_POSITIONS.state + 1) : undefined;
  return isActivation(cell, ['int16']) ? ({ x }) => new Lstm(call, clips).run(x) : undefined;
}

/** Each filter remembers its last responses and weighs them over time. The kernel applies no activation. */
const svdf: Kernel = (call) => {
  const { b } = call;
  const { rank } = call.options(options.SVDF);
  const signature = signatureOf(call, [0, 1, 2, 4]);
  if (!signature || rank < 1) return undefined;
  const [x, weights, overTime, kept] = [0, 1, 2, 4].map((position, i) => ({
    value: withRank(call.input(position), 2, 'an operand'),
    quantization: signature.operands[i],
  }));
  const batch = sizeOf(b, x.value, 0);
  const [filters, memory] = sizesOf(b, overTime.value);
  const past = sliceAxis(b, reshape(b, kept.value, [batch, filters, memory]), 2, 1, memory);
  const response = compute(b, quantized.QuantizedMatMul, [x, transposed(b, weights)], kept.quantization, RECURRENT);
  const state = concat(b, [past, unsqueeze(b, response.value, [2])], 2);
  recurrent.save(call, 4, state);
  const scale = Math.fround(kept.quantization.scales[0] * overTime.quantization.scales[0]);
  const [first, second] = [state, overTime.value].map((factor) => ops.castTo(b, factor, 'int32'));
  const centred = b.op(ops.Sub, [first, kept.quantization.zeros[0]]);
  const terms = reshape(b, b.op(ops.Mul, [centred, second]), [batch, -1, rank, memory]);
  const sums = b.op(ops.ReduceSum, [terms, [2, 3]], { keepdims: false });
  const value = call.has(3) ? b.op(ops.Add, [sums, call.input(3)]) : sums;
  return compute(b, quantized.QuantizedIdentity, [{ value, quantization: perTensor('int32', scale) }], signature.result)
    .value;
};

export const RECURRENCES: Kernels = {
  SVDF: svdf,
  LSTM(call) {
    const given = call.options(options.LSTM);
    const run = given.kernel_type === 0 ? lstmOf(call, given) : undefined;
    return run && recurrent.oneStep(call, call.input(0), run, recurrent.LSTM_POSITIONS);
  },
  UNIDIRECTIONAL_SEQUENCE_LSTM(call) {
    const given = call.options(options.UnidirectionalSequenceLSTM);
    const run = lstmOf(call, given);
    return run && recurrent.oneWay(call, given.time_major, run, recurrent.LSTM_POSITIONS);
  },
};

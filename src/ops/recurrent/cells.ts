// One step of each recurrent operator. The inputs' share of every gate is worked out ahead, for all steps at once.
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Clip } from '../elementwise/activations.ts';
import { Add, Mul, Sub } from '../elementwise/arithmetic.ts';
import { MatMul } from '../nn/matmul.ts';
import { Concat, Split } from '../tensor/concat.ts';
import { Transpose } from '../tensor/reshape.ts';
import { activate, type CellActivation } from './activations.ts';

/** One direction of an operator. */
export interface CellParameters {
  readonly hidden: number;
  /** [gates * hidden, hidden] */
  readonly recurrent: Value;
  /** Those of the input and of the recurrence, each [gates * hidden]. */
  readonly biases?: readonly Value[];
  /** [3 * hidden] */
  readonly peepholes?: Value;
  readonly functions: readonly CellActivation[];
  readonly clip?: number;
  readonly input_forget?: boolean;
  readonly linear_before_reset?: boolean;
}

export interface Cell {
  /** What joins the projection of the inputs. */
  readonly bias?: Value;
  /** The next state, with the hidden state first. */
  step(b: Builder, projected: Value, state: readonly Value[]): Value[];
}

/** Prepares the weights with `outer`, outside the loop. */
export type CellBuilder = (outer: Builder, parameters: CellParameters) => Cell;

const transposed = (b: Builder, matrix: Value) => b.op(Transpose, [matrix], { perm: [1, 0] });
const parts = (b: Builder, x: Value, count: number) => b.ops(Split, [x], { axis: -1, num_outputs: count });
const plusProduct = (b: Builder, sum: Value, h: Value, weights: Value) => b.op(Add, [sum, b.op(MatMul, [h, weights])]);

const gate = (b: Builder, x: Value, fn: CellActivation, clip: number | undefined) =>
  activate(b, fn, clip === undefined ? x : b.op(Clip, [x, -clip, clip]));

export const simpleCell: CellBuilder = (outer, { recurrent, biases, functions: [f], clip }) => {
  const weights = transposed(outer, recurrent);
  return {
    bias: biases && outer.op(Add, biases),
    step: (b, projected, [h]) => [gate(b, plusProduct(b, projected, h, weights), f, clip)],
  };
};

export const lstmCell: CellBuilder = (outer, { recurrent, biases, peepholes, functions, clip, input_forget }) => {
  const [f, g, squash] = functions;
  const weights = transposed(outer, recurrent);
  const [peepI, peepO, peepF] = peepholes ? parts(outer, peepholes, 3) : [];
  return {
    bias: biases && outer.op(Add, biases),
    step(b, projected, [h, c]) {
      const peeping = (x: Value, peephole: Value | undefined, cell: Value) =>
        gate(b, peephole ? b.op(Add, [x, b.op(Mul, [cell, peephole])]) : x, f, clip);
      const [forI, forO, forF, candidate] = parts(b, plusProduct(b, projected, h, weights), 4);
      const input = peeping(forI, peepI, c);
      const forget = input_forget ? b.op(Sub, [1, input]) : peeping(forF, peepF, c);
      const cell = b.op(Add, [b.op(Mul, [forget, c]), b.op(Mul, [input, gate(b, candidate, g, clip)])]);
      return [b.op(Mul, [peeping(forO, peepO, cell), activate(b, squash, cell)]), cell];
    },
  };
};

export const gruCell: CellBuilder = (outer, { hidden, recurrent, biases, functions, clip, linear_before_reset }) => {
  const [f, g] = functions;
  const gatesAndCandidate = (b: Builder, x: Value, axis = -1) =>
    b.ops(Split, [x, [2 * hidden, hidden]], { axis, num_outputs: 2 });
  const blend = (b: Builder, update: Value, h: Value, input: Value) => {
    const candidate = gate(b, input, g, clip);
    return [b.op(Add, [candidate, b.op(Mul, [gate(b, update, f, clip), b.op(Sub, [h, candidate])])])];
  };

  if (!linear_before_reset) {
    const [forGates, forCandidate] = gatesAndCandidate(outer, recurrent, 0).map((part) => transposed(outer, part));
    return {
      bias: biases && outer.op(Add, biases),
      step(b, projected, [h]) {
        const [gates, candidate] = gatesAndCandidate(b, projected);
        const [update, reset] = parts(b, plusProduct(b, gates, h, forGates), 2);
        return blend(b, update, h, plusProduct(b, candidate, b.op(Mul, [gate(b, reset, f, clip), h]), forCandidate));
      },
    };
  }

  // The candidate's recurrent bias is scaled by the reset gate, so it alone stays in the loop.
  const weights = transposed(outer, recurrent);
  const [ofInput, ofState] = biases?.map((bias) => gatesAndCandidate(outer, bias)) ?? [];
  return {
    bias: biases && outer.op(Concat, [outer.op(Add, [ofInput[0], ofState[0]]), ofInput[1]], { axis: 0 }),
    step(b, projected, [h]) {
      const [xz, xr, xn] = parts(b, projected, 3);
      const [hz, hr, hn] = parts(b, b.op(MatMul, [h, weights]), 3);
      const reset = gate(b, b.op(Add, [xr, hr]), f, clip);
      const kept = b.op(Mul, [reset, biases ? b.op(Add, [hn, ofState[1]]) : hn]);
      return blend(b, b.op(Add, [xz, hz]), h, b.op(Add, [xn, kept]));
    },
  };
};

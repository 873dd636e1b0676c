// The functions that a recurrent operator may apply, and how its attributes list them.
import { fail } from '../../base/errors.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Elu, HardSigmoid, LeakyRelu, Relu, Softplus, Softsign, ThresholdedRelu } from '../elementwise/activations.ts';
import { Add, Mul, Sigmoid, Tanh } from '../elementwise/arithmetic.ts';

interface ActivationKind {
  /** The default of each constant that the function takes: alpha, then beta. */
  readonly defaults: readonly number[];
  build(b: Builder, x: Value, alpha: number, beta: number): Value;
}

const scaled = (b: Builder, x: Value, factor: number) => (factor === 1 ? x : b.op(Mul, [x, factor]));
const shifted = (b: Builder, x: Value, offset: number) => (offset === 0 ? x : b.op(Add, [x, offset]));

export const CELL_ACTIVATIONS = {
  Sigmoid: { defaults: [], build: (b, x) => b.op(Sigmoid, [x]) },
  Tanh: { defaults: [], build: (b, x) => b.op(Tanh, [x]) },
  Relu: { defaults: [], build: (b, x) => b.op(Relu, [x]) },
  Softsign: { defaults: [], build: (b, x) => b.op(Softsign, [x]) },
  Softplus: { defaults: [], build: (b, x) => b.op(Softplus, [x]) },
  LeakyRelu: { defaults: [0.01], build: (b, x, alpha) => b.op(LeakyRelu, [x], { alpha }) },
  ThresholdedRelu: { defaults: [1], build: (b, x, alpha) => b.op(ThresholdedRelu, [x], { alpha }) },
  Elu: { defaults: [1], build: (b, x, alpha) => b.op(Elu, [x], { alpha }) },
  HardSigmoid: { defaults: [0.2, 0.5], build: (b, x, alpha, beta) => b.op(HardSigmoid, [x], { alpha, beta }) },
  Affine: { defaults: [1, 0], build: (b, x, alpha, beta) => shifted(b, scaled(b, x, alpha), beta) },
  ScaledTanh: { defaults: [1, 1], build: (b, x, alpha, beta) => scaled(b, b.op(Tanh, [scaled(b, x, beta)]), alpha) },
} satisfies Record<string, ActivationKind>;

export type ActivationName = keyof typeof CELL_ACTIVATIONS;

/** A constant that the function does not take is 0. */
export interface CellActivation {
  readonly name: ActivationName;
  readonly alpha: number;
  readonly beta: number;
}

/** One entry in each list for every function of every direction. */
export interface ActivationAttrs {
  readonly activations: readonly string[];
  readonly activation_alpha: readonly number[];
  readonly activation_beta: readonly number[];
}

export function cellActivation(name: string, alpha?: number, beta?: number): CellActivation {
  if (!Object.hasOwn(CELL_ACTIVATIONS, name)) fail('unsupported', `the activation '${name}' is not supported`);
  const { defaults }: ActivationKind = CELL_ACTIVATIONS[name as ActivationName];
  const constant = (given: number | undefined, i: number) =>
    i < defaults.length ? Math.fround(given ?? defaults[i]) : 0;
  return { name: name as ActivationName, alpha: constant(alpha, 0), beta: constant(beta, 1) };
}

export const activationsOf = (attrs: ActivationAttrs): CellActivation[] =>
  attrs.activations.map((name, i) => cellActivation(name, attrs.activation_alpha[i], attrs.activation_beta[i]));

export const activationAttrs = (functions: readonly CellActivation[]): ActivationAttrs => ({
  activations: functions.map(({ name }) => name),
  activation_alpha: functions.map(({ alpha }) => alpha),
  activation_beta: functions.map(({ beta }) => beta),
});

const activate = (b: Builder, { name, alpha, beta }: CellActivation, x: Value): Value =>
  CELL_ACTIVATIONS[name].build(b, x, alpha, beta);

/** Any function that a cell applies. */
export interface Activation {
  apply(b: Builder, x: Value): Value;
  /** Set where RNN, GRU and LSTM can name it. */
  readonly named?: CellActivation;
}

export function namedActivation(name: string, alpha?: number, beta?: number): Activation {
  const named = cellActivation(name, alpha, beta);
  return { named, apply: (b, x) => activate(b, named, x) };
}

const BOUNDED_GATES: readonly ActivationName[] = ['Sigmoid', 'HardSigmoid'];
const BOUNDED_CANDIDATES: readonly ActivationName[] = [...BOUNDED_GATES, 'Tanh', 'Softsign'];

export const isBounded = ({ named }: Activation): boolean => !!named && BOUNDED_CANDIDATES.includes(named.name);

/** How large an LSTM's cell state can get in so many steps. With bounded functions, a step adds at most 1. */
export function cellStateBound(
  [gate, candidate]: readonly CellActivation[],
  initial: Iterable<number>,
  steps: Dim,
): number {
  if (!BOUNDED_GATES.includes(gate.name) || !BOUNDED_CANDIDATES.includes(candidate.name)) return Infinity;
  let largest = 0;
  for (const value of initial) largest = Math.max(largest, Math.abs(value));
  return largest + dim.intervalOf(steps)[1];
}

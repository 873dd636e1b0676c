import type { Signature, StateLayout } from '../manifest.ts';
import type { Callable, Runner } from '../runner.ts';
import { type InputTensor, type NumericTensor, zeros } from '../tensors.ts';

/**
 * The tensors that a model's calls hand on to each other. Calls change them only once they are committed, so several
 * can stand or fall together.
 */
export interface Carried {
  /** Whether the last call gave a tensor other dims than it had. */
  readonly wasReshaped: boolean;
  /** It takes the tensors over. */
  set(tensors: NumericTensor[]): void;
  dimsOf(tensor: number): readonly number[];
  commit(): void;
  /** Forgets the calls since the last commit. */
  rollBack(): void;
}

/** It runs the model through the ports that are not state. */
export interface State extends Carried, Callable {
  /** Copies of the tensors, as they were committed. */
  get(): NumericTensor[];
}

/** A model that has state. */
export interface Stateful {
  /** It takes and gives the state like any other input and output. */
  readonly runner: Runner;
  createState(): State;
}

/** Those of a model's inputs or outputs that are not state. */
export const withoutStates = <T>(ports: readonly T[], side: 'input' | 'output', { states = [] }: Signature): T[] =>
  ports.filter((_, i) => !states.some((state) => state[side] === i));

/** The outputs that a `State` gives. Those of a stream may have a state's among them. */
export const shownOutputs = <T>(ports: readonly T[], signature: Signature): T[] =>
  signature.stream?.outputs.map(({ output }) => ports[output]) ?? withoutStates(ports, 'output', signature);

/** `fed` has the model's other inputs, each at its position. */
export const startingDims = ({ shape }: StateLayout, fed: readonly InputTensor[]): number[] =>
  shape.map((extent) =>
    typeof extent === 'number' ? extent : fed[extent.input].dims[extent.axis] * (extent.times ?? 1),
  );

/** The state before the first call. */
export function initialState({ inputs, states = [] }: Signature, fed: readonly InputTensor[]): NumericTensor[] {
  return states.map((state) => {
    const { input, initial } = state;
    const tensor = zeros(inputs[input], startingDims(state, fed));
    const bytes = new Uint8Array(tensor.data.buffer);
    if (initial) for (let i = 0; i < bytes.length; i++) bytes[i] = initial[i % initial.length];
    return tensor;
  });
}

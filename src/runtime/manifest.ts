// All that the runtime knows of a model, as plain JSON.
import type { DType } from '../base/dtype.ts';

export interface PortInfo {
  readonly name: string;
  readonly type: DType;
  /** A number is fixed. A string names a size that may vary, and is `'?'` where it has no name. */
  readonly dims: readonly (number | string)[];
}

export interface PortLayout extends PortInfo {
  /** The header cell that holds its address. An output's dimensions follow that. */
  readonly cell: number;
  /** For an input, the header cell for each dimension that varies, and 0 for the others. */
  readonly sizeCells?: readonly number[];
}

/** All that the runtime knows of a model. It is plain JSON. */
export interface Manifest {
  readonly inputs: readonly PortLayout[];
  readonly outputs: readonly PortLayout[];
  readonly shapesKnown: boolean;
  readonly arenaStart: number;
  readonly messages: readonly string[];
  readonly stream?: StreamLayout;
  /** What the model keeps from one run to the next. */
  readonly kept?: readonly StateLayout[];
}

export interface StreamPort extends PortInfo {
  /** The name of its typed array's class. */
  readonly array: string;
}

export interface StateLayout extends StreamPort {
  readonly output: string;
  /** A pair is a position in `inputs`, and an axis of that input. */
  readonly shape: readonly (number | readonly [input: number, axis: number])[];
  /** The bytes that it starts from, repeated to fill it. */
  readonly initial: readonly number[];
}

export interface InputLayout extends StreamPort {
  /** -1 where it has no time axis. */
  readonly axis: number;
  readonly step: number;
  /** The positions before a step's own that the model sees too. */
  readonly overlap: number;
}

export interface OutputLayout extends StreamPort {
  readonly kind: 'joined' | 'summed' | 'stacked' | 'latest';
  readonly axis: number;
  readonly step: number;
  readonly skip: number;
  readonly tail: number;
  readonly remainders?: readonly number[];
}

export interface StreamLayout {
  readonly stepsPerCall?: number;
  readonly latency: number;
  /** Without the one for the end, which a stream sets for each call and so need not remember. */
  readonly states: readonly StateLayout[];
  readonly end?: { readonly name: string; readonly endless: number };
  /** Those that are not state. */
  readonly inputs: readonly InputLayout[];
  readonly outputs: readonly OutputLayout[];
  /** Whether calls with inputs of one shape give results of one shape, which can then be written in place. */
  readonly steady: boolean;
}

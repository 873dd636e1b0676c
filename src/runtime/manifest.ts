// All that the runtime knows of a model, as plain JSON.
import type { DType } from '../base/dtype.ts';
import type { Callee } from '../base/strings/callee.ts';
import type { StreamPlan, StreamState } from '../ir/stream.ts';
import type { StateCells } from './header.ts';

export interface PortInfo {
  readonly name: string;
  readonly type: DType;
  /** A number is fixed. A string names a size that may vary, and is `'?'` where it has no name. */
  readonly dims: readonly (number | string)[];
}

export interface Port extends PortInfo {
  /** The name of the class that holds its elements. */
  readonly array: string;
}

export interface PortLayout extends Port {
  /** The header cell that holds its address. An output's dimensions follow that. */
  readonly cell: number;
  /** For a port in the state segment, the cell that holds the base of its block, which its address counts from. */
  readonly baseCell?: number;
  /** For an output that only gives the shape of another, whose rank varies: the name of that one. */
  readonly shapeOf?: string;
  /** For an input, the header cell for each dimension that varies, and 0 for the others. */
  readonly sizeCells?: readonly number[];
}

export interface StateLayout extends Omit<StreamState, 'initial' | 'grows'> {
  readonly grows?: true;
  /** The bytes that it starts from, repeated to fill it. Zeros where absent. */
  readonly initial?: readonly number[];
}

/** How a model is called, whatever runs it. */
export interface Signature {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Whether the inputs' shapes alone decide those of the outputs. */
  readonly shapesKnown: boolean;
  /** What each call hands to the next: in a stream, or else in a model that keeps state. */
  readonly states?: readonly StateLayout[];
  readonly stream?: StreamLayout;
}

export interface StreamLayout extends Omit<StreamPlan, 'states' | 'end'> {
  /** The input that tells the graph where the sequence ends. A stream sets it for each call, so it is not among `states`. */
  readonly end?: number;
}

/** An output that is an input with more at the end of one axis. It is made in the input's own memory. */
export interface CacheLayout {
  readonly input: number;
  readonly output: number;
  readonly axis: number;
  /** How long the output will be on that axis. `prepare` writes this. */
  readonly lengthCell: number;
  /** The length that each row has room for. The caller writes this, and the input's address, before each `run`. */
  readonly capacityCell: number;
}

/** The caller keeps the caches in the state segment. It may put any other input there too, and say so in its cell. */
export interface CacheCells {
  readonly caches: readonly CacheLayout[];
  /** How long the state segment is. The caller writes this before `prepare`. */
  readonly segmentBytes: number;
  /** Where that segment starts. */
  readonly start: number;
}

/** An element of 64 bits crosses as two words, and is then a call's only operand. */
export type CallType = 'string' | 'int32' | 'int64' | 'uint64' | 'float64';

export interface CallLayout {
  readonly callee: Callee;
  readonly takes: readonly CallType[];
  /** A call that gives parts takes the index of one too. */
  readonly gives: CallType | 'parts';
}

export interface StringLayout {
  /** The names of the ports whose int32 stand for strings. */
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** Byte strings, in the order of their numbers. */
  readonly constants: readonly string[];
  readonly calls: readonly CallLayout[];
}

export interface Manifest extends Signature {
  /** Present where the model has strings. */
  readonly strings?: StringLayout;
  readonly inputs: readonly PortLayout[];
  readonly outputs: readonly PortLayout[];
  /** Where the header lies in the engine's memory. */
  readonly headerStart: number;
  readonly messages: readonly string[];
  /** Present where the states lie in the state segment. */
  readonly stateCells?: StateCells;
  /** Present where caches lie there instead. */
  readonly cacheCells?: CacheCells;
}

import type { Tensor } from '../base/tensor.ts';
import { asSymbol, type SymbolNamer } from '../dim/index.ts';
import { cloneRegion } from './edit.ts';
import type { Region } from './graph.ts';
import { inferRegion } from './infer.ts';
import type { StreamPlan } from './stream.ts';
import { symbolsIn } from './types.ts';

export interface Port {
  readonly name: string;
  readonly doc?: string;
  /** The names that the source gives an output's dynamic dimensions, for those that inference cannot name. */
  readonly dimNames?: readonly (string | undefined)[];
  /** For an output that has no rank, the one that it has unless a Squeeze meets an open size of 1. */
  readonly usualRank?: number;
  /** The output that this one gives the shape of. That one's elements are then in a row. */
  readonly shapeOf?: string;
  /** The axes of an input that the source leaves open and the user has fixed. */
  readonly fixedAxes?: readonly number[];
  /** Where the source says so, its integers stand for (stored − zero) × scale. */
  readonly quantization?: { readonly scale: number; readonly zero: number };
}

/** An output that is the next call's input, by their positions. A caller need not feed it. */
export interface KeptState {
  readonly input: number;
  readonly output: number;
  readonly initial: Tensor;
}

/** A graph with the names and notes that its users know it by. */
export interface Model {
  readonly graph: Region;
  /** One for each of the graph's parameters. */
  readonly inputs: readonly Port[];
  /** One for each of the graph's results. */
  readonly outputs: readonly Port[];
  readonly source: { readonly file: string; readonly format: string };
  readonly name?: string;
  readonly doc?: string;
  /** Free text that is written out with the model. */
  readonly metadata: ReadonlyMap<string, string>;
  /** What the source keeps from one call to the next, unless the model is a stream. These are its last ports. */
  readonly kept?: readonly KeptState[];
  /** Present where the model takes a chunk at a time. */
  readonly stream?: StreamPlan;
  /** Present where we quantised it, and its file did not come so. */
  readonly quantizedTo?: 'int8' | 'int4' | 'float16';
  /** What an importer leaves for the exporter of its own format. Nothing in between looks inside. */
  readonly carried?: object;
}

/** Passes change a graph in place, so each pipeline starts from a copy. Weights are shared. */
export function cloneModel(model: Model): Model {
  const graph = cloneRegion(model.graph);
  inferRegion(
    graph,
    graph.params.map((param) => param.type),
  );
  return { ...model, graph };
}

/** The ports of a model that are not the state which it keeps. */
export function ownPorts<T>({ kept = [] }: Model, ports: readonly T[]): readonly T[] {
  return ports.slice(0, ports.length - kept.length);
}

/** Numbers the inputs' sizes that have no name, so that a reader can follow them: `?1`, `?2`. */
export function namerFor({ graph }: Model): SymbolNamer {
  const symbols = graph.params.flatMap(({ type }) => symbolsIn(type)).map(asSymbol);
  const unnamed = [...new Set(symbols.flatMap((symbol) => (symbol && symbol.name === undefined ? symbol.key : [])))];
  return ({ name, key }) => name ?? `?${unnamed.indexOf(key) + 1 || ''}`;
}

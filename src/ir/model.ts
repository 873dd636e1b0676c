import { cloneRegion } from './edit.ts';
import type { Region } from './graph.ts';
import { inferRegion } from './infer.ts';

export interface Port {
  readonly name: string;
  readonly doc?: string;
  /** The names that the source gives an output's dynamic dimensions, for those that inference cannot name. */
  readonly dimNames?: readonly (string | undefined)[];
  /** The axes of an input that the source leaves open and the user has fixed. */
  readonly fixedAxes?: readonly number[];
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
  /** The user's promise that masks have no gaps. */
  readonly assumeRightPadded?: boolean;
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

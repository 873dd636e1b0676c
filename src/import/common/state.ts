// What a source model keeps from one call to the next: stateful layers, and variables that it assigns.
import type { Tensor } from '../../base/tensor.ts';
import { Builder } from '../../ir/builder.ts';
import { replaceUses, setResults } from '../../ir/edit.ts';
import type { Region, Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Model } from '../../ir/model.ts';
import { liveValues } from '../../ops/control/liveness.ts';
import { withKeptState } from '../../passes/streaming/state-ports.ts';

export interface State {
  readonly name: string;
  readonly initial: Tensor;
  /** What it holds when a call begins. */
  readonly read: Value;
  /** What it holds when the call ends, in the top region. The importer sets it. */
  final: Value;
}

const changes = ({ read, final }: State): boolean => final !== read;

/** The states that change, and that a later call can tell from their first values. A seed that nothing draws from cannot. */
function observable(graph: Region, states: readonly State[]): State[] {
  const carried = states.map(({ read, final }) => ({ param: read, result: final }));
  const live = liveValues(graph, graph.results, carried);
  return states.filter((state) => changes(state) && live.has(state.read));
}

/** Puts the observable states after the model's own inputs and outputs. The others are constants after all. */
export function exposeStates(model: Model, states: readonly State[], legacyState = false): Model {
  if (states.length === 0) return model;
  const { graph } = model;
  const kept = legacyState ? states.filter(changes) : observable(graph, states);
  const reads = new Set(states.map(({ read }) => read));
  graph.params = [...graph.params.filter((param) => !reads.has(param)), ...kept.map(({ read }) => read)];
  setResults(graph, [...graph.results, ...kept.map(({ final }) => final)]);
  for (const { name, initial, read } of states.filter((state) => !kept.includes(state)))
    replaceUses(read, new Builder(graph.first).constant(initial, name));
  inferRegion(
    graph,
    graph.params.map(({ type }) => type),
  );
  return withKeptState(
    model,
    kept.map(({ name, initial }) => ({ doc: name, initial })),
  );
}

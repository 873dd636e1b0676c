import { isDefined } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { type Primitive, readComposite } from '../../codec/cntk/composite.ts';
import { erased } from '../../ir/types.ts';
import type { Importer } from '../common/importer.ts';
import type { NamedEdge } from '../common/ports.ts';
import type { ImportSession } from '../common/session.ts';
import { orMark } from '../common/values.ts';
import { components } from './components.ts';
import { runCycle } from './cycles.ts';
import { Graph } from './graph.ts';
import { declareInputs, type InputSpec, specOf } from './inputs.ts';
import { padded } from './operand.ts';
import { argumentsAmong, chooseOutputs, findEdge } from './ports.ts';
import { Scope } from './scope.ts';

/** Imports all that the outputs need. `given` are the inputs that the user named, which come first. */
function build(
  graph: Graph,
  session: ImportSession,
  given: readonly InputSpec[],
  outputs: readonly NamedEdge<string>[],
) {
  const scope = new Scope(graph, session);
  const results = outputs.map(({ edge }) => edge);
  const needed = graph.upstreamOf(results);
  const others = argumentsAmong(graph, needed).filter(({ edge }) => !given.some((spec) => spec.edge === edge));
  for (const edge of needed) {
    const { value, name } = graph.composite.variables.get(edge) ?? {};
    if (value) scope.values.set(edge, { value: session.b.constant(value, name || edge), dynamic: 0 });
  }
  const { lengths } = session.options;
  if (lengths === '' || [...given, ...others, ...outputs].some(({ name }) => name === lengths))
    fail('usage', `the lengths need a name of their own, which '${lengths}' is not`);
  declareInputs(scope, [...given, ...others.map((port) => specOf(graph, port))]);

  const producersOf = (edges: readonly string[]) => edges.map((edge) => graph.producerOf(edge)).filter(isDefined);
  const dependenciesOf = (node: Primitive) => producersOf(graph.inputsOf(node));
  const groups = components(producersOf(results), dependenciesOf);
  const shared = new Set(results);
  for (const members of groups) {
    const inside = new Set<Primitive | undefined>(members);
    for (const edge of members.flatMap((node) => graph.inputsOf(node)))
      if (!inside.has(graph.producerOf(edge))) shared.add(edge);
  }
  for (const members of groups) {
    const [node] = members;
    const wanted = members.flatMap((member) => graph.outputsOf(member)).filter((edge) => shared.has(edge));
    if (members.length > 1 || dependenciesOf(node).includes(node)) runCycle(scope, members, wanted);
    else scope.run(node);
  }
  const resultAt = (edge: string) => orMark(() => padded(session.b, scope.values.get(edge)));
  const model = session.finish(() => outputs.map(({ name, edge }) => ({ name, value: resultAt(edge) })), {
    name: graph.composite.name || undefined,
  });
  return { model, scope };
}

/** The file has no type for an inner edge, so it takes importing what lies before it to find one. */
function specAt(graph: Graph, port: NamedEdge<string>, session: ImportSession): InputSpec {
  if (!graph.producerOf(port.edge)) return specOf(graph, port);
  const { scope } = build(graph, session.trial({}), [], [port]);
  const { value, dynamic } = scope.values.get(port.edge);
  return { ...port, type: erased(value.tensor), dynamic };
}

export const importCntk: Importer = async (files, session) => {
  const graph = new Graph(readComposite(files.file ?? fail('io', 'a CNTK model is one file, and this is none')));
  const given = (session.options.inputs ?? []).map((name) => specAt(graph, findEdge(graph, name), session));
  for (const { edge } of given) graph.cutAt(edge);
  return build(graph, session, given, chooseOutputs(graph, session)).model;
};

// The assertions of a graph that are not checked.
import { groupBy } from '../../base/arrays.ts';
import { reachable } from '../../base/traversal.ts';
import type { ImportSession } from '../common/session.ts';
import { isPlaceholder } from './declared-types.ts';
import { readsOutside } from './discovery.ts';
import { type Graph, keyOf, makeNode, nodeAt, type Ref } from './graph.ts';
import { changesResource, isAssertion } from './plan.ts';

/** An assertion about data that the outputs do not need lies outside the cut, and adds no input to the model. */
export function dropAssertionsOutside(graph: Graph, feeds: readonly Ref[], results: readonly Ref[]): void {
  if (![...graph.values()].some(isAssertion)) return;
  const fed = new Set(feeds.map(keyOf));
  const unfed = (refs: readonly Ref[]) => refs.filter((ref) => !fed.has(keyOf(ref))).map((ref) => ref.node);
  const sources = (name: string) => unfed(nodeAt(graph, name).inputs);
  const reached = reachable(unfed(results), (name) => [...sources(name), ...nodeAt(graph, name).controls]);
  const nodes = [...reached].map((name) => nodeAt(graph, name));
  const assignments = nodes.filter((node) => !node.bodies && changesResource(node)).map(({ name }) => name);
  const needed = reachable([...unfed(results), ...assignments], sources);
  const unneeded = nodes.filter((node) => !needed.has(node.name) && (isPlaceholder(node) || readsOutside(node)));
  if (unneeded.length === 0) return;
  const users = groupBy(
    nodes.flatMap(({ name }) => sources(name).map((source) => ({ source, name }))),
    ({ source }) => source,
  );
  const outside = reachable(
    unneeded.map(({ name }) => name),
    (source) => users.get(source)?.map(({ name }) => name) ?? [],
  );
  for (const { name, inputs, controls } of nodes.filter((node) => isAssertion(node) && outside.has(node.name)))
    graph.set(name, makeNode(name, 'Identity', inputs.slice(0, 1), { controls }));
}

/** For obstacles that only assertions have met: the user may accept that those go unchecked. */
export function reportUncheckedAssertions(session: ImportSession): void {
  for (const { node = { name: '', op: 'Assert' }, reason } of session.obstacles.splice(0)) {
    const message = `an assertion that needs it cannot be checked, since ${reason}`;
    session.node(node, session.b, () => session.notify('unchecked-assertion', message));
  }
}

// Finds where a graph takes in data of its own accord, through queues, readers and decoders.
import { reachable } from '../../base/traversal.ts';
import { type Body, type Graph, keyOf, nodeAt, producers, type Ref, type TfNode } from './graph.ts';
import { outline, plan } from './plan.ts';

export const READS_OUTSIDE = /^(Decode|Parse|ReadFile|Reader|QueueDequeue|IteratorGetNext|StringToNumber|StringToHash)/;

/** The results of queues and iterators. Those inside a loop or a branch are left out: one input cannot stand for them. */
export function dequeuedEdges(graph: Graph): Ref[] {
  return [...graph.values()].flatMap((node) => {
    const isDirect = /Queue|Iterator/.test(graph.get(producers(node)[0])?.op ?? '');
    if (!isDirect || !/^(QueueDequeue|IteratorGetNext(Sync)?$)/.test(node.op)) return [];
    const types = node.attrs.get('component_types') ?? node.attrs.get('output_types');
    return types?.list?.type.map((_, index) => ({ node: node.name, index })) ?? [];
  });
}

export const readsOutside = (node: TfNode): boolean =>
  READS_OUTSIDE.test(node.op) || Boolean(node.bodies?.().some((body) => outline(body).nodes.some(readsOutside)));

/** The edges just past a body's decoders, parsers and queues: feeding them leaves those out. */
export function cutPastDecoding(body: Body): string[] {
  const steps = plan(body, body.results.keys()).steps();
  const decoding = new Set<string>();
  for (const { node } of steps) {
    const handsOn =
      /^(Identity$|TensorArray|TensorList)/.test(node.op) && producers(node).some((name) => decoding.has(name));
    if (handsOn || readsOutside(node)) decoding.add(node.name);
  }
  const before = (name: string) => producers(nodeAt(body.graph, name));
  const earlier = reachable([...decoding].flatMap(before), before);
  const last = steps.filter(({ node }) => decoding.has(node.name) && !earlier.has(node.name));
  // A function that decodes computes much else too, and has no edge to cut inside it.
  if (last.some(({ node }) => node.bodies)) return [];
  return last.flatMap(({ node, results }) =>
    [...results].sort((a, b) => a - b).map((index) => keyOf({ node: node.name, index })),
  );
}

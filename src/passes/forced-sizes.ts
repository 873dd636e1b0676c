import type { Dim } from '../dim/index.ts';
import type { Region } from '../ir/graph.ts';

/** The sizes that a graph's guards allow only one value for. */
export function forcedSizes(graph: Region): Map<Dim, number> {
  const sizes = new Map<Dim, number>();
  for (const { relation, left, right } of graph.nodes().flatMap(({ guards }) => guards)) {
    if (relation !== 'equal') continue;
    if (typeof right === 'number') sizes.set(left, right);
    else if (typeof left === 'number') sizes.set(right, left);
  }
  return sizes;
}

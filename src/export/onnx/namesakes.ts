// Axes of the inputs that share a name. Runtimes do not check that they are equal, so a file must not rest on that.

import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Region } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import type { Guard } from '../../ir/op.ts';
import type { AssumingModel } from '../../passes/assumptions.ts';
import type { Pass } from '../../rewrite/rewriter.ts';

function renameInputSizes(graph: Region, rename: (size: Dim) => Dim): void {
  inferRegion(
    graph,
    graph.params.map(({ type }) => (type.kind === 'tensor' ? { ...type, shape: type.shape?.map(rename) } : type)),
  );
}

const nameOf = (size: Dim): string | undefined => dim.asSymbol(size)?.name;

/** The two sizes of one name that a guard requires to be equal. */
function equatedBy({ relation, left, right }: Guard): readonly Dim[] | undefined {
  const difference = dim.sub(left, right);
  const pair = dim.symbolsOf(difference);
  if (relation !== 'equal' || pair.length !== 2 || !nameOf(pair[0]) || nameOf(pair[0]) !== nameOf(pair[1]))
    return undefined;
  return [dim.sub(pair[0], pair[1]), dim.sub(pair[1], pair[0])].includes(difference) ? pair : undefined;
}

/** Gives each axis a size of its own, but for those that the model itself fails on where they differ. */
export const separateNamesakes =
  ({ stream, assumeRightPadded, givenSizeNames = [] }: AssumingModel): Pass =>
  (graph) => {
    // A stream's states take their sizes from its inputs, and a mask that gives lengths has the sizes of its data.
    if (stream || assumeRightPadded) return;
    const seen = new Set<Dim>();
    let count = 0;
    renameInputSizes(graph, (size) => {
      const name = nameOf(size);
      const isRepeated = name !== undefined && seen.has(size) && !givenSizeNames.includes(name);
      seen.add(size);
      return isRepeated ? dim.namesake(name, ++count) : size;
    });
    while (count > 0) {
      const merged = new Map<Dim, Dim>();
      const rootOf = (size: Dim): Dim => (merged.has(size) ? rootOf(merged.get(size) ?? size) : size);
      for (const guard of graph.nodes().flatMap(({ guards }) => guards)) {
        const [kept, dropped] = equatedBy(guard)?.map(rootOf) ?? [];
        if (kept !== dropped) merged.set(dropped, kept);
      }
      if (merged.size === 0) return;
      renameInputSizes(graph, rootOf);
      count -= merged.size;
    }
  };

/** For the shapes that the file declares, once no rule is left to run. */
export const joinNamesakes: Pass = (graph) =>
  renameInputSizes(graph, (size) => {
    const name = nameOf(size);
    return name === undefined ? size : dim.named(name);
  });

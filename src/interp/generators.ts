import { getOrInsert } from '../base/arrays.ts';
import { type Stream, seededStream } from '../base/random.ts';
import type { Node } from '../ir/graph.ts';

/** The random generators of a run, or of several runs that go on from one another. */
export class Generators {
  readonly #bySource = new Map<object, Map<number, Stream>>();

  /** A node is known by its source, which its copies and its decomposition share. */
  of(node: Node, seed: number | undefined): Stream {
    if (seed === undefined) return Math.random;
    const bySeed = getOrInsert(this.#bySource, node.sources[0] ?? node, () => new Map<number, Stream>());
    return getOrInsert(bySeed, seed, () => seededStream(seed));
  }
}

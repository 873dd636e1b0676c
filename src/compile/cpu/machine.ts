/** The sums that a matrix product keeps in registers: some rows, and some vectors in each. */
export interface Tile {
  readonly rows: number;
  readonly vectors: number;
}

/** All that scheduling knows of a target. */
export interface Machine {
  /** The 32-bit lanes of a vector. */
  readonly lanes: number;
  /** Whether it can load and store the first lanes alone, at a stride, or as narrow integers, and swap lanes. */
  readonly partialVectors: boolean;
  /** Whether it can be told to bring memory into its cache. */
  readonly prefetches: boolean;
  /** How many threads may share a kernel. */
  readonly threads: number;
  /** A product takes the one that suits its shape. */
  readonly tiles: readonly Tile[];
  /** The most vectors that each row of a lower tile has registers for. */
  vectorsFor(rows: number): number;
}

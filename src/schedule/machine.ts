/** All that scheduling knows of a target. */
export interface Machine {
  /** The 32-bit lanes of a vector. */
  readonly lanes: number;
  /** How many threads may share a kernel. */
  readonly threads: number;
  /** The register tile of a matrix product: its rows, and its vectors in each. */
  readonly tile: { readonly rows: number; readonly vectors: number };
  /** The most vectors that each row of a lower tile has registers for. */
  vectorsFor(rows: number): number;
}

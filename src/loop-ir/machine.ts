/** The sums that a matrix product keeps in registers: some rows, and some vectors in each. */
export interface Tile {
  readonly rows: number;
  readonly vectors: number;
}

export const MAX_THREADS = 64;

/** `auto` is as many as the host has cores, which is known only on loading. */
export type ThreadCount = number | 'auto';

/** All that the compiler knows of what will run its code. */
export interface Machine {
  /** The 32-bit lanes of a vector. */
  readonly lanes: number;
  /** It can load and store the first lanes of a vector alone: `Access.active`. */
  readonly maskedAccess: boolean;
  /** It can gather and scatter lanes that lie at even steps: `Access.stride`. */
  readonly stridedAccess: boolean;
  /** It can look up each lane in a table of 256 bytes: a load whose `offset` is a vector. */
  readonly byteTables?: boolean;
  /** It has the primitive `swap`. */
  readonly laneSwaps: boolean;
  /** It can be told to bring memory into its cache. */
  readonly prefetches: boolean;
  /** It is a GPU, whose kernels run on workgroups. The sizes of caches and tiles below are for processors. */
  readonly workgroups?: boolean;
  /** How many threads may share a kernel. */
  readonly threads: ThreadCount;
  /** The size of the largest cache that a core has to itself. */
  readonly cacheBytes: number;
  /** Up to this many bytes of float32, a model's weights are read faster than they are decoded. */
  readonly floatWeightBytes: number;
  /** A product takes the one that suits its shape. */
  readonly tiles: readonly Tile[];
  /** The same for products of bytes, which need more registers where they are widened first. */
  readonly byteTiles: readonly Tile[];
  /** The bytes that its dot product multiplies signed weights by. */
  readonly byteActivations: 'uint8' | 'int8';
  /** Its `dotBfloat16` is faster than two multiply-adds of float32. */
  readonly bfloat16Dots?: boolean;
  /** The most vectors that each row of a lower tile has registers for. */
  vectorsFor(rows: number): number;
}

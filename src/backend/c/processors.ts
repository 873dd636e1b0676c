// The kinds of processor that C is laid out for. Each form builds and runs anywhere, and is fastest on its own kind.
import type { Machine, Tile } from '../../loop-ir/machine.ts';

type Tiles = [rows: number, vectors: number][];

const tilesOf = (sizes: Tiles): Tile[] => sizes.map(([rows, vectors]) => ({ rows, vectors }));

/** A low tile has a register for each sum, one for each row's factor, and one for the vector that goes by. */
const machine = (lanes: number, registers: number, tiles: Tiles, byteTiles = tiles): Machine => ({
  lanes,
  maskedAccess: lanes > 1,
  stridedAccess: lanes > 1,
  laneSwaps: lanes > 1,
  byteTables: lanes > 1,
  prefetches: lanes > 1,
  threads: 1,
  cacheBytes: lanes > 8 ? 2 ** 20 : 2 ** 19,
  floatWeightBytes: lanes > 4 ? 2 ** 20 : 2 ** 22,
  tiles: tilesOf(tiles),
  byteTiles: tilesOf(byteTiles),
  byteActivations: 'uint8',
  vectorsFor: (rows) => Math.min(Math.floor((registers - 1 - rows) / rows), 12),
});

// biome-ignore format: a table
export const PROCESSORS = {
  generic: machine(4, 16, [[4, 2], [8, 1]]),
  scalar: { ...machine(1, 10, [[2, 4]], [[2, 2]]), byteActivations: 'int8' },
  neon: { ...machine(4, 32, [[6, 4], [8, 3], [8, 2], [8, 1]]), byteActivations: 'int8' },
  avx2: machine(8, 16, [[6, 2], [4, 3], [8, 1]], [[4, 2], [8, 1]]),
  avx512: machine(16, 32, [[6, 4], [8, 3], [8, 2], [8, 1]]),
} satisfies Record<string, Machine>;

export type Processor = keyof typeof PROCESSORS;

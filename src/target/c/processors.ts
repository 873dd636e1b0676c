// The kinds of processor that C is laid out for. Each form builds and runs anywhere, and is fastest on its own kind.
import type { Machine } from '../../schedule/machine.ts';

/** Each sum has a register. So has each vector of one step, and the factor that it is multiplied by. */
const machine = (lanes: number, registers: number, tile: Machine['tile']): Machine => ({
  lanes,
  threads: 1,
  tile,
  vectorsFor: (rows) => Math.min(Math.floor((registers - 1) / (rows + 1)), 8),
});

export const PROCESSORS = {
  generic: machine(4, 16, { rows: 4, vectors: 2 }),
  scalar: machine(1, 16, { rows: 2, vectors: 4 }),
  neon: machine(4, 32, { rows: 4, vectors: 4 }),
  avx2: machine(8, 16, { rows: 6, vectors: 2 }),
  avx512: machine(16, 32, { rows: 6, vectors: 4 }),
} satisfies Record<string, Machine>;

export type Processor = keyof typeof PROCESSORS;

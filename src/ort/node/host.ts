import { availableParallelism } from 'node:os';
import { openPathOrSource } from '../../node/load.ts';
import type { Host } from '../platform.ts';
import { holdFile } from './hold.ts';
import { folderStorage } from './storage.ts';

const cores = availableParallelism();

export const nodeHost: Host = {
  open: openPathOrSource,
  hold: holdFile,
  openStorage: async () => folderStorage(),
  // Beyond that, these models wait for memory.
  threads: { most: cores, usual: Math.min(cores, 8) },
};

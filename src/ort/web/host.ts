import { openSource } from '../../pipelines/read/sources.ts';
import { hostCores } from '../../runtime/load/cores.ts';
import { holdCopy } from '../files.ts';
import type { Host } from '../platform.ts';
import { browserStorage } from './storage.ts';

export const webHost: Host = {
  open: openSource,
  hold: holdCopy,
  openStorage: browserStorage,
  cores: globalThis.crossOriginIsolated ? hostCores() : 1,
};

import { openSource } from '../../pipelines/read/sources.ts';
import { hostCores } from '../../runtime/load/cores.ts';
import { requestDevice } from '../../runtime/webgpu/device.ts';
import { holdBytes } from '../in-memory.ts';
import type { Host } from '../platform.ts';
import { browserStorage } from './storage.ts';

export const webHost: Host = {
  open: openSource,
  hold: holdBytes,
  openStorage: browserStorage,
  requestDevice: () => requestDevice(),
  cores: globalThis.crossOriginIsolated ? hostCores() : 1,
};

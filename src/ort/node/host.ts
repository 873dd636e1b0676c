import { openPathOrSource } from '../../node/load.ts';
import { sharedDevice } from '../../node/webgpu.ts';
import { hostCores } from '../../runtime/load/cores.ts';
import type { Host } from '../platform.ts';
import { holdFile } from './hold.ts';
import { folderStorage } from './storage.ts';

export const nodeHost: Host = {
  open: openPathOrSource,
  hold: holdFile,
  openStorage: async () => folderStorage(),
  requestDevice: sharedDevice,
  cores: hostCores(),
};

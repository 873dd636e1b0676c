// Native code.
import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { pathForAddon } from '../../node/addon-cache.ts';
import { startAddon } from '../../runtime/load/addon.ts';
import type { Target } from '../platform.ts';

/** What decides the processor's level. Asking the C compiler is slow, and a machine with a full cache needs none. */
function processorFeatures(): string | undefined {
  if (process.platform !== 'linux') return cpus()[0]?.model;
  return /^(flags|features)\s*:.*/im.exec(readFileSync('/proc/cpuinfo', 'latin1'))?.[0];
}

/** Its code is the name of the addon's export. */
export const nativeTarget: Target<string> = {
  identity: () => ['native', process.platform, process.arch, processorFeatures(), process.env.CC, process.env.CFLAGS],
  // The cores are counted on loading, so a cache that one machine has filled serves a larger one.
  usualThreads: () => 'auto',
  compilerFor: async (source) => (await import('../compiler/native.ts')).nativeCompiler(source),
  start: async (entry, binary, fill) => startAddon({ path: await pathForAddon(binary), entry }, fill),
};

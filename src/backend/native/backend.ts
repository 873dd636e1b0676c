import type { ThreadCount } from '../../loop-ir/machine.ts';
import { type Backend, processorAccepts } from '../backend.ts';
import { PROCESSORS } from '../c/processors.ts';
import { buildNative, type NativeSource } from './build.ts';
import { nativeFiles } from './files.ts';
import type { Level } from './levels.ts';

/** Runs a C compiler, which only Node can do. */
type BuildAddon = (source: string) => Promise<{ readonly bytes: Uint8Array; readonly entry: string }>;

export const nativeBackend = (level: Level, threads: ThreadCount, buildAddon: BuildAddon): Backend<NativeSource> => ({
  machine: { ...PROCESSORS[level.processor], threads, bfloat16Dots: level.bfloat16Dots },
  accepts: processorAccepts,
  hasStateSegment: true,
  emit: (program, model) => buildNative(program, model, level),
  async files(native) {
    const { bytes, entry } = await buildAddon(native.source);
    return nativeFiles(native, bytes, entry);
  },
});

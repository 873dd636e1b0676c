import { joinWeights } from '../../compile/memory/plan.ts';
import { scheduleProgram } from '../../compile/program.ts';
import type { Model } from '../../ir/model.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { emitC } from '../c/emit.ts';
import { PROCESSORS } from '../c/processors.ts';
import { manifestOf } from '../module/manifest.ts';
import { addonSource } from './addon.ts';
import type { Level } from './levels.ts';

export interface NativeSource {
  /** The addon's C. It is built with ENTRY defined as a string: the name of its export. */
  readonly source: string;
  readonly weights: Uint8Array<ArrayBuffer>;
  readonly manifest: Manifest;
}

/** For a model that holds only primitives. */
export function buildNative(model: Model, level: Level, threads: number): NativeSource {
  const machine = { ...PROCESSORS[level.processor], threads };
  const program = scheduleProgram(model.graph, machine);
  const code = emitC(program, machine.lanes);
  return {
    source: addonSource(code, { level, threads, weightBytes: program.weights.bytes, headerBytes: program.headerBytes }),
    weights: joinWeights(program.weights),
    manifest: manifestOf(model, program, { arenaStart: 0, messages: code.messages }),
  };
}

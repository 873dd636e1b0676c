import type { WeightLayout } from '../../compile/memory/plan.ts';
import { callsRuntime, mostThreads, type Program } from '../../compile/program.ts';
import type { Model } from '../../ir/model.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import { emitC } from '../c/emit.ts';
import { manifestOf } from '../module/manifest.ts';
import { addonSource } from './addon.ts';
import type { Level } from './levels.ts';
import { definerInLots } from './units.ts';

export interface NativeSource {
  /** The addon's C. It is built with ENTRY defined as a string: the name of its export. */
  readonly source: string;
  readonly weights: WeightLayout;
  readonly manifest: Manifest;
}

export function buildNative(program: Program, model: Model, level: Level): NativeSource {
  const { weights, headerBytes, threadsCell } = program;
  const threads = mostThreads(program);
  const code = emitC(program, definerInLots());
  return {
    source: addonSource(code, {
      level,
      threads,
      threadsCell,
      inputs: program.inputs.length,
      weightBytes: weights.bytes,
      headerBytes,
      callsRuntime: callsRuntime(program),
    }),
    weights,
    manifest: manifestOf(model, program, { headerStart: 0, messages: code.messages }),
  };
}

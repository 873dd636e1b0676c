import type { Model } from '../../ir/model.ts';
import type { WeightLayout } from '../../schedule/plan.ts';
import { scheduleProgram } from '../../schedule/program.ts';
import { manifestOf } from '../module/manifest.ts';
import type { Manifest } from '../module/runtime.ts';
import { emitWasm, WASM_MACHINE } from './emit.ts';

export interface CompiledWasm {
  readonly wasm: Uint8Array<ArrayBuffer>;
  readonly weights: Uint8Array<ArrayBuffer>;
  readonly manifest: Manifest;
}

function joinWeights({ tensors, bytes }: WeightLayout): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(bytes);
  for (const { offset, tensor } of tensors) joined.set(tensor.bytes(), offset);
  return joined;
}

/** For a model that holds only primitives. */
export function buildWasm(model: Model): CompiledWasm {
  const program = scheduleProgram(model.graph, WASM_MACHINE);
  const build = emitWasm(program);
  return { wasm: build.wasm, weights: joinWeights(program.weights), manifest: manifestOf(model, program, build) };
}

import { LANES } from '../../compile/gpu/workgroup.ts';
import type { WeightLayout } from '../../compile/memory/plan.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import type { Plan } from '../../runtime/webgpu/plan.ts';
import { type Emitter, processorAccepts } from '../backend.ts';
import { manifestOf } from '../module/manifest.ts';
import { planOf } from './host.ts';

const WEBGPU_MACHINE: Machine = {
  workgroups: true,
  lanes: LANES,
  threads: 1,
  maskedAccess: false,
  stridedAccess: false,
  laneSwaps: false,
  prefetches: false,
  byteActivations: 'int8',
  cacheBytes: 0,
  floatWeightBytes: 0,
  tiles: [],
  byteTiles: [],
  vectorsFor: () => 0,
};

export interface CompiledWebGpu {
  readonly manifest: Manifest;
  readonly plan: Plan;
  readonly weights: WeightLayout;
}

/** Its tensors lie as a processor's do, so it holds the same types. */
export const webGpuEmitter: Emitter<CompiledWebGpu> = {
  machine: WEBGPU_MACHINE,
  accepts: processorAccepts,
  hasStateSegment: false,
  emit(program, model) {
    const { plan, messages } = planOf(program);
    return { manifest: manifestOf(model, program, { headerStart: 0, messages }), plan, weights: program.weights };
  },
};

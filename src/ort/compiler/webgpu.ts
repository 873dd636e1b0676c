import { webGpuEmitter } from '../../backend/webgpu/backend.ts';
import type { Model } from '../../ir/model.ts';
import { build } from '../../pipelines/compile.ts';

/** Its code is the plan, which holds the shaders, so it has no binary. */
export function emitForGpu(model: Model) {
  const { manifest, plan, weights } = build(model, webGpuEmitter, { target: 'webgpu' });
  return { manifest, code: plan, binary: new Uint8Array(), weights };
}

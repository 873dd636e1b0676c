// WebGPU as an engine to time. A call includes copying the inputs to the device and the outputs back.
import { webGpuEmitter } from '../../backend/webgpu/backend.ts';
import { webGpuFiles } from '../../backend/webgpu/files.ts';
import { build } from '../../pipelines/compile.ts';
import { startOnGpu } from '../../pipelines/webgpu.ts';
import { gpuRunner } from '../../runtime/webgpu/model.ts';
import type { BenchEngine } from './engines.ts';

export const webGpuEngine = (deviceFor: () => Promise<GPUDevice>): BenchEngine => ({
  name: 'webgpu',
  async build(model, options) {
    const compiled = build(model, webGpuEmitter, { ...options, target: 'webgpu' });
    return {
      files: () => webGpuFiles(compiled),
      async start(feeds) {
        const runner = gpuRunner(await startOnGpu(compiled, await deviceFor()));
        return { call: () => runner.run(feeds), isAsync: true, dispose: runner.dispose };
      },
    };
  },
});

// Compiling for WebGPU, whose models are run asynchronously.
import type { CompiledWebGpu } from '../backend/webgpu/backend.ts';
import { weightWriter } from '../compile/memory/plan.ts';
import { COLLECTORS } from '../runtime/stream/collectors.ts';
import { type GpuInstance, gpuRunner, startPlan } from '../runtime/webgpu/model.ts';
import { keepStateOnDevice } from '../runtime/webgpu/state.ts';
import { withGpuStreams } from '../runtime/webgpu/stream.ts';
import type { GpuRunner, GpuStream } from '../runtime/webgpu/types.ts';
import type { CompileOptions } from './compile.ts';
import type { RunOptions } from './options.ts';
import { noStream } from './run-stream.ts';

export interface GpuOptions extends Pick<CompileOptions, 'precision'>, RunOptions {
  readonly target: 'webgpu';
  /** By default one is requested. */
  readonly device?: GPUDevice;
}

export interface GpuModel extends GpuRunner {
  /** For a model that was loaded as a stream. Each stream has its own state, and all share the weights. */
  createStream(): GpuStream;
}

export const startOnGpu = async (
  { manifest, plan, weights }: CompiledWebGpu,
  device: GPUDevice,
): Promise<GpuInstance> => startPlan(manifest, plan, device, weightWriter(weights));

export function createGpuModel(started: GpuInstance): GpuModel {
  const { states, stream } = started.instance.manifest;
  if (stream) return withGpuStreams(started, COLLECTORS);
  return { createStream: noStream, ...(states ? keepStateOnDevice(started) : gpuRunner(started)) };
}

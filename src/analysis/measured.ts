// Compiling as users call it, which also tells them what the options that round have done.

import type { Backend, Emitter } from '../backend/backend.ts';
import { cBackend } from '../backend/c/backend.ts';
import type { ModuleFiles } from '../backend/module/script.ts';
import { wasmBackend, wasmEmitter } from '../backend/wasm/backend.ts';
import { webGpuEmitter } from '../backend/webgpu/backend.ts';
import { webGpuFiles } from '../backend/webgpu/files.ts';
import { Notices } from '../base/notices.ts';
import type { Model } from '../ir/model.ts';
import { build, type CompiledModel, compiledModel, requireWasm, wasmStarter } from '../pipelines/compile.ts';
import { withShapeOutputs } from '../pipelines/open-ranks.ts';
import { withLikeliestRanks } from '../pipelines/ranks.ts';
import { createGpuModel, type GpuModel, type GpuOptions, startOnGpu } from '../pipelines/webgpu.ts';
import type { Engine } from '../runtime/instance.ts';
import type { Manifest } from '../runtime/manifest.ts';
import { createRunner } from '../runtime/model.ts';
import { requestDevice } from '../runtime/webgpu/device.ts';
import { type MeasuringOptions, reportPrecision } from './precision-error.ts';
import { type ModuleOptions, storageReporter } from './storage-error.ts';

interface Runnable {
  readonly manifest: Manifest;
}

type Start<Build> = (built: Build) => Promise<Engine>;

async function buildMeasured<Build>(
  source: Model,
  backend: Emitter<Build>,
  options: MeasuringOptions,
  start?: Start<Build & Runnable>,
): Promise<Build> {
  const model = withLikeliestRanks(source, new Notices(options).notify);
  // Only the runtime that has a state segment puts an output and its shape together again.
  const built = build(backend.hasStateSegment ? withShapeOutputs(model) : model, backend, options) as Build & Runnable;
  await reportPrecision(model, options, start && (async () => createRunner(built.manifest, await start(built))));
  return built;
}

export async function compileOn<Build extends Runnable>(
  model: Model,
  backend: Emitter<Build>,
  options: MeasuringOptions,
  start: Start<Build>,
): Promise<CompiledModel> {
  const built = await buildMeasured(model, backend, options, start);
  return compiledModel(built.manifest, await start(built));
}

export const filesOn = async <Build>(
  model: Model,
  backend: Backend<Build>,
  options: MeasuringOptions,
  start?: Start<Build & Runnable>,
): Promise<ModuleFiles> => backend.files(await buildMeasured(model, backend, options, start));

/** Compiles a model to WebAssembly, ready to run. */
export async function compile(model: Model, options: MeasuringOptions = {}): Promise<CompiledModel> {
  requireWasm(options);
  return compileOn(model, wasmEmitter(options), options, wasmStarter(options));
}

/** Compiles a model for WebGPU, and starts it on the device that `deviceFor` gives, unless the options have one. */
export async function compileForGpu(
  model: Model,
  options: MeasuringOptions & Pick<GpuOptions, 'device'>,
  deviceFor = requestDevice,
): Promise<GpuModel> {
  const built = await buildMeasured(model, webGpuEmitter, options);
  return createGpuModel(await startOnGpu(built, options.device ?? (await deviceFor())));
}

/** The files of a standalone module, or of a C library, by name. */
export async function toModule(model: Model, options: ModuleOptions = {}): Promise<ModuleFiles> {
  if (options.target === 'c') return filesOn(model, cBackend(options), options);
  if (options.target === 'webgpu') return filesOn(model, { ...webGpuEmitter, files: webGpuFiles }, options);
  requireWasm(options);
  return filesOn(model, wasmBackend(options, storageReporter(model, options)), options, wasmStarter(options));
}

// Compiling in Node, where the target may be native code.

import * as anywhere from '../analysis/measured.ts';
import type { MeasuringOptions } from '../analysis/precision-error.ts';
import type { ModuleOptions } from '../analysis/storage-error.ts';
import type { ModuleFiles } from '../backend/module/script.ts';
import { nativeBackend } from '../backend/native/backend.ts';
import type { NativeSource } from '../backend/native/build.ts';
import { Notices } from '../base/notices.ts';
import { weightWriter } from '../compile/memory/plan.ts';
import type { Model } from '../ir/model.ts';
import type { BuildOptions, CompiledModel } from '../pipelines/compile.ts';
import type { GpuModel, GpuOptions } from '../pipelines/webgpu.ts';
import { engineOfAddon } from '../runtime/load/addon.ts';
import { buildAddon } from './addon-cache.ts';
import { readFile } from './read.ts';
import { findToolchain } from './toolchain.ts';
import { sharedDevice } from './webgpu.ts';

/** `isShipped` is for an addon that may go to another machine. */
export async function findNativeBackend(options: BuildOptions, isShipped: boolean) {
  const toolchain = await findToolchain(options.cpu);
  const { level, chosenBy } = toolchain;
  if (isShipped || chosenBy === 'CFLAGS')
    new Notices(options).notify('level-chosen', `native code is built for ${level.name}, the level of ${chosenBy}`);
  const addonOf = (source: string) => buildAddon(source, toolchain, options.signal);
  const backend = nativeBackend(level, options.threads ?? 1, async (source) => {
    const { path, entry } = await addonOf(source);
    return { bytes: readFile(path), entry };
  });
  const start = async ({ source, weights }: NativeSource) =>
    engineOfAddon(await addonOf(source), weightWriter(weights));
  return { backend, addonOf, start };
}

/** Compiles a model to WebAssembly or to native code, ready to run. */
export async function compile(model: Model, options: MeasuringOptions = {}): Promise<CompiledModel> {
  if (options.target !== 'native') return anywhere.compile(model, options);
  const { backend, start } = await findNativeBackend(options, false);
  return anywhere.compileOn(model, backend, options, start);
}

const compileForGpu = (model: Model, options: MeasuringOptions & Pick<GpuOptions, 'device'>): Promise<GpuModel> =>
  anywhere.compileForGpu(model, options, sharedDevice);

/** For any target that can be run. Await what its calls give. */
export const compileAny = (model: Model, options: MeasuringOptions = {}): Promise<CompiledModel | GpuModel> =>
  options.target === 'webgpu' ? compileForGpu(model, options) : compile(model, options);

/** The files of a standalone module, or of a C library, by name. */
export async function toModule(model: Model, options: ModuleOptions = {}): Promise<ModuleFiles> {
  if (options.target !== 'native') return anywhere.toModule(model, options);
  const { backend, start } = await findNativeBackend(options, true);
  return anywhere.filesOn(model, backend, options, start);
}

// Compiling in Node, where the target may be native code.

import { reportPrecision } from '../analysis/precision-error.ts';
import { type ModuleOptions, toMeasuredModule } from '../analysis/storage-error.ts';
import type { ModuleFiles } from '../backend/module/script.ts';
import { nativeBackend } from '../backend/native/backend.ts';
import { Notices } from '../base/notices.ts';
import { weightWriter } from '../compile/memory/plan.ts';
import type { Model } from '../ir/model.ts';
import * as anywhere from '../pipelines/compile.ts';
import { engineOfAddon } from '../runtime/load/addon.ts';
import { buildAddon } from './addon-cache.ts';
import { readFile } from './read.ts';
import { findToolchain } from './toolchain.ts';

/** `isShipped` is for an addon that may go to another machine. */
export async function findNativeBackend(options: anywhere.BuildOptions, isShipped: boolean) {
  const toolchain = await findToolchain(options.cpu);
  const { level, chosenBy } = toolchain;
  const addonOf = (source: string) => {
    if (isShipped || chosenBy === 'CFLAGS')
      new Notices(options).notify('level-chosen', `native code is built for ${level.name}, the level of ${chosenBy}`);
    return buildAddon(source, toolchain, options.signal);
  };
  const backend = nativeBackend(level, options.threads ?? 1, async (source) => {
    const { path, entry } = await addonOf(source);
    return { bytes: readFile(path), entry };
  });
  return { backend, addonOf };
}

/** Native code for this machine to run. */
export async function toNative(model: Model, options: anywhere.BuildOptions) {
  const { backend, addonOf } = await findNativeBackend(options, false);
  const native = anywhere.build(model, backend, options);
  return { native, addon: await addonOf(native.source) };
}

/** Compiles a model to WebAssembly or to native code, ready to run. */
export async function compile(model: Model, options: anywhere.CompileOptions = {}): Promise<anywhere.CompiledModel> {
  if (options.target !== 'native') return anywhere.compile(model, options);
  const { native, addon } = await toNative(model, options);
  return anywhere.compiledModel(native.manifest, engineOfAddon(addon, weightWriter(native.weights)));
}

/** The files of a standalone module, or of a C library, by name. */
export async function toModule(model: Model, options: ModuleOptions = {}): Promise<ModuleFiles> {
  const files =
    options.target === 'native'
      ? await anywhere.filesFor(model, (await findNativeBackend(options, true)).backend, options)
      : await toMeasuredModule(model, options);
  await reportPrecision(model, options, compile);
  return files;
}

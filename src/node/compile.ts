// Compiling in Node, where the target may be native code.

import { type ModuleOptions, toMeasuredModule } from '../analysis/storage-error.ts';
import type { ModuleFiles } from '../backend/module/script.ts';
import { buildNative } from '../backend/native/build.ts';
import { nativeFiles } from '../backend/native/files.ts';
import { fail } from '../base/errors.ts';
import { Notices } from '../base/notices.ts';
import type { Model } from '../ir/model.ts';
import * as anywhere from '../pipelines/compile.ts';
import { engineOfAddon } from '../runtime/addon.ts';
import { buildAddon } from './addon-cache.ts';
import { readFile } from './read.ts';
import { findToolchain } from './toolchain.ts';

/** `isShipped` is for an addon that may go to another machine. */
export async function toNative(model: Model, options: anywhere.BuildOptions, isShipped = false) {
  const toolchain = await findToolchain(options.cpu);
  const { level, chosenBy } = toolchain;
  const native = anywhere.buildWith(model, options, (primitives) =>
    buildNative(primitives, level, options.threads ?? 1),
  );
  if (isShipped || chosenBy === 'CFLAGS')
    new Notices(options).notify('level-chosen', `native code is built for ${level.name}, the level of ${chosenBy}`);
  return { native, addon: await buildAddon(native.source, toolchain, options.signal) };
}

/** Compiles a model to WebAssembly or to native code, ready to run. */
export async function compile(model: Model, options: anywhere.CompileOptions = {}): Promise<anywhere.CompiledModel> {
  if (options.target !== 'native') return anywhere.compile(model, options);
  const { native, addon } = await toNative(model, options);
  return anywhere.compiledModel(native.manifest, engineOfAddon(addon, native.weights, fail));
}

/** The files of a standalone module, or of a C library, by name. */
export async function toModule(model: Model, options: ModuleOptions = {}): Promise<ModuleFiles> {
  if (options.target !== 'native') return toMeasuredModule(model, options);
  const { native, addon } = await toNative(model, options, true);
  return nativeFiles(native, readFile(addon.path), addon.entry);
}

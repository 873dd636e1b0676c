// The library in Node, where a model may be a path and an engine may be native code.
import type { Benchmark } from '../analysis/bench/index.ts';
import { verifyEither } from '../analysis/verify/either.ts';
import type * as verifying from '../analysis/verify/index.ts';
import { type Diagram, drawingIn, handleOf, type LoadedModel, type Verifiable } from '../api/handles.ts';
import type { GpuModel, GpuOptions } from '../api/index.ts';
import {
  type BenchOptions,
  type CompileOptions,
  type ModuleOptions,
  toCompile,
  toVerify,
  type VerifyOptions,
} from '../api/quantizing.ts';
import type { CompiledModel } from '../pipelines/compile.ts';
import type { LoadOptions } from '../pipelines/load.ts';
import type { ModelSource } from '../pipelines/read/sources.ts';
import type { Outputs } from '../runtime/tensors.ts';
import * as timing from './bench.ts';
import * as compiling from './compile.ts';
import * as loading from './load.ts';
import * as viewer from './viewer.ts';

export * from '../api/index.ts';
export { installedRuntimes } from './onnxruntime.ts';

/** Reads a model in any format. A string is a path, unless it is a URL. */
export const load = (source: ModelSource, options?: LoadOptions): Promise<LoadedModel> =>
  loading.load(source, options).then(handleOf);

/** Compiles a model to WebAssembly or to native code, ready to run. */
export function compile<Results = Outputs>(
  model: LoadedModel,
  options?: CompileOptions,
): Promise<CompiledModel<Results>>;
/** Compiles a model for WebGPU, ready to run. */
export function compile(model: LoadedModel, options: GpuOptions): Promise<GpuModel>;
export async function compile(model: LoadedModel, options?: CompileOptions | GpuOptions) {
  return compiling.compileAny(await toCompile(model, options), options);
}

/** The files of a standalone module, or of a C library, by name. */
export const toModule = async (
  model: LoadedModel,
  options?: ModuleOptions,
): Promise<Map<string, string | Uint8Array>> => compiling.toModule(await toCompile(model, options), options);

/** Runs a model as imported, as simplified, as written and read back, and as compiled. */
export const verify = async (model: Verifiable, options?: VerifyOptions): Promise<verifying.Verification> =>
  verifyEither(await toVerify(model, options), { compiler: compiling.compileAny, ...options });

/** Times a model, on any engine. */
export const bench = async (model: LoadedModel, options?: BenchOptions): Promise<Benchmark> =>
  timing.bench(await toCompile(model, options), options);

/** One self-contained page that holds a diagram and the viewer. */
export const toHtml = async (diagram: Diagram): Promise<string> => viewer.toHtml(drawingIn(diagram));

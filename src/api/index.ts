// The library, wherever it runs. Node's entry point replaces the calls that can do more there.

import * as timing from '../analysis/bench/index.ts';
import * as pictures from '../analysis/diagram/files.ts';
import * as drawing from '../analysis/diagram/index.ts';
import * as inspecting from '../analysis/inspect/index.ts';
import * as compiling from '../analysis/measured.ts';
import { quantized } from '../analysis/quantize/index.ts';
import type { QuantizeOptions } from '../analysis/quantize/options.ts';
import * as samples from '../analysis/samples/index.ts';
import { compareEither, verifyEither } from '../analysis/verify/either.ts';
import type * as verifying from '../analysis/verify/index.ts';
import type { UnspoolError } from '../base/errors.ts';
import type { StreamOptions } from '../passes/streaming/options.ts';
import type { CompiledModel } from '../pipelines/compile.ts';
import * as onnx from '../pipelines/convert.ts';
import { type LoadOptions, loadWith } from '../pipelines/load.ts';
import { openHubOrSource } from '../pipelines/open.ts';
import type { CallOptions, RunOptions } from '../pipelines/options.ts';
import type { ModelSource } from '../pipelines/read/sources.ts';
import * as reference from '../pipelines/reference.ts';
import * as streams from '../pipelines/streams.ts';
import type { Feeds, Results } from '../pipelines/tensors.ts';
import type * as gpu from '../pipelines/webgpu.ts';
import type { GpuModel } from '../pipelines/webgpu.ts';
import type { Outputs } from '../runtime/tensors.ts';
import {
  type Diagram,
  drawingIn,
  handleOf,
  type LoadedModel,
  modelIn,
  modelOrModuleIn,
  type Verifiable,
} from './handles.ts';
import {
  type BenchOptions,
  type CompileOptions,
  type ModuleOptions,
  type OnnxOptions,
  toCompile,
  toVerify,
  type VerifyOptions,
} from './quantizing.ts';

export type { Benchmark } from '../analysis/bench/index.ts';
export type { Inspection, InspectOptions } from '../analysis/inspect/index.ts';
export type { QuantizeOptions } from '../analysis/quantize/options.ts';
export type { QuantizationReport } from '../analysis/quantize/report.ts';
export type { SampleOptions } from '../analysis/samples/index.ts';
export type { StorageReport } from '../analysis/storage-error.ts';
export type { Check, Finding, OnnxRuntime, Verification } from '../analysis/verify/index.ts';
export type { ByteSource } from '../base/bytes.ts';
export type { DType } from '../base/dtype.ts';
export { type ErrorCode, type SourceNode, UnspoolError } from '../base/errors.ts';
export type { Limits } from '../base/limits.ts';
export type { Notice, NoticeCode } from '../base/notices.ts';
export type { Obstacle } from '../base/obstacles.ts';
export type { CustomOperator, LayerValue, OperatorCall } from '../import/common/custom-operators.ts';
export type { CustomCall, CustomLayer } from '../import/keras/custom-layers.ts';
export type { Recurrence } from '../passes/recurrent/index.ts';
export type { Frame, StreamOptions } from '../passes/streaming/options.ts';
export type { CompiledModel } from '../pipelines/compile.ts';
export type { OnnxReport, OnnxResult } from '../pipelines/convert.ts';
export type { LoadOptions } from '../pipelines/load.ts';
export type { CallOptions, Progress, RunOptions } from '../pipelines/options.ts';
export type { HubOptions, ModelSource } from '../pipelines/read/sources.ts';
export type { Feeds, OutputTensor, Results } from '../pipelines/tensors.ts';
export type { TfliteReport, TfliteResult } from '../pipelines/tflite.ts';
export type { PortInfo } from '../runtime/manifest.ts';
export type { StreamSnapshot } from '../runtime/stream/snapshot.ts';
export type { Stream } from '../runtime/stream/stream.ts';
export type { InputTensor, NumericTensor, StringTensor } from '../runtime/tensors.ts';
export type { DeviceTensor, GpuStream } from '../runtime/webgpu/types.ts';
export type { Diagram, LoadedModel } from './handles.ts';
export type { BenchOptions, CompileOptions, GpuModel, ModuleOptions, OnnxOptions, TfliteOptions, VerifyOptions };

import * as tflite from '../pipelines/tflite.ts';
import type { TfliteOptions } from './quantizing.ts';

export interface GpuOptions extends gpu.GpuOptions, QuantizeOptions {}

/** Reads a model in any format. */
export const load = (source: ModelSource, options: LoadOptions = {}): Promise<LoadedModel> =>
  loadWith(openHubOrSource, source, options).then(handleOf);

/** Simplifies a model and writes it as standard ONNX. The same model and options always give the same bytes. */
export const toOnnx = async (model: LoadedModel, options?: OnnxOptions): Promise<onnx.OnnxResult> =>
  onnx.toOnnx(await quantized(modelIn(model), options, 'onnx'), options);

/** Simplifies a model and writes it as TFLite, in builtin operators only. The same model and options always give the same bytes. */
export const toTflite = async (model: LoadedModel, options?: TfliteOptions): Promise<tflite.TfliteResult> =>
  tflite.toTflite(await quantized(modelIn(model), options, 'tflite'), options);

/** Compiles a model to WebAssembly, ready to run. */
export function compile<Results = Outputs>(
  model: LoadedModel,
  options?: CompileOptions,
): Promise<CompiledModel<Results>>;
/** Compiles a model for WebGPU, ready to run. */
export function compile(model: LoadedModel, options: GpuOptions): Promise<GpuModel>;
export async function compile(model: LoadedModel, options?: CompileOptions | GpuOptions) {
  return (options?.target === 'webgpu' ? compiling.compileForGpu : compiling.compile)(
    await toCompile(model, options),
    options ?? {},
  );
}

/** The files of a standalone module, or of a C library, by name. */
export const toModule = async (
  model: LoadedModel,
  options?: ModuleOptions,
): Promise<Map<string, string | Uint8Array>> => compiling.toModule(await toCompile(model, options), options);

/** Runs a model as it was imported, in the reference interpreter: slowly, and with no rewrite. */
export const runReference = (model: LoadedModel, feeds: Feeds, options?: RunOptions): Results =>
  reference.runReference(modelIn(model), feeds, options);

/** Seeded inputs for a model, by name. */
export const sampleFeeds = (model: LoadedModel, options?: samples.SampleOptions): Results =>
  samples.sampleFeeds(modelIn(model), options);

/** `options` are those that `toOnnx` would be given. Load with `keepBlocked` to inspect what cannot be read. */
export const inspect = (model: LoadedModel, options?: inspecting.InspectOptions): inspecting.Inspection =>
  inspecting.inspect(modelIn(model), options);

/** Why a model that was loaded without `stream` could not be streamed, or nothing where it could. */
export const whyNoStream = (model: LoadedModel, options?: StreamOptions & CallOptions): UnspoolError | undefined =>
  streams.whyNoStream(modelIn(model), options);

/** Runs a model as imported, as simplified, as written and read back, and as compiled. A compiled module runs as it is. */
export const verify = async (model: Verifiable, options?: VerifyOptions): Promise<verifying.Verification> =>
  verifyEither(await toVerify(model, options), options);

/** Compares two models, as they were imported. Either may be a compiled module, which runs as it is. */
export const compareModels = async (
  model: Verifiable,
  other: Verifiable,
  options?: verifying.VerifyOptions,
): Promise<verifying.Verification> => compareEither(modelOrModuleIn(model), modelOrModuleIn(other), options);

/** Times a model. It keeps the thread busy meanwhile, so a page should call it in a worker. */
export const bench = async (model: LoadedModel, options?: BenchOptions): Promise<timing.Benchmark> =>
  timing.bench(await toCompile(model, options), options);

/** A model as imported and as simplified, with the nodes marked that block it under `options`. */
export const toDiagram = (model: LoadedModel, options?: onnx.OnnxOptions): Diagram =>
  drawing.toDiagram(modelIn(model), options);

/** A picture of the simplified graph, or of the imported one where there is no other. */
export const toSvg = (diagram: Diagram): string => pictures.toSvg(drawingIn(diagram));

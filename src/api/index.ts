// The library, wherever it runs. In Node, `load` is replaced by one that takes paths too.
import { type LoadedModel, type LoadOptions, loadWith } from './load.ts';
import { type ModelSource, openSource } from './sources.ts';

export { type ErrorCode, UnspoolError } from '../base/errors.ts';
export type { Limits } from '../base/limits.ts';
export type { CustomCall, CustomLayer } from '../import/kit/custom-layers.ts';
export type { Recurrence } from '../passes/recurrent/index.ts';
export type { Frame, StreamOptions } from '../passes/streaming/index.ts';
export type { PortInfo, Runner } from '../target/module/runtime.ts';
export type { Stream, StreamSnapshot } from '../target/module/stream.ts';
export type { Diagram } from '../view/diagram.ts';
export { toSvg } from '../view/files.ts';
export { type Benchmark, type BenchOptions, bench } from './bench/index.ts';
export { type CompiledModel, type CompileOptions, compile, type ModuleOptions, toModule } from './compile.ts';
export { toDiagram } from './diagram.ts';
export { type Inspection, inspect } from './inspect/index.ts';
export type { LoadedModel, LoadOptions } from './load.ts';
export type { CallOptions, Progress, RunOptions } from './options.ts';
export { runReference } from './reference.ts';
export { type SampleOptions, sampleFeeds } from './samples.ts';
export type { ModelSource } from './sources.ts';
export type { StorageReport } from './storage-error.ts';
export { whyNoStream } from './streams.ts';
export type { Feeds, OutputTensor, Results, TensorLike } from './tensors.ts';
export { type OnnxOptions, type OnnxReport, type OnnxResult, toOnnx } from './to-onnx.ts';
export {
  type Check,
  compareModels,
  type Finding,
  type OnnxRuntime,
  type Verification,
  type VerifyOptions,
  verify,
} from './verify/index.ts';

export const load = (source: ModelSource, options: LoadOptions = {}): Promise<LoadedModel> =>
  loadWith(openSource, source, options);

// The forms that a model is checked in.

import type { ByteSource } from '../../base/bytes.ts';
import { isError } from '../../base/errors.ts';
import { memoryFolder } from '../../base/files.ts';
import { isObstacle } from '../../base/obstacles.ts';
import { Tensor } from '../../base/tensor.ts';
import { type Model, ownPorts } from '../../ir/model.ts';
import { isQuantizedOp } from '../../ops/quantized/index.ts';
import type { AssumingModel } from '../../passes/assumptions.ts';
import { expandForKernels } from '../../passes/qdq.ts';
import { simplifyWith } from '../../passes/simplify/index.ts';
import type { CompiledModel, CompileOptions } from '../../pipelines/compile.ts';
import { compileOrDefer } from '../../pipelines/compile-for.ts';
import { type OnnxOptions, type OnnxReport, toOnnxFiles } from '../../pipelines/convert.ts';
import { loadWith } from '../../pipelines/load.ts';
import type { CallOptions } from '../../pipelines/options.ts';
import { transform } from '../../pipelines/pipeline.ts';
import { type Feeds, fromOutput, matchFeeds, type Results, toOutput } from '../../pipelines/tensors.ts';
import { type TfliteOptions, toTfliteFiles } from '../../pipelines/tflite.ts';
import type { GpuModel } from '../../pipelines/webgpu.ts';
import { runTensors } from './baseline.ts';

/** Takes and gives tensors in the order of the model's inputs and outputs. It may leave an output out. */
export type Run = (feeds: readonly Tensor[]) => Promise<readonly (Tensor | undefined)[]>;
export interface StageOptions extends Omit<CompileOptions, 'target'> {
  readonly target?: CompileOptions['target'] | 'webgpu';
}
export type Compiler = (model: Model, options: StageOptions) => Promise<CompiledModel | GpuModel>;

export interface Stage {
  readonly name: string;
  /** The user asked for it, so it fails where it cannot take the model. */
  readonly wasAskedFor?: boolean;
  /** It takes only the whole model, with its runs in order. */
  readonly isWhole?: boolean;
  /** It rounds the weights, so a difference needs no explaining. */
  readonly isApproximate?: boolean;
  /** Puts a model through this stage's pipeline. To find a fault, it is given parts of the model too. */
  prepare(model: AssumingModel, options: CallOptions): Promise<Run>;
}

export interface OnnxFiles {
  /** ONNX unless given. */
  readonly format?: 'onnx' | 'tflite';
  readonly file: ByteSource;
  readonly externalData: ReadonlyMap<string, ByteSource>;
  readonly report: Pick<OnnxReport, 'operators'>;
}

/** Someone else's implementation of ONNX. `open` fails with `unsupported` where it lacks what the file needs. */
export interface OnnxRuntime {
  readonly name: string;
  open(files: OnnxFiles): Promise<(feeds: Feeds) => Promise<Results>>;
}

export const feedsByName = ({ inputs }: Pick<Model, 'inputs'>, feeds: readonly Tensor[]): Results =>
  Object.fromEntries(inputs.map(({ name }, i) => [name, toOutput(feeds[i])]));

const inOrder = (ports: Model['outputs'], results: Results): Tensor[] =>
  ports.map(({ name }) => fromOutput(results[name]));

/** The feeds in the element types that a model takes: int32 for int64, say. */
export const convertedFor = ({ graph }: Model, feeds: readonly Tensor[]): Tensor[] =>
  feeds.slice(0, graph.params.length).map((feed, i) => {
    const { dtype } = graph.params[i];
    return dtype === feed.dtype ? feed : Tensor.of(dtype, feed.dims, feed.values());
  });

export const interpreted =
  (model: Model, { signal, limits }: CallOptions): Run =>
  async (feeds) =>
    runTensors(model, matchFeeds(model, feedsByName(model, convertedFor(model, feeds))), { signal, limits });

export const simplifiedStage: Stage = {
  name: 'simplified',
  prepare: async (model, options) => interpreted(transform(model, [simplifyWith(model)], options), options),
};

function readBack({ file, externalData, format = 'onnx' }: OnnxFiles, { signal, limits }: CallOptions): Promise<Model> {
  const files = { label: 'the written file', name: `model.${format}`, file, folder: memoryFolder(externalData) };
  return loadWith(async () => files, '', { format, signal, limits });
}

/** `write` stands for `toOnnxFiles`, so that a file which has been made already is the one that is checked. */
export type Writer = (model: Model, options: CallOptions) => OnnxFiles;

export const writerWith =
  (onnx: OnnxOptions): Writer =>
  (model, { signal, limits, rewrites, accept }) =>
    toOnnxFiles(model, { ...onnx, accept: onnx.accept ?? accept, onProgress: undefined, signal, limits, rewrites });

export const tfliteWriterWith =
  (tflite: TfliteOptions): Writer =>
  (model, { signal, limits, rewrites, accept }) =>
    toTfliteFiles(model, {
      ...tflite,
      accept: tflite.accept ?? accept,
      onProgress: undefined,
      signal,
      limits,
      rewrites,
    });

export const writtenStage = (write: Writer): Stage => ({
  name: 'written',
  async prepare(model, options) {
    const files = write(model, options);
    const written = await readBack(files, options);
    // TFLite's integer kernels round in their own way, so a file that was written from QDQ is held to it as QDQ.
    const isFromQdq = files.format === 'tflite' && !model.graph.allNodes().some(({ op }) => isQuantizedOp(op));
    return interpreted(isFromQdq ? transform(written, [expandForKernels], options) : written, options);
  },
});

export const runtimeStage = (write: Writer, runtime: OnnxRuntime): Stage => ({
  name: runtime.name,
  async prepare(model, options) {
    const files = write(model, options);
    const written = await readBack(files, options);
    const run = await runtime.open(files);
    return async (feeds) => {
      // The JavaScript packages of onnxruntime take no feed for an input that has a default.
      if (model.kept?.some(({ input, initial }) => feeds[input] !== initial)) return [];
      const fed = { inputs: ownPorts(written, written.inputs) };
      return inOrder(written.outputs, await run(feedsByName(fed, convertedFor(written, feeds))));
    };
  },
});

/** As `compile` builds it, or as `run` does where only the feeds settle a rank or an axis. */
export const compiledStage = (build: StageOptions, compiler: Compiler): Stage => ({
  name: 'compiled',
  isApproximate: build.storeWeights !== undefined,
  async prepare(source, { signal, limits, rewrites }) {
    const model = { ...source, kept: undefined };
    const options = { ...build, onProgress: undefined, signal, limits, rewrites };
    const runnerFor = await compileOrDefer(model, (each) => compiler(each, options));
    return async (tensors) => {
      const feeds = feedsByName(model, tensors);
      return inOrder(model.outputs, await (await runnerFor(feeds)).run(feeds));
    };
  },
});

/** A module that keeps the state itself, from each run to the next. */
export const keptStateStage = (build: StageOptions, compiler: Compiler): Stage => ({
  name: 'compiled calls',
  isWhole: true,
  isApproximate: build.storeWeights !== undefined,
  async prepare(model, { signal, limits, rewrites }) {
    const runner = await compiler(model, { ...build, onProgress: undefined, signal, limits, rewrites });
    return async (feeds) => inOrder(runner.outputs, await runner.run(feedsByName(runner, feeds)));
  },
});

/** Whether an error says only that a stage cannot take the model, and not that it went wrong. */
export const cannotTakeModel = (error: unknown) => isObstacle(error) || isError(error, 'limit');

// Checks every form of a model against the model as it was imported. docs/verifying.md describes it.
import { adjustPorts, PORTS_AS_THEY_ARE } from '../../export/common/ports.ts';
import type { Model } from '../../ir/model.ts';
import { compile } from '../../pipelines/compile.ts';
import type { OnnxOptions } from '../../pipelines/convert.ts';
import type { TfliteOptions } from '../../pipelines/tflite.ts';
import { compileForGpu } from '../measured.ts';
import { type Findings, runStages } from './checks.ts';
import { checkLengths } from './lengths.ts';
import type { Verification } from './report.ts';
import * as stages from './stages.ts';
import { compiledStreamStage, interpretedStreamStage } from './streams.ts';
import { type Trials, type VerdictOptions, verdictOn } from './verdict.ts';

export type { Check, Finding, Verification } from './report.ts';
export type { OnnxFiles, OnnxRuntime } from './stages.ts';

export interface VerifyOptions extends VerdictOptions {
  /** How the ONNX is written. Where any of these is given, a model that cannot be so written fails. */
  readonly onnx?: OnnxOptions;
  /** Write TFLite in this way, in place of ONNX. A model that cannot be so written fails. */
  readonly tflite?: TfliteOptions;
  /** How the model is compiled. Where any of these is given, a model that cannot be so compiled fails. */
  readonly compile?: stages.StageOptions;
  /** Others that are to run the written file. */
  readonly runtimes?: readonly stages.OnnxRuntime[];
  /** On a mismatch, make a small model that shows it. */
  readonly reproduce?: boolean;
}

/** Node has a compiler with more targets. */
type WithCompiler = VerifyOptions & { readonly compiler?: stages.Compiler };

const asksForFile = ({ opset, rnn, avoidOps, standardOps, int32, optimize, ...rest }: OnnxOptions = {}): boolean =>
  [opset, rnn, avoidOps, standardOps, int32, rest.static].some(Boolean) || optimize === false;

const compileAnywhere: stages.Compiler = (model, { target, ...options }) =>
  target === 'webgpu' ? compileForGpu(model, { ...options, target }) : compile(model, { ...options, target });

const asksForModule = ({ target, threads, storeWeights, relaxedSimd }: stages.StageOptions = {}): boolean =>
  [target, threads, storeWeights, relaxedSimd].some(Boolean);

/** Writes the whole model only once, however many stages read it. */
function writerFor(model: Model, options: VerifyOptions, written?: stages.OnnxFiles): stages.Writer {
  const write = options.tflite ? stages.tfliteWriterWith(options.tflite) : stages.writerWith(options.onnx ?? {});
  let whole = written;
  return (part, call) => {
    if (part !== model || call.rewrites !== options.rewrites) return write(part, call);
    whole ??= write(part, call);
    return whole;
  };
}

const runtimeStages = (write: stages.Writer, { runtimes = [], tflite }: VerifyOptions): stages.Stage[] =>
  tflite ? [] : runtimes.map((runtime) => stages.runtimeStage(write, runtime));

async function runAll(
  { calls, sequences }: Trials,
  ofCalls: readonly stages.Stage[],
  ofSequences: readonly stages.Stage[],
  options: VerifyOptions,
): Promise<Findings> {
  const streamed = sequences ? await runStages(ofSequences, sequences, options) : { checks: [] };
  const { checks, finding } = await runStages(ofCalls, calls, options);
  return { checks: [...streamed.checks, ...checks], finding };
}

/** Runs a model as imported, as simplified, as written and read back, and as compiled. */
export function verify(model: Model, options: WithCompiler = {}): Promise<Verification> {
  const { compile: build = {}, compiler = compileAnywhere } = options;
  const write = writerFor(model, options);
  const feedsState = model.kept?.some(({ input }) => options.feeds?.[model.inputs[input].name]);
  const compiled = [
    stages.compiledStage(build, compiler),
    ...(model.kept && !feedsState ? [stages.keptStateStage(build, compiler)] : []),
  ];
  const ofCalls = [
    stages.simplifiedStage,
    { ...stages.writtenStage(write), wasAskedFor: Boolean(options.tflite) || asksForFile(options.onnx) },
    ...compiled.map((stage) => ({ ...stage, wasAskedFor: asksForModule(build) })),
    ...runtimeStages(write, options),
  ];
  const ofSequences = [interpretedStreamStage(model), compiledStreamStage(model, build, compiler)];
  return verdictOn(model, options, async (trials) => {
    const lengths = await checkLengths(model, trials.calls, options);
    const { checks, finding } = await runAll(trials, ofCalls, ofSequences, options);
    return { checks: [...lengths.checks, ...checks], finding };
  });
}

/** Checks the files that were written from a model with the options `onnx` or `tflite`. */
export function verifyWritten(source: Model, written: stages.OnnxFiles, options: VerifyOptions): Promise<Verification> {
  // The model is given its new names and layouts once, and then its parts can be written as they are.
  const model = adjustPorts(source, options.tflite ?? options.onnx ?? {});
  const [onnx, tflite] = [options.onnx, options.tflite].map((given) => given && { ...given, ...PORTS_AS_THEY_ARE });
  const write = writerFor(model, { ...options, onnx, tflite }, written);
  const ofCalls = [{ ...stages.writtenStage(write), wasAskedFor: true }, ...runtimeStages(write, options)];
  return verdictOn(model, options, (trials) => runAll(trials, ofCalls, [interpretedStreamStage(model)], options));
}

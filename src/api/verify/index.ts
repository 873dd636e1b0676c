// Checks every form of a model against the model as it was imported. docs/verifying.md describes it.

import { invertPermutation, permute } from '../../base/arrays.ts';
import { readAll } from '../../base/bytes.ts';
import { fail, isError, locate, UnspoolError } from '../../base/errors.ts';
import { Notices, type Notify } from '../../base/notices.ts';
import { shortageIn } from '../../base/shortages.ts';
import type { Tensor } from '../../base/tensor.ts';
import { adjustPorts } from '../../export/onnx/ports.ts';
import type { Model } from '../../ir/model.ts';
import { byPort } from '../../passes/streaming/options.ts';
import type { CompileOptions, compile } from '../compile.ts';
import type { Results } from '../tensors.ts';
import { fromOutput } from '../tensors.ts';
import { type OnnxOptions, toOnnxFiles } from '../to-onnx.ts';
import type { Baseline } from './baseline.ts';
import { blameNode, blameRewrite, type Excerpt } from './blame.ts';
import { firstWithoutCounterpart, pairPorts, withSizesOf } from './counterparts.ts';
import { type Check, checkOf, type Finding, type Verification } from './report.ts';
import * as stages from './stages.ts';
import { baselinesFor, type TrialOptions, weakOutputs } from './trials.ts';

export type { Check, Finding, OutputCheck, Verification } from './report.ts';
export type { OnnxFiles, OnnxRuntime } from './stages.ts';

export interface VerifyOptions extends TrialOptions {
  /** What the original framework gave for `feeds`, for some or all outputs. Nothing else checks the import itself. */
  readonly expected?: Results;
  /** How the ONNX is written. */
  readonly onnx?: OnnxOptions;
  /** How the model is compiled. */
  readonly compile?: CompileOptions;
  /** Others that are to run the written file. */
  readonly runtimes?: readonly stages.OnnxRuntime[];
  /** On a mismatch, make a small model that shows it. */
  readonly reproduce?: boolean;
}

/** Node has a compiler with more targets. */
type WithCompiler = VerifyOptions & { readonly compiler?: typeof compile };

/** A check, and the sample that it failed on. */
async function runStage(stage: stages.Stage, baselines: readonly Baseline[], options: VerifyOptions) {
  const results: (readonly Tensor[])[] = [];
  const report = () =>
    options.onProgress?.({ stage: `checking: ${stage.name}`, done: results.length, total: baselines.length });
  try {
    report();
    const run = await stage.prepare(baselines[0].model, { ...options, onProgress: undefined });
    for (const { feeds } of baselines) {
      report();
      results.push(await run(feeds));
    }
  } catch (error) {
    if (isError(error, 'aborted', 'usage', 'io') || shortageIn(error)) throw error;
    const reason = error instanceof UnspoolError ? error.reason : String(error);
    const check: Check = {
      stage: stage.name,
      status: stages.isRefusal(error) ? 'skipped' : 'failed',
      reason,
      outputs: [],
    };
    return { check, sample: results.length };
  }
  const check = checkOf(stage.name, baselines, results);
  return { check, sample: failingSample(check) };
}

const failingSample = ({ outputs }: Check): number =>
  outputs.find(({ verdict }) => verdict === 'different')?.sample ?? 0;

function reproductionOf({ model, feeds }: Excerpt, opset: number | undefined): Finding['reproduction'] {
  try {
    const bytes = readAll(toOnnxFiles(model, { opset, optimize: false }).file);
    return { bytes, feeds: stages.feedsByName(model, feeds) };
  } catch (error) {
    if (stages.isRefusal(error)) return undefined;
    throw error;
  }
}

async function runStages(all: readonly stages.Stage[], baselines: readonly Baseline[], options: VerifyOptions) {
  const checks: Check[] = [];
  let finding: Finding | undefined;
  for (const stage of all) {
    const { check, sample } = await runStage(stage, baselines, options);
    checks.push(check);
    if (check.status !== 'failed' || finding) continue;
    options.onProgress?.({ stage: 'finding the first difference' });
    const rewrite = await blameRewrite(stage, baselines[sample]);
    const { node, excerpt } = await blameNode(stage, baselines[sample]);
    const reproduction = options.reproduce ? reproductionOf(excerpt, options.onnx?.opset) : undefined;
    finding = { stage: stage.name, sample, node, rewrite, reproduction };
  }
  return { checks, finding };
}

function checkRecorded(baselines: readonly Baseline[], { expected }: VerifyOptions): Check[] {
  if (!expected) return [];
  const { outputs } = baselines[0].model;
  const given = byPort(outputs, 'output', expected);
  if (given.size === 0) fail('invalid-input', 'no expected output is given');
  const tensors = outputs.map((_, i) => given.get(i)).map((each) => each && fromOutput(each));
  return [checkOf('recorded', baselines, [tensors])];
}

type Findings = Pick<Verification, 'checks' | 'finding'>;

async function verifyWith(
  model: Model,
  options: VerifyOptions,
  check: (baselines: readonly Baseline[], notify: Notify) => Promise<Findings>,
  shaped = model,
): Promise<Verification> {
  if (options.expected && !options.feeds) fail('usage', 'expected outputs need the inputs that gave them');
  try {
    const baselines = baselinesFor(model, options, shaped);
    const recorded = checkRecorded(baselines, options);
    const { notify, list: notices } = new Notices(options);
    const { finding, ...found } = await check(baselines, notify);
    weakOutputs(baselines, notify);
    const checks = [...recorded, ...found.checks];
    const dimsOf = ({ feeds }: Baseline) =>
      Object.fromEntries(model.inputs.map(({ name }, i) => [name, feeds[i].dims]));
    return {
      passed: checks.every(({ status }) => status !== 'failed'),
      samples: baselines.map(dimsOf),
      checks,
      finding,
      notices,
    };
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

/** Writes the whole model only once, however many stages read it. */
function writerFor(model: Model, options: VerifyOptions, written?: stages.OnnxFiles): stages.Writer {
  const write = stages.writerWith(options.onnx ?? {});
  let whole = written;
  return (part, call) => {
    if (part !== model || call.rewrites !== options.rewrites) return write(part, call);
    whole ??= write(part, call);
    return whole;
  };
}

const runtimeStages = (write: stages.Writer, { runtimes = [] }: VerifyOptions): stages.Stage[] =>
  runtimes.map((runtime) => stages.runtimeStage(write, runtime));

/** Runs a model as imported, as simplified, as written and read back, and as compiled. */
export function verify(model: Model, options: WithCompiler = {}): Promise<Verification> {
  const write = writerFor(model, options);
  const compiled = stages.compiledStage(options.compile ?? {}, options.compiler);
  const all = [stages.simplifiedStage, stages.writtenStage(write), compiled, ...runtimeStages(write, options)];
  return verifyWith(model, options, (baselines) => runStages(all, baselines, options));
}

/** Checks the files that were written from a model with the options `onnx`. */
export function verifyWritten(source: Model, written: stages.OnnxFiles, options: VerifyOptions): Promise<Verification> {
  // The model is given its new names and layouts once, and then its parts can be written as they are.
  const { renameInputs, renameOutputs, inputsAsNchw, outputsAsNchw, ...onnx } = options.onnx ?? {};
  const model = adjustPorts(source, { renameInputs, renameOutputs, inputsAsNchw, outputsAsNchw });
  const write = writerFor(model, { ...options, onnx }, written);
  const all = [stages.writtenStage(write), ...runtimeStages(write, options)];
  return verifyWith(model, options, (baselines) => runStages(all, baselines, options));
}

/** Compares two models, as they were imported. */
export async function compareModels(model: Model, other: Model, options: VerifyOptions = {}): Promise<Verification> {
  const [inputs, outputs] = [
    pairPorts('input', model.inputs, other.inputs),
    pairPorts('output', model.outputs, other.outputs),
  ];
  const theirFeeds = ({ feeds }: Baseline) =>
    stages.convertedFor(other, permute(feeds, invertPermutation(inputs.positions)));

  async function compare(baselines: readonly Baseline[], notify: Notify): Promise<Findings> {
    for (const { note } of [inputs, outputs]) if (note) notify('ports-paired', note);
    const [run, results] = [stages.interpreted(other, options), [] as Tensor[][]];
    for (const baseline of baselines) {
      options.onProgress?.({ stage: 'running the other model', done: results.length, total: baselines.length });
      const theirs = await run(theirFeeds(baseline)).catch((error) => {
        throw locate(error, { file: other.source.file });
      });
      results.push(permute(theirs, outputs.positions));
    }
    const check = checkOf('other', baselines, results);
    if (check.status === 'passed') return { checks: [check] };
    const sample = failingSample(check);
    const differing = check.outputs.flatMap(({ verdict }, i) => (verdict === 'different' ? i : []));
    const node = firstWithoutCounterpart(
      baselines[sample],
      { model: other, feeds: theirFeeds(baselines[sample]) },
      differing,
    );
    return { checks: [check], finding: { stage: check.stage, sample, node } };
  }
  return verifyWith(model, options, compare, withSizesOf(model, other, inputs.positions));
}

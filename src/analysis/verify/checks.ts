// Runs stages against baselines, finds where the first that fails goes wrong, and gives the verdict on them all.
import { readAll } from '../../base/bytes.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail, isError, UnspoolError } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import { shortageIn } from '../../base/shortages.ts';
import type { Tensor } from '../../base/tensor.ts';
import { byPort } from '../../passes/streaming/options.ts';
import { toOnnxFiles } from '../../pipelines/convert.ts';
import type { CallOptions } from '../../pipelines/options.ts';
import { fromOutput, type Results } from '../../pipelines/tensors.ts';
import type { Baseline } from './baseline.ts';
import { blameNode, blameRewrite, type Excerpt } from './blame.ts';
import type { Reference } from './reference.ts';
import { type Check, checkOf, type Finding } from './report.ts';
import { cannotTakeModel, feedsByName, type Stage } from './stages.ts';

export interface CheckOptions extends CallOptions {
  /** On a mismatch, make a small model that shows it. */
  readonly reproduce?: boolean;
  readonly onnx?: { readonly opset?: number };
}

export interface Findings {
  readonly checks: readonly Check[];
  readonly finding?: Finding;
}

export const failingSample = ({ outputs }: Check): number =>
  outputs.find(({ verdict }) => verdict === 'different')?.sample ?? 0;

/** A check, and the sample that it went wrong on, unless the stage only refused the model. */
async function runStage(stage: Stage, baselines: readonly Baseline[], options: CallOptions) {
  const results: (readonly (Tensor | undefined)[])[] = [];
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
    const status = cannotTakeModel(error) && !stage.wasAskedFor ? 'skipped' : 'failed';
    const check: Check = { stage: stage.name, status, reason, outputs: [] };
    return { check, sample: cannotTakeModel(error) ? undefined : results.length };
  }
  const check = checkOf(stage.name, baselines, results, { countsLabels: stage.isApproximate });
  if (check.outputs.length === 0)
    return { check: { ...check, status: 'skipped' as const, reason: 'it cannot take these inputs' } };
  return { check, sample: check.status === 'failed' ? failingSample(check) : undefined };
}

function reproductionOf({ model, feeds }: Excerpt, opset: number | undefined): Finding['reproduction'] {
  try {
    const bytes = readAll(toOnnxFiles(model, { opset, optimize: false }).file);
    return { bytes, feeds: feedsByName(model, feeds) };
  } catch (error) {
    if (cannotTakeModel(error)) return undefined;
    throw error;
  }
}

export async function runStages(
  stages: readonly Stage[],
  baselines: readonly Baseline[],
  options: CheckOptions,
): Promise<Findings> {
  const checks: Check[] = [];
  let finding: Finding | undefined;
  for (const stage of stages) {
    const { check, sample } = await runStage(stage, baselines, options);
    checks.push(check);
    if (sample === undefined || finding || stage.isWhole || stage.isApproximate) continue;
    options.onProgress?.({ stage: 'finding the first difference' });
    const rewrite = await blameRewrite(stage, baselines[sample]);
    const { node, excerpt } = await blameNode(stage, baselines[sample]);
    const reproduction = options.reproduce ? reproductionOf(excerpt, options.onnx?.opset) : undefined;
    finding = { stage: stage.name, sample, node, rewrite, reproduction };
  }
  return { checks, finding };
}

/** The user's recording, in the order of the outputs. Those that it lacks are left out. */
export function recordedTensors(outputs: Reference['outputs'], expected: Results): (Tensor | undefined)[] {
  const given = byPort(outputs, 'output', expected);
  if (given.size === 0) fail('invalid-input', 'no expected output is given');
  return outputs.map((_, i) => given.get(i)).map((each) => each && fromOutput(each));
}

const isAllNaN = (tensor: Tensor): boolean => isFloat(tensor.dtype) && tensor.numbers().every(Number.isNaN);

/** What leaves an output with no values to compare, in one run. */
function weaknessOf(reference: Reference, output: number): string | undefined {
  const result = reference.results[output];
  if (result.size === 0) return 'empty';
  if (isAllNaN(result)) return 'all NaN';
  return reference.isRandom(output) ? 'random' : undefined;
}

/** Warns of each output that could pass for no good reason. Gives a failed check where no value was compared at all. */
export function checkOfSubstance(
  checks: readonly Check[],
  references: readonly Reference[],
  notify: Notify,
  outputs = references[0].outputs,
): Check[] {
  const failure = (reason: string): Check[] => [{ stage: 'values', status: 'failed', reason, outputs: [] }];
  if (checks.some(({ status }) => status === 'failed')) return [];
  if (checks.every(({ status }) => status === 'skipped')) return failure('no check could be made');
  const weaknesses = outputs.map(({ name }, output) => {
    const each = references.map((reference) => weaknessOf(reference, output));
    return each.every(Boolean) ? `the output '${name}' is ${[...new Set(each)].join(' or ')} in every run` : undefined;
  });
  const advice = `Try other inputs, with ${option('feeds')} or ${option('pins')}.`;
  if (weaknesses.every(Boolean)) return failure(`no value was compared, since ${weaknesses.join(', and ')}. ${advice}`);
  for (const weakness of weaknesses)
    if (weakness) notify('weak-check', `${weakness}, so its passing shows little. ${advice}`);
  return [];
}

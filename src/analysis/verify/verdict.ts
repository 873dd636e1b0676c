// What every verification has in common: its runs, the user's recording, and the verdict.
import { fail, locate } from '../../base/errors.ts';
import { Notices, type Notify } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import { type Model, ownPorts, type Port } from '../../ir/model.ts';
import type { Results } from '../../pipelines/tensors.ts';
import type { Baseline } from './baseline.ts';
import { checkOfSubstance, type Findings, recordedTensors } from './checks.ts';
import { checkOf, type Verification } from './report.ts';
import { callWithin, sequencesFor } from './streams.ts';
import { baselinesFor, type TrialOptions } from './trials.ts';

export interface VerdictOptions extends TrialOptions {
  /** What the original framework gave for `feeds`, for some or all outputs. Nothing else checks the import itself. */
  readonly expected?: Results;
}

export interface Trials {
  /** Single calls of the model. */
  readonly calls: readonly Baseline[];
  /** For a stream, the whole sequences that those are taken from. */
  readonly sequences?: readonly Baseline[];
}

export const dimsByName = (inputs: readonly Port[], feeds: readonly Tensor[]) =>
  Object.fromEntries(inputs.map(({ name }, i) => [name, feeds[i].dims]));

/** What the model that is compared with asks of the seeded inputs. */
export interface Demands {
  /** The model, with more of its inputs' sizes fixed. */
  readonly shaped?: Model;
  /** That of a stream's sequences. */
  readonly length?: number;
}

export async function verdictOn(
  model: Model,
  options: VerdictOptions,
  check: (trials: Trials, notify: Notify) => Promise<Findings>,
  { shaped = model, length }: Demands = {},
): Promise<Verification> {
  const { expected } = options;
  if (expected && !options.feeds) fail('usage', 'expected outputs need the inputs that gave them');
  try {
    const sequences = sequencesFor(model, options, length);
    const calls = sequences?.map((each) => callWithin(model, each, options)) ?? baselinesFor(model, options, shaped);
    const runs = sequences ?? calls;
    const [first] = runs;
    const recorded = expected ? [checkOf('recorded', [first], [recordedTensors(first.outputs, expected)])] : [];
    const { notify, list: notices } = new Notices(options);
    const { checks: made, finding } = await check({ calls, sequences }, notify);
    const checks = [
      ...recorded,
      ...made,
      ...checkOfSubstance([...recorded, ...made], runs, notify, ownPorts(first.model, first.outputs)),
    ];
    return {
      passed: checks.every(({ status }) => status !== 'failed'),
      samples: runs.map((run) => dimsByName(ownPorts(run.model, run.model.inputs), run.feeds)),
      checks,
      finding,
      notices,
    };
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

// The runs that a verification is made of.
import { range } from '../../base/arrays.ts';
import type { Datum } from '../../base/datum.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail, isError, type UnspoolError } from '../../base/errors.ts';
import type { Notify } from '../../base/notices.ts';
import type { Tensor } from '../../base/tensor.ts';
import { oneLine } from '../../base/text.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { CallOptions } from '../options.ts';
import { candidateFeeds, SAMPLE_HINT, type SampleOptions } from '../samples.ts';
import { type Feeds, matchFeeds } from '../tensors.ts';
import { Baseline } from './baseline.ts';
import type { Tolerance } from './compare.ts';

export interface TrialOptions extends CallOptions, Tolerance, Pick<SampleOptions, 'seed' | 'sizes'> {
  /** Inputs to run on, in place of seeded ones. */
  readonly feeds?: Feeds;
  /** How many seeded runs to make: 3 by default, and 2 where no dimension is dynamic. */
  readonly samples?: number;
}

/** A loop may never end on inputs that mean nothing. */
const MAX_STEPS = 20_000;

function stopEndlessLoops(value: Value, datum: Datum): void {
  const { owner, params } = value.region;
  if (owner?.op === ops.While && value === params[0] && datum.kind === 'tensor' && Number(datum.item()) > MAX_STEPS)
    fail('limit', `a loop has not ended after ${MAX_STEPS} steps`);
}

function sampled(model: Model, shaped: Model, variant: number, options: TrialOptions): Baseline {
  let refusal: UnspoolError | undefined;
  for (const cautious of [false, true]) {
    for (const feeds of candidateFeeds(shaped, { ...options, variant, cautious })) {
      try {
        return new Baseline(model, matchFeeds(model, feeds), options, stopEndlessLoops);
      } catch (error) {
        if (!isError(error, 'runtime', 'ill-typed', 'limit')) throw error;
        refusal ??= error;
        // Larger sizes would only take longer to meet it.
        if (error.code === 'limit') break;
      }
    }
  }
  const reason = `no seeded inputs were found that the model accepts${refusal ? `: ${refusal.reason}` : ''}`;
  return fail('invalid-input', reason, { node: refusal?.node, hint: SAMPLE_HINT });
}

/** Runs the model as it was imported. The inputs are made for `shaped`, which may fix more of their sizes. */
export function baselinesFor(model: Model, options: TrialOptions, shaped = model): Baseline[] {
  if (options.feeds) return [new Baseline(model, matchFeeds(model, options.feeds), options)];
  const isFixed = shaped.graph.params.every(({ type }) => type.kind === 'tensor' && staticShape(type.shape));
  const { samples = isFixed ? 2 : 3 } = options;
  if (!Number.isInteger(samples) || samples < 1) fail('usage', `there must be at least one sample, not ${samples}`);
  return range(samples).map((variant) => {
    options.onProgress?.({ stage: 'running the model as imported', done: variant, total: samples });
    return sampled(model, shaped, variant, options);
  });
}

const isAllNaN = (tensor: Tensor): boolean => isFloat(tensor.dtype) && tensor.numbers().every(Number.isNaN);

/** What leaves an output with no values to compare. */
const WEAKNESSES: Readonly<Record<string, (baseline: Baseline, output: number) => boolean>> = {
  empty: ({ results }, output) => results[output].size === 0,
  'all NaN': ({ results }, output) => isAllNaN(results[output]),
  random: (baseline, output) => baseline.isRandom(output),
};

/** Warns of each output that could pass for no good reason. */
export function weakOutputs(baselines: readonly Baseline[], notify: Notify): void {
  for (const [output, { name }] of baselines[0].model.outputs.entries()) {
    const [weakness] = Object.entries(WEAKNESSES).find(([, has]) => baselines.every((each) => has(each, output))) ?? [];
    const message = `the output '${oneLine(name)}' is ${weakness} in every run, so its passing shows little. Try other inputs, with --input or --pin.`;
    if (weakness) notify('weak-check', message);
  }
}

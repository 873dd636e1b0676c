// The runs that a verification is made of.
import { range } from '../../base/arrays.ts';
import type { Datum } from '../../base/datum.ts';
import { fail, isError, type UnspoolError } from '../../base/errors.ts';
import type { Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import { staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { CallOptions } from '../../pipelines/options.ts';
import { type Feeds, matchFeeds, toOutput } from '../../pipelines/tensors.ts';
import { candidateFeeds, SAMPLE_HINT, type SampleOptions } from '../samples/index.ts';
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

export function sampled(
  model: Model,
  shaped: Model,
  variant: number,
  options: TrialOptions,
  state: Feeds = {},
): Baseline {
  let failure: UnspoolError | undefined;
  for (const cautious of [false, true]) {
    for (const feeds of candidateFeeds(shaped, { ...options, variant, cautious })) {
      try {
        return new Baseline(model, matchFeeds(model, { ...feeds, ...state }), options, { observe: stopEndlessLoops });
      } catch (error) {
        if (!isError(error, 'runtime', 'ill-typed', 'limit')) throw error;
        failure ??= error;
        // Larger sizes would only take longer to meet it.
        if (error.code === 'limit') break;
      }
    }
  }
  const reason = `no seeded inputs were found that the model accepts${failure ? `: ${failure.reason}` : ''}`;
  return fail('invalid-input', reason, { node: failure?.node, hint: SAMPLE_HINT });
}

export function countOfSamples({ graph }: Model, options: TrialOptions): number {
  const isFixed = graph.params.every(({ type }) => type.kind === 'tensor' && staticShape(type.shape));
  const { samples = isFixed ? 2 : 3 } = options;
  if (Number.isInteger(samples) && samples >= 1) return samples;
  return fail('usage', `there must be at least one sample, not ${samples}`);
}

/** The feeds that carry the state which a model keeps on from a call. */
function stateAfter({ inputs, kept = [] }: Model, call: Baseline | undefined): Feeds {
  if (!call) return {};
  return Object.fromEntries(kept.map(({ input, output }) => [inputs[input].name, toOutput(call.results[output])]));
}

/**
 * Runs the model as it was imported. The inputs are made for `shaped`, which may fix more of their sizes.
 * The runs of a model that keeps state follow on from each other, so the user's inputs are given to it twice.
 */
export function baselinesFor(model: Model, options: TrialOptions, shaped = model): Baseline[] {
  const { feeds } = options;
  const total = feeds ? (model.kept ? 2 : 1) : countOfSamples(shaped, options);
  const calls: Baseline[] = [];
  for (const variant of range(total)) {
    options.onProgress?.({ stage: 'running the model as imported', done: variant, total });
    const state = stateAfter(model, calls.at(-1));
    calls.push(
      feeds
        ? new Baseline(model, matchFeeds(model, { ...feeds, ...state }), options)
        : sampled(model, shaped, variant, options, state),
    );
  }
  return calls;
}

// Making a model take a chunk at a time. docs/streaming.md describes it.
import { fail } from '../../base/errors.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import type { AssumingModel } from '../assumptions.ts';
import { simplifyWith } from '../simplify/index.ts';
import { likelyStates, pairedStates, proposingStates } from './by-hand.ts';
import { withFixedChunk } from './metadata.ts';
import { isByHand, type StreamOptions } from './options.ts';
import { callByCall } from './plan.ts';
import { type RewriteContext, rewriteInChunks } from './rewrite.ts';
import { keptAsStreamStates } from './state-ports.ts';
import { inSteps, withWindows } from './steps.ts';
import { findStatefulAxes, findTimeAxes, namedAxes, type TimeAxes } from './time-axis.ts';

export type { Frame, StreamOptions } from './options.ts';
export { asksForStream } from './options.ts';
export type { RewriteContext } from './rewrite.ts';

export function simplified(source: AssumingModel, rewriter: Rewriter): Model {
  const model = cloneModel(source);
  rewriter.run(model.graph, [simplifyWith(source)]);
  return model;
}

/** Whether the model is to be called as it is, and not rewritten. */
export const carriesItsOwnState = ({ stream, kept }: Model, options: StreamOptions): boolean =>
  stream !== undefined || kept !== undefined || isByHand(options);

/** For a simplified model that takes a whole sequence. */
export function timeAxesOf(model: Model, options: StreamOptions): TimeAxes {
  const { inputs } = namedAxes(model, options);
  if (inputs.size > 0) return inputs;
  const axes = proposingStates(model, () => findTimeAxes(model));
  const states = likelyStates(model);
  // Windows slide along a cache too.
  if (![...axes.keys()].every((input) => states.has(input))) return axes;
  return proposingStates(model, () => fail('usage', 'it is not plain which axis is time'));
}

/** The model as one that takes a chunk at a time. Fails, with the nodes that prevent it, where it cannot. */
export function toStream(source: Model, options: StreamOptions, context: RewriteContext): Model {
  const { rewriter } = context;
  const { kept, outputs } = source;
  const model = kept
    ? { ...source, kept: undefined, stream: callByCall(keptAsStreamStates(source), outputs.length) }
    : source;
  if (!carriesItsOwnState(model, options)) {
    const whole = simplified(model, rewriter);
    const axes = timeAxesOf(whole, options);
    return proposingStates(whole, () => rewriteInChunks(whole, axes, { ...context, legacyState: options.legacyState }));
  }
  if (model.stream?.inputs.length || model.stream?.outputs.some(({ kind }) => kind !== 'latest'))
    return isByHand(options) ? fail('usage', 'the model is a stream already, with steps of its own') : model;
  const named = namedAxes(model, options);
  const isLeftToUs = named.inputs.size === 0 && !isByHand(options) && kept;
  const inputs = isLeftToUs ? findStatefulAxes(simplified(model, rewriter)) : named.inputs;
  return inSteps(model, callByCall(pairedStates(model, options), model.outputs.length), { ...named, inputs }, options);
}

/** A rewritten model, for chunks of just that length. */
export function withChunksOf(model: Model, length: number): Model {
  const { stream } = model;
  if (!stream) return model;
  const plan = withFixedChunk(model, stream, () => length);
  const windows = stream.inputs.map((input) => ({ ...input, window: length }));
  return { ...withWindows(model, windows), stream: plan };
}

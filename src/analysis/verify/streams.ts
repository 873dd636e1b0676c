// Holds a stream, pushed in uneven chunks, to what its source gives for the whole sequence.
import { range } from '../../base/arrays.ts';
import { fail, isError } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { sameName } from '../../base/text.ts';
import type { InterpretOptions } from '../../interp/interpret.ts';
import type { Model } from '../../ir/model.ts';
import type { StreamPlan } from '../../ir/stream.ts';
import { withWindows } from '../../passes/streaming/steps.ts';
import { referenceStream, runThrough, runThroughAny, streamOver } from '../../pipelines/run-stream.ts';
import type { Streamed as MaybeStreamed } from '../../pipelines/streams.ts';
import { type Feeds, fromOutput, matchFeeds, type Results, toOutput } from '../../pipelines/tensors.ts';
import type { Stream } from '../../runtime/stream/stream.ts';
import type { GpuStream } from '../../runtime/webgpu/types.ts';
import { sampleFeeds } from '../samples/index.ts';
import { Baseline, runTensors } from './baseline.ts';
import { type Compiler, feedsByName, type Run, type Stage, type StageOptions } from './stages.ts';
import { baselinesFor, countOfSamples, sampled, type TrialOptions } from './trials.ts';

type Streamed = MaybeStreamed & { readonly stream: StreamPlan };

/** Chunks of unlike lengths, of which a short sequence has some that are empty. */
const UNEVEN_CUTS = [0.02, 0.09, 0.11, 0.37, 0.41, 0.78];
/** The steps that a seeded sequence has, beyond those that the stream waits for. */
const STEPS = 5;

const fedPositions = ({ inputs, stream }: Streamed): number[] =>
  range(inputs.length).filter((i) => !stream.states.some(({ input }) => input === i));

/** The model with only the ports that a push has. Its graph is for looking at, and not for running. */
function asPushed(model: Streamed): Model {
  const outputs = model.stream.outputs.map(({ output }) => model.outputs[output]);
  return { ...model, inputs: fedPositions(model).map((i) => model.inputs[i]), outputs };
}

/**
 * A stream whose every push is one call, as a model that keeps state: the calls of that follow on from each other.
 * Nothing where the shape of a state depends on the inputs.
 */
export function asKeptState(model: Model): Model | undefined {
  const { stream, graph, inputs, outputs } = model;
  if (!stream || stream.inputs.length > 0 || stream.outputs.some(({ kind }) => kind !== 'latest')) return undefined;
  const { length } = stream.states;
  const kept = stream.states.flatMap(({ input, output, shape, grows, initial }, n) => {
    const isLast = input === inputs.length - length + n && output === outputs.length - length + n;
    if (grows || !isLast || !shape.every((size) => typeof size === 'number')) return [];
    const values = initial?.values() ?? [0];
    return {
      input,
      output,
      initial: Tensor.generate(graph.params[input].dtype, shape, (i) => values[i % values.length]),
    };
  });
  return length > 0 && kept.length === length ? { ...model, stream: undefined, kept } : undefined;
}

/** Runs a stream on tensors in the order of its own inputs, and gives them in that of its outputs. */
export function runStream(stream: Stream, feeds: readonly Tensor[], cuts: readonly number[]): Tensor[] {
  const results = runThrough(stream, feedsByName(stream, feeds), cuts);
  return stream.outputs.map(({ name }) => fromOutput(results[name]));
}

/** The same in uneven chunks, for a stream that may be on a GPU. */
export async function runUnevenly(stream: Stream | GpuStream, feeds: readonly Tensor[]): Promise<Tensor[]> {
  const results = await runThroughAny(stream, feedsByName(stream, feeds), UNEVEN_CUTS);
  return stream.outputs.map(({ name }) => fromOutput(results[name]));
}

function interpretedStream(model: Model, options: InterpretOptions, onCall?: (feeds: Tensor[]) => void): Stream {
  return streamOver(model, (feeds) => {
    const tensors = matchFeeds(model, feeds);
    onCall?.(tensors);
    const results = runTensors(model, tensors, options);
    return Object.fromEntries(model.outputs.map(({ name }, i) => [name, toOutput(results[i])]));
  });
}

/** A model that carries its own state has no other form, so it is held to itself with the sequence pushed whole. */
function pushedWhole(model: Streamed, feeds: readonly Tensor[], options: TrialOptions): Baseline {
  const execute = (how: InterpretOptions) => runStream(interpretedStream(model, how), feeds, []);
  const values = model.stream.outputs.map(({ output }) => model.graph.results[output]);
  return new Baseline(asPushed(model), feeds, options, { execute, values });
}

function seededForOwnState(model: Streamed, variant: number, options: TrialOptions, fixed?: number): Baseline {
  const steps = fixed === undefined ? STEPS : Math.ceil(fixed / model.stream.inputs[0].step);
  const calls = range(steps).map((i) => sampleFeeds(model, { ...options, variant, seed: (options.seed ?? 0) + i }));
  const feeds = fedPositions(model).map((i) => {
    const parts = calls.map((call) => fromOutput(call[model.inputs[i].name]));
    const timed = model.stream.inputs.find(({ input }) => input === i);
    return timed ? Tensor.concat(parts, timed.axis) : parts[0];
  });
  return pushedWhole(model, feeds, options);
}

/** All but the first end within a step, unless the source or the stream refuses that length. */
function seededForSource(
  model: Streamed,
  whole: Model,
  variant: number,
  options: TrialOptions,
  fixed?: number,
): Baseline {
  const { inputs, latency } = model.stream;
  const [{ step }] = inputs;
  const open = inputs.filter(({ input, axis }) => typeof whole.graph.params[input].shape[axis] !== 'number');
  const ofLength = (window: number) => {
    const shaped = withWindows(
      whole,
      open.map((input) => ({ ...input, window })),
    );
    return sampled(whole, shaped, variant, options);
  };
  if (fixed !== undefined) return ofLength(fixed);
  const length = step * (Math.ceil(latency / step) + STEPS + variant);
  const remainder = [0, 1, step - 1][variant % 3] % step;
  if (remainder === 0 || open.length === 0) return ofLength(length);
  try {
    const baseline = ofLength(length + remainder);
    runStream(referenceStream(model, options), baseline.feeds, []);
    return baseline;
  } catch (error) {
    if (!isError(error, 'runtime', 'ill-typed', 'invalid-input')) throw error;
    return ofLength(length);
  }
}

function fedSequence(model: Streamed, feeds: Feeds, options: TrialOptions): Baseline {
  const pushed = asPushed(model);
  if (model.whole)
    return new Baseline(model.whole, matchFeeds({ ...model.whole, inputs: pushed.inputs }, feeds), options);
  const stream = referenceStream(model, options);
  // The stream checks them, and says what is wrong.
  stream.push(feeds);
  const tensors = stream.inputs.map(({ name, type }) => {
    const [, feed] = Object.entries(feeds).find(([key]) => sameName(key, name)) as [string, Results[string]];
    return fromOutput({ ...feed, type });
  });
  return pushedWhole(model, tensors, options);
}

/**
 * Runs of whole sequences, for a model that is a stream, or of successive calls where each push is one call.
 * There are none where the user feeds the state, and so asks for one call. `length` is for the first timed input.
 */
export function sequencesFor(model: MaybeStreamed, options: TrialOptions, length?: number): Baseline[] | undefined {
  const { stream, whole } = model;
  const { feeds } = options;
  if (!stream || (feeds && stream.states.some(({ input }) => Object.hasOwn(feeds, model.inputs[input].name))))
    return undefined;
  const kept = asKeptState(model);
  if (kept) return baselinesFor(kept, options);
  const streamed = { ...model, stream };
  if (feeds) return [fedSequence(streamed, feeds, options)];
  if (stream.inputs.length === 0) return undefined;
  return range(countOfSamples(whole ?? model, options)).map((variant) =>
    whole
      ? seededForSource(streamed, whole, variant, options, length)
      : seededForOwnState(streamed, variant, options, length),
  );
}

/** One call from the middle of a sequence, so that the forms of the model are checked on a state that really arises. */
export function callWithin(model: Model, { feeds, model: source }: Baseline, options: TrialOptions): Baseline {
  if (source.kept) return new Baseline(model, feeds, options);
  const calls: Tensor[][] = [];
  const copy = (tensor: Tensor) => new Tensor(tensor.dtype, tensor.dims, tensor.data.slice());
  runStream(
    interpretedStream(model, options, (call) => calls.push(call.map(copy))),
    feeds,
    [0.5],
  );
  const call = calls[Math.floor(calls.length / 2)] ?? fail('invalid-input', 'the sequence is too short for one step');
  return new Baseline(model, call, options);
}

/** Gives each run to a new stream in uneven chunks, or where the runs are successive calls, to one stream as a push. */
function pushing(source: Model, open: () => Stream | GpuStream): Run {
  if (!source.kept) return (feeds) => runUnevenly(open(), feeds);
  const stream = open();
  return async (feeds) => {
    const results = await stream.push(feedsByName(stream, feeds));
    return stream.outputs.map(({ name }) => fromOutput(results[name]));
  };
}

/** These take the stream whole, so they cannot be given parts of it to find a fault. */
export const interpretedStreamStage = (model: Model): Stage => ({
  name: 'streamed',
  isWhole: true,
  prepare: async (source, { signal, limits }) => pushing(source, () => referenceStream(model, { signal, limits })),
});

export const compiledStreamStage = (model: Model, build: StageOptions, compiler: Compiler): Stage => ({
  name: 'compiled stream',
  isWhole: true,
  isApproximate: build.storeWeights !== undefined,
  async prepare(source, { signal, limits, rewrites }) {
    const runner = await compiler(model, { ...build, onProgress: undefined, signal, limits, rewrites });
    return pushing(source, () => runner.createStream());
  },
});

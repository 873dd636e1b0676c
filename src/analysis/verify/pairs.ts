// Compares two models, of which either may be a module that was compiled before.
import { invertPermutation, permute } from '../../base/arrays.ts';
import { fail, locate } from '../../base/errors.ts';
import { withLimits } from '../../base/limits.ts';
import { Notices, type Notify } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { sameName } from '../../base/text.ts';
import { type Model, ownPorts, type Port } from '../../ir/model.ts';
import { referenceStream } from '../../pipelines/run-stream.ts';
import { asStream } from '../../pipelines/streams.ts';
import { fromOutput } from '../../pipelines/tensors.ts';
import { Rewriter } from '../../rewrite/rewriter.ts';
import type { Runner } from '../../runtime/runner.ts';
import type { Stream } from '../../runtime/stream/stream.ts';
import type { Inputs, Outputs } from '../../runtime/tensors.ts';
import type { GpuStream } from '../../runtime/webgpu/types.ts';
import type { Baseline } from './baseline.ts';
import { checkOfSubstance, type Findings, failingSample, recordedTensors } from './checks.ts';
import { firstWithoutCounterpart, pairPorts, withSizesOf } from './counterparts.ts';
import { recording } from './reference.ts';
import { checkOf, type Verification } from './report.ts';
import { convertedFor, feedsByName, interpreted } from './stages.ts';
import { asKeptState, runStream, runUnevenly } from './streams.ts';
import { dimsByName, type Trials, type VerdictOptions, verdictOn } from './verdict.ts';

/** What a module's `load` gives, or `compile`. */
export interface Module extends Pick<Runner, 'inputs' | 'outputs'>, Partial<Pick<Runner, 'reset'>> {
  run(inputs: Inputs): Outputs | Promise<Outputs>;
  createStream?(): Stream | GpuStream;
}

/** Something to run on tensors in the order of its inputs. */
interface Subject {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  run(feeds: readonly Tensor[]): Promise<readonly Tensor[]>;
}

export function streamIn(module: Module): Stream | GpuStream | undefined {
  try {
    return module.createStream?.();
  } catch (error) {
    if ((error as { code?: string }).code === 'usage') return undefined;
    throw error;
  }
}

/**
 * A stream is pushed in uneven chunks, unless it is to be fed its state, which asks for one call.
 * Where the runs `followOn` from each other, as the calls of a model that keeps state do, each is one push.
 */
function subjectOf(module: Module, fedInputs: number, followOn = false): Subject {
  const stream = fedInputs < module.inputs.length ? streamIn(module) : undefined;
  if (stream && !stream.inputs)
    fail('unsupported', 'the module does not say which axes are time', { hint: 'Compile it again.' });
  if (stream && !followOn) return { ...stream, run: (feeds) => runUnevenly(stream, feeds) };
  module.reset?.();
  const { inputs, outputs } = stream ?? module;
  async function run(feeds: readonly Tensor[]): Promise<Tensor[]> {
    const named = feedsByName({ inputs }, feeds);
    const results = await (stream ? stream.push(named) : module.run(named));
    return outputs.map(({ name }) => fromOutput(results[name]));
  }
  return { inputs, outputs, run };
}

/** Runs a subject on feeds that are in the order of other ports, and gives its results in that of those. */
function pairedWith(ours: Pick<Subject, 'inputs' | 'outputs'>, theirs: Subject, notify: Notify) {
  const inputs = pairPorts('input', ours.inputs, theirs.inputs);
  const outputs = pairPorts('output', ours.outputs, theirs.outputs);
  for (const { note } of [inputs, outputs]) if (note) notify('ports-paired', note);
  const theirFeeds = (feeds: readonly Tensor[]) => permute(feeds, invertPermutation(inputs.positions));
  return {
    theirFeeds,
    run: async (feeds: readonly Tensor[]) => permute(await theirs.run(theirFeeds(feeds)), outputs.positions),
  };
}

const ownSides = (model: Model) => ({ inputs: ownPorts(model, model.inputs), outputs: ownPorts(model, model.outputs) });

/** Runs a model call after call, with the state that it keeps. */
function callsOf(model: Model, options: VerdictOptions): Subject & { lastFeeds: readonly (readonly Tensor[])[] } {
  const run = interpreted(model, options);
  const lastFeeds: (readonly Tensor[])[] = [];
  let state = (model.kept ?? []).map(({ initial }) => initial);
  return {
    ...ownSides(model),
    lastFeeds,
    async run(feeds) {
      const all = convertedFor(model, [...feeds, ...state]);
      lastFeeds.push(all);
      const results = await run(all).catch((error) => {
        throw locate(error, { file: model.source.file });
      });
      state = (model.kept ?? []).map(({ output }) => results[output] as Tensor);
      return ownPorts(model, results) as readonly Tensor[];
    },
  };
}

/** Runs a model that keeps state over whole sequences, each from the saved state, in the steps that it takes. */
function sequencesOf(model: Model, timeAxes: Record<string, number>, options: VerdictOptions): Subject {
  const context = { rewriter: new Rewriter({ signal: options.signal }), notify: new Notices(options).notify };
  const stream = withLimits(options.limits, () => asStream(model, { timeAxes }, context));
  return {
    ...ownSides(model),
    run: async (feeds) => runStream(referenceStream(stream, options), convertedFor(model, feeds), []),
  };
}

/** The time axes of a stream, by the names of the other model's inputs that go with them. */
function timeAxesIn(other: Model, { inputs, stream }: Model): { name: string; axis: number; size: unknown }[] {
  if (!stream || stream.inputs.length === 0 || other.stream) return [];
  const pushed = inputs.filter((_, i) => !stream.states.some(({ input }) => input === i));
  const { positions } = pairPorts('input', pushed, ownSides(other).inputs);
  return stream.inputs.map(({ input, axis }) => {
    const theirs = positions[pushed.indexOf(inputs[input])];
    return { name: other.inputs[theirs].name, axis, size: other.graph.params[theirs].tensor.shape?.[axis] };
  });
}

async function resultsOf(subject: Subject, runs: readonly Baseline[], options: VerdictOptions, notify: Notify) {
  const { model } = runs[0];
  const { run } = pairedWith(ownSides(model), subject, notify);
  const results: (readonly Tensor[])[] = [];
  for (const { feeds } of runs) {
    options.onProgress?.({ stage: 'running the other model', done: results.length, total: runs.length });
    results.push(await run(ownPorts(model, feeds)));
  }
  return results;
}

/** Compares two models, as they were imported. */
export async function compareModels(model: Model, other: Model, options: VerdictOptions = {}): Promise<Verification> {
  const timed = timeAxesIn(other, model);
  const timeAxes = Object.fromEntries(timed.map(({ name, axis }) => [name, axis]));
  async function compare({ calls, sequences }: Trials, notify: Notify): Promise<Findings> {
    // What is fed its state is compared call by call. Anything else is compared with a stream over all of a sequence.
    const takesState = other.stream || (asKeptState(model) && ownSides(other).inputs.length === model.inputs.length);
    const runs = sequences && !takesState ? sequences : calls;
    const theirCalls = callsOf(other, options);
    const isStreamed = other.kept && runs !== calls && timed.length > 0;
    const subject = isStreamed ? sequencesOf(other, timeAxes, options) : theirCalls;
    const check = checkOf('other', runs, await resultsOf(subject, runs, options, notify));
    if (check.status === 'passed') return { checks: [check] };
    const sample = failingSample(check);
    const differing = check.outputs.flatMap(({ verdict }, i) => (verdict === 'different' ? i : []));
    const theirs = { model: other, feeds: theirCalls.lastFeeds[sample] };
    const areSingleCalls = !isStreamed && (runs === calls || !runs[sample].model.stream);
    const node = areSingleCalls ? firstWithoutCounterpart(runs[sample], theirs, differing) : undefined;
    return { checks: [check], finding: { stage: check.stage, sample, node } };
  }
  const isPlain = !model.stream && !model.kept && !other.kept;
  const shapes = other.graph.params.map(({ tensor }) => tensor.shape);
  const size = timed[0]?.size;
  return verdictOn(model, options, compare, {
    shaped: isPlain ? withSizesOf(model, shapes, other.inputs) : model,
    length: typeof size === 'number' && !other.kept ? size : undefined,
  });
}

/** Holds a module, as it is, to a model as it was imported. */
export function compareWithModule(model: Model, module: Module, options: VerdictOptions = {}): Promise<Verification> {
  async function compare({ calls, sequences }: Trials, notify: Notify): Promise<Findings> {
    const takesState = asKeptState(model) && !streamIn(module) && module.inputs.length === model.inputs.length;
    const runs = sequences && !takesState ? sequences : calls;
    const [{ model: source, feeds }] = runs;
    const subject = subjectOf(module, ownPorts(source, feeds).length, source.kept !== undefined);
    return {
      checks: [checkOf('module', runs, await resultsOf(subject, runs, options, notify), { countsLabels: true })],
    };
  }
  const isPlain = !model.stream && !model.kept && model.inputs.length === module.inputs.length;
  const shapes = module.inputs.map(({ dims }) => dims);
  return verdictOn(model, options, compare, { shaped: isPlain ? withSizesOf(model, shapes, module.inputs) : model });
}

/** Holds a module to the user's recording, or to another module, on the user's inputs. */
export async function verifyModule(
  module: Module,
  other: Module | undefined,
  options: VerdictOptions,
): Promise<Verification> {
  const { feeds: given, expected } = options;
  if (!given || !(expected || other))
    fail('usage', 'a compiled module has to be held to something', {
      hint: `Name its source model too, or give ${option('feeds')} with ${option('expected')}.`,
    });
  const { notify, list: notices } = new Notices(options);
  const subject = subjectOf(module, Object.keys(given).length);
  const feeds = subject.inputs.map(({ name }) => {
    const [, feed] = Object.entries(given).find(([key]) => sameName(key, name)) ?? [];
    const type = feed?.type ?? module.inputs.find((port) => port.name === name)?.type;
    return feed && type ? fromOutput({ ...feed, type }) : fail('invalid-input', `the input '${name}' is missing`);
  });
  const results = await subject.run(feeds);
  const made = recording(subject.outputs, results, options);
  const against = (stage: string, theirs: readonly (Tensor | undefined)[]) => {
    const reference = recording(
      subject.outputs,
      results.map((result, i) => theirs[i] ?? result),
      options,
    );
    return checkOf(stage, [reference], [results.map((result, i) => theirs[i] && result)], { countsLabels: true });
  };
  const compared = [
    ...(expected ? [against('recorded', recordedTensors(subject.outputs, expected))] : []),
    ...(other ? [against('other', await pairedWith(subject, subjectOf(other, feeds.length), notify).run(feeds))] : []),
  ];
  const checks = [...compared, ...checkOfSubstance(compared, [made], notify)];
  const passed = checks.every(({ status }) => status !== 'failed');
  return { passed, samples: [dimsByName(subject.inputs, feeds)], checks, notices };
}

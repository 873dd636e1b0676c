// Compares two models, of which either may be a module that was compiled before.
import { invertPermutation, permute } from '../../base/arrays.ts';
import { fail, locate } from '../../base/errors.ts';
import { Notices, type Notify } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import { sameName } from '../../base/text.ts';
import { type Model, ownPorts, type Port } from '../../ir/model.ts';
import { fromOutput } from '../../pipelines/tensors.ts';
import type { Runner } from '../../runtime/runner.ts';
import type { Stream } from '../../runtime/stream/stream.ts';
import type { Baseline } from './baseline.ts';
import { checkOfSubstance, type Findings, failingSample, recordedTensors } from './checks.ts';
import { firstWithoutCounterpart, pairPorts, withSizesOf } from './counterparts.ts';
import { recording } from './reference.ts';
import { checkOf, type Verification } from './report.ts';
import { convertedFor, feedsByName, interpreted } from './stages.ts';
import { runStream, UNEVEN_CUTS } from './streams.ts';
import { dimsByName, type Trials, type VerdictOptions, verdictOn } from './verdict.ts';

/** What a module's `load` gives, or `compile`. */
export type Module = Pick<Runner, 'inputs' | 'outputs' | 'run'> &
  Partial<Pick<Runner, 'reset'>> & { createStream?(): Stream };

/** Something to run on tensors in the order of its inputs. */
interface Subject {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  run(feeds: readonly Tensor[]): Promise<readonly Tensor[]>;
}

export function streamIn(module: Module): Stream | undefined {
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
  if (stream && !followOn) return { ...stream, run: async (feeds) => runStream(stream, feeds, UNEVEN_CUTS) };
  module.reset?.();
  const { inputs, outputs } = stream ?? module;
  async function run(feeds: readonly Tensor[]): Promise<Tensor[]> {
    const named = feedsByName({ inputs }, feeds);
    const results = stream ? stream.push(named) : module.run(named);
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
export function compareModels(model: Model, other: Model, options: VerdictOptions = {}): Promise<Verification> {
  async function compare({ calls, sequences }: Trials, notify: Notify): Promise<Findings> {
    // A stream is compared with a model for the whole sequence over all of one, and with another stream call by call.
    const runs = sequences && !other.stream ? sequences : calls;
    const subject = callsOf(other, options);
    const check = checkOf('other', runs, await resultsOf(subject, runs, options, notify));
    if (check.status === 'passed') return { checks: [check] };
    const sample = failingSample(check);
    const differing = check.outputs.flatMap(({ verdict }, i) => (verdict === 'different' ? i : []));
    const theirs = { model: other, feeds: subject.lastFeeds[sample] };
    const node =
      runs[sample].model.stream && runs !== calls
        ? undefined
        : firstWithoutCounterpart(runs[sample], theirs, differing);
    return { checks: [check], finding: { stage: check.stage, sample, node } };
  }
  const isPlain = !model.stream && !model.kept && !other.kept;
  const shaped = isPlain
    ? withSizesOf(
        model,
        other.graph.params.map(({ tensor }) => tensor.shape),
        other.inputs,
      )
    : model;
  return verdictOn(model, options, compare, shaped);
}

/** Holds a module, as it is, to a model as it was imported. */
export function compareWithModule(model: Model, module: Module, options: VerdictOptions = {}): Promise<Verification> {
  async function compare({ calls, sequences }: Trials, notify: Notify): Promise<Findings> {
    const runs = sequences ?? calls;
    const subject = subjectOf(module, ownPorts(model, runs[0].feeds).length, model.kept !== undefined);
    return {
      checks: [checkOf('module', runs, await resultsOf(subject, runs, options, notify), { countsLabels: true })],
    };
  }
  const isPlain = !model.stream && !model.kept && model.inputs.length === module.inputs.length;
  const shapes = module.inputs.map(({ dims }) => dims);
  return verdictOn(model, options, compare, isPlain ? withSizesOf(model, shapes, module.inputs) : model);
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

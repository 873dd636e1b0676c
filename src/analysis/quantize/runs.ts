// Running a model on samples, with its state carried along.
import { checkAborted, isError } from '../../base/errors.ts';
import type { Model } from '../../ir/model.ts';
import { type CompileOptions, compile } from '../../pipelines/compile.ts';
import { compileOrDefer } from '../../pipelines/compile-for.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import { runReference } from '../../pipelines/reference.ts';
import { runThrough, streamOver } from '../../pipelines/run-stream.ts';
import { type Feeds, type Results, withSavedState } from '../../pipelines/tensors.ts';
import type { Sample } from './samples.ts';

type Call = (feeds: Feeds) => Results;

/** For the ports that a variant has after the model's own. */
export interface Extras {
  readonly feeds?: Feeds;
  readonly onCall?: (results: Results) => void;
}

/** The options with which compiling rounds what is left in floats. */
export type FurtherRounding = Pick<CompileOptions, 'precision' | 'storeWeights'>;

/** Gives the results of each call, or for a stream those of each sequence. */
export type Run = (sample: Sample, extras?: Extras) => Promise<Results[]>;

/** The same graph, whose state is inputs and outputs like any other. */
export const stateless = <M extends Model>(model: M): M => ({ ...model, stream: undefined, kept: undefined });

function runStream(model: Model, sample: Sample, call: Call): Results[] {
  const stream = streamOver(model, call);
  return sample.map((feeds) => (model.stream?.inputs.length ? runThrough(stream, feeds) : stream.push(feeds)));
}

/** Compiles `variant`, which has the ports of `model` and perhaps more, for as long as `use` takes. */
export async function running<T>(
  model: Model,
  variant: Model,
  { signal, limits, maxSteps, accept }: RunOptions,
  use: (run: Run) => Promise<T>,
  { precision, storeWeights }: FurtherRounding = {},
): Promise<T> {
  const options = { signal, limits, maxSteps, accept };
  const runners: { dispose(): void }[] = [];
  const build = async (each: Model): Promise<Call> => {
    try {
      const runner = await compile(each, { ...options, precision, storeWeights });
      runners.push(runner);
      return (feeds) => runner.run(feeds);
    } catch (error) {
      // A file may hold what compiled code cannot.
      if (isError(error, 'unsupported')) return (feeds) => runReference(each, feeds, options);
      throw error;
    }
  };
  const general = model.stream && (await build(stateless(variant)));
  const callFor = general ? async () => general : await compileOrDefer(stateless(variant), build);
  const run: Run = async (sample, { feeds: more, onCall } = {}) => {
    const through = (call: Call) => (feeds: Feeds) => {
      checkAborted(signal);
      const results = call({ ...feeds, ...more });
      onCall?.(results);
      return results;
    };
    if (general) return runStream(model, sample, through(general));
    const all: Results[] = [];
    for (const given of sample) {
      const last = all.at(-1);
      const state =
        last && model.kept?.map(({ input, output }) => [model.inputs[input].name, last[model.outputs[output].name]]);
      const feeds = withSavedState(model, { ...Object.fromEntries(state ?? []), ...given });
      all.push(through(await callFor({ ...feeds, ...more }))(feeds));
    }
    return all;
  };
  try {
    return await use(run);
  } finally {
    for (const runner of runners) runner.dispose();
  }
}

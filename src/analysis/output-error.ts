// How far an option that rounds moves a model's outputs.
import { sameItems } from '../base/arrays.ts';
import { isError, UnspoolError } from '../base/errors.ts';
import { relativeError } from '../base/quantization.ts';
import { Tensor } from '../base/tensor.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import { type Feeds, fromOutput, type OutputTensor, type Results, withSavedState } from '../pipelines/tensors.ts';
import type { Runner } from '../runtime/runner.ts';
import { candidateFeeds } from './samples/index.ts';

export interface OutputError {
  readonly name: string;
  /** The root mean square of the difference, over that of the output. Both are absent where its shape changed. */
  readonly relative?: number;
  /** The largest difference in any element. */
  readonly absolute?: number;
}

function differenceOf(name: string, exact: readonly OutputTensor[], rounded: readonly OutputTensor[]): OutputError {
  if (exact.some(({ dims }, i) => !sameItems(dims, rounded[i].dims))) return { name };
  const [before, after] = [exact, rounded].map((runs) => {
    const flat = runs.map((output) => fromOutput({ ...output, dims: [output.data.length] }));
    return Tensor.concat(flat, 0);
  });
  // Each string that differs counts as a whole.
  const isText = before.dtype === 'string';
  const was = Float64Array.from(before.values(), isText ? () => 1 : Number);
  const is = Float64Array.from(after.values(), isText ? (text, i) => Number(text === before.data[i]) : Number);
  const absolute = was.reduce((most, x, i) => (Object.is(x, is[i]) ? most : Math.max(most, Math.abs(x - is[i]))), 0);
  return { name, relative: relativeError(was, is), absolute };
}

/** Over all of some runs. */
export const errorsBetween = (names: readonly string[], exact: readonly Results[], rounded: readonly Results[]) =>
  names.map((name) =>
    differenceOf(
      name,
      exact.map((results) => results[name]),
      rounded.map((results) => results[name]),
    ),
  );

/** The state is seeded too where it may be: a saved one is mostly zeros, which hide the rounding of what multiplies it. */
export function* seededFeeds(model: Model): Generator<Feeds> {
  if (model.kept) yield* candidateFeeds({ ...model, kept: undefined });
  for (const feeds of candidateFeeds(model)) yield withSavedState(model, feeds);
}

/** What `attempt` makes of the first feeds that it does not fail on. */
export async function firstAccepted<T>(candidates: Iterable<Feeds>, attempt: (feeds: Feeds) => Promise<T>): Promise<T> {
  let failure: unknown;
  for (const feeds of candidates) {
    try {
      return await attempt(feeds);
    } catch (error) {
      if (isError(error, 'aborted')) throw error;
      failure ??= error;
    }
  }
  throw failure ?? new UnspoolError('invalid-input', 'no sizes were found that the model accepts');
}

/** On the first of the feeds that the model accepts. `runnersFor` gives the exact model and the rounded one. */
export const outputErrors = (
  model: Model,
  candidates: Iterable<Feeds>,
  runnersFor: (feeds: Feeds) => Promise<readonly Runner[]>,
): Promise<OutputError[]> =>
  firstAccepted(candidates, async (given) => {
    const feeds = withSavedState(model, given);
    const [exact, rounded] = (await runnersFor(feeds)).map((runner) => runner.run(feeds));
    const names = ownPorts(model, model.outputs).map(({ name }) => name);
    return errorsBetween(names, [exact], [rounded]);
  });

const inTwoDigits = (value: number): number => Number(value.toPrecision(2));
export const formatShare = (share: number): string => `${inTwoDigits(100 * share)}%`;

export const formatOutputError = ({ relative, absolute = 0 }: OutputError): string =>
  relative === undefined ? 'changes its shape' : `${formatShare(relative)}, at most ${inTwoDigits(absolute)}`;

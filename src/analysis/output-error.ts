// How far an option that rounds moves a model's outputs.
import { sameItems } from '../base/arrays.ts';
import { UnspoolError } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import { relativeError } from '../compile/weights/narrow.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import { type Feeds, withSavedState } from '../pipelines/tensors.ts';
import type { Runner } from '../runtime/runner.ts';
import type { NumericTensor } from '../runtime/tensors.ts';

export interface OutputError {
  readonly name: string;
  /** The root mean square of the difference, over that of the output. Both are absent where its shape changed. */
  readonly relative?: number;
  /** The largest difference in any element. */
  readonly absolute?: number;
}

function differenceOf(name: string, ...tensors: [NumericTensor, NumericTensor]): OutputError {
  if (!sameItems(tensors[0].dims, tensors[1].dims)) return { name };
  const [exact, rounded] = tensors.map(({ type, dims, data }) =>
    Float64Array.from(new Tensor(type, dims, data).values(), Number),
  );
  const absolute = exact.reduce(
    (most, x, i) => (Object.is(x, rounded[i]) ? most : Math.max(most, Math.abs(x - rounded[i]))),
    0,
  );
  return { name, relative: relativeError(exact, rounded), absolute };
}

/** On the first of the feeds that the model accepts. `runnersFor` gives the exact model and the rounded one. */
export async function outputErrors(
  model: Model,
  candidates: Iterable<Feeds>,
  runnersFor: (feeds: Feeds) => Promise<readonly Runner[]>,
): Promise<OutputError[]> {
  let failure: unknown;
  for (const given of candidates) {
    try {
      const feeds = withSavedState(model, given);
      const [exact, rounded] = (await runnersFor(feeds)).map((runner) => runner.run(feeds));
      return ownPorts(model, model.outputs).map(({ name }) => differenceOf(name, exact[name], rounded[name]));
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure ?? new UnspoolError('invalid-input', 'no sizes were found that the model accepts');
}

const inTwoDigits = (value: number): number => Number(value.toPrecision(2));
export const formatShare = (share: number): string => `${inTwoDigits(100 * share)}%`;

export const formatOutputError = ({ relative, absolute = 0 }: OutputError): string =>
  relative === undefined ? 'changes its shape' : `${formatShare(relative)}, at most ${inTwoDigits(absolute)}`;

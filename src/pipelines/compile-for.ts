// Compiling for the very inputs at hand, which settles ranks and axes that are fed at run time.
import { isFloat } from '../base/dtype.ts';
import { locate } from '../base/errors.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Model } from '../ir/model.ts';
import { MAX_CONTENTS, tensorType } from '../ir/types.ts';
import { narrowInputs, unlessFactsWouldHelp } from './specialize.ts';
import { type Feeds, matchFeeds } from './tensors.ts';

/** A compiler, with its options. */
type Build<Built> = (model: Model) => Promise<Built>;

const typeOf = ({ dtype, dims }: Tensor) => tensorType(dtype, dims);

const mayDecideAnAxis = ({ dtype, size }: Tensor): boolean => size <= MAX_CONTENTS && !isFloat(dtype);

/** Compiles for these shapes. Where it takes them to compile at all, for the values of the small integers too. */
export async function compileFor<Built>(model: Model, feeds: Feeds, build: Build<Built>): Promise<Built> {
  try {
    const tensors = matchFeeds(model, feeds);
    const forShapes = await build(narrowInputs(model, tensors.map(typeOf))).catch(unlessFactsWouldHelp);
    const pinned = tensors.map((tensor) => (mayDecideAnAxis(tensor) ? tensor : typeOf(tensor)));
    return forShapes ?? (await build(narrowInputs(model, pinned)));
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

/** Compiles a model once for all feeds, or where that cannot be done, anew for each. */
export async function compileOrDefer<Built>(
  model: Model,
  build: Build<Built>,
): Promise<(feeds: Feeds) => Promise<Built>> {
  const general = await build(model).catch(unlessFactsWouldHelp);
  return async (feeds) => general ?? compileFor(model, feeds, build);
}

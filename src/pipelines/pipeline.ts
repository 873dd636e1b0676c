import { checkAborted, locate } from '../base/errors.ts';
import { withLimits } from '../base/limits.ts';
import { cloneModel, type Model } from '../ir/model.ts';
import { type Pass, Rewriter } from '../rewrite/rewriter.ts';
import type { CallOptions } from './options.ts';

/** A copy of the model, after the passes. */
export function transform(
  model: Model,
  passes: readonly Pass[],
  { signal, rewrites, limits }: CallOptions = {},
): Model {
  try {
    checkAborted(signal);
    return withLimits(limits, () => {
      const copy = cloneModel(model);
      new Rewriter({ ...rewrites, signal }).run(copy.graph, passes);
      return copy;
    });
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

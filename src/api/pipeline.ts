import { checkAborted, locate } from '../base/errors.ts';
import { cloneModel, type Model } from '../ir/model.ts';
import { type Pass, Rewriter } from '../rewrite/rewriter.ts';
import type { CallOptions } from './options.ts';

/** A copy of the model, after the passes. */
export function transform(model: Model, passes: readonly Pass[], { signal, rewrites }: CallOptions = {}): Model {
  try {
    checkAborted(signal);
    const copy = cloneModel(model);
    new Rewriter({ ...rewrites, signal }).run(copy.graph, passes);
    return copy;
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

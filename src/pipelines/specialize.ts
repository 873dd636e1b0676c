// Compiling for the very inputs at hand, which settles ranks and axes that are fed at run time.
import { isFloat } from '../base/dtype.ts';
import { isError, locate } from '../base/errors.ts';
import type { Tensor } from '../base/tensor.ts';
import { Builder } from '../ir/builder.ts';
import { cloneRegion, replaceUses } from '../ir/edit.ts';
import { inferRegion } from '../ir/infer.ts';
import type { Model } from '../ir/model.ts';
import { MAX_CONTENTS, tensorType } from '../ir/types.ts';
import type { Runner } from '../runtime/runner.ts';
import { type CompileOptions, compile } from './compile.ts';
import { type Feeds, matchFeeds } from './tensors.ts';

const mayDecideAnAxis = ({ dtype, size }: Tensor): boolean => size <= MAX_CONTENTS && !isFloat(dtype);

function specialize(model: Model, feeds: readonly Tensor[], isPinned: (feed: Tensor) => boolean): Model {
  const graph = cloneRegion(model.graph);
  const b = new Builder(graph.first);
  for (const [i, feed] of feeds.entries()) if (isPinned(feed)) replaceUses(graph.params[i], b.constant(feed));
  inferRegion(
    graph,
    feeds.map(({ dtype, dims }) => tensorType(dtype, dims)),
  );
  return { ...model, graph };
}

/** Compiles for these shapes. Where it takes them to compile at all, for the values of the small integers too. */
export async function buildFor<Built>(
  model: Model,
  feeds: Feeds,
  options: CompileOptions,
  compiler: (model: Model, options: CompileOptions) => Promise<Built>,
): Promise<Built> {
  try {
    const tensors = matchFeeds(model, feeds);
    return await compiler(
      specialize(model, tensors, () => false),
      options,
    ).catch((error) => {
      if (!isError(error, 'needs-constant', 'unknown-rank')) throw error;
      return compiler(specialize(model, tensors, mayDecideAnAxis), options);
    });
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

export const compileFor = (
  model: Model,
  feeds: Feeds,
  options: CompileOptions = {},
  compiler = compile,
): Promise<Runner> => buildFor(model, feeds, options, compiler);

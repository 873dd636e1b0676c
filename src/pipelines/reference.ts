import { getOrInsert } from '../base/arrays.ts';
import { fail, locate } from '../base/errors.ts';
import { withLimits } from '../base/limits.ts';
import { Generators } from '../interp/generators.ts';
import { interpret } from '../interp/interpret.ts';
import type { Model } from '../ir/model.ts';
import { boundSteps } from '../passes/loops/legalize/step-bound.ts';
import type { RunOptions } from './options.ts';
import { transform } from './pipeline.ts';
import { type Feeds, matchFeeds, type Results, toOutput } from './tensors.ts';

/** The runs of one model go on drawing where the last left off, as those of a compiled model do. */
const generatorsOf = new WeakMap<Model, Generators>();

/** Runs a model as it was imported, in the reference interpreter: slowly, and with no rewrite. */
export function runReference(model: Model, feeds: Feeds, options: RunOptions = {}): Results {
  try {
    const { signal, limits, maxSteps } = options;
    const { graph } = maxSteps === undefined ? model : transform(model, [boundSteps(maxSteps)], options);
    const generators = getOrInsert(generatorsOf, model, () => new Generators());
    const results = withLimits(limits, () => interpret(graph, matchFeeds(model, feeds), { signal, generators }));
    const named = model.outputs.map(({ name }, i) => {
      const result = results[i];
      return [
        name,
        result.kind === 'tensor' ? toOutput(result) : fail('unsupported', `the output '${name}' is not a tensor`),
      ];
    });
    return Object.fromEntries(named);
  } catch (error) {
    throw locate(error, { file: model.source.file });
  }
}

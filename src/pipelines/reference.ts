import { fail, locate } from '../base/errors.ts';
import { withLimits } from '../base/limits.ts';
import { type InterpretOptions, interpret } from '../interp/interpret.ts';
import type { Model } from '../ir/model.ts';
import type { ThreadCount } from '../loop-ir/machine.ts';
import { boundSteps } from '../passes/loops/legalize/step-bound.ts';
import type { RunOptions } from './options.ts';
import { transform } from './pipeline.ts';
import { type Feeds, matchFeeds, type Results, toOutput } from './tensors.ts';

/** Refuses what only compiled code can do. */
export function checkReferenceOptions({
  threads = 1,
  precision = 'float32',
}: {
  threads?: ThreadCount;
  precision?: string;
}): void {
  if (threads !== 1) fail('usage', 'the reference engine has one thread');
  if (precision !== 'float32') fail('usage', 'the reference engine does not round');
}

/** Runs a model as it was imported, in the reference interpreter: slowly, and with no rewrite. */
export function runReference(
  model: Model & Pick<InterpretOptions, 'generators'>,
  feeds: Feeds,
  options: RunOptions = {},
): Results {
  try {
    const { signal, limits, maxSteps } = options;
    const { graph } = maxSteps === undefined ? model : transform(model, [boundSteps(maxSteps)], options);
    const { generators } = model;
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

import { UnspoolError } from '../base/errors.ts';
import { Notices } from '../base/notices.ts';
import { option } from '../base/option-names.ts';
import type { Model } from '../ir/model.ts';
import { type BuildOptions, type CompileOptions, compile } from '../pipelines/compile.ts';
import { compileOrDefer } from '../pipelines/compile-for.ts';
import type { Feeds } from '../pipelines/tensors.ts';
import type { Runner } from '../runtime/runner.ts';
import { formatOutputError, outputErrors } from './output-error.ts';
import { candidateFeeds } from './samples/index.ts';

type Compiler = (model: Model, options: CompileOptions) => Promise<Runner>;

/** The state is seeded too where it may be: a saved one is mostly zeros, which hide the rounding of what multiplies it. */
function* seededFeeds(model: Model): Generator<Feeds> {
  if (model.kept) yield* candidateFeeds({ ...model, kept: undefined });
  yield* candidateFeeds(model);
}

async function describeErrors(source: Model, options: BuildOptions, compiler: Compiler, feeds?: Feeds) {
  const { precision, signal, limits, maxSteps } = options;
  const common = { signal, limits, maxSteps, accept: options.accept };
  // C rounds just what WebAssembly does.
  const target = options.target === 'native' ? 'native' : 'wasm';
  // A model that kept its state would take no feed for it.
  const model = { ...source, kept: undefined };
  const runners = new Set<Runner>();
  const held = (runner: Runner) => runners.add(runner) && runner;
  try {
    const exact = await compileOrDefer(model, async (each) => held(await compile(each, common)));
    const rounded = await compileOrDefer(model, async (each) =>
      held(await compiler(each, { ...common, target, precision })),
    );
    const errors = await outputErrors(source, feeds ? [feeds] : seededFeeds(source), async (all) => [
      await exact(all),
      await rounded(all),
    ]);
    const list = errors.map((error) => `'${error.name}' ${formatOutputError(error)}`).join('; ');
    return `on ${feeds ? 'these' : 'seeded'} inputs: ${list}`;
  } finally {
    for (const runner of runners) runner.dispose();
  }
}

/** Tells `onWarning` how far `precision` moves the outputs from those in float32. That takes two more builds. */
export async function reportPrecision(model: Model, options: BuildOptions, compiler: Compiler, feeds?: Feeds) {
  const { precision = 'float32', onWarning } = options;
  if (precision === 'float32' || !onWarning) return;
  const errors = await describeErrors(model, options, compiler, feeds).catch((error) => {
    if (!(error instanceof UnspoolError) || error.code === 'aborted') throw error;
    return `is unknown: ${error.reason}`;
  });
  new Notices(options).notify('precision-error', `the error of ${option('precision', precision)} ${errors}`);
}

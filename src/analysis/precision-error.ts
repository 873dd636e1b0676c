// What `precision` does to the outputs.
import { UnspoolError } from '../base/errors.ts';
import { Notices } from '../base/notices.ts';
import { option } from '../base/option-names.ts';
import type { Model } from '../ir/model.ts';
import { type BuildOptions, compile } from '../pipelines/compile.ts';
import type { Feeds } from '../pipelines/tensors.ts';
import type { Runner } from '../runtime/runner.ts';
import { formatOutputError, outputErrors, seededFeeds } from './output-error.ts';

export interface MeasuringOptions extends BuildOptions {
  /** Those of one call, to measure on in place of seeded ones. */
  readonly feeds?: Feeds;
}

/** Starts one more instance of a build, which takes any state as inputs. */
export type StartAnother = () => Promise<Runner>;

async function describeErrors(model: Model, options: MeasuringOptions, startRounded?: StartAnother) {
  const { precision, signal, limits, maxSteps, accept, storeWeights, feeds } = options;
  const inWasm = (rounding: BuildOptions['precision']) =>
    compile({ ...model, kept: undefined }, { signal, limits, maxSteps, accept, storeWeights, precision: rounding });
  const runners: Runner[] = [];
  try {
    runners.push(await inWasm('float32'));
    runners.push(await (startRounded?.() ?? inWasm(precision)));
    const errors = await outputErrors(model, feeds ? [feeds] : seededFeeds(model), async () => runners);
    const list = errors.map((error) => `'${error.name}' ${formatOutputError(error)}`).join('; ');
    return `on ${feeds ? 'these' : 'seeded'} inputs: ${list}`;
  } finally {
    for (const runner of runners) runner.dispose();
  }
}

/**
 * Tells `onWarning` how far a build's outputs are from those in float32, which takes one more build. C cannot be started
 * here, so WebAssembly stands in for it, and rounds just the same.
 */
export async function reportPrecision(model: Model, options: MeasuringOptions, startRounded?: StartAnother) {
  const { precision = 'float32', onWarning } = options;
  if (precision === 'float32' || !onWarning) return;
  const errors = await describeErrors(model, options, startRounded).catch((error) => {
    if (!(error instanceof UnspoolError) || error.code === 'aborted') throw error;
    return `is unknown: ${error.reason}`;
  });
  new Notices(options).notify('precision-error', `the error of ${option('precision', precision)} ${errors}`);
}

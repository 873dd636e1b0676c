// Which layers to quantise, and what that costs.
import { fail, isError, UnspoolError } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { shortageIn } from '../../base/shortages.ts';
import type { Model } from '../../ir/model.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import { formatShare, type OutputError } from '../output-error.ts';
import { type Cost, worstOf, Yardstick } from './errors.ts';
import type { QuantizeOptions } from './options.ts';
import type { Quantizer } from './quantizer.ts';
import type { FurtherRounding } from './runs.ts';
import type { Sample } from './samples.ts';

interface Outcome<M> {
  readonly model: M;
  readonly kept: readonly Cost[];
  /** Of the layers that are quantised, the greatest first. */
  readonly costs: readonly Cost[];
  readonly outputs: readonly OutputError[];
  readonly whyNoOutputs?: string;
}

type Options = QuantizeOptions & RunOptions & FurtherRounding;

/** Trying the layers holds each one's weights twice, for which a large model may lack the memory. */
function unlessTooLarge(error: unknown): Cost[] {
  if (!isError(error, 'limit') && !shortageIn(error)) throw error;
  return [];
}

/** Keeps the fewest of the costliest layers that bring the error within the bound. */
async function measured<M extends Model>(
  quantizer: Quantizer<M>,
  samples: readonly Sample[] | undefined,
  options: Options,
): Promise<Outcome<M>> {
  const { maxError = Infinity } = options;
  const yardstick = await Yardstick.of(quantizer.exact, samples, options);
  const keeping = async (kept: readonly Cost[]) => {
    const layers = kept.map(({ layer }) => layer);
    const model = quantizer.quantized(layers);
    const stage = kept.length > 0 ? `measuring the error with ${kept.length} kept` : 'measuring the error';
    const asRun = quantizer.runsAsWritten ? model : quantizer.asRun(layers);
    const outputs = await yardstick.errorsOf(asRun, stage, options);
    return { model, kept, outputs };
  };
  const costsOfLayers = async (isThorough: boolean) =>
    yardstick.costs(quantizer.switched(), quantizer.layers.length, isThorough);

  const whole = await keeping([]);
  if (worstOf(whole.outputs) <= maxError) return { ...whole, costs: await costsOfLayers(false).catch(unlessTooLarge) };

  const costs = await costsOfLayers(true);
  let best: typeof whole | undefined;
  let least = worstOf(whole.outputs);
  let tooFew = 0;
  for (let enough = costs.length; enough - tooFew > 1; ) {
    const count = Math.floor((tooFew + enough) / 2);
    const tried = await keeping(costs.slice(0, count));
    least = Math.min(least, worstOf(tried.outputs));
    if (worstOf(tried.outputs) <= maxError) {
      best = tried;
      enough = count;
    } else tooFew = count;
  }
  if (best) return { ...best, costs: costs.slice(best.kept.length) };
  return fail('mismatch', `no layer can be quantised within ${option('maxError', maxError)}`, {
    hint: `The least error with any was ${formatShare(least)}.`,
  });
}

/** A model that cannot be run here is still quantised, unless the user gave inputs or a bound for it. */
export async function outcomeOf<M extends Model>(
  quantizer: Quantizer<M>,
  samples: readonly Sample[] | undefined,
  options: Options,
): Promise<Outcome<M>> {
  try {
    return await measured(quantizer, samples, options);
  } catch (error) {
    if ((options.calibrate ?? options.maxError) !== undefined) throw error;
    const problem = shortageIn(error) ?? error;
    if (!(problem instanceof UnspoolError) || problem.code === 'aborted') throw error;
    return { model: quantizer.quantized([]), kept: [], costs: [], outputs: [], whyNoOutputs: problem.reason };
  }
}

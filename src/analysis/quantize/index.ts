// `quantize`: a step from model to model, which runs the model to choose ranges and to measure what it has done.
import { fail, locate, UnspoolError } from '../../base/errors.ts';
import { Notices } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import type { Model } from '../../ir/model.ts';
import { CONSUMERS, type ConsumerName } from '../../passes/quantize/consumers.ts';
import { WEIGHT_TYPES } from '../../passes/quantize/weights.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import type { Feeds } from '../../pipelines/tensors.ts';
import { formatShare, type OutputError } from '../output-error.ts';
import { type Cost, worstOf, Yardstick } from './errors.ts';
import type { QuantizeOptions } from './options.ts';
import { Quantizer } from './quantizer.ts';
import { constantBytes, type QuantizationReport, summarize } from './report.ts';
import { type Sample, samplesOf } from './samples.ts';

/** `feeds` are those of one call, to measure on where there is no calibration. */
type Options = QuantizeOptions & RunOptions & { readonly feeds?: Feeds };

const LAYERS_NAMED = 5;

function checkOptions({ quantize, calibrate, maxError }: Options): void {
  if (quantize !== undefined && !WEIGHT_TYPES.includes(quantize))
    fail('usage', `${option('quantize')} must be one of ${WEIGHT_TYPES.join(', ')}`);
  if (quantize === undefined && (calibrate ?? maxError) !== undefined)
    fail('usage', `${option(calibrate ? 'calibrate' : 'maxError')} goes with ${option('quantize')}`);
  if (calibrate !== undefined && !Array.isArray(calibrate) && !(calibrate instanceof Map))
    fail('usage', `${option('calibrate')} takes a list, with a set of inputs in each item`);
  if (maxError !== undefined && !(maxError >= 0)) fail('usage', `${option('maxError')} must be a number from 0 up`);
}

interface Outcome<M> {
  readonly model: M;
  readonly kept: readonly Cost[];
  readonly costs: readonly Cost[];
  readonly outputs: readonly OutputError[];
  readonly whyNoOutputs?: string;
}

/** Keeps the fewest of the costliest layers that bring the error within the bound. */
async function measured<M extends Model>(quantizer: Quantizer<M>, samples: Sample[] | undefined, options: Options) {
  const { maxError = Infinity } = options;
  const yardstick = await Yardstick.of(quantizer.exact, samples, options);
  const keeping = async (kept: readonly Cost[]) => {
    const layers = kept.map(({ layer }) => layer);
    const model = quantizer.quantized(layers);
    const stage = kept.length > 0 ? `measuring the error with ${kept.length} kept` : undefined;
    return {
      model,
      kept,
      outputs: await yardstick.errorsOf(quantizer.runsAsWritten ? model : quantizer.asRun(layers), stage),
    };
  };
  const whole = await keeping([]);
  const isEnough = worstOf(whole.outputs) <= maxError;
  const costs = await yardstick.costs(quantizer.switched(), quantizer.layers.length, !isEnough);
  if (isEnough) return { ...whole, costs };

  let best: typeof whole | undefined;
  let least = worstOf(whole.outputs);
  for (let tooFew = 0, enough = costs.length; enough - tooFew > 1; ) {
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

/** Where only a report was wanted, a model that cannot be run here is still quantised. */
function unmeasured<M extends Model>(quantizer: Quantizer<M>, error: unknown, options: Options): Outcome<M> {
  const isNeeded = (options.calibrate ?? options.maxError) !== undefined;
  if (isNeeded || !(error instanceof UnspoolError) || error.code === 'aborted') throw error;
  return { model: quantizer.quantized([]), kept: [], costs: [], outputs: [], whyNoOutputs: error.reason };
}

async function quantize<M extends Model>(source: M, options: Options, consumer: ConsumerName): Promise<M> {
  const { quantize: type, calibrate, maxError, onQuantization, onWarning } = options;
  if (!type) return source;
  const { notify } = new Notices(options);
  const feeds = source.stream ? undefined : options.feeds;
  const samples = calibrate ? samplesOf(source, calibrate) : feeds && [[feeds]];
  const isCalibrated = type === 'int8' && calibrate !== undefined;
  options.onProgress?.({ stage: 'quantising' });
  const quantizer = new Quantizer(source, { type, isCalibrated, consumer: CONSUMERS[consumer] }, options);
  if (quantizer.layers.length === 0) {
    notify('nothing-to-quantize', 'nothing is quantised, since no layer has enough weights that are floats');
    return source;
  }
  if (isCalibrated && samples) await quantizer.calibrate(samples);
  if (maxError === undefined && !onQuantization && !onWarning) return quantizer.quantized([]);

  const outcome: Outcome<M> = await measured(quantizer, samples, options).catch((error) =>
    unmeasured(quantizer, error, options),
  );
  const { model, kept, costs, ...errors } = outcome;
  const { layers, exact } = quantizer;
  const named = ({ layer, error }: Cost) => ({ node: layers[layer].node.sources[0], error });
  const report: QuantizationReport = {
    type,
    bytes: { before: constantBytes(exact), after: constantBytes(model) },
    layers: layers.length - kept.length,
    kept: kept.map(named),
    costliest: costs.slice(0, LAYERS_NAMED).map(named),
    measuredOn: calibrate ? 'calibration' : feeds ? 'given' : 'seeded',
    ...errors,
  };
  if (onQuantization) onQuantization(report);
  else notify('quantization-error', summarize(report));
  return model;
}

/** The model as the options ask, for the kernels of `consumer`. Without `quantize`, it is the model itself. */
export async function quantized<M extends Model>(model: M, options: Options = {}, consumer: ConsumerName): Promise<M> {
  checkOptions(options);
  return quantize(model, options, consumer).catch((error) => {
    throw locate(error, { file: model.source.file });
  });
}

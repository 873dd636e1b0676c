// `quantize`: a step from model to model, which runs the model to choose ranges and to measure what it has done.
import { fail, locate } from '../../base/errors.ts';
import { Notices } from '../../base/notices.ts';
import { option } from '../../base/option-names.ts';
import type { Model } from '../../ir/model.ts';
import { CONSUMERS, type ConsumerName } from '../../passes/quantize/consumers.ts';
import { WEIGHT_TYPES } from '../../passes/quantize/weights.ts';
import type { WithLengths } from '../../pipelines/lengths.ts';
import type { RunOptions } from '../../pipelines/options.ts';
import type { Streamed } from '../../pipelines/streams.ts';
import type { Feeds } from '../../pipelines/tensors.ts';
import type { Cost } from './errors.ts';
import type { QuantizeOptions } from './options.ts';
import { outcomeOf } from './outcome.ts';
import { Quantizer } from './quantizer.ts';
import { constantBytes, type QuantizationReport, summarize } from './report.ts';
import type { FurtherRounding } from './runs.ts';
import { samplesOf } from './samples.ts';

/** `feeds` are the caller's own, to measure on where there is no calibration. */
type Options = QuantizeOptions & RunOptions & FurtherRounding & { readonly feeds?: Feeds };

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

async function quantize<M extends Streamed & WithLengths>(
  source: M,
  options: Options,
  consumer: ConsumerName,
): Promise<M> {
  const { quantize: type, calibrate, maxError, onQuantization, onWarning } = options;
  if (!type) return source;
  const { notify } = new Notices(options);
  // Feeds with a stream's state are one call from its middle, which it cannot be pushed.
  const hasState = source.stream?.states.some(({ input }) => options.feeds?.[source.inputs[input].name]);
  const feeds = hasState ? undefined : options.feeds;
  const samples = calibrate ? samplesOf(source, calibrate) : feeds && [[feeds]];
  const isCalibrated = type === 'int8' && calibrate !== undefined;
  options.onProgress?.({ stage: 'quantising' });
  const { stream, withoutLengths } = source;
  const ignoresLength = stream ? stream.stepsPerCall === undefined : withoutLengths !== undefined;
  const recipe = { type, isCalibrated, ignoresLength, consumer: CONSUMERS[consumer] };
  // The forms that it was made from are in floats, so `verify` cannot hold it to those.
  const quantizer = new Quantizer({ ...source, whole: undefined, withoutLengths: undefined }, recipe, options);
  if (quantizer.layers.length === 0) {
    notify('nothing-to-quantize', 'nothing is quantised, since no layer has enough weights that are floats');
    return source;
  }
  if (isCalibrated && samples) await quantizer.calibrate(samples);
  if (maxError === undefined && !onQuantization && !onWarning) return quantizer.quantized([]);

  const { model, kept, costs, ...errors } = await outcomeOf(quantizer, samples, options);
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

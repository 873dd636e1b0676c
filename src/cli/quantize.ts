// --quantize, --calibrate and --max-error, for each command that takes them.
import { join } from 'node:path';
import type { QuantizeOptions } from '../analysis/quantize/options.ts';
import type { QuantizationReport } from '../analysis/quantize/report.ts';
import type { FurtherRounding } from '../analysis/quantize/runs.ts';
import { fail, locate } from '../base/errors.ts';
import type { Model } from '../ir/model.ts';
import { isFolder, namesIn } from '../node/read.ts';
import type { ConsumerName } from '../passes/quantize/consumers.ts';
import { feedsFor } from '../pipelines/data/feeds.ts';
import type { DataFlags } from '../pipelines/data/options.ts';
import { portsOf } from '../pipelines/data/ports.ts';
import type { Feeds } from '../pipelines/tensors.ts';
import { readData } from './data/read.ts';
import { callOptionsFor, type Invocation } from './invocation.ts';

export interface QuantizeFlags extends Pick<QuantizeOptions, 'quantize' | 'maxError'>, DataFlags {
  readonly calibrate?: string;
}

const asksToQuantize = ({ quantize, calibrate, maxError }: QuantizeFlags): boolean =>
  (quantize ?? calibrate ?? maxError) !== undefined;

/** A folder's files, in the order of their names, less the hidden ones. */
function filesAt(path: string): string[] {
  if (!isFolder(path)) return [path];
  const shown = namesIn(path).filter((name) => !name.startsWith('.'));
  const files = shown.map((name) => join(path, name)).filter((file) => !isFolder(file));
  return files.length > 0 ? files : fail('invalid-input', 'the folder holds no files to calibrate on', { file: path });
}

async function readCalibration(invocation: Invocation<DataFlags>, model: Model, path: string) {
  const { flags, terminal } = invocation;
  const calibration = new Map<string, Feeds>();
  for (const file of filesAt(path)) {
    try {
      calibration.set(file, feedsFor(portsOf(model), await readData(invocation.files, [file]), flags, terminal));
    } catch (error) {
      throw locate(error, { file });
    }
  }
  return calibration;
}

/** The model as the flags ask. `feeds` are those that the command was given. */
export async function quantizedBy<M extends Model>(
  invocation: Invocation<QuantizeFlags & FurtherRounding & { readonly maxSteps?: number }>,
  source: M,
  consumer: ConsumerName,
  feeds?: Feeds,
): Promise<{ model: M; quantization?: QuantizationReport }> {
  const { flags, terminal } = invocation;
  if (!asksToQuantize(flags)) return { model: source };
  // They bring the compiler along.
  const [{ quantized }, { describeQuantization }] = await Promise.all([
    import('../analysis/quantize/index.ts'),
    import('./rounding-reports.ts'),
  ]);
  const { quantize, maxError, maxSteps } = flags;
  const calibrate =
    flags.calibrate === undefined ? undefined : await readCalibration(invocation, source, flags.calibrate);
  let quantization: QuantizationReport | undefined;
  const onQuantization = (report: QuantizationReport) => {
    quantization = report;
    terminal.say(describeQuantization(report));
  };
  const options = { ...callOptionsFor(invocation), quantize, calibrate, maxError, maxSteps, feeds, onQuantization };
  const rounding = consumer === 'compiled' && { precision: flags.precision, storeWeights: flags.storeWeights };
  const model = await quantized(source, { ...options, ...rounding }, consumer);
  return { model, quantization };
}

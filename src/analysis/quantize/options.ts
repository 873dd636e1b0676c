import type { Feeds } from '../../pipelines/tensors.ts';
import type { QuantizationReport } from './report.ts';

export interface QuantizeOptions {
  /** The type of the weights. Under `int8` activations are rounded too: by `calibrate`, or else on the fly. */
  readonly quantize?: 'int8' | 'int4' | 'float16';
  /** Real inputs, to fix the activations' ranges and to measure the error on. A map's keys name them in messages. */
  readonly calibrate?: readonly Feeds[] | ReadonlyMap<string, Feeds>;
  /** Leaves enough layers as they are that no output's relative error is above this, or fails. */
  readonly maxError?: number;
  /** Hears of the size, the error and the layers that cost most. Without it, `onWarning` hears a summary. */
  readonly onQuantization?: (report: QuantizationReport) => void;
}

import type { Consumer } from './consumers.ts';
import type { WeightType } from './weights.ts';

/** What is asked for. */
export interface Recipe {
  readonly type: WeightType;
  readonly consumer: Consumer;
  /** Activations get fixed ranges. */
  readonly isCalibrated: boolean;
  /** No result may depend on how much of a sequence a call has, as in a stream or a padded batch. */
  readonly ignoresLength: boolean;
}

/** Whether the runtime will round the input of each product that has no fixed range, though the graph does not say so. */
export const isRoundedByRuntime = ({ type, consumer }: Recipe): boolean =>
  type !== 'float16' && Boolean(consumer.roundsOnTheFly);

export const isIntegerOnly = ({ isCalibrated, consumer }: Recipe): boolean =>
  isCalibrated && Boolean(consumer.isIntegerOnly);

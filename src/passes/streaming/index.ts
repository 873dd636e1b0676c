import type { Model } from '../../ir/model.ts';
import { withPairs } from './by-hand.ts';
import type { StreamOptions } from './options.ts';

export { asksForStream, type Frame, type StreamOptions } from './options.ts';

/** The model as one that takes a chunk at a time. */
export function toStream(model: Model, options: StreamOptions): Model {
  return withPairs(model, options);
}

// The step that gives a model an input with the true length of each row.
import { fail } from '../base/errors.ts';
import { option } from '../base/option-names.ts';
import type { Model } from '../ir/model.ts';
import { addLengths, recurrentAxesOf } from '../passes/lengths/index.ts';
import { expandQuantized } from '../passes/qdq.ts';
import { asksForStream, type RewriteContext, type StreamOptions, simplified } from '../passes/streaming/index.ts';
import { type TimeAxes, traceTime } from '../passes/streaming/time-axis.ts';

export interface WithLengths extends Model {
  /** What `verify` holds the step to: the model before it, and the axes that the lengths are along. */
  readonly withoutLengths?: { readonly model: Model; readonly axes: TimeAxes };
}

export function withLengths<M extends Model>(
  model: M,
  name: string,
  options: StreamOptions,
  { rewriter, notify }: RewriteContext,
): M & WithLengths {
  if (asksForStream(options) || model.stream) fail('usage', 'a stream has no end, and so takes no lengths');
  if (model.kept)
    fail('usage', 'the model keeps state, so its rows do not end', {
      hint: `Start each call anew with ${option('resetState')}.`,
    });
  const simple = simplified(model, rewriter);
  const axes = recurrentAxesOf(simple, options);
  // Padding is masked in floats.
  expandQuantized(traceTime(simple, axes).along, rewriter);
  return { ...model, ...addLengths(simple, name, axes, notify), withoutLengths: { model, axes } };
}

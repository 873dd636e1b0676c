// Streams and lengths, as `load` adds them to a model.

import { isDefined } from '../base/arrays.ts';
import { fail, isError, type UnspoolError } from '../base/errors.ts';
import { Notices } from '../base/notices.ts';
import { option } from '../base/option-names.ts';
import { sameName } from '../base/text.ts';
import * as dim from '../dim/index.ts';
import type { ImportOptions, ShapeSpec } from '../import/options.ts';
import type { Model } from '../ir/model.ts';
import * as streaming from '../passes/streaming/index.ts';
import { Rewriter } from '../rewrite/rewriter.ts';
import type { ImportedModel, LoadOptions } from './load.ts';
import type { CallOptions } from './options.ts';

type Sizes = Pick<ImportOptions, 'shapes' | 'dims'>;
/** Imports the model, with these sizes in place of the user's. */
type Reader = (sizes?: Sizes) => Promise<ImportedModel>;

const mapShapes = (shapes: Sizes['shapes'] = {}, change: (shape: ShapeSpec, name: string) => ShapeSpec) =>
  Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, change(shape, name)]));

/** A time axis that the user fixes is the length of a chunk. An importer would take it for that of the sequence. */
async function inFixedChunks(
  read: Reader,
  options: LoadOptions,
  context: streaming.RewriteContext,
): Promise<ImportedModel | undefined> {
  const { rewriter } = context;
  const { shapes = {}, dims = {} } = options;
  if (Object.keys(dims).length === 0 && !Object.values(shapes).flat().some(Number.isInteger)) return undefined;
  const opened = mapShapes(shapes, (shape) => shape.map((size) => (typeof size === 'number' ? '?' : size)));
  const open = await read({ shapes: opened, dims: {} }).catch((error) => {
    if (!isError(error, 'needs-constant', 'unknown-rank', 'unsupported')) throw error;
  });
  if (!open || open.obstacles.length > 0 || streaming.carriesItsOwnState(open, options)) return undefined;
  const axes = [...streaming.timeAxesOf(streaming.simplified(open, rewriter), options)].map(([input, axis]) => {
    const [{ name }, extent] = [open.inputs[input], open.graph.params[input].shape[axis]];
    const symbol = dim.asSymbol(extent)?.name ?? '';
    const given = Object.entries(shapes).find(([key]) => sameName(key, name))?.[1][axis];
    const window =
      typeof given === 'number' && given >= 0 ? given : Object.hasOwn(dims, symbol) ? dims[symbol] : undefined;
    return { input, axis, name, symbol, window: typeof extent === 'number' ? undefined : window };
  });
  const window = axes.map((each) => each.window).find(isDefined);
  if (window === undefined) return undefined;
  const model = await read({
    shapes: mapShapes(shapes, (shape, key) =>
      shape.map((size, i) => (axes.some(({ name, axis }) => axis === i && sameName(name, key)) ? '?' : size)),
    ),
    dims: Object.fromEntries(Object.entries(dims).filter(([key]) => !axes.some(({ symbol }) => symbol === key))),
  });
  const timeAxes = Object.fromEntries(axes.map(({ name, axis }) => [name, axis]));
  const stream = streaming.toStream(model, { timeAxes }, { ...context, hasFixedChunks: true });
  return { ...model, ...streaming.withChunksOf(stream, window), whole: model };
}

/** Reads a model, and makes of it the stream that the options ask for, or gives it lengths. */
export async function readInTime(
  read: Reader,
  options: LoadOptions,
  notices = new Notices(options),
): Promise<ImportedModel> {
  const rewriter = new Rewriter({ ...options.rewrites, signal: options.signal });
  if (options.lengths !== undefined) {
    const model = await read();
    if (model.obstacles.length > 0) return model;
    if (streaming.asksForStream(options) || model.stream) fail('usage', 'a stream has no end, and so takes no lengths');
    if (model.kept)
      fail('usage', 'the model keeps state, so its rows do not end', {
        hint: `Start each call anew with ${option('resetState')}.`,
      });
    const whole = streaming.simplified(model, rewriter);
    return {
      ...model,
      ...streaming.addLengths(whole, options.lengths, options, notices.notify),
      notices: notices.list,
    };
  }
  const context = { rewriter, notify: notices.notify };
  const fixed = await inFixedChunks(read, options, context);
  if (fixed) return fixed;
  const given = await read();
  if (given.obstacles.length > 0) return given;
  const whole = streaming.carriesItsOwnState(given, options) ? undefined : given;
  return { ...given, kept: undefined, ...streaming.toStream(given, options, context), whole };
}

/** Why a model that was loaded without `stream` could not be streamed, or nothing where it could. */
export function whyNoStream(
  model: Model,
  options: streaming.StreamOptions & CallOptions = {},
): UnspoolError | undefined {
  try {
    const rewriter = new Rewriter({ signal: options.signal });
    streaming.toStream(model, options, { rewriter, notify: new Notices({ accept: options.accept }).notify });
    return undefined;
  } catch (error) {
    if (isError(error, 'unsupported', 'usage', 'unknown-rank', 'ill-typed', 'limit')) return error;
    throw error;
  }
}

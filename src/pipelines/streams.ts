// The step that makes a stream of a model.

import { isDefined } from '../base/arrays.ts';
import { isError, type UnspoolError } from '../base/errors.ts';
import { withLimits } from '../base/limits.ts';
import { Notices } from '../base/notices.ts';
import { sameName } from '../base/text.ts';
import * as dim from '../dim/index.ts';
import type { SessionOptions, ShapeSpec } from '../import/common/options.ts';
import type { Model } from '../ir/model.ts';
import { isUnrolled } from '../passes/loops/index.ts';
import { withStft } from '../passes/spectral/index.ts';
import * as streaming from '../passes/streaming/index.ts';
import { withDescribedStream } from '../passes/streaming/metadata.ts';
import { isByHand } from '../passes/streaming/options.ts';
import { Rewriter } from '../rewrite/rewriter.ts';
import { type ImportedModel, importGeneral, type Reader } from './import.ts';
import type { CallOptions } from './options.ts';
import type { InputFacts } from './specialize.ts';

export interface Streamed extends Model {
  /** What `verify` holds the step to: the model for a whole sequence, where the stream was rewritten from one. */
  readonly whole?: Model;
}

/** A time axis that the user fixes is the length of a chunk, and not that of the sequence. */
export interface FixedChunk {
  readonly length: number;
  readonly timeAxes: Readonly<Record<string, number>>;
}

type Options = InputFacts & Pick<SessionOptions, 'inputs' | 'outputs'> & streaming.StreamOptions;

/** With the stream that its metadata describes, if any. A part of a stream is not one. */
export function described(model: ImportedModel, { inputs, outputs }: Options): ImportedModel {
  const isWhole = inputs === undefined && outputs === undefined && model.obstacles.length === 0;
  return isWhole ? { ...model, ...withDescribedStream(model) } : model;
}

const mapShapes = (shapes: InputFacts['shapes'] = {}, change: (shape: ShapeSpec, name: string) => ShapeSpec) =>
  Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, change(shape, name)]));

/** Finds the time axes of a model whose sizes are open, and parts what the user says of them from the other facts. */
function separateChunk(open: Model, options: Options, rewriter: Rewriter): { chunk?: FixedChunk; facts: InputFacts } {
  const { shapes = {}, dims = {}, pins } = options;
  const whole = streaming.simplified(open, rewriter);
  const axes = [...streaming.timeAxesOf(whole, options)].map(([input, axis]) => {
    const { name } = open.inputs[input];
    const extent = open.graph.params[input].shape[axis];
    const symbol = dim.asSymbol(extent)?.name ?? '';
    const given = Object.entries(shapes).find(([key]) => sameName(key, name))?.[1][axis];
    const length =
      typeof given === 'number' && given >= 0 ? given : Object.hasOwn(dims, symbol) ? dims[symbol] : undefined;
    return { axis, name, symbol, extent, length: typeof extent === 'number' ? undefined : length };
  });
  const length = axes.map((each) => each.length).find(isDefined);
  if (length === undefined || axes.some(({ extent }) => isUnrolled(whole.graph, extent, length)))
    return { facts: { shapes, dims, pins } };
  const isTime = (key: string, i: number) => axes.some(({ name, axis }) => axis === i && sameName(name, key));
  return {
    chunk: { length, timeAxes: Object.fromEntries(axes.map(({ name, axis }) => [name, axis])) },
    facts: {
      shapes: mapShapes(shapes, (shape, key) => shape.map((size, i) => (isTime(key, i) ? '?' : size))),
      dims: Object.fromEntries(Object.entries(dims).filter(([key]) => !axes.some(({ symbol }) => symbol === key))),
      pins,
    },
  };
}

/** Reads a model that is to be streamed. Its sizes are left open until it is known which of them is time. */
export async function readForStream(
  read: Reader,
  options: Options,
  rewriter: Rewriter,
): Promise<{ model: ImportedModel; chunk?: FixedChunk }> {
  const { shapes = {}, dims = {}, pins } = options;
  const fixesSizes = Object.keys(dims).length > 0 || Object.values(shapes).flat().some(Number.isInteger);
  if (!fixesSizes || isByHand(options) || options.stft) return { model: await read({ shapes, dims, pins }) };
  const opened = mapShapes(shapes, (shape) => shape.map((size) => (typeof size === 'number' ? '?' : size)));
  const general = await importGeneral(read, { shapes: opened, dims: {}, pins });
  if (!general.model || streaming.carriesItsOwnState(described(general.model, options), options))
    return { model: await general.read({ shapes, dims, pins }) };
  const { chunk, facts } = separateChunk(general.model, options, rewriter);
  return { model: await general.read(facts), chunk };
}

export function asStream<M extends Model>(
  model: M,
  options: streaming.StreamOptions,
  context: streaming.RewriteContext,
  chunk?: FixedChunk,
): M & Streamed {
  if (options.stft) {
    const sampled = withStft(model, options.stft, options, context.rewriter);
    return asStream(sampled.model, { ...sampled.options, stft: undefined }, context);
  }
  const stream = chunk
    ? streaming.withChunksOf(
        streaming.toStream(model, { ...options, timeAxes: chunk.timeAxes }, { ...context, chunkLength: chunk.length }),
        chunk.length,
      )
    : streaming.toStream(model, options, context);
  const whole = streaming.carriesItsOwnState(model, options) ? undefined : model;
  return { ...model, ...stream, kept: undefined, whole };
}

/** Why a model that was loaded without `stream` could not be streamed, or nothing where it could. */
export function whyNoStream(
  model: Model,
  options: streaming.StreamOptions & CallOptions = {},
): UnspoolError | undefined {
  try {
    const rewriter = new Rewriter({ signal: options.signal });
    const { notify } = new Notices({ accept: options.accept });
    withLimits(options.limits, () => asStream(model, options, { rewriter, notify }));
    return undefined;
  } catch (error) {
    if (isError(error, 'unsupported', 'usage', 'unknown-rank', 'ill-typed', 'limit')) return error;
    throw error;
  }
}

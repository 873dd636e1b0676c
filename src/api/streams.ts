// Streams and lengths, as `load` adds them to a model, and a whole sequence run through a stream.

import { isDefined } from '../base/arrays.ts';
import { fail, isError, type UnspoolError } from '../base/errors.ts';
import { Notices } from '../base/notices.ts';
import { Tensor } from '../base/tensor.ts';
import { sameName } from '../base/text.ts';
import * as dim from '../dim/index.ts';
import type { ImportOptions, ShapeSpec } from '../import/kit/importer.ts';
import type { Model } from '../ir/model.ts';
import * as streaming from '../passes/streaming/index.ts';
import { Rewriter } from '../rewrite/rewriter.ts';
import type { Runner } from '../target/module/runtime.ts';
import { createStream, type Stream } from '../target/module/stream.ts';
import { streamLayoutOf } from '../target/module/stream-layout.ts';
import { createStrips } from '../target/module/strips.ts';
import type { ImportedModel, LoadOptions } from './load.ts';
import type { CallOptions } from './options.ts';
import { runReference } from './reference.ts';
import { type Feeds, fromOutput, type Results, toOutput } from './tensors.ts';

type Sizes = Pick<ImportOptions, 'shapes' | 'dims'>;
/** Imports the model, with these sizes in place of the user's. */
type Reader = (sizes?: Sizes) => Promise<ImportedModel>;

const mapShapes = (shapes: Sizes['shapes'] = {}, change: (shape: ShapeSpec, name: string) => ShapeSpec) =>
  Object.fromEntries(Object.entries(shapes).map(([name, shape]) => [name, change(shape, name)]));

/** A time axis that the user fixes is the length of a chunk. An importer would take it for that of the sequence. */
async function inFixedChunks(
  read: Reader,
  options: LoadOptions,
  rewriter: Rewriter,
): Promise<ImportedModel | undefined> {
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
  const stream = streaming.toStream(model, { timeAxes }, rewriter);
  return { ...model, ...streaming.withChunksOf(stream, window) };
}

function warningsAbout({ outputs, stream }: Model): string[] {
  return (stream?.outputs ?? []).flatMap((plan) =>
    plan.kind === 'joined' && plan.tail > 0
      ? `the model pads the end of its sequence. The last ${plan.tail} positions of '${outputs[plan.output].name}' come from flush, which pads the input with zeros instead, so they may differ.`
      : [],
  );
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
    const whole = streaming.simplified(model, rewriter);
    return {
      ...model,
      ...streaming.addLengths(whole, options.lengths, options, notices.notify),
      notices: notices.list,
    };
  }
  let model = await inFixedChunks(read, options, rewriter);
  if (!model) {
    const given = await read();
    if (given.obstacles.length > 0) return given;
    model = { ...given, ...streaming.toStream(given, options, rewriter) };
  }
  for (const message of warningsAbout(model)) notices.notify('unmended', message);
  return model;
}

/** Why a model that was loaded without `stream` could not be streamed, or nothing where it could. */
export function whyNoStream(
  model: Model,
  options: streaming.StreamOptions & CallOptions = {},
): UnspoolError | undefined {
  try {
    // Its state has become constants, but a model that keeps state is streamed as it is.
    if (!model.keepsState) streaming.toStream(model, options, new Rewriter({ signal: options.signal }));
    return undefined;
  } catch (error) {
    if (isError(error, 'unsupported', 'usage', 'unknown-rank', 'ill-typed', 'limit')) return error;
    throw error;
  }
}

/** A stream over the reference interpreter. */
export function referenceStream(model: Model, options: CallOptions = {}): Stream {
  const [inputs, outputs] = [
    [model.inputs, model.graph.params] as const,
    [model.outputs, model.graph.results] as const,
  ].map(([ports, values]) =>
    ports.map(({ name }, i) => {
      const dims = values[i].tensor.shape?.map((extent) => (typeof extent === 'number' ? extent : '?')) ?? [];
      return { name, type: values[i].dtype, dims };
    }),
  );
  const layout = streamLayoutOf(model, { inputs, outputs, shapesKnown: false }) ?? noStream();
  const run = ((feeds) => runReference(model, feeds as Feeds, options)) as Runner['run'];
  const outputShapes: Runner['outputShapes'] = (feeds) =>
    Object.fromEntries(Object.entries(run(feeds)).map(([name, { dims }]) => [name, dims]));
  return createStream(layout, { run, outputShapes }, createStrips(), fail);
}

export const noStream = (): never =>
  fail('usage', 'the model is not a stream', { hint: 'Load it with --stream, or with `stream: true`.' });

/** Pushes a whole sequence and flushes it. */
export function runThrough(model: Model, stream: Stream, feeds: Feeds): Results {
  const parts = [stream.push(feeds), stream.flush()];
  const joined = (model.stream ?? noStream()).outputs.map((plan) => {
    const { name } = model.outputs[plan.output];
    const [pushed, rest] = parts.map((part) => fromOutput(part[name]));
    const isLast = plan.kind === 'latest' || rest.size === 0;
    const all = isLast
      ? rest.size > 0
        ? rest
        : pushed
      : Tensor.concat([pushed, rest], 'axis' in plan ? plan.axis : 0);
    return [name, toOutput(all)];
  });
  return Object.fromEntries(joined);
}

// A stream over the reference interpreter, and a whole sequence run through any stream.

import { stateAndStreamOf } from '../backend/module/signature.ts';
import { fail, isError } from '../base/errors.ts';
import { stridedOffsets, stridesOf } from '../base/indexing.ts';
import { option } from '../base/option-names.ts';
import { Tensor } from '../base/tensor.ts';
import { sameName } from '../base/text.ts';
import type { Model } from '../ir/model.ts';
import type { Runner } from '../runtime/runner.ts';
import { copiedState } from '../runtime/state/copied.ts';
import { COLLECTORS } from '../runtime/stream/collectors.ts';
import { createStream, type Stream } from '../runtime/stream/stream.ts';
import type { GpuStream } from '../runtime/webgpu/types.ts';
import type { CallOptions } from './options.ts';
import { runReference } from './reference.ts';
import { describePort, type Feeds, fromOutput, type Results, toOutput } from './tensors.ts';

export const noStream = (): never =>
  fail('usage', 'the model is not a stream', { hint: `Load it with ${option('stream')}.` });

/** A stream whose calls of the model go to `call`. */
export function streamOver(model: Model, call: (feeds: Feeds) => Results): Stream {
  if (!model.stream) noStream();
  const inputs = model.inputs.map((port, i) => describePort(port.name, model.graph.params[i].type));
  const outputs = model.outputs.map((port, i) => describePort(port.name, model.graph.results[i].type));
  const signature = { inputs, outputs, shapesKnown: false, ...stateAndStreamOf(model) };
  const run = call as Runner['run'];
  const outputShapes: Runner['outputShapes'] = (feeds) => {
    try {
      return Object.fromEntries(Object.entries(run(feeds)).map(([name, { dims }]) => [name, dims]));
    } catch (error) {
      // These feeds are zeros, which a model may refuse. Its empty results then have their declared shapes.
      if (isError(error, 'runtime')) return {};
      throw error;
    }
  };
  return createStream(signature, copiedState(signature, { run, outputShapes }), COLLECTORS);
}

export const referenceStream = (model: Model, options: CallOptions = {}): Stream =>
  streamOver(model, (feeds) => runReference(model, feeds, options));

function positions(tensor: Tensor, axis: number, from: number, to: number): Tensor {
  const dims = tensor.dims.with(axis, to - from);
  const strides = stridesOf(tensor.dims);
  return tensor.take(dims, stridedOffsets(dims, strides, from * strides[axis]));
}

/** Cuts the timed inputs at these shares of their lengths. */
function chunksOf(stream: Pick<Stream, 'inputs'>, feeds: Feeds, cuts: readonly number[]): Feeds[] {
  if (cuts.length === 0 || stream.inputs.every(({ timeAxis }) => timeAxis === undefined)) return [feeds];
  const bounds = [0, ...cuts, 1];
  return bounds.slice(1).map((end, i) => {
    const parts = Object.entries(feeds).map(([name, feed]) => {
      const port = stream.inputs.find((input) => sameName(input.name, name));
      if (port?.timeAxis === undefined) return [name, feed];
      const tensor = fromOutput({ ...feed, type: port.type });
      const [from, to] = [bounds[i], end].map((share) => Math.floor(share * tensor.dims[port.timeAxis ?? 0]));
      return [name, toOutput(positions(tensor, port.timeAxis, from, to))];
    });
    return Object.fromEntries(parts);
  });
}

/** Pushes a whole sequence, in one piece or cut at some shares of its length, and flushes it. */
export const runThrough = (stream: Stream, feeds: Feeds, cuts: readonly number[] = []): Results =>
  joinPushes(stream, [...chunksOf(stream, feeds, cuts).map((chunk) => stream.push(chunk)), stream.flush()]);

/** The same for a stream that may be on a GPU. */
export async function runThroughAny(stream: Stream | GpuStream, feeds: Feeds, cuts: readonly number[] = []) {
  const pushes: Results[] = [];
  for (const chunk of chunksOf(stream, feeds, cuts)) pushes.push(await stream.push(chunk));
  return joinPushes(stream, [...pushes, await stream.flush()]);
}

function joinPushes(stream: Pick<Stream, 'outputs'>, pushes: readonly Results[]): Results {
  const joined = stream.outputs.map(({ name, timeAxis }) => {
    const all = pushes.map((results) => fromOutput(results[name]));
    const parts = all.filter(({ size }) => size > 0);
    const whole = timeAxis === undefined || parts.length === 0 ? parts.at(-1) : Tensor.concat(parts, timeAxis);
    return [name, toOutput(whole ?? all[0])];
  });
  return Object.fromEntries(joined);
}

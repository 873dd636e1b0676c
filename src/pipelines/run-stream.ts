// A stream over the reference interpreter, and a whole sequence run through any stream.

import { streamLayoutOf } from '../backend/module/stream-layout.ts';
import { fail } from '../base/errors.ts';
import { stridedOffsets, stridesOf } from '../base/indexing.ts';
import { option } from '../base/option-names.ts';
import { Tensor } from '../base/tensor.ts';
import { sameName } from '../base/text.ts';
import type { Value } from '../ir/graph.ts';
import type { Model, Port } from '../ir/model.ts';
import { createStrips } from '../runtime/axis-copy.ts';
import type { PortInfo } from '../runtime/manifest.ts';
import type { Runner } from '../runtime/runner.ts';
import { createStream, type Stream } from '../runtime/stream.ts';
import type { CallOptions } from './options.ts';
import { runReference } from './reference.ts';
import { type Feeds, fromOutput, type Results, toOutput } from './tensors.ts';

export const noStream = (): never =>
  fail('usage', 'the model is not a stream', { hint: `Load it with ${option('stream')}.` });

function describePort({ name }: Port, { dtype, tensor }: Value): PortInfo {
  return { name, type: dtype, dims: tensor.shape?.map((extent) => (typeof extent === 'number' ? extent : '?')) ?? [] };
}

/** A stream whose calls of the model go to `call`. */
export function streamOver(model: Model, call: (feeds: Feeds) => Results): Stream {
  const inputs = model.inputs.map((port, i) => describePort(port, model.graph.params[i]));
  const outputs = model.outputs.map((port, i) => describePort(port, model.graph.results[i]));
  const layout = streamLayoutOf(model, { inputs, outputs, shapesKnown: false }) ?? noStream();
  const run = call as Runner['run'];
  const outputShapes: Runner['outputShapes'] = (feeds) =>
    Object.fromEntries(Object.entries(run(feeds)).map(([name, { dims }]) => [name, dims]));
  return createStream(layout, { run, outputShapes }, createStrips(), fail);
}

export const referenceStream = (model: Model, options: CallOptions = {}): Stream =>
  streamOver(model, (feeds) => runReference(model, feeds, options));

function positions(tensor: Tensor, axis: number, from: number, to: number): Tensor {
  const dims = tensor.dims.with(axis, to - from);
  const strides = stridesOf(tensor.dims);
  return tensor.take(dims, stridedOffsets(dims, strides, from * strides[axis]));
}

/** Cuts the timed inputs at these shares of their lengths. */
function chunksOf(stream: Stream, feeds: Feeds, cuts: readonly number[]): Feeds[] {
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
export function runThrough(stream: Stream, feeds: Feeds, cuts: readonly number[] = []): Results {
  const pushes = [...chunksOf(stream, feeds, cuts).map((chunk) => stream.push(chunk)), stream.flush()];
  const joined = stream.outputs.map(({ name, timeAxis }) => {
    const all = pushes.map((results) => fromOutput(results[name]));
    const parts = all.filter(({ size }) => size > 0);
    const whole = timeAxis === undefined || parts.length === 0 ? parts.at(-1) : Tensor.concat(parts, timeAxis);
    return [name, toOutput(whole ?? all[0])];
  });
  return Object.fromEntries(joined);
}

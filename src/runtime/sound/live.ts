// Runs a stream on one channel of live sound, which comes and goes in blocks at the device's rate.
//
//   block → the model's rate → push → the device's rate → queue → block
//
// The queue starts with just enough silence that it never runs dry.

import { gcd } from '../../base/arrays.ts';
import type { Stream } from '../stream/stream.ts';
import type { Inputs, Outputs } from '../tensors.ts';
import type { SoundLayout } from './layout.ts';
import { resampler } from './resampler.ts';

/** Fills a block from a block. */
type Process = (input: Float32Array, output: Float32Array) => void;

/** `report` hears of the outputs that are not sound. The lag is in the device's samples. */
export function liveSound(
  stream: Stream,
  { rate, input, output, step, stepsPerCall }: SoundLayout,
  deviceRate: number,
  block: number,
  report: (results: Outputs) => void,
): [process: Process, lag: number] {
  const ratio = deviceRate / rate;
  const call = step * stepsPerCall;
  const heard = new Float32Array(Math.ceil(block / ratio) + 1);
  const made = new Float32Array(heard.length + call);
  const inward = resampler(deviceRate, rate, block);
  const outward = resampler(rate, deviceRate, made.length);
  const skip = output?.skip ?? 0;
  const waiting = ratio === 1 ? call - gcd(call, block) : call;
  const silence = Math.ceil(inward.reach + (waiting + skip + outward.reach) * ratio);
  const queue = new Float32Array(silence + block + Math.ceil((made.length + 1) * ratio));
  let queued = silence;
  let pushed = 0;
  let given = 0;

  const tensorOf = ({ name, dims, axis }: SoundLayout['input'], data: Float32Array) => ({
    [name]: { type: 'float32' as const, data, dims: dims.with(axis, data.length) },
  });
  // With sound alone to give, a push allocates nothing, so the audio thread has no garbage to collect.
  const targets = output && stream.outputs.length === 1 ? tensorOf(output, made) : undefined;
  const feeds: Inputs[] = [];

  function pushAndReport(chunk: Inputs): void {
    const results = Object.entries(stream.push(chunk));
    const others = results.filter(([name]) => name !== output?.name);
    const sound = results.find(([name]) => name === output?.name);
    if (sound) made.set(sound[1].data as Float32Array);
    if (others.some(([, { data }]) => data.length > 0)) report(Object.fromEntries(others));
  }

  const process: Process = (samples, played) => {
    const count = inward.resample(samples, block, heard, 0);
    feeds[count] ??= tensorOf(input, heard.subarray(0, count));
    if (targets) stream.push(feeds[count], targets);
    else pushAndReport(feeds[count]);
    if (!output) return;
    pushed += count;
    const due = Math.max(pushed - (pushed % call) - skip, 0);
    queued = outward.resample(made, due - given, queue, queued);
    given = due;
    for (let i = 0; i < block; i++) played[i] = queue[i];
    queue.copyWithin(0, block, queued);
    queued -= block;
  };
  return [process, silence + stream.delay * ratio];
}

// Sound as tensors, and back.
import { range } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { checkedRate } from '../../base/sample-rates.ts';
import { checkSize, Tensor } from '../../base/tensor.ts';
import { formatCount } from '../../base/text.ts';
import type { Sound } from '../../codec/media/wav.ts';
import { resampled } from '../../runtime/sound/resampler.ts';
import { fitRows } from './layouts.ts';
import type { DataFlags } from './options.ts';
import { type DataPort, describeType } from './ports.ts';

const INT16_SCALE = 2 ** 15;
const MAX_CHANNELS = 8;
/** A model of whole sequences may drop or add up to a frame of this many samples. */
const LONGEST_FRAME = 4096;
/** But no more than this share of a short sound, or a change of rate would pass for that. */
const LARGEST_SHARE = 1 / 4;

function resampledTo({ channels, rate }: Sound, to: number, length?: number): Float32Array[] {
  checkSize('float32', Math.ceil((channels[0].length * checkedRate(to)) / checkedRate(rate)));
  return channels.map((channel) => resampled(channel, rate, to, length));
}

/** Whether the port has an axis for just these channels. */
export const takesChannels = ({ dims = [] }: DataPort, { channels }: Sound, { layout }: DataFlags): boolean =>
  channels.length === 1 || dims.includes(channels.length) || typeof dims[layout?.indexOf('C') ?? -1] === 'string';

export const mixedDown = (sound: Sound): Sound => ({
  ...sound,
  channels: [
    sound.channels[0].map((_, i) => sound.channels.reduce((total, each) => total + each[i], 0) / sound.channels.length),
  ],
});

export function tensorOfSound(sound: Sound, port: DataPort, { sampleRate = sound.rate, layout }: DataFlags): Tensor {
  const { type, name, quantization } = port;
  if (!isFloat(type) && type !== 'int16')
    fail('invalid-input', `'${name}' is ${describeType(port)}, which is no sound`);
  const channels = resampledTo(sound, sampleRate);
  const [{ length }] = channels;
  const sampleAt = (i: number) => channels[i % channels.length][Math.floor(i / channels.length)];
  const { scale, zero } = quantization ?? { scale: 1 / INT16_SCALE, zero: 0 };
  const levelAt = (i: number) =>
    Math.min(Math.max(Math.round(sampleAt(i) / scale + zero), -INT16_SCALE), INT16_SCALE - 1);
  const samples = Tensor.generate(type, [length, channels.length], isFloat(type) ? sampleAt : levelAt);
  const mayHoldChannels = (order: string) => typeof port.dims?.[order.indexOf('C')] !== 'string';
  return (
    fitRows(samples, port, layout, mayHoldChannels) ??
    fail(
      'invalid-input',
      `the sound has ${formatCount(length)} samples at ${sampleRate} Hz, and '${name}' is ${describeType(port)}`,
      {
        hint: `A model that takes a window at a time needs ${option('frames')}, and one that takes spectra ${option('stft')}.`,
      },
    )
  );
}

/** An output's channels, if it can be sound. */
export function channelsOf(tensor: Tensor, { timeAxis, quantization }: DataPort): Float32Array[] | undefined {
  const { dims, dtype } = tensor;
  const time = timeAxis ?? dims.indexOf(Math.max(...dims));
  const others = dims.filter((size, axis) => size !== 1 && axis !== time);
  const [count = 1] = others;
  if (time < 0 || others.length > 1 || count < 1 || count > MAX_CHANNELS || (!isFloat(dtype) && dtype !== 'int16'))
    return undefined;
  const values = tensor.transpose([...range(dims.length).filter((axis) => axis !== time), time]).numbers();
  const { scale, zero } = quantization ?? { scale: dtype === 'int16' ? 1 / INT16_SCALE : 1, zero: 0 };
  const length = dims[time];
  return range(count).map((channel) =>
    new Float32Array(length).map((_, i) => (values[channel * length + i] - zero) * scale),
  );
}

/** Silence after its end brings out all that a stream's overlapping frames still hold. */
export function followedBySilence(sound: Sound, delay: number, { sampleRate = sound.rate }: DataFlags): Sound {
  const length = sound.channels[0].length + Math.ceil((delay * sound.rate) / sampleRate);
  return { ...sound, channels: resampledTo(sound, sound.rate, length) };
}

/** What a model made, in the place of what it `heard`: not shifted by `delay`, at its rate, and as long. */
export function soundOf(
  made: readonly Float32Array[],
  heard: Sound | undefined,
  delay: number,
  flags: DataFlags,
): Sound {
  const { sampleRate = heard?.rate, outputRate } = flags;
  const rate =
    outputRate ??
    sampleRate ??
    fail('usage', "the rate of the model's sound is unknown", { hint: `Give it with ${option('sampleRate')}.` });
  const shift = Math.round((delay * rate) / (sampleRate ?? rate));
  const sound = {
    channels: made.map((channel) => channel.subarray(shift)),
    rate: checkedRate(rate),
    isDeep: heard?.isDeep ?? false,
  };
  if (!heard) return sound;
  const [{ length }] = heard.channels;
  const expected = (length * rate) / heard.rate;
  // A stream also gives the silence that it was fed, and its last frame's tail.
  const slack = Math.min(LONGEST_FRAME, expected * LARGEST_SHARE) + 2 * shift;
  const lastsAsLong = Math.abs(sound.channels[0].length - expected) <= slack;
  if (!lastsAsLong && outputRate) return sound;
  if (!lastsAsLong)
    fail('usage', `the model gives ${formatCount(made[0].length)} samples for ${formatCount(Math.round(expected))}`, {
      hint: `Give the rate of its output with ${option('outputRate')}.`,
    });
  const finalRate = outputRate ?? heard.rate;
  return {
    ...sound,
    rate: finalRate,
    channels: resampledTo(sound, finalRate, Math.round((length * finalRate) / heard.rate)),
  };
}

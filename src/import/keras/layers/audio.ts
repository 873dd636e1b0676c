// Spectrograms.
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Padding } from '../../../ir/attrs.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  atan2,
  concat,
  reshape,
  sizeOf,
  sizesOf,
  square,
  times,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { convolve, toChannelsFirst } from '../../tf-ops/channels-last.ts';
import type { Call, LayerKinds } from '../call.ts';
import { fixedSize, isChannelsFirst, spatialAxes } from './settings.ts';

const EPSILON = 1e-7;
const MAX_FFT_LENGTH = 2 ** 16;

/** The kernels are weights, and hold the window and the scaling already. */
function stftSpectrogram(call: Call): Value {
  const { b, config, x } = call;
  config.ignore('frame_length', 'fft_length', 'window', 'periodic', 'scaling');
  const channelsFirst = isChannelsFirst(config);
  spatialAxes(x, 1, channelsFirst);
  const signals = channelsFirst ? x : toChannelsFirst(b, x);
  const [batch, channels, length] = sizesOf(b, signals);
  const rows = reshape(b, signals, [times(b, batch, channels), 1, length]);
  const pads = config.choice<Padding>('padding', { valid: [], same: 'same_upper' }, 'valid');
  const window = { strides: [config.int('frame_step')], pads, channelsFirst: true };
  const part = (name: string) => () => convolve(b, rows, call.weight(`${name}_kernel`, [-1, 1, -1]), undefined, window);
  const real = part('real');
  const imag = part('imag');
  const power = () => b.op(ops.Add, [square(b, real()), square(b, imag())]);
  const magnitude = () => b.op(ops.Sqrt, [b.op(ops.Max, [power(), EPSILON])]);
  const psd = () => {
    const [bins] = call.weight('real_kernel').constant?.dims.slice(2) ?? [0];
    return b.op(ops.Mul, [power(), Tensor.generate(x.dtype, [bins, 1], (i) => (i === 0 || i === bins - 1 ? 1 : 2))]);
  };
  const modes = {
    real,
    imag,
    magnitude,
    psd,
    angle: () => atan2(b, imag(), real()),
    stft: () => concat(b, [real(), imag()], 1),
    log: () => b.op(ops.Log, [b.op(ops.Max, [magnitude(), EPSILON])]),
  };
  const y = config.choice('mode', modes, 'log')();
  const bins = sizeOf(b, y, 1);
  const frames = sizeOf(b, y, 2);
  if (config.bool('expand_dims', false))
    return transpose(b, reshape(b, y, [batch, channels, bins, frames]), channelsFirst ? [0, 1, 3, 2] : [0, 3, 2, 1]);
  return transpose(b, reshape(b, y, [batch, times(b, channels, bins), frames]), channelsFirst ? [0, 1, 2] : [0, 2, 1]);
}

/** Triangles that are evenly spaced in mels: [bins, bands]. */
function melMatrix({ config }: Call, bins: number): Tensor {
  const mel = (hertz: number) => 1127 * Math.log(1 + hertz / 700);
  const bands = config.int('num_mel_bins');
  const nyquist = config.float('sampling_rate') / 2;
  if (bands < 1 || bands > MAX_FFT_LENGTH / 16) fail('limit', `num_mel_bins=${bands} is out of range`);
  const low = mel(config.float('min_freq', 20));
  const high = mel(config.float('max_freq', nyquist));
  return Tensor.generate('float32', [bins, bands], (i) => {
    const bin = Math.floor(i / bands);
    const band = i % bands;
    const position = ((mel((bin * nyquist) / (bins - 1)) - low) * (bands + 1)) / (high - low);
    return bin === 0 ? 0 : Math.max(0, 1 - Math.abs(position - band - 1));
  });
}

/** `keras.ops.stft` of rows of samples: [rows, frames, bins, 2]. With no window, a frame is as long as the transform. */
export function shortTimeSpectrum(b: Builder, x: Value, config: Attributes, fallbackWindow = 'none'): Value {
  const length = config.int('fft_length');
  if (length < 2 || length > MAX_FFT_LENGTH) fail('limit', `fft_length=${length} is out of range`);
  const span = config.int('sequence_length', length);
  const half = config.bool('center', true) ? Math.floor(length / 2) : 0;
  const level = config.choice('window', { hann: 0.5, hamming: 0.54, none: 1 }, fallbackWindow);
  const start = Math.floor((length - span) / 2);
  const period = span - (span % 2);
  const tapered = (i: number) => (i < 0 || i >= span ? 0 : level - (1 - level) * Math.cos((2 * Math.PI * i) / period));
  const window = Tensor.generate(x.dtype, [length], (i) => (level === 1 ? 1 : tapered(i - start)));
  const padded = unsqueeze(b, b.op(ops.Pad, [x, [0, half, 0, half]], { mode: 'reflect' }), [2]);
  return b.op(ops.STFT, [padded, config.int('sequence_stride'), window, length]);
}

function melSpectrogram(call: Call): Value {
  const { b, config } = call;
  const x = ops.castTo(b, call.real, 'float32');
  if (x.rank !== 2) fail('unsupported', `an input of rank ${x.rank} is not supported`);
  const spectrum = shortTimeSpectrum(b, x, config);
  const power = b.op(ops.ReduceSum, [square(b, spectrum), [-1]], { keepdims: false });
  const raised = b.op(ops.Pow, [power, b.scalar('float32', config.float('mag_exp', 2) / 2)]);
  const bands = transpose(b, b.op(ops.MatMul, [raised, melMatrix(call, fixedSize(spectrum, 2))]), [0, 2, 1]);
  const least = config.float('min_power', 1e-10);
  const reference = config.float('ref_power', 1);
  const depth = config.float('top_db', 80);
  if (!config.bool('power_to_db', true)) return bands;
  const levels = b.op(ops.Mul, [b.op(ops.Log, [b.op(ops.Max, [bands, least])]), 10 / Math.LN10]);
  const decibels = b.op(ops.Sub, [levels, 10 * Math.log10(Math.max(Math.abs(reference), least))]);
  return b.op(ops.Max, [decibels, b.op(ops.Sub, [b.op(ops.ReduceMax, [decibels]), depth])]);
}

export const AUDIO: LayerKinds = {
  STFTSpectrogram: {
    variables: ({ mode }) => ({ real_kernel: mode !== 'imag', imag_kernel: mode !== 'real' }),
    call: stftSpectrogram,
  },
  MelSpectrogram: { call: melSpectrogram },
};

// Fourier transforms, and the audio features that are built on them.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  countTo,
  over,
  plus,
  scalarOf,
  sizeIn,
  sizeOf,
  sizeValue,
  sliceAxis,
  transpose,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex, interleaved, separated } from '../../common/complex.ts';
import { type Converter, type Converters, realTensor } from '../converter.ts';

/** Transforms the last `count` axes. A real transform keeps half of the last, and takes the lengths as an operand. */
const fourier =
  (count: number, inverse: boolean, real: boolean): Converter =>
  ({ b, edges: [x, lengths], attrs }) => {
    attrs.ignore('Tcomplex', 'Treal');
    const along = (signal: Value, i: number) => {
      const length = real ? sizeIn(b, realTensor(lengths), i) : undefined;
      const axis = i - count - 1;
      const onesided = real && i === count - 1;
      // onnxruntime would use the bins past the middle.
      const bins = inverse && onesided && length ? plus(b, over(b, length, 2), 1) : undefined;
      return b.op(ops.DFT, [bins ? sliceAxis(b, signal, axis, 0, bins) : signal, length, axis], { inverse, onesided });
    };
    const result = (inverse ? range(count) : range(count).reverse()).reduce(
      along,
      interleaved(b, x instanceof Complex ? x : realTensor(x)),
    );
    return real && inverse ? b.op(ops.Squeeze, [result, [-1]]) : separated(b, result);
  };

const TRANSFORMS = ['', '2D', '3D'].flatMap((suffix, i) => [
  [`FFT${suffix}`, fourier(i + 1, false, false)],
  [`IFFT${suffix}`, fourier(i + 1, true, false)],
  [`RFFT${suffix}`, fourier(i + 1, false, true)],
  [`IRFFT${suffix}`, fourier(i + 1, true, true)],
]);

/** A size that an attribute gives, for a table that we are about to make. */
const tableSize = (name: string, size: number, most: number): number =>
  size >= 1 && size <= most ? size : fail('unsupported', `${name}=${size} is not supported (only 1 to ${most})`);

const mel = (hertz: number): number => 1127 * Math.log1p(hertz / 700);

/** Triangles that are evenly spaced in mels, as [bins, channels]. The rate may be fed, so this is a graph. */
function melFilters(b: Builder, bins: Value, rate: Value, channels: number, [low, high]: readonly number[]): Value {
  const float = (x: Value) => ops.castTo(b, x, 'float32');
  const binWidth = b.op(ops.Div, [float(rate), b.op(ops.Mul, [float(b.op(ops.Sub, [bins, 1])), 2])]);
  const index = unsqueeze(b, float(countTo(b, bins)), [1]);
  const logs = b.op(ops.Log, [b.op(ops.Add, [b.op(ops.Mul, [index, b.op(ops.Div, [binWidth, 700])]), 1])]);
  const spacing = (mel(high) - mel(low)) / (channels + 1);
  const centres = Tensor.generate('float32', [channels], (i) => mel(low) / spacing + i + 1);
  const distance = b.op(ops.Abs, [b.op(ops.Sub, [b.op(ops.Mul, [logs, 1127 / spacing]), centres])]);
  // Bins up to half a width above the lower limit are left out.
  const counts = b.op(ops.Greater, [index, b.op(ops.Add, [b.op(ops.Div, [low, binWidth]), 0.5])]);
  return b.op(ops.Where, [counts, b.op(ops.Relu, [b.op(ops.Sub, [1, distance])]), 0]);
}

export const SPECTRA: Converters = {
  ...Object.fromEntries(TRANSFORMS),
  AudioSpectrogram({ b, inputs: [samples], attrs }) {
    const size = tableSize('window_size', attrs.int('window_size'), 2 ** 20);
    const length = 2 ** Math.ceil(Math.log2(size));
    const hann = (i: number) => (i < size ? 0.5 - 0.5 * Math.cos((2 * Math.PI * i) / size) : 0);
    const channels = transpose(b, samples, [1, 0]);
    const padded = length === size ? channels : b.op(ops.Pad, [channels, [0, 0, 0, length - size]]);
    const window = Tensor.generate('float32', [length], hann);
    const frames = b.op(ops.STFT, [unsqueeze(b, padded, [2]), attrs.int('stride'), window, length]);
    const magnitude = attrs.bool('magnitude_squared', false) ? ops.ReduceSumSquare : ops.ReduceL2;
    return b.op(magnitude, [frames, [3]], { keepdims: false });
  },
  Mfcc({ b, inputs: [power, rate], attrs }) {
    const limits = [attrs.float('lower_frequency_limit', 20), attrs.float('upper_frequency_limit', 4000)];
    const channels = tableSize('filterbank_channel_count', attrs.int('filterbank_channel_count', 40), 2048);
    const count = tableSize('dct_coefficient_count', attrs.int('dct_coefficient_count', 13), channels);
    const filters = melFilters(b, sizeValue(b, sizeOf(b, power, 2)), scalarOf(b, rate), channels, limits);
    const energies = b.op(ops.MatMul, [b.op(ops.Sqrt, [power]), filters]);
    const cosine = (i: number) => Math.cos(((i % count) * (Math.floor(i / count) + 0.5) * Math.PI) / channels);
    const dct = Tensor.generate('float32', [channels, count], (i) => Math.sqrt(2 / channels) * cosine(i));
    return b.op(ops.MatMul, [b.op(ops.Log, [b.op(ops.Max, [energies, 1e-12])]), dct]);
  },
};

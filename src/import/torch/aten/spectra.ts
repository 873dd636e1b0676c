// Fourier transforms and windows.
import { range } from '../../../base/arrays.ts';
import type { DType } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import {
  larger,
  minus,
  moveAxis,
  over,
  overlapAdd,
  plus,
  productOf,
  type Size,
  sizeOf,
  sliceAxis,
  square,
  times,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex, interleaved, separated } from '../../common/complex.ts';
import { type Data, mapParts, partsOf, type TorchTensor } from '../machine/tensor.ts';
import { asFloat, axesOf, axisOf, batched, chosen, full } from './operands.ts';
import { type Row, row, stridedRow } from './row.ts';
import { pad, roll } from './shapes.ts';

interface Transform {
  readonly inverse: boolean;
  /** The signal is real, and the last axis of its spectrum has only the distinct bins. */
  readonly isReal: boolean;
  /** The result is divided by the number of samples to this power. */
  readonly power: number;
}

/** A length that is absent, or -1, is the signal's own. */
function fourier(
  b: Builder,
  data: Data,
  dims: readonly number[],
  given: readonly (Size | undefined)[],
  how: Transform,
): Data {
  const { inverse, isReal } = how;
  const [re] = partsOf(data);
  const axes = dims.map((dim) => axisOf(re, dim));
  const isHalved = (i: number) => isReal && i === axes.length - 1;
  const lengths = axes.map((axis, i) => {
    const own = sizeOf(b, re, axis);
    return (given[i] === -1 ? undefined : given[i]) ?? (inverse && isHalved(i) ? times(b, minus(b, own, 1), 2) : own);
  });
  const along = (signal: Value, i: number) => {
    const onesided = isHalved(i);
    // onnxruntime would use the bins past the middle.
    const bins = inverse && onesided ? sliceAxis(b, signal, axes[i], 0, plus(b, over(b, lengths[i], 2), 1)) : signal;
    return b.op(ops.DFT, [bins, lengths[i], axes[i]], { inverse, onesided });
  };
  const order = inverse ? range(axes.length) : range(axes.length).reverse();
  const y = order.reduce(
    along,
    interleaved(
      b,
      mapParts(data, (part) => asFloat(b, part)),
    ),
  );
  // Our inverse has divided already.
  const exponent = Number(inverse) - how.power;
  const factor = () => b.op(ops.Pow, [ops.castTo(b, productOf(b, lengths), y.dtype), b.scalar(y.dtype, exponent)]);
  const scaled = exponent === 0 ? y : b.op(ops.Mul, [y, factor()]);
  return inverse && isReal ? b.op(ops.Squeeze, [scaled, [-1]]) : separated(b, scaled);
}

function fourierRows(name: string, inverse: boolean, isReal: boolean): Row[] {
  const run = (
    b: Builder,
    self: TorchTensor,
    dims: readonly number[],
    lengths: readonly (Size | undefined)[] = [],
    norm = 'backward',
  ) => {
    const forward = chosen({ backward: 0, ortho: 0.5, forward: 1 }, norm, 'normalisation');
    return fourier(b, self.read(b), dims, lengths, { inverse, isReal, power: inverse ? 1 - forward : forward });
  };
  return [
    stridedRow(name, 'Alias self, SymInt? n=None, int dim=-1, str? norm=None', ({ b, self, n, dim, norm }) =>
      run(b, self, [dim], [n], norm),
    ),
    stridedRow(
      `${name}2`,
      'Alias self, SymInt[1]? s=None, int[1] dim=[-2,-1], str? norm=None',
      ({ b, self, s, dim, norm }) => run(b, self, dim, s, norm),
    ),
    stridedRow(
      `${name}n`,
      'Alias self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None',
      ({ b, self, s, dim, norm }) => {
        const count = s?.length ?? partsOf(self.read(b))[0].rank;
        return run(b, self, dim ?? range(count, -count), s, norm);
      },
    ),
  ];
}

const shifting = (name: string, sign: number): Row =>
  row(name, 'Alias self, int[1]? dim=None', ({ b, self, dim }) =>
    mapParts(self.read(b), (part) =>
      axesOf(part, dim).reduce((x, axis) => roll(b, x, times(b, over(b, sizeOf(b, x, axis), 2), sign), axis), part),
    ),
  );

interface Framing {
  readonly b: Builder;
  readonly n_fft: number;
  readonly hop_length?: number;
  readonly win_length?: number;
  readonly window?: Value;
  readonly normalized: boolean;
  readonly onesided?: boolean;
  readonly return_complex?: boolean;
}

const hopOf = ({ hop_length, n_fft }: Framing): number => hop_length ?? Math.floor(n_fft / 4);

/** A short window lies in the middle of its frame. */
function windowOf({ b, n_fft, win_length = n_fft, window }: Framing, dtype: DType): Value {
  const before = Math.floor((n_fft - win_length) / 2);
  return pad(b, window ? ops.castTo(b, window, dtype) : full(b, [win_length], 1, dtype), [
    before,
    n_fft - win_length - before,
  ]);
}

function stft(framing: Framing, signal: Data): Data {
  const { b, n_fft, normalized } = framing;
  const isComplex = signal instanceof Complex;
  const samples = interleaved(b, signal);
  const window = windowOf(framing, samples.dtype);
  const scaled = normalized ? b.op(ops.Mul, [window, n_fft ** -0.5]) : window;
  const onesided = framing.onesided ?? !isComplex;
  const y = batched(b, samples, 3, (x) => b.op(ops.STFT, [x, hopOf(framing), scaled, n_fft], { onesided }));
  const binsFirst = (x: Value) => moveAxis(b, x, y.rank - 3, y.rank - 2);
  return (framing.return_complex ?? isComplex) ? mapParts(separated(b, y), binsFirst) : binsFirst(y);
}

function istft(framing: Framing, spectrum: Complex, isCentred: boolean, length: Size | undefined): Data {
  const { b, n_fft, return_complex } = framing;
  const isSingle = spectrum.re.rank === 2;
  const bins = mapParts(spectrum, (x) => moveAxis(b, isSingle ? unsqueeze(b, x, [0]) : x, 1, 2));
  const kept = return_complex ? n_fft : Math.floor(n_fft / 2) + 1;
  const used = mapParts(bins, (x) => (x.shape[2] === kept ? x : sliceAxis(b, x, 2, 0, kept)));
  const frames = fourier(b, used, [2], [n_fft], {
    inverse: true,
    isReal: !return_complex,
    power: framing.normalized ? 0.5 : 1,
  });
  const window = windowOf(framing, spectrum.re.dtype);
  const margin = isCentred ? Math.floor(n_fft / 2) : 0;
  const joined = (x: Value) => {
    const samples = overlapAdd(b, x, n_fft, hopOf(framing));
    if (length !== undefined) return sliceAxis(b, samples, 1, margin, plus(b, length, margin));
    return margin > 0 ? sliceAxis(b, samples, 1, margin, -margin) : samples;
  };
  const envelope = joined(b.op(ops.Expand, [square(b, window), vectorOf(b, [1, sizeOf(b, spectrum.re, -1), 1])]));
  return mapParts(frames, (part) => {
    const y = b.op(ops.Div, [joined(b.op(ops.Mul, [part, window])), envelope]);
    const whole = length === undefined ? y : pad(b, y, [0, larger(b, minus(b, length, sizeOf(b, y, 1)), 0)]);
    return isSingle ? b.op(ops.Squeeze, [whole, [0]]) : whole;
  });
}

const FRAMES = 'int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None';
const SPECTRUM = 'bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None';

function checkAlignment({ align_to_window }: { readonly align_to_window?: boolean }): void {
  if (align_to_window) fail('unsupported', 'align_to_window is not supported');
}

const WINDOW = 'SymInt window_length, bool periodic=True';

/** A window of one sample is 1, whatever its formula gives. */
function cosineWindow(b: Builder, op: AnyOp, length: Size, dtype: DType = 'float32', attrs = {}): Value {
  return length === 1 ? full(b, [1], 1, dtype) : b.node(op, [length], { ...attrs, output_datatype: dtype }).output;
}

export const SPECTRA: readonly Row[] = [
  ...fourierRows('fft_fft', false, false),
  ...fourierRows('fft_ifft', true, false),
  ...fourierRows('fft_rfft', false, true),
  ...fourierRows('fft_irfft', true, true),
  stridedRow(
    '_fft_r2c',
    'Tensor self, int[] dim, int normalization, bool onesided',
    ({ b, self, dim, normalization, onesided }) =>
      fourier(b, self, dim, [], { inverse: false, isReal: onesided, power: normalization / 2 }),
  ),
  stridedRow(
    '_fft_c2c',
    'Complex self, int[] dim, int normalization, bool forward',
    ({ b, self, dim, normalization, forward }) =>
      fourier(b, self, dim, [], { inverse: !forward, isReal: false, power: normalization / 2 }),
  ),
  stridedRow(
    '_fft_c2r',
    'Complex self, int[] dim, int normalization, SymInt last_dim_size',
    ({ b, self, dim, normalization, last_dim_size }) =>
      fourier(b, self, dim, dim.map((): Size => -1).with(-1, last_dim_size), {
        inverse: true,
        isReal: true,
        power: normalization / 2,
      }),
  ),
  shifting('fft_fftshift', 1),
  shifting('fft_ifftshift', -1),

  stridedRow('stft', `Alias self, ${FRAMES}, ${SPECTRUM}`, (call) => {
    checkAlignment(call);
    return stft(call, call.self.read(call.b));
  }),
  stridedRow('stft', `Alias self, ${FRAMES}, bool center=True, str pad_mode="reflect", ${SPECTRUM}`, (call) => {
    checkAlignment(call);
    const margin = call.center ? Math.floor(call.n_fft / 2) : 0;
    return stft(
      call,
      mapParts(call.self.read(call.b), (x) => pad(call.b, x, [margin, margin], call.pad_mode)),
    );
  }),
  stridedRow(
    'istft',
    `Complex self, ${FRAMES}, bool center=True, bool normalized=False, bool? onesided=None, SymInt? length=None, bool return_complex=False`,
    (call) => istft(call, call.self, call.center, call.length),
  ),

  row('hann_window', `${WINDOW}, *, ScalarType? dtype=None`, ({ b, window_length, periodic, dtype }) =>
    cosineWindow(b, ops.HannWindow, window_length, dtype, { periodic }),
  ),
  row('blackman_window', `${WINDOW}, *, ScalarType? dtype=None`, ({ b, window_length, periodic, dtype }) =>
    cosineWindow(b, ops.BlackmanWindow, window_length, dtype, { periodic }),
  ),
  row(
    'hamming_window',
    `${WINDOW}, float alpha=0.54, float beta=0.46, *, ScalarType? dtype=None`,
    ({ b, window_length, periodic, alpha, beta, dtype }) =>
      cosineWindow(b, ops.HammingWindow, window_length, dtype, { periodic, alpha, beta }),
  ),
];

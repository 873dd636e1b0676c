// Spectra and windows. A complex tensor has a last axis of 2, and a real one a last axis of 1.

import { range } from '../../base/arrays.ts';
import { type DType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { aroundAxis, normalizeAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type AttrSchema, type AttrsOf, attr } from '../../ir/attrs.ts';
import { defineOp, type InferContext, refuse } from '../../ir/op.ts';
import { constantType, formatShape, numberIn, type TensorType, tensorType } from '../../ir/types.ts';
import { apartFrom, batchAxis } from '../build/axes.ts';
import { countTo } from '../build/coordinates.ts';
import { moveAxis, reshape } from '../build/shapes.ts';
import { sizeOf, sizesOf } from '../build/sizes.ts';
import { Add, Div, Mul, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Cos } from '../elementwise/trigonometry.ts';
import { MatMul } from '../nn/matmul.ts';
import { Unsqueeze } from '../tensor/reshape.ts';
import { Gather } from '../tensor/slice.ts';
import { planFourier, silence, swapped } from './fft.ts';
import { lowerMelWeights, lowerPlainFourier } from './lower.ts';

const sizeIn = (type: TensorType, context: InferContext): Dim => type.contents?.[0] ?? context.fresh();
const distinctBins = (length: Dim): Dim => dim.add(dim.floorDiv(length, 2), 1);

const DFT_ATTRS = { inverse: attr.bool(false), onesided: attr.bool(false) };
type Direction = AttrsOf<typeof DFT_ATTRS>;

export function signalAxis(rank: number, given: TensorType | undefined): number | undefined {
  const known = given ? numberIn(given) : -2;
  const axis = known === undefined ? undefined : normalizeAxis(known, rank);
  return axis === rank - 1 ? fail('ill-typed', 'the last axis holds the parts of a number, and is no signal') : axis;
}

export const defaultSignalLength = (extent: Dim, { inverse, onesided }: Direction): Dim =>
  inverse && onesided ? dim.mul(2, dim.sub(extent, 1)) : extent;

/** Transforms along an axis, at a length to which the signal is cut or padded with zeros. */
function fourier(x: Tensor, axis: number, length: number, { inverse, onesided }: Direction): Tensor {
  const [outer, given, inner] = aroundAxis(x.dims.slice(0, -1), axis);
  const parts = x.dims[x.rank - 1];
  const half = Number(distinctBins(length));
  const [bins, resultParts] = !onesided ? [length, 2] : inverse ? [length, 1] : [half, 2];
  const values = x.numbers();
  const results = new Float64Array(outer * bins * inner * resultParts);
  const transform = planFourier(length);
  const signal = silence(length);
  const { re, im } = signal;
  for (let line = 0; line < outer * inner; line++) {
    const offsetAt = (i: number, count: number) => (Math.floor(line / inner) * count + i) * inner + (line % inner);
    for (let i = 0; i < length; i++) {
      const mirrored = inverse && onesided && i >= half;
      const from = mirrored ? length - i : i;
      re[i] = from < given ? values[offsetAt(from, given) * parts] : 0;
      im[i] = from < given && parts === 2 ? values[offsetAt(from, given) * 2 + 1] * (mirrored ? -1 : 1) : 0;
    }
    transform(inverse ? swapped(signal) : signal);
    for (let i = 0; i < bins; i++) {
      for (let part = 0; part < resultParts; part++)
        results[offsetAt(i, bins) * resultParts + part] = (part === 0 ? re : im)[i] / (inverse ? length : 1);
    }
  }
  return Tensor.of(x.dtype, x.dims.with(axis, bins).with(-1, resultParts), results);
}

/** Past this, the matrix of a transform would dwarf most models. */
const MAX_MATRIX_LENGTH = 2048;

export const DFT = defineOp({
  name: 'DFT',
  inputs: ['x', 'dft_length:int?', 'axis:int64?'],
  attrs: DFT_ATTRS,
  staticInputs: ['axis'],
  mapAxis(query, [, , given]) {
    const axis = query.operand === 0 ? signalAxis(query.rank, given) : undefined;
    return axis === undefined ? undefined : apartFrom(query, [axis, query.rank - 1]);
  },
  infer([{ dtype, shape }, size, given], attrs, context) {
    if (!shape) return tensorType(dtype, undefined);
    const { inverse, onesided } = attrs;
    if (shape.length < 2) fail('ill-typed', `${formatShape(shape)} is not the shape of a signal`);
    const parts = shape[shape.length - 1];
    context.requireAtMost(1, parts, 'a number has at least one part');
    context.requireAtMost(parts, onesided && !inverse ? 1 : 2, 'the last axis has too many parts');
    const axis = signalAxis(shape.length, given);
    const resultParts = inverse && onesided ? 1 : 2;
    if (axis === undefined) return tensorType(dtype, context.freshShape(shape.length)?.with(-1, resultParts));
    const length = size ? sizeIn(size, context) : defaultSignalLength(shape[axis], attrs);
    context.requireAtMost(1, length, 'the length of a transform must be positive');
    return tensorType(
      dtype,
      shape.with(axis, onesided && !inverse ? distinctBins(length) : length).with(-1, resultParts),
    );
  },
  evaluate([x, size, given], attrs) {
    const axis = signalAxis(x.rank, given && constantType(given)) ?? fail('ill-typed', 'a DFT takes one axis');
    return fourier(x, axis, Number(size?.item() ?? defaultSignalLength(x.dims[axis], attrs)), attrs);
  },
  decompose(b, [x, size, given], attrs) {
    const axis = signalAxis(x.rank, given?.tensor);
    if (axis === undefined) return refuse('its axis is not a constant');
    const extent = x.shape[axis];
    const parts = x.shape[x.rank - 1];
    const length = size ? numberIn(size.tensor) : defaultSignalLength(extent, attrs);
    if (typeof extent !== 'number' || typeof parts !== 'number' || typeof length !== 'number')
      return refuse('the length of its signal is not fixed');
    if (Math.max(extent, length) > MAX_MATRIX_LENGTH) return refuse(`it is longer than ${MAX_MATRIX_LENGTH}`);
    // The transform is linear, so the rows of its matrix are the transforms of the unit signals.
    const width = extent * parts;
    const units = Tensor.generate(x.dtype, [width, extent, parts], (i) => i % (width + 1) === 0);
    const rows = fourier(units, 1, length, attrs);
    const [, bins, resultParts] = rows.dims;
    const lines = moveAxis(b, x, axis, x.rank - 2);
    const outer = sizesOf(b, lines, range(x.rank - 2));
    const spectra = b.op(MatMul, [reshape(b, lines, [...outer, width]), rows.reshape([width, bins * resultParts])]);
    return moveAxis(b, reshape(b, spectra, [...outer, bins, resultParts]), x.rank - 2, axis);
  },
  lower([x, size, given], attrs, context) {
    const axis = signalAxis(x.shape.length, given) ?? fail('ill-typed', 'a DFT takes one axis');
    return lowerPlainFourier(
      x,
      axis,
      size ? context.shapeFrom(size)[0] : defaultSignalLength(x.shape[axis], attrs),
      attrs,
      context,
    );
  },
});

/** From [batch, samples, parts] to [batch, frames, bins, 2]. A real signal may lack its last axis. */
export const STFT = defineOp({
  name: 'STFT',
  inputs: ['signal', 'frame_step:int', 'window?', 'frame_length:int?'],
  attrs: { onesided: attr.bool(true) },
  mapAxis: batchAxis,
  infer([{ dtype, shape }, frameStep, window, frameLength], { onesided }, context) {
    if (shape && shape.length !== 2 && shape.length !== 3)
      fail('ill-typed', `${formatShape(shape)} is not the shape of a signal`);
    const [batch, samples] = shape ?? [context.fresh(), context.fresh()];
    const lengths = [frameLength && sizeIn(frameLength, context), window && (window.shape?.[0] ?? context.fresh())];
    const [length = samples, other = length] = lengths.filter((size) => size !== undefined);
    const step = sizeIn(frameStep, context);
    const frame = context.agree(length, other, 'the lengths of frame and window');
    context.requireAtMost(1, step, 'the step between frames must be positive');
    context.requireAtMost(frame, samples, 'the signal is shorter than a frame');
    const frames = dim.add(dim.floorDiv(dim.sub(samples, frame), step), 1);
    return tensorType(dtype, [batch, frames, onesided ? distinctBins(frame) : frame, 2]);
  },
  decompose(b, [given, frameStep, window, frameLength], { onesided }) {
    const signal = given.rank === 2 ? b.op(Unsqueeze, [given, [2]]) : given;
    const [step, stated] = [frameStep, frameLength].map((size) => size && reshape(b, castTo(b, size, 'int64'), []));
    const samples = sizeOf(b, signal, 1);
    const length = window ? sizeOf(b, window, 0) : (stated ?? samples);
    const count = b.op(Div, [b.op(Add, [b.op(Sub, [samples, length]), step]), step]);
    const positions = b.op(Add, [b.op(Mul, [countTo(b, count, 1), step]), countTo(b, length)]);
    const frames = b.op(Gather, [signal, positions], { axis: 1 });
    return b.op(DFT, [window ? b.op(Mul, [frames, b.op(Unsqueeze, [window, [1]])]) : frames], { onesided });
  },
});

const WINDOW_ATTRS = { periodic: attr.bool(true), output_datatype: attr.dtype('float32') };

/** A window whose value at phase t is the sum of `weights[k] * cos(k * t)`. */
const cosineWindow = <S extends AttrSchema>(name: string, own: S, weights: (attrs: AttrsOf<S>) => number[]) =>
  defineOp({
    name,
    inputs: ['size:int'],
    attrs: { ...own, ...WINDOW_ATTRS },
    infer([size], attrs, context) {
      const length = sizeIn(size, context);
      context.requireAtMost(0, length, 'the size of a window is negative');
      return tensorType(attrs.output_datatype as DType, [length]);
    },
    decompose(b, [given], attrs) {
      const { periodic, output_datatype: dtype } = attrs as AttrsOf<typeof WINDOW_ATTRS>;
      const working = dtype === 'float64' ? dtype : 'float32';
      const size = reshape(b, castTo(b, given, 'int64'), []);
      const period = castTo(b, periodic ? size : b.op(Sub, [size, 1]), working);
      const turns = b.op(Div, [castTo(b, countTo(b, size), working), period]);
      const [level, ...harmonics] = weights(attrs as AttrsOf<S>);
      const waves = harmonics.map((weight, i) =>
        b.op(Mul, [b.op(Cos, [b.op(Mul, [turns, 2 * Math.PI * (i + 1)])]), weight]),
      );
      return castTo(
        b,
        waves.reduce((sum, wave) => b.op(Add, [sum, wave]), b.scalar(working, level)),
        dtype,
      );
    },
  });

export const HannWindow = cosineWindow('HannWindow', {}, () => [0.5, -0.5]);
export const BlackmanWindow = cosineWindow('BlackmanWindow', {}, () => [0.42, -0.5, 0.08]);
export const HammingWindow = cosineWindow(
  'HammingWindow',
  { alpha: attr.float(0.54), beta: attr.float(0.46) },
  ({ alpha, beta }) => [alpha, -beta],
);

const toMel = (hertz: number): number => 2595 * Math.log10(1 + hertz / 700);
const toHertz = (mel: number): number => 700 * (10 ** (mel / 2595) - 1);

/** Triangles whose corners lie on whole bins, evenly spaced in mel. */
export const MelWeightMatrix = defineOp({
  name: 'MelWeightMatrix',
  inputs: ['num_mel_bins:int', 'dft_length:int', 'sample_rate:int', 'lower_edge_hertz', 'upper_edge_hertz'],
  attrs: { output_datatype: attr.dtype('float32') },
  infer([bands, length, , edge], { output_datatype }, context) {
    if (!isFloat(edge.dtype)) fail('ill-typed', `the edges of the bands must be floats, and are ${edge.dtype}`);
    return tensorType(output_datatype, [distinctBins(sizeIn(length, context)), sizeIn(bands, context)]);
  },
  evaluate(operands, { output_datatype }, { dims }) {
    const [bands, length, rate, lower, upper] = operands.map((operand) => Number(operand.item()));
    const step = (toMel(upper) - toMel(lower)) / (bands + 2);
    const corners = range(bands + 2).map((i) => Math.floor(((length + 1) * toHertz(toMel(lower) + i * step)) / rate));
    if (!corners.every((corner) => corner >= 0 && corner < dims()[0]))
      fail('runtime', `the edges ${lower} and ${upper} lie outside the spectrum`);
    return Tensor.generate(output_datatype, dims(), (position) => {
      const bin = Math.floor(position / bands);
      const band = position % bands;
      const [left, peak, right] = corners.slice(band, band + 3);
      if (bin === peak) return 1;
      return Math.max(bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak), 0);
    });
  },
  lower: (operands, _, context) => lowerMelWeights(operands, context),
});

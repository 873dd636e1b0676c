// The functions of keras.ops on real numbers that are not one of TensorFlow's operators.
import { range } from '../../../base/arrays.ts';
import { isFloat, LARGEST_FLOAT32 } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  arithmetic,
  bucketize,
  hypot,
  minus,
  moveAxis,
  over,
  productOf,
  reshape,
  sizeOf,
  sizesOf,
  square,
  swapLast,
  unsqueeze,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Complex } from '../../common/complex.ts';
import { requireNumbers } from '../../common/values.ts';
import type { LayerKinds } from '../call.ts';
import { namedActivation } from '../layers/activations.ts';
import { shortTimeSpectrum } from '../layers/audio.ts';
import { fixedSize } from '../layers/settings.ts';
import { applyTensorFlow, define, type Operands, PAIR, REDUCING } from './operands.ts';
import * as shared from './shared.ts';

/** For a function whose types for integers we have not held to Keras. */
export const onlyFloats = (f: Operands, operands = [f.x]): Value[] =>
  operands.every(({ dtype }) => isFloat(dtype)) ? f.reals(operands) : fail('unsupported', 'only floats are supported');

const ofOne = (formula: (f: Operands, x: Value) => Value | Value[], others: readonly string[] = []) =>
  define(['x', ...others], (f) => formula(f, onlyFloats(f)[0]));

const ofTwo = (formula: (f: Operands, x: Value, y: Value) => Value | Value[], others: readonly string[] = []) =>
  define([...PAIR, ...others], (f) => {
    const [x, y] = onlyFloats(f, f.promoted(['x', 'y']));
    return formula(f, x, y);
  });

const scaled = (factor: number) => ofOne(({ b }, x) => b.op(ops.Mul, [x, factor]));

const bitwise = (op: string) => define(PAIR, (f) => f.tf(op, f.promoted(['x', 'y'])));

const inverted = define(['x'], (f) => f.tf('Invert', [f.x]));

/** NaN loses. */
const extreme = (op: typeof ops.Max) =>
  ofTwo(({ b }, x, y) => {
    const orElse = (one: Value, other: Value) => b.op(ops.Where, [b.op(ops.IsNaN, [one]), other, one]);
    return b.op(op, [orElse(x, y), orElse(y, x)]);
  });

/** In a base whose logarithm is `scale`. */
const logOfSum = (scale: number) =>
  ofTwo(({ b }, x, y) => {
    const { add, sub, mul, div, min, max } = arithmetic(b);
    // Two infinities have no difference.
    const gap = b.op(ops.Where, [b.op(ops.Equal, [x, y]), 0, sub(min(x, y), max(x, y))]);
    return add(max(x, y), div(b.op(ops.Softplus, [mul(gap, scale)]), scale));
  });

function withoutNaN(f: Operands, x: Value): Value {
  const { b } = f;
  if (f.x.dtype !== 'float32') fail('unsupported', 'only float32 is supported');
  const replacements = [
    [b.op(ops.IsNaN, [x]), f.settings.float('nan', 0)],
    [b.op(ops.Equal, [x, Infinity]), f.settings.float('posinf', LARGEST_FLOAT32)],
    [b.op(ops.Equal, [x, -Infinity]), f.settings.float('neginf', -LARGEST_FLOAT32)],
  ] as const;
  return replacements.reduce((y, [isOne, value]) => b.op(ops.Where, [isOne, value, y]), x);
}

function average(f: Operands, x: Value): Value {
  if (!f.has('weights')) return shared.reduce(f, 'Mean', x, false);
  const given = f.tensor('weights', x.dtype);
  const [axis] = shared.axesIn(f, x);
  const weights =
    given.rank === x.rank ? given : unsqueeze(f.b, given, range(x.rank - 1 - normalizeAxis(axis, x.rank), 1));
  const terms = [f.b.op(ops.Mul, [x, weights]), f.b.op(ops.Expand, [weights, f.b.op(ops.Shape, [x])])];
  return f.b.op(
    ops.Div,
    terms.map((term) => shared.reduce(f, 'Sum', term, false)),
  );
}

function median(f: Operands, given: Value): Value {
  const { b } = f;
  if (!f.has('axis')) fail('unsupported', 'the median needs an axis');
  const [x, axis] = shared.alongAxis(f, given);
  const [sorted] = shared.sorted(f, [x, axis]);
  const size = sizeOf(b, x, axis);
  const middles = [minus(b, size, 1), size].map((end) => b.op(ops.Gather, [sorted, over(b, end, 2)], { axis }));
  return unsqueeze(b, b.op(ops.Mul, [b.op(ops.Add, middles), 0.5]), f.settings.bool('keepdims', false) ? [axis] : []);
}

/** It takes and gives the real and the imaginary parts. */
const fourier = (axes: number, inverse = false) =>
  define(['x'], (f) => {
    const { b } = f;
    const parts = onlyFloats(f, f.list('x'));
    const joined = b.op(
      ops.Concat,
      parts.map((part) => unsqueeze(b, part, [-1])),
      { axis: -1 },
    );
    const y = range(axes, 2).reduce((x, back) => b.op(ops.DFT, [x, undefined, -back], { inverse }), joined);
    return complexParts(f, y);
  });

const complexParts = ({ b }: Operands, x: Value): Value[] => [0, 1].map((i) => b.op(ops.Gather, [x, i], { axis: -1 }));

function shortTimeFourier(f: Operands, x: Value): Value[] {
  const { b } = f;
  const outer = sizesOf(b, x).slice(0, -1);
  const rows = reshape(b, x, [productOf(b, outer), sizeOf(b, x, -1)]);
  const spectrum = shortTimeSpectrum(b, rows, f.settings, f.isNone('window') ? 'none' : 'hann');
  return complexParts(f, reshape(b, spectrum, [...outer, ...sizesOf(b, spectrum).slice(1)]));
}

function inverseRealFourier(f: Operands): Value[] {
  const [real, imaginary] = onlyFloats(f, f.list('x'));
  const length = f.has('fft_length') ? f.settings.int('fft_length') : 2 * (fixedSize(real, -1) - 1);
  return applyTensorFlow(f.call, 'IRFFT', [new Complex(real, imaginary), f.b.ints([length])], {});
}

function isClose(f: Operands, x: Value, y: Value): Value {
  const { b, settings } = f;
  const { add, sub, mul } = arithmetic(b);
  const gap = b.op(ops.Abs, [sub(x, y)]);
  const allowed = add(mul(b.op(ops.Abs, [y]), settings.float('rtol', 1e-5)), settings.float('atol', 1e-8));
  const isNear = b.op(ops.And, [b.op(ops.LessOrEqual, [gap, allowed]), b.op(ops.Less, [gap, Infinity])]);
  const close = b.op(ops.Or, [isNear, b.op(ops.Equal, [x, y])]);
  if (!settings.bool('equal_nan', false)) return close;
  return b.op(ops.Or, [close, b.op(ops.And, [b.op(ops.IsNaN, [x]), b.op(ops.IsNaN, [y])])]);
}

function cross(f: Operands, x: Value, y: Value): Value {
  const { b, settings } = f;
  const axisOf = (name: string, { rank }: Value) => normalizeAxis(settings.int('axis', settings.int(name, -1)), rank);
  const vectors = [x, y].map((one, i) => moveAxis(b, one, axisOf(`axis${'ab'[i]}`, one), one.rank - 1));
  if (vectors.some((one) => fixedSize(one, -1) !== 3)) fail('unsupported', 'only vectors of three are supported');
  const [product] = f.tf('Cross', vectors);
  return moveAxis(b, product, product.rank - 1, axisOf('axisc', product));
}

export const KERAS_NUMERICS: LayerKinds = {
  Fabs: ofOne(({ b }, x) => b.op(ops.Abs, [x])),
  Exp2: ofOne(({ b }, x) => b.op(ops.Pow, [b.scalar(x.dtype, 2), x])),
  Cbrt: ofOne(({ b }, x) =>
    b.op(ops.Mul, [b.op(ops.Sign, [x]), b.op(ops.Pow, [b.op(ops.Abs, [x]), b.scalar(x.dtype, 1 / 3)])]),
  ),
  Deg2rad: scaled(Math.PI / 180),
  Rad2deg: scaled(180 / Math.PI),
  Sinc: ofOne(({ b }, x) => {
    const angle = b.op(ops.Mul, [x, Math.PI]);
    return b.op(ops.Where, [b.op(ops.Equal, [x, 0]), 1, b.op(ops.Div, [b.op(ops.Sin, [angle]), angle])]);
  }),
  Erfinv: ofOne((f, x) => f.tf('Erfinv', [x])),
  Lgamma: ofOne((f, x) => f.tf('Lgamma', [x])),
  Isposinf: ofOne(({ b }, x) => b.op(ops.Equal, [x, Infinity])),
  Isneginf: ofOne(({ b }, x) => b.op(ops.Equal, [x, -Infinity])),
  NanToNum: ofOne(withoutNaN, ['nan', 'posinf', 'neginf']),
  Squareplus: ofOne(
    ({ b, settings }, x) => {
      const { add, mul } = arithmetic(b);
      return mul(add(x, b.op(ops.Sqrt, [add(square(b, x), settings.float('b', 4))])), 0.5);
    },
    ['b'],
  ),
  Threshold: define(['x', { least: ['threshold', 'threshold_value'] }, { other: ['default_value', 'value'] }], (f) => {
    const [x] = onlyFloats(f);
    return f.b.op(ops.Where, [f.b.op(ops.Greater, [x, f.settings.float('least')]), x, f.settings.float('other')]);
  }),
  Sparsemax: ofOne(
    ({ b, settings, call }, x) => {
      const axis = normalizeAxis(settings.int('axis', -1), x.rank);
      const y = namedActivation('sparsemax', call.writer).apply(b, moveAxis(b, x, axis, x.rank - 1));
      return moveAxis(b, y, x.rank - 1, axis);
    },
    ['axis'],
  ),
  Hypot: ofTwo(({ b }, x, y) => hypot(b, x, y)),
  Heaviside: ofTwo(({ b }, x, y) =>
    b.op(ops.Where, [b.op(ops.Equal, [x, 0]), y, b.op(ops.Relu, [b.op(ops.Sign, [x])])]),
  ),
  Logaddexp: logOfSum(1),
  Logaddexp2: logOfSum(Math.LN2),
  Fmax: extreme(ops.Max),
  Fmin: extreme(ops.Min),
  Fmod: ofTwo(({ b }, x, y) => b.op(ops.Mod, [x, y], { fmod: true })),
  BitwiseAnd: bitwise('BitwiseAnd'),
  BitwiseOr: bitwise('BitwiseOr'),
  BitwiseXor: bitwise('BitwiseXor'),
  BitwiseInvert: inverted,
  BitwiseNot: inverted,
  BitwiseLeftShift: bitwise('LeftShift'),
  BitwiseRightShift: bitwise('RightShift'),
  LeftShift: bitwise('LeftShift'),
  RightShift: bitwise('RightShift'),
  Isclose: ofTwo(isClose, ['rtol', 'atol', 'equal_nan']),
  Cross: ofTwo(cross, ['axisa', 'axisb', 'axisc', 'axis']),
  Vdot: ofTwo(({ b }, x, y) => b.op(ops.MatMul, [reshape(b, x, [-1]), reshape(b, y, [-1])])),
  Average: ofOne(average, ['axis', 'weights']),
  Median: ofOne(median, ['axis', 'keepdims']),
  Ptp: define(REDUCING, (f) =>
    f.b.op(
      ops.Sub,
      ['Max', 'Min'].map((op) => shared.reduce(f, op, f.x)),
    ),
  ),
  Digitize: define(['x', 'bins'], (f) =>
    ops.castTo(f.b, bucketize(f.b, onlyFloats(f)[0], requireNumbers(f.tensor('bins', 'float32'), "'bins'")), 'int32'),
  ),
  Outer: ofTwo(({ b }, x, y) => b.op(ops.Mul, [reshape(b, x, [-1, 1]), reshape(b, y, [-1])])),
  Inner: ofTwo(({ b }, x, y) =>
    y.rank === 1 || y.rank === 2
      ? b.op(ops.MatMul, [x, y.rank === 1 ? y : swapLast(b, y)])
      : fail('unsupported', 'the second operand must have one axis or two'),
  ),
  CDist: ofTwo(({ b }, x, y) =>
    b.op(ops.ReduceL2, [b.op(ops.Sub, [unsqueeze(b, x, [-2]), unsqueeze(b, y, [-3])]), [-1]], { keepdims: false }),
  ),
  Det: ofOne((f, x) => f.tf('MatrixDeterminant', [x])),
  Inv: ofOne((f, x) => f.tf('MatrixInverse', [x])),
  FFT: fourier(1),
  FFT2: fourier(2),
  IFFT2: fourier(2, true),
  STFT: ofOne(shortTimeFourier, ['sequence_length', 'sequence_stride', 'fft_length', 'window', 'center']),
  IRFFT: define(['x', 'fft_length'], inverseRealFourier),
  RFFT: ofOne(
    (f, x) => {
      const length = f.has('fft_length') ? f.settings.int('fft_length') : undefined;
      return complexParts(f, f.b.op(ops.DFT, [unsqueeze(f.b, x, [-1]), length, -2], { onesided: true }));
    },
    ['fft_length'],
  ),
};

// The functions that TensorFlow and keras.ops both have, under our names for their arguments.
import { range } from '../../../base/arrays.ts';
import { type DType, isInteger } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes, normalizeAxis } from '../../../base/indexing.ts';
import { isJsonObject } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  repeatEach,
  reshape,
  sizeOf,
  sizesOf,
  square,
  stack,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumbers } from '../../common/values.ts';
import { resize } from '../../tf-ops/resize.ts';
import { type Subscript, subscript } from '../../tf-ops/strided-slice.ts';
import { ELLIPSIS, KerasTensor } from '../arguments.ts';
import { literal } from '../constants.ts';
import { namedActivation, softmaxOver } from '../layers/activations.ts';
import { INTERPOLATIONS, saturated } from '../layers/images.ts';
import { isChannelsFirst, spatialAxes } from '../layers/settings.ts';
import type { Implementation, Operands } from './operands.ts';

export const unary =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, [f.x]);
export const realUnary =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, [f.real]);
export const binary =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, f.promoted(['x', 'y']));
/** To Keras 3, a number in a comparison is an int32 or a float32. */
export const comparison =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, f.promoted(['x', 'y'], { weak: false }));
export const logical =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, [f.tensor('x', 'bool'), f.tensor('y', 'bool')]);
export const division =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, f.ratio);

export const atan2: Implementation = (f) => f.tf('Atan2', f.reals(f.promoted(['x', 'y'], { weak: false })));

/** Integers are whole already. */
export const round: Implementation = (f) => (isInteger(f.x.dtype) ? f.unchanged : f.tf('Round', [f.x]));

export const not: Implementation = (f) => f.b.op(ops.Not, [f.tensor('x', 'bool')]);

export const activation =
  (name: string): Implementation =>
  (f) => {
    const { apply, takesIntegers } = namedActivation(name, f.call.writer);
    return apply(f.b, takesIntegers ? f.x : f.real);
  };

export const axesIn = (f: Operands, x: Value): readonly number[] => f.ints('axis', range(x.rank));

export function reduce(f: Operands, op: string, x: Value, keep = f.settings.bool('keepdims', false)): Value {
  return f.tf(op, [x, f.b.ints(axesIn(f, x))], { keep_dims: keep })[0];
}

export const reduction =
  (op: string): Implementation =>
  (f) =>
    reduce(f, op, op === 'Any' || op === 'All' ? f.tensor('x', 'bool') : f.x);

export function variance(f: Operands): Value {
  const x = f.real;
  return reduce(f, 'Mean', square(f.b, f.b.op(ops.Sub, [x, reduce(f, 'Mean', x, true)])));
}

export const deviation: Implementation = (f) => f.b.op(ops.Sqrt, [variance(f)]);

export function logSumExp(f: Operands): Value {
  const keepdims = f.settings.bool('keepdims', false);
  const axes = axesIn(f, f.x);
  return axes.length > 0 ? f.b.op(ops.ReduceLogSumExp, [f.real, axes], { keepdims }) : f.real;
}

/** `None` is the last axis to TensorFlow, and all of them to Keras 3. */
export const softmax =
  (op: typeof ops.Softmax): Implementation =>
  (f) => {
    const axes = f.isNone('axis') && f.call.writer.since(3) ? range(f.x.rank) : f.ints('axis', [-1]);
    return softmaxOver(f.b, f.real, axes, op);
  };

export const leakyRelu: Implementation = (f) =>
  f.b.op(ops.LeakyRelu, [f.real], { alpha: f.settings.float('alpha', 0.2) });

export const gelu =
  (fallback: boolean): Implementation =>
  (f) =>
    f.b.op(ops.Gelu, [f.real], { approximate: f.settings.bool('approximate', fallback) ? 'tanh' : 'none' });

export const cast: Implementation = (f) => {
  const dtype = f.dtype('dtype', f.x.dtype);
  return dtype === f.x.dtype ? f.unchanged : ops.castTo(f.b, f.x, dtype);
};

/** The bounds take the tensor's type. */
export const clip: Implementation = (f) => {
  const dtype = f.x.dtype === 'bool' ? 'int32' : f.x.dtype;
  return f.tf(
    'ClipByValue',
    ['x', 'low', 'high'].map((name) => f.tensor(name, dtype)),
  );
};
export const where: Implementation = (f) => {
  if (!f.has('a')) fail('unsupported', 'where with only a condition is not supported');
  return f.b.op(ops.Where, [f.tensor('x', 'bool'), ...f.promoted(['a', 'b'])]);
};
export const concatenate: Implementation = (f) => concat(f.b, f.list('x', { weak: false }), f.settings.int('axis', 0));
export const pack: Implementation = (f) => stack(f.b, f.list('x'), f.settings.int('axis', 0));
export const expandDims: Implementation = (f) =>
  f.ints('axis').length > 0 ? f.b.op(ops.Unsqueeze, [f.x, f.ints('axis')]) : f.unchanged;
export const squeeze: Implementation = (f) => {
  const axes = f.ints('axis', []);
  return f.b.op(ops.Squeeze, [f.x, axes.length > 0 ? axes : undefined]);
};
export const reshapeTo: Implementation = (f) => reshape(f.b, f.x, f.shape('shape'));
export const broadcastTo: Implementation = (f) => f.b.op(ops.Expand, [f.x, f.shape('shape', 1)]);
export const flip: Implementation = (f) => f.tf('ReverseV2', [f.x, f.b.ints(axesIn(f, f.x))]);

/** With no axis, it rolls the flattened tensor. One shift serves several axes, and one axis several shifts. */
export const roll: Implementation = (f) => {
  const { b, x } = f;
  const given = [f.shape('shift'), f.has('axis') ? f.shape('axis') : b.ints([0])];
  const [shifts, axes] = given.map((list, i) => b.op(ops.Expand, [list, b.op(ops.Shape, [given[1 - i]])]));
  const [rolled] = f.tf('Roll', [f.has('axis') ? x : reshape(b, x, [-1]), shifts, axes]);
  return f.has('axis') ? rolled : reshape(b, rolled, sizesOf(b, x));
};

export const permute: Implementation = (f) => {
  const { rank } = f.x;
  return transpose(
    f.b,
    f.x,
    f.ints('perm', range(rank).reverse()).map((axis) => (axis < 0 ? axis + rank : axis)),
  );
};

export const unstack: Implementation = (f) => {
  const axis = f.settings.int('axis', 0);
  const size = sizeOf(f.b, f.x, axis);
  return f.tf('Unpack', [f.x], { axis, num: f.settings.int('num', typeof size === 'number' ? size : undefined) });
};

export const filledLike =
  (op: string): Implementation =>
  (f) =>
    f.tf(op, [ops.castTo(f.b, f.x, f.dtype('dtype', f.x.dtype))]);

export const oneHot: Implementation = (f) => {
  const levels = ['on', 'off'].filter((name) => f.has(name));
  const dtype = f.dtype('dtype', levels.length > 0 ? f.tensor(levels[0]).dtype : 'float32');
  const operands = [f.tensor('x', 'int64'), f.tensor('depth'), f.tensor('on', dtype, 1), f.tensor('off', dtype, 0)];
  return f.tf('OneHot', operands, { axis: normalizeAxis(f.settings.int('axis', -1), f.x.rank + 1) });
};

export const topK: Implementation = (f) =>
  f.tf('TopKV2', [f.x, f.tensor('k', 'int32', 1)], { sorted: f.settings.bool('sorted', true) });

export const countNonzero = (f: Operands, dtype: DType): Value =>
  reduce(f, 'Sum', ops.castTo(f.b, f.tensor('x', 'bool'), dtype));

/** With no axis, NumPy works on the flattened tensor. */
export const alongAxis = (f: Operands, x = f.x): [Value, number] =>
  f.has('axis') ? [x, normalizeAxis(f.settings.int('axis'), x.rank)] : [reshape(f.b, x, [-1]), 0];

export const repeated: Implementation = (f) => repeatEach(f.b, ...alongAxis(f), f.settings.int('repeats'));

/** The elements in order, and their positions. */
export function sorted({ b }: Operands, [x, axis]: readonly [Value, number], largest = false): Value[] {
  const keys = x.dtype === 'bool' ? ops.castTo(b, x, 'int32') : x;
  const [values, positions] = b.ops(ops.TopK, [keys, vectorOf(b, [sizeOf(b, x, axis)])], { axis, largest });
  return [ops.castTo(b, values, x.dtype), ops.castTo(b, positions, 'int32')];
}

const LETTERS = 'abcdefghijklmnopqrstuvwxyz';

/** The operands of a product. TensorFlow multiplies bfloat16 by float32 in float32, and has no other such mixture. */
export function factors(f: Operands, types: readonly DType[]): Value[] {
  const isMixed = types.includes('bfloat16') && types.includes('float32');
  return isMixed ? [f.tensor('x', 'float32'), f.tensor('y', 'float32')] : f.promoted(['x', 'y'], { weak: false });
}

export const tensorDot: Implementation = (f) => {
  const [x, y] = factors(f, [f.x.dtype, f.tensor('y').dtype]);
  const given = f.settings.raw('axes');
  const count = Array.isArray(given) ? 0 : f.settings.int('axes', 2);
  if (count < 0 || count > x.rank || x.rank + y.rank > LETTERS.length)
    fail('ill-typed', 'the axes do not fit the operands');
  const pair = Array.isArray(given) ? given : [range(count, x.rank - count), range(count)];
  const [ofX, ofY] = [x, y].map(({ rank }, i) =>
    normalizeAxes(requireNumbers(literal(f.b, pair[i], 'int64'), "'axes'"), rank),
  );
  if (ofX.length !== ofY.length) fail('ill-typed', 'the two lists of axes differ in length');
  const left = range(x.rank).map((axis) => LETTERS[axis]);
  const right = range(y.rank).map((axis) => LETTERS[ofX[ofY.indexOf(axis)] ?? x.rank + axis]);
  const kept = [...left, ...right].filter((letter) => left.includes(letter) !== right.includes(letter));
  return f.b.op(ops.Einsum, [x, y], { equation: `${left.join('')},${right.join('')}->${kept.join('')}` });
};

export const pad: Implementation = (f) => {
  const mode = f.settings.string('mode', 'constant').toUpperCase();
  const pairs = f.b.op(ops.Expand, [f.tensor('pads', 'int64'), [f.x.rank, 2]]);
  const value = f.tensor('value', f.x.dtype, 0);
  return mode === 'CONSTANT' ? f.tf('PadV2', [f.x, pairs, value]) : f.tf('MirrorPad', [f.x, pairs], { mode });
};

export const getItem: Implementation = (f) => {
  const entry = (given: unknown) =>
    given === null || given === undefined ? undefined : toSize(f.b, literal(f.b, given, 'int64'));
  const subscripts = [f.settings.raw('key') ?? null].flat().map((item): Subscript => {
    if (item === null) return 'newaxis';
    if (item === ELLIPSIS) return 'ellipsis';
    if (isJsonObject(item)) return { start: entry(item.start), end: entry(item.stop), step: entry(item.step) ?? 1 };
    const isScalar = item instanceof KerasTensor ? item.value.rank === 0 : typeof item === 'number';
    return isScalar ? { index: entry(item) ?? 0 } : fail('unsupported', 'indexing by an array is not supported');
  });
  return subscript(f.b, f.x, subscripts);
};

export const resizeImages: Implementation = (f) => {
  const { b, settings } = f;
  const off = { refuse: true, unless: false } as const;
  settings.apply({ antialias: off, crop: off, pad: off, fill_mode: 'ignore', fill_value: 'ignore' });
  const size = f.shape('size');
  const channelsFirst = isChannelsFirst(settings);
  const images = f.x.rank === 3 ? unsqueeze(b, f.x, [0]) : f.x;
  spatialAxes(images, 2, channelsFirst);
  const sizes = [0, 1].map((i) => toSize(b, b.op(ops.Gather, [size, i])));
  const method = settings.choice('method', INTERPOLATIONS, 'bilinear');
  const exact = isInteger(images.dtype) && f.call.writer.since(3, 6);
  const resized = resize(b, images, sizes, { method, channelsFirst, halfPixelCenters: true, exact });
  const y = f.x.rank === 3 ? b.op(ops.Squeeze, [resized, [0]]) : resized;
  return y.dtype !== images.dtype && f.call.writer.since(3, 6) ? saturated(b, y, images.dtype) : y;
};

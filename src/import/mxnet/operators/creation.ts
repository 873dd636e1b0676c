// Operators that make a tensor: filled, counting or random.
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Value } from '../../../ir/graph.ts';
import { countTo, filled, reshape, type Size, sizeOf, sizesOf, toSize } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';

function full(call: Call, value: number): Value {
  const { b, attrs, scope } = call;
  const shape = attrs.ints('shape', []);
  if (shape.length === 0 && !scope.hasNumpyShapes) fail('unsupported', 'a tensor of no stated shape is not supported');
  const isUnknown = (size: number) => size === (scope.hasNumpyShapes ? -1 : 0);
  const made = filled(b, call.dtype('float32'), b.ints(shape.map((size) => (isUnknown(size) ? 1 : size))), value);
  return shape.some(isUnknown) ? scope.openSizes.mark(made) : made;
}

const fullLike =
  (value: number): Converter =>
  ({ b, x }) =>
    filled(b, x.dtype, b.op(ops.Shape, [x]), value);

/** `count` terms of `start + step * floor(i / repeat)`. */
function progression({ b, attrs }: Call, count: Size, start: number, dtype: Value['dtype']): Value {
  const steps = ops.castTo(b, b.op(ops.Div, [countTo(b, count), countIn(attrs, 'repeat', 1)]), dtype);
  return b.op(ops.Add, [b.op(ops.Mul, [steps, attrs.float('step', 1)]), start]);
}

const arange: Converter = (call) => {
  const { attrs } = call;
  if (attrs.bool('infer_range', false) && !attrs.has('stop'))
    fail('unsupported', 'a range whose end is left to be inferred is not supported');
  const [start, stop] = attrs.has('stop') ? [attrs.float('start'), attrs.float('stop')] : [0, attrs.float('start')];
  const count = Math.ceil((stop - start) / attrs.float('step', 1)) * countIn(attrs, 'repeat', 1);
  if (!(count >= 0 && count < 2 ** 31)) fail('invalid-model', `the range has ${count} elements`);
  return progression(call, count, start, call.dtype('float32'));
};

const arangeLike: Converter = (call) => {
  const { b, attrs, x } = call;
  const counted = (count: Size) => progression(call, count, attrs.float('start', 0), x.dtype);
  if (attrs.has('axis')) return counted(sizeOf(b, x, call.axis('axis')));
  return reshape(b, counted(toSize(b, b.op(ops.Size, [x]))), sizesOf(b, x));
};

const uniform = ({ attrs }: Call) => ({ low: attrs.float('low', 0), high: attrs.float('high', 1) });
const normal = ({ attrs }: Call) => ({ mean: attrs.float('loc', 0), scale: attrs.float('scale', 1) });

function layoutOf(call: Call) {
  const shape = call.attrs.ints('shape', []);
  if (!call.scope.hasNumpyShapes && (shape.length === 0 || shape.includes(0)))
    fail('unsupported', 'a random tensor whose shape is left to be inferred is not supported');
  return { shape, dtype: call.dtype('float32') };
}

const multinomial: Converter = (call) => {
  const { b, attrs, x } = call;
  const shape = attrs.ints('shape', []);
  const sizes = sizesOf(b, x);
  const logits = b.op(ops.Log, [b.op(ops.Flatten, [x], { axis: x.rank - 1 })]);
  const samples = b.op(ops.Multinomial, [logits], { sample_size: shape.reduce((p, q) => p * q, 1) });
  const chances = attrs.bool('get_prob', false) ? [b.op(ops.GatherElements, [logits, samples], { axis: 1 })] : [];
  return [ops.castTo(b, samples, call.dtype('int32')), ...chances].map((drawn) =>
    reshape(b, drawn, [...sizes.slice(0, -1), ...shape]),
  );
};

export const CREATION: Converters = {
  _arange: arange,
  _contrib_arange_like: arangeLike,
  _eye(call) {
    const { b, attrs } = call;
    const rows = attrs.int('N');
    const offsets = b.op(ops.Sub, [countTo(b, attrs.int('M', 0) || rows), countTo(b, rows, 1)]);
    return ops.castTo(b, b.op(ops.Equal, [offsets, attrs.int('k', 0)]), call.dtype('float32'));
  },
  _linspace(call) {
    const start = call.attrs.float('start');
    const count = countIn(call.attrs, 'num');
    const gaps = call.attrs.bool('endpoint', true) ? Math.max(count - 1, 1) : count;
    const step = (call.attrs.float('stop') - start) / gaps;
    return call.b.constant(Tensor.generate(call.dtype('float32'), [count], (i) => start + i * step));
  },
  _full: (call) => full(call, call.attrs.float('value')),
  _ones: (call) => full(call, 1),
  _random_normal: (call) => call.b.op(ops.RandomNormal, [], { ...layoutOf(call), ...normal(call) }),
  _random_normal_like: (call) => call.b.op(ops.RandomNormalLike, [call.x], normal(call)),
  _random_uniform: (call) => call.b.op(ops.RandomUniform, [], { ...layoutOf(call), ...uniform(call) }),
  _random_uniform_like: (call) => call.b.op(ops.RandomUniformLike, [call.x], uniform(call)),
  _sample_multinomial: multinomial,
  _zeros: (call) => full(call, 0),
  ones_like: fullLike(1),
  zeros_like: fullLike(0),
};

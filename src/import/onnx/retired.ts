// Operators that ONNX has dropped, and that old exporters wrote.
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Value } from '../../ir/graph.ts';
import { filled } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { type Call, type Converters, operand, standard } from './call.ts';
import { legacyResize } from './versions.ts';

const TO_THE_END = 2n ** 63n - 1n;

const times = ({ b, attrs }: Call, x: Value, name: string): Value => b.op(ops.Mul, [x, attrs.float(name, 1)]);

function upsampleScales(call: Call): Value | Tensor {
  const { attrs } = call;
  if (attrs.has('scales')) return Tensor.vector('float32', attrs.floats('scales'));
  if (!attrs.has('width_scale')) return operand(call, 1);
  return Tensor.vector('float32', [1, 1, attrs.float('height_scale'), attrs.float('width_scale')]);
}

function filledShape(call: Call): Value {
  const { b, attrs, inputs } = call;
  const isShape = attrs.bool('input_as_shape', false);
  const extra = attrs.ints('extra_shape', []);
  const given = inputs[0];
  const own = attrs.ints('shape', []);
  if (!given) return b.ints(own);
  return b.op(ops.Concat, [isShape ? ops.castTo(b, given, 'int64') : b.op(ops.Shape, [given]), extra], { axis: 0 });
}

export const RETIRED: Converters = {
  Affine: (call) => call.b.op(ops.Add, [times(call, operand(call, 0), 'alpha'), call.attrs.float('beta', 0)]),
  Scale: (call) => times(call, operand(call, 0), 'scale'),
  ScaledTanh: (call) => times(call, call.b.op(ops.Tanh, [times(call, operand(call, 0), 'beta')]), 'alpha'),
  ParametricSoftplus: (call) => times(call, call.b.op(ops.Softplus, [times(call, operand(call, 0), 'beta')]), 'alpha'),
  ImageScaler(call) {
    const x = operand(call, 0);
    const bias = call.attrs.floats('bias', [0]);
    return call.b.op(ops.Add, [times(call, x, 'scale'), Tensor.of(x.dtype, [bias.length, 1, 1], bias)]);
  },
  Crop(call) {
    const border = call.attrs.ints('border');
    const size = call.attrs.ints('scale', []);
    if (border.length !== 4 || ![0, 2].includes(size.length))
      fail('invalid-model', 'a Crop needs four borders, and two sizes or none');
    const [left, top, right, bottom] = border;
    const ends = size.length > 0 ? [top + size[0], left + size[1]] : [-bottom || TO_THE_END, -right || TO_THE_END];
    return call.b.op(ops.Slice, [operand(call, 0), [top, left], ends, [2, 3]]);
  },
  ConstantFill: (call) =>
    filled(call.b, call.attrs.dtype('dtype', 'float32'), filledShape(call), call.attrs.float('value', 0)),
  GivenTensorFill: (call) =>
    call.b.op(ops.Reshape, [Tensor.vector('float32', call.attrs.floats('values')), filledShape(call)]),
  DynamicSlice: (call) => standard(call, { type: 'Slice' }),
  Scatter: (call) => standard(call, { type: 'ScatterElements' }),
  Upsample: (call) => legacyResize(call, upsampleScales(call)),
  MeanVarianceNormalization(call) {
    if (call.opset >= 9) return standard(call);
    const { b, attrs } = call;
    // The standard does not say whether the batch is pooled, and onnxruntime pools it.
    const x = operand(call, 0);
    const axes = attrs.bool('across_channels', false) ? [0, 1, 2, 3] : [0, 2, 3];
    if (attrs.bool('normalize_variance', true)) return standard(call, { attrs: { axes } });
    return b.op(ops.Sub, [x, b.op(ops.ReduceMean, [x, axes])]);
  },
};

// Operators that read a shape, make a tensor of a given one, or pass their operand on.
import { range } from '../../../base/arrays.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  filled,
  int64,
  requireLength,
  reshape,
  scalarOf,
  transpose,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { requireNumber, requireNumbers } from '../../common/values.ts';
import type { Call, Converter, Converters } from '../converter.ts';

const passOn =
  (...ignored: string[]): Converter =>
  ({ edges, attrs }) => {
    attrs.ignore(...ignored);
    return edges;
  };

const measured = ({ b, attrs }: Call, op: typeof ops.Size | typeof ops.Shape, x: Value): Value =>
  ops.castTo(b, b.node(op, [x]).output, attrs.dtype('out_type', 'int32'));

function fill(b: Builder, shape: Value, value: Value): Value {
  if (!value.constant || value.dtype === 'string') return b.op(ops.Expand, [value, shape]);
  return b.op(ops.ConstantOfShape, [shape], { value: value.constant.reshape([1]) });
}

const filledLike =
  (value: number): Converter =>
  ({ b, inputs: [x] }) =>
    fill(b, b.op(ops.Shape, [x]), b.scalar(x.dtype, x.dtype === 'string' ? '' : value));

export const SHAPES: Converters = {
  Identity: passOn(),
  IdentityN: passOn(),
  Snapshot: passOn(),
  DeepCopy: passOn(),
  GuaranteeConst: passOn(),
  DebugGradientIdentity: passOn(),
  StopGradient: passOn(),
  PreventGradient: passOn('message'),
  Shape: (call) => measured(call, ops.Shape, call.inputs[0]),
  ShapeN: (call) => call.inputs.map((x) => measured(call, ops.Shape, x)),
  Size: (call) => measured(call, ops.Size, call.inputs[0]),
  Rank: ({ b, inputs: [x] }) =>
    x.tensor.shape ? b.scalar('int32', x.rank) : ops.castTo(b, b.op(ops.Size, [b.op(ops.Shape, [x])]), 'int32'),
  Reshape: ({ b, inputs: [x, shape] }) =>
    reshape(b, x, shape.tensor.shape?.length === 0 ? b.op(ops.Unsqueeze, [shape, [0]]) : shape),
  ExpandDims: ({ b, inputs: [x, axis] }) => b.op(ops.Unsqueeze, [x, [requireNumber(axis, 'the axis')]]),
  Squeeze({ b, inputs: [x], attrs }) {
    const axes = attrs.ints('squeeze_dims', []);
    return b.op(ops.Squeeze, [x, axes.length > 0 ? axes : undefined]);
  },
  Transpose: ({ b, inputs: [x, perm] }) => transpose(b, x, requireNumbers(perm, 'the permutation')),
  Fill({ b, inputs: [shape, value], attrs }) {
    attrs.ignore('index_type');
    return fill(b, int64(b, shape), scalarOf(b, value));
  },
  // What it holds is left open unless `init` asks for zeros.
  Empty({ b, inputs: [shape], attrs }) {
    attrs.ignore('init');
    return filled(b, attrs.dtype('dtype'), int64(b, shape));
  },
  UnravelIndex({ b, inputs: [offsets, shape] }) {
    const strides = b.op(ops.CumProd, [shape, b.scalar('int64', 0)], { exclusive: true, reverse: true });
    const [steps, sizes] = [strides, shape].map((vector) => withTrailingAxes(b, vector, offsets.rank));
    return b.op(ops.Mod, [b.op(ops.Div, [offsets, steps]), sizes]);
  },
  ZerosLike: filledLike(0),
  OnesLike: filledLike(1),
  BroadcastTo: ({ b, inputs: [x, shape] }) => b.op(ops.Expand, [x, int64(b, shape)]),
  BroadcastArgs({ b, inputs }) {
    const lengths = inputs.map((shape) => requireLength(shape, 'a shape'));
    const [x, y] = inputs.map((shape, i) => {
      const ones = range(Math.max(...lengths) - lengths[i]).map(() => 1);
      return ones.length > 0 ? b.op(ops.Concat, [Tensor.vector(shape.dtype, ones), shape], { axis: 0 }) : shape;
    });
    return b.op(ops.Where, [b.op(ops.Equal, [x, 1]), y, x]);
  },
  Tile: ({ b, inputs: [x, repeats] }) => b.op(ops.Tile, [x, int64(b, repeats)]),
  Range: ({ b, inputs }) => b.op(ops.Range, inputs),
  LinSpace({ b, inputs: [start, stop, count] }) {
    const steps = ops.castTo(b, b.op(ops.Range, [0, count, 1]), start.dtype);
    const gaps = ops.castTo(b, b.op(ops.Max, [b.op(ops.Sub, [count, 1]), 1]), start.dtype);
    return b.op(ops.Add, [start, b.op(ops.Mul, [steps, b.op(ops.Div, [b.op(ops.Sub, [stop, start]), gaps])])]);
  },
};

// Gated linear units: an activation of one operand, times the other.

import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import type { InferContext } from '../../ir/schema.ts';
import type { TensorType } from '../../ir/types.ts';
import { tensorType } from '../../ir/types.ts';
import { broadcastAxis } from '../build/axes.ts';
import { Gelu, Swish } from '../elementwise/activations.ts';
import { Mul } from '../elementwise/arithmetic.ts';
import { inFloat32 } from '../elementwise/cast.ts';

function gatedType([gate, value]: readonly TensorType[], _: unknown, context: InferContext): TensorType {
  const a = gate.shape;
  const b = value.shape;
  if (!a || !b) return tensorType(gate.dtype, a ?? b);
  context.agree(a.length, b.length, 'the ranks of the gate and the value');
  return tensorType(
    gate.dtype,
    a.map((extent, axis) => context.agree(extent, b[axis], 'the shapes of the gate and the value')),
  );
}

export const SwiGLU = defineOp({
  name: 'SwiGLU',
  inputs: ['gate', 'value'],
  attrs: { alpha: attr.float(1) },
  mapAxis: broadcastAxis,
  infer: gatedType,
  decompose: (b, [gate, value], attrs) => b.op(Mul, [b.op(Swish, [gate], attrs), value]),
});

export const GeGLU = defineOp({
  name: 'GeGLU',
  inputs: ['gate', 'value'],
  attrs: { approximate: attr.oneOf('none', 'tanh') },
  mapAxis: broadcastAxis,
  infer: gatedType,
  decompose: (b, operands, attrs) =>
    inFloat32(b, operands, (gate, value) => b.op(Mul, [b.op(Gelu, [gate], attrs), value])),
});

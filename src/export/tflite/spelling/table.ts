// What the spellings of all operators share.
import { type DType, limitsOf } from '../../../base/dtype.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import { typeCode } from '../../../codec/tflite/tensors.ts';
import { type Node, producerOf, Value } from '../../../ir/graph.ts';
import type { AnyOp, Op, Refusal } from '../../../ir/op.ts';
import { type Shape, shapeOf, tensorType } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { apply, type Call, constantOf, type Operand, type Settings, settings, typeLike, typeOf } from '../calls.ts';
import type { Runtime } from '../kernels.ts';

/** An operand for each of a node's results. Any after those are made for their effects. */
export type Spelled = Operand | readonly Operand[] | Refusal;
export type Row = readonly [AnyOp, (node: Node<never>, runtime: Runtime) => Spelled];

export const row = <A>(op: Op<A>, spell: (node: Node<A>, runtime: Runtime) => Spelled): Row => [op, spell];

/** A call that gives the node's result. */
export const as = (
  node: Node<unknown>,
  builtin: string,
  operands: Call['operands'] = node.operands,
  given?: Settings,
) => apply(builtin, operands, node.output.tensor, given);

/** An operator that is a builtin with no options. */
export const plain = (op: AnyOp, builtin: string): Row => row(op, (node) => as(node, builtin));

export const [INT32_MIN, INT32_MAX] = limitsOf('int32').map(Number);

/** Numbers beyond int32 become its limits, which lie past the ends of any axis too. */
export const ints = (values: Iterable<number | bigint | string>, dims?: readonly number[]): Tensor => {
  const bounded = Array.from(values, (value) => Math.min(Math.max(Number(value), INT32_MIN), INT32_MAX));
  return Tensor.of('int32', dims ?? [bounded.length], bounded);
};

export const cast = (x: Operand, to: DType): Operand => (x.dtype === to ? x : apply('CAST', [x], typeLike(x, to)));

export function shapeCall(x: Operand, dtype: DType = 'int32'): Operand {
  const type = tensorType(dtype, [shapeOf(typeOf(x)).length]);
  return apply('SHAPE', [x], type, settings(options.Shape, { out_type: typeCode(dtype) }));
}

/** Sizes or positions, in the type that kernels take them in. */
export function int32(x: Operand): Operand {
  const constant = constantOf(x);
  if (constant) return ints(constant.values(), constant.dims);
  const node = x instanceof Value ? x.producer : undefined;
  if (node?.is(ops.Shape) && node.output.shape[0] === node.input(0).rank) return shapeCall(node.input(0));
  const narrow = producerOf(node?.output, ops.Cast)?.input(0);
  return narrow?.dtype === 'int32' && x.dtype === 'int64' ? narrow : cast(x, 'int32');
}

/** A RESHAPE to constant sizes, of which one may be open. */
export function reshaped(x: Operand, shape: Shape): Operand | undefined {
  const sizes = shape.map((size) => (typeof size === 'number' ? size : -1));
  const open = sizes.filter((size) => size < 0).length;
  if (open > 1 || (open === 1 && sizes.includes(0))) return undefined;
  const type = tensorType(x.dtype, shape);
  // A tensor with no elements does not count as a constant, and the result's shape would then be left open.
  return sizes.length > 0
    ? apply('RESHAPE', [x, ints(sizes)], type)
    : apply('RESHAPE', [x], type, settings(options.Reshape, { new_shape: [] }));
}

export const copied = (x: Operand): Operand =>
  reshaped(x, shapeOf(typeOf(x))) ?? apply('RESHAPE', [x, shapeCall(x)], typeOf(x));

import { permute, range } from '../../base/arrays.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import type { Shape } from '../../ir/types.ts';
import { transpose } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { floatOf } from '../../ops/quantized/index.ts';

/** As in Transpose: axis `i` of the result is axis `perm[i]` of the operand. */
export type Permutation = readonly number[];

export const isIdentity = (perm: Permutation): boolean => perm.every((axis, i) => axis === i);

/** Whether transposing a tensor of this shape leaves its elements in order. */
export function keepsOrder(shape: Shape, perm: Permutation): boolean {
  const moved = perm.filter((axis) => shape[axis] !== 1);
  return moved.every((axis, i) => i === 0 || moved[i - 1] < axis);
}

/** What is left of a permutation when some axes of its result are dropped. */
export function withoutAxes(perm: Permutation, dropped: readonly number[]): number[] {
  const kept = perm.filter((_, axis) => !dropped.includes(axis));
  return kept.map((axis) => kept.filter((other) => other < axis).length);
}

const LAYERS: readonly (AnyOp | undefined)[] = [ops.Conv, ops.ConvTranspose, ops.MaxPool, ops.AveragePool];

/** Whether a node works only with channels first. */
export const isLayer = (node: Node | undefined): boolean => LAYERS.includes(node && floatOf(node.op));

export const permOf = (node: Node): Permutation | undefined => (node.is(ops.Transpose) ? node.attrs.perm : undefined);

/** The tensor that a value is a transposition of. */
export function transposeOf(value: Value | undefined): { x: Value; perm: Permutation } | undefined {
  const node = producerOf(value, ops.Transpose);
  return node?.attrs.perm && { x: node.input(0), perm: node.attrs.perm };
}

/** Transposes a value, merging with the Transpose that made it, and adding no node where nothing moves. */
export function transposed(b: Builder, value: Value, order: Permutation): Value {
  const { x, perm: first } = transposeOf(value) ?? { x: value, perm: range(order.length) };
  return transpose(b, x, permute(first, order));
}

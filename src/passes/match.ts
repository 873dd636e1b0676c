// The questions that rules ask about a value, in place of a pattern language.
import { sameItems } from '../base/arrays.ts';
import type { Tensor } from '../base/tensor.ts';
import type * as dim from '../dim/index.ts';
import type { Region } from '../ir/graph.ts';
import { type Node, producerOf, type Value } from '../ir/graph.ts';
import type { Op } from '../ir/op.ts';
import { shapeOf, type TensorType } from '../ir/types.ts';
import * as ops from '../ops/index.ts';

/** The node that makes a value, if it is of that operator and would go with the value's one user. */
export const soleProducer = <A>(value: Value | undefined, op: Op<A>): Node<A> | undefined =>
  value?.users.size === 1 ? producerOf(value, op) : undefined;

export function sameShape(a: Value, b: Value): boolean {
  const x = a.tensor.shape;
  const y = b.tensor.shape;
  return x !== undefined && y !== undefined && sameItems(x, y);
}

/** Whether a value has one element, whatever its rank. */
export const isSingle = (value: Value): boolean => value.tensor.shape?.every((extent) => extent === 1) ?? false;

const PROBE_LENGTH = 16;

function repeatedElement(tensor: Tensor): number | undefined {
  if (tensor.size === 0 || tensor.dtype === 'string') return undefined;
  const probe = tensor.size > PROBE_LENGTH ? tensor.excerpt(0, PROBE_LENGTH) : tensor;
  const first = probe.values()[0];
  if (typeof first === 'bigint' && !Number.isSafeInteger(Number(first))) return undefined;
  for (const part of new Set([probe, tensor]))
    for (const element of part.values()) if (element !== first) return undefined;
  return Number(first);
}

/** The number that every element of a value is, where that is known ahead of time. */
export function uniformValue(value: Value | undefined): number | undefined {
  const source = producerOf(value, ops.Expand)?.input(0) ?? value;
  const tensor = source?.constant ?? producerOf(source, ops.ConstantOfShape)?.attrs.value;
  return tensor && repeatedElement(tensor);
}

/** The number in a constant of one element. */
export const scalarValue = (value: Value | undefined): number | undefined =>
  value?.constant?.size === 1 ? repeatedElement(value.constant) : undefined;

/** The operands of a binary node, in both orders where it commutes. */
export function operandOrders(node: Node<unknown> | undefined): [Value, Value][] {
  if (node?.inputs.length !== 2) return [];
  const pair: [Value, Value] = [node.input(0), node.input(1)];
  return node.op.commutative ? [pair, [pair[1], pair[0]]] : [pair];
}

/** Splits a binary node into a variable and a constant, which comes second unless the node commutes. */
export function withConstant(node: Node<unknown> | undefined): { x: Value; constant: Tensor } | undefined {
  for (const [x, { constant }] of operandOrders(node)) if (constant && !x.constant) return { x, constant };
  return undefined;
}

/** Up to this many bytes, a constant may be copied or made without a thought for the file's size. */
export const SMALL_BYTES = 4096;

/** A constant that may be replaced by an altered copy without the file growing. */
export const ownConstant = (value: Value | undefined): Tensor | undefined =>
  value?.constant && (value.users.size === 1 || value.constant.byteLength <= SMALL_BYTES) ? value.constant : undefined;

/** The values that a node makes of one of its operands, in its regions too. */
export function successors(user: Node, operand: Value): readonly Value[] {
  const { owner, end } = user.parent;
  const fromEnd = (values: readonly Value[], own: readonly Value[]) =>
    own.flatMap((value, i) => (value === operand ? (values.at(i - own.length) ?? []) : []));
  if (user === end) return fromEnd(owner?.outputs ?? [], user.operands);
  if (user.regions.length === 0) return user.outputs;
  return user.regions.flatMap(({ params }) => fromEnd(params, user.operands));
}

/** The symbolic value of a one-element integer tensor. */
export function dimIn(value: Value | undefined): dim.Dim | undefined {
  const contents = value?.type.kind === 'tensor' ? value.type.contents : undefined;
  return contents?.length === 1 ? contents[0] : undefined;
}

/** What a Slice takes of one axis. */
export function takenOf(
  slice: Node<unknown>,
  axis: number,
  typeOf = (value: Value): TensorType => value.tensor,
): ops.AxisSlice | undefined {
  const [x, starts, ends, axes, steps] = slice.inputs.map((input) => input && typeOf(input));
  return x && starts && ends && ops.resolveSlice(shapeOf(x), [starts, ends, axes, steps])?.[axis];
}

/** The one axis of which a Slice does not take everything in order, and what it takes of that. */
export function soleSlicedAxis(node: Node<unknown>): (ops.AxisSlice & { readonly axis: number }) | undefined {
  const [x, starts, ends, axes, steps] = node.inputs.map((input) => input?.tensor);
  const shape = x?.shape;
  const slices = shape && starts && ends && ops.resolveSlice(shape, [starts, ends, axes, steps]);
  const partial = slices?.flatMap((slice, axis) =>
    sameItems([slice.start, slice.step, slice.length], [0, 1, shape?.[axis]]) ? [] : [{ ...slice, axis }],
  );
  return partial?.length === 1 ? partial[0] : undefined;
}

const isImpure = (node: Node): boolean =>
  Boolean(node.op.impure) || node.regions.some((region) => region.nodes().some(isImpure));

/** The roots, and the values of a region that depend on them or on chance. */
export function dependents(region: Region, roots: Iterable<Value>, { byChance = true } = {}): Set<Value> {
  const found = new Set(roots);
  for (const node of region.nodes()) {
    if ((byChance && isImpure(node)) || node.operands.some((operand) => found.has(operand)))
      for (const output of node.outputs) found.add(output);
  }
  return found;
}

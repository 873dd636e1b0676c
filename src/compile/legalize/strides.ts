// Where only strided 1×1 convolutions read a tensor, as between the stages of a residual network, most of it is never
// used. The stride then moves up into the convolutions that compute it:
//
//   Conv(Relu(Add(Conv(x, v), skip)), w, strides=2)   →   Conv(Relu(Add(Conv(x, v, strides=2), skip[::2])), w)
import { range, sameItems } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { hasEffect, type Node, soleUser, type Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import * as ops from '../../ops/index.ts';
import type { WindowAttrs } from '../../ops/nn/window.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { WideningConv } from './operators.ts';

const CONVOLUTIONS = [ops.Conv, WideningConv] as Op<WindowAttrs>[];
/** How many nodes are looked through. */
const MAX_DISTANCE = 32;

type Strides = readonly number[];

const asConvolution = (node: Node<unknown> | undefined): Node<WindowAttrs> | undefined =>
  CONVOLUTIONS.some((op) => node?.op === op) ? (node as Node<WindowAttrs>) : undefined;

function isPointwise(node: Node<WindowAttrs>): boolean {
  const { pads } = node.attrs;
  const isUnpadded = typeof pads === 'string' || pads.every((amount) => amount === 0);
  return (
    isUnpadded &&
    node
      .input(1)
      .shape.slice(2)
      .every((extent) => extent === 1)
  );
}

/** The strides at which a node reads `x`, if it reads single positions. */
function stridesInto(x: Value, user: Node<unknown>): Strides | undefined {
  const convolution = asConvolution(user);
  return convolution?.inputs.lastIndexOf(x) === 0 && isPointwise(convolution) ? convolution.attrs.strides : undefined;
}

/** Computes the positions of `x` at these strides alone. It gives nothing unless that saves a convolution some work. */
function recomputed(b: Builder, x: Value, strides: Strides, distance = 0): Value | undefined {
  const node = x.producer;
  if (!node || node.outputs.length > 1 || hasEffect(node) || distance > MAX_DISTANCE) return undefined;
  const further = (input: Value, at: Strides) =>
    soleUser(input) && node.inputs.indexOf(input) === node.inputs.lastIndexOf(input)
      ? recomputed(b, input, at, distance + 1)
      : undefined;

  const convolution = asConvolution(node);
  if (convolution) {
    const both = convolution.attrs.strides.map((stride, axis) => stride * strides[axis]);
    const input = isPointwise(convolution) && further(node.input(0), both);
    if (input) return b.copy(convolution, node.inputs.with(0, input), { strides: both.map(() => 1) })[0];
    // "Same" padding depends on the stride.
    return typeof convolution.attrs.pads === 'string'
      ? undefined
      : b.copy(convolution, node.inputs, { strides: both })[0];
  }

  const positions = (value: Value) => strides.map((_, axis) => value.shape.at(axis - strides.length) ?? 1);
  const isUniform = (input: Value) => positions(input).every((extent) => extent === 1);
  const isAligned = (input: Value) => sameItems(input.shape, x.shape);
  if (!node.op.elementwise || !node.operands.every((input) => isUniform(input) || isAligned(input))) return undefined;
  const inputs = node.inputs.map((input) => input && isAligned(input) && further(input, strides));
  if (!inputs.some(Boolean)) return undefined;
  const bounds = [0, dim.MAX_EXTENT].map((bound) => strides.map(() => bound));
  const sliced = (input: Value) =>
    isUniform(input) ? input : b.op(ops.Slice, [input, bounds[0], bounds[1], range(strides.length, 2), [...strides]]);
  return b.copy(
    node,
    node.inputs.map((input, i) => inputs[i] || (input && sliced(input))),
  )[0];
}

/** Each reader gets a copy of the work, so duplicates are to be merged afterwards. */
export const hoistStrides = defineRule('hoist-strides', CONVOLUTIONS, (node, b) => {
  const x = node.input(0);
  const { strides } = node.attrs;
  if (strides.every((stride) => stride === 1)) return undefined;
  if (![...x.users].every((user) => sameItems(stridesInto(x, user) ?? [], strides))) return undefined;
  const input = recomputed(b, x, strides);
  return input && b.copy(node, node.inputs.with(0, input), { strides: strides.map(() => 1) });
});

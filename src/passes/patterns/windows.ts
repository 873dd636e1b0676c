// What convolutions and pools can do for themselves: pad, and work on fewer axes.
import { range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import { isUsed, type Node, producerOf, soleUser, type Value } from '../../ir/graph.ts';
import type { Op } from '../../ir/op.ts';
import { staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import type { WindowAttrs as Geometry } from '../../ops/nn/window.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { scalarValue } from '../match.ts';
import { isReshape } from '../simplify/reshapes.ts';

interface WindowAttrs extends Geometry {
  readonly kernel_shape?: readonly number[];
  readonly ceil_mode?: boolean;
  readonly count_include_pad?: boolean;
}

const WINDOWS = [ops.Conv, ops.MaxPool, ops.AveragePool] as Op<WindowAttrs>[];

const hasOneResult = (node: Node<unknown>): boolean => !node.outputs.slice(1).some(isUsed);

function isNonNegative(x: Value): boolean {
  const floor = scalarValue(producerOf(x, ops.Clip)?.inputs[1]);
  const ceiling = x.producer?.inputs[2];
  if (floor !== undefined) return floor >= 0 && (!ceiling || (scalarValue(ceiling) ?? -1) >= 0);
  return [ops.Relu, ops.Abs, ops.Sigmoid].some((op) => x.producer?.op === op);
}

/** Whether padding `x` with `fill` is what the node's own padding would do, once it is `pads`. */
function padsAlike(node: Node<WindowAttrs>, x: Value, fill: number | undefined, pads: readonly number[]): boolean {
  const { kernel_shape: kernel, ceil_mode, dilations, count_include_pad, pads: own } = node.attrs;
  if (!kernel) return fill === 0;
  // Every window must reach the data.
  const reaches = pads.every((amount, i) => amount < kernel[i % kernel.length]) && dilations.every((n) => n === 1);
  // On an empty axis, so much padding would hold a window by itself.
  const mayMiss = (size: number, i: number) =>
    pads[i] + pads[i + kernel.length] >= size && !dim.provedAtMost(1, x.shape[i + 2]);
  if (!reaches || ceil_mode || x.shape.slice(2).includes(0) || kernel.some(mayMiss)) return false;
  if (node.op === ops.MaxPool) return fill === -Infinity || (fill === 0 && isNonNegative(x));
  return fill === 0 && (Boolean(count_include_pad) || [...own].every((amount) => amount === 0));
}

const padIntoWindow = defineRule('pad-into-window', WINDOWS, (node, b) => {
  const pad = producerOf(node.input(0), ops.Pad);
  const own = node.attrs.pads;
  if (pad?.attrs.mode !== 'constant' || typeof own === 'string' || !hasOneResult(node)) return undefined;
  const x = pad.input(0);
  const [, , fill, axes] = pad.inputs;
  const sides = ops.resolvePads(x.rank, pad.input(1).tensor, axes?.tensor);
  if (!sides?.slice(0, 2).every(([before, after]) => before === 0 && after === 0)) return undefined;
  const added = staticShape([0, 1].flatMap((side) => sides.slice(2).map((amounts) => amounts[side])));
  if (!added?.every((amount) => amount >= 0)) return undefined;
  const pads = added.map((amount, i) => amount + (own[i] ?? 0));
  if (!padsAlike(node, x, fill ? scalarValue(fill) : 0, pads)) return undefined;
  const counting = node.op === ops.AveragePool && { count_include_pad: true };
  return b.copy(node, node.inputs.with(0, x), { pads, ...counting });
});

/** TensorFlow writes a window over one axis as a window over two, between reshapes. */
const dropUnitWindowAxis = defineRule('drop-unit-window-axis', WINDOWS, (node, b) => {
  const [x, weights, bias] = node.inputs;
  const { pads, strides, dilations, kernel_shape } = node.attrs;
  if (!x?.producer || !isReshape(x.producer) || x.producer.input(0).rank !== x.rank - 1) return undefined;
  const kernel = kernel_shape ?? weights?.constant?.dims.slice(2);
  if (!kernel || kernel.length < 2 || !hasOneResult(node)) return undefined;
  const isIdle = (i: number) =>
    x.shape[i + 2] === 1 && kernel[i] === 1 && (typeof pads === 'string' || pads[i] + pads[i + kernel.length] === 0);
  const axis = range(kernel.length).find(isIdle);
  if (axis === undefined || !feedsReshape(node.output)) return undefined;
  const without = (list: readonly number[]) => list.filter((_, i) => i % kernel.length !== axis);
  const squeezed = (value: Value) => b.op(ops.Squeeze, [value, [axis + 2]]);
  const [result] = b.copy(node, weights ? [squeezed(x), squeezed(weights), bias] : [squeezed(x)], {
    strides: without(strides),
    dilations: without(dilations),
    pads: typeof pads === 'string' ? pads : without(pads),
    ...(kernel_shape && { kernel_shape: without(kernel_shape) }),
  });
  return b.op(ops.Unsqueeze, [result, [axis + 2]]);
});

function feedsReshape(value: Value): boolean {
  const user = soleUser(value);
  return user !== undefined && isReshape(user);
}

export const windowRules: readonly Rule[] = [padIntoWindow, dropUnitWindowAxis];

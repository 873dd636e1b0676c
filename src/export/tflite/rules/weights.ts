// Weights that are stored in fewer bits stay so, and their conversion stays right beside the layer that reads them.
import { complete } from '../../../base/arrays.ts';
import { aroundAxis } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import { evaluateNode } from '../../../interp/interpret.ts';
import { Builder } from '../../../ir/builder.ts';
import { replaceUses } from '../../../ir/edit.ts';
import { isUsed, type Node, producerOf, type Region, type Value } from '../../../ir/graph.ts';
import { withTrailingAxes } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { dequantize, type Quantization, quantizationIn } from '../../../ops/quantized/index.ts';
import { transposed } from '../../../passes/layout/permutations.ts';
import { defineRule } from '../../../rewrite/rule.ts';

/** Whether a node only makes floats of a constant. */
export const isExpansion = (node: Node | undefined): node is Node =>
  (node?.op === ops.DequantizeLinear || (node?.op === ops.Cast && node.input(0).dtype === 'float16')) &&
  node.output.dtype === 'float32' &&
  node.operands.every(({ constant }) => constant);

export const isWeights = (x: Value): boolean => Boolean(x.constant) || isExpansion(x.producer);

/** Unlike folding, this transposes a constant of any size, and one that others read too. */
export const relaid = (b: Builder, weights: Value, order: readonly number[]): Value =>
  weights.constant ? b.constant(weights.constant.transpose(order), weights.name) : transposed(b, weights, order);

/** The channel that each element belongs to. */
function channelsOf({ dims }: Tensor, axis: number): Tensor {
  const [, length, inner] = aroundAxis(dims, axis);
  return Tensor.generate('int32', dims, (i) => Math.floor(i / inner) % length);
}

/** The quantisation of elements that came from these channels, if those still lie along one axis. */
function following(how: Quantization, channels: Tensor): Quantization | undefined {
  const all = channels.numbers();
  for (const axis of channels.dims.keys()) {
    const [, length, inner] = aroundAxis(channels.dims, axis);
    if (!all.every((channel, i) => channel === all[(Math.floor(i / inner) % length) * inner])) continue;
    const pick = (numbers: readonly number[]) => Array.from({ length }, (_, i) => numbers[all[i * inner]]);
    return { ...how, axis, scales: pick(how.scales), zeros: pick(how.zeros) };
  }
  return undefined;
}

export const moveStoredWeights = defineRule('move-stored-weights', 'any', (node, b) => {
  const expansion = node.op.moves && node.op !== ops.Concat ? node.inputs[0]?.producer : undefined;
  if (!isExpansion(expansion) || !node.operands.slice(1).every(({ constant, dtype }) => constant && dtype === 'int64'))
    return undefined;
  const stored = expansion.input(0).constant as Tensor;
  const how = quantizationIn(expansion);
  if (node.op === ops.Pad || node.op === ops.Expand || node.op === ops.Tile || (!how && expansion.op !== ops.Cast))
    return undefined;
  const moved = (x: Tensor) =>
    evaluateNode(node, [x, ...node.inputs.slice(1).map((input) => input?.constant)]) as Tensor[];
  const parts = moved(stored);
  if (parts.some(({ size }) => size === 0)) return undefined;
  if (!how || how.scales.length === 1)
    return parts.map((part) => b.copy(expansion, [part, ...expansion.inputs.slice(1)])[0]);
  const perm = node.is(ops.Transpose) ? node.attrs.perm : undefined;
  const hows = perm
    ? [{ ...how, axis: perm.indexOf(how.axis) }]
    : complete(moved(channelsOf(stored, how.axis)).map((channels) => following(how, channels)));
  return hows && parts.map((part, i) => dequantize(b, b.constant(part), hows[i]));
});

/** Only the rows that are looked up become floats. */
export const gatherStoredRows = defineRule('gather-stored-rows', ops.Gather, (node, b) => {
  const [table, indices] = node.operands;
  const expansion = producerOf(table, ops.DequantizeLinear) as Node | undefined;
  const how = isExpansion(expansion) ? quantizationIn(expansion) : undefined;
  if (!expansion || how?.dtype !== 'int8' || node.attrs.axis !== 0) return undefined;
  if (how.scales.length > 1 && (how.axis !== 0 || how.zeros.some(Boolean))) return undefined;
  const rows = b.op(ops.Gather, [expansion.input(0), indices]);
  if (how.scales.length === 1) return dequantize(b, rows, how);
  const scales = b.op(ops.Gather, [expansion.input(1), indices]);
  return b.op(ops.Mul, [ops.castTo(b, rows, 'float32'), withTrailingAxes(b, scales, table.rank - 1)]);
});

/** Brings the conversions that were hoisted out of loops and branches back in. */
export function sinkExpansions(region: Region): void {
  for (const node of region.nodes()) {
    const passed = node.is(ops.Scan)
      ? ops.scanParts(node).invariants
      : node.is(ops.While)
        ? ops.whileParts(node).invariants
        : undefined;
    for (const inner of node.regions.filter(({ traps }) => !traps)) {
      for (const { operand, param } of passed ??
        inner.params.map((param, i) => ({ param, operand: node.input(1 + i) }))) {
        const { producer } = operand;
        if (!isExpansion(producer) || !isUsed(param)) continue;
        const constants = producer.inputs.map((input) => input?.constant);
        replaceUses(param, new Builder(inner.first).copy(producer, constants)[0]);
      }
      sinkExpansions(inner);
    }
  }
}

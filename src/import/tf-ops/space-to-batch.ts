// Moving blocks of space into the batch and back, which is how TensorFlow spells a dilated convolution.
import { product, range, sameItems } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import { dimsIn, numbersIn, staticShape } from '../../ir/types.ts';
import { int64, minus, over, reshape, sizesIn, sizesOf, times, transpose, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import type { WindowAttrs } from '../../ops/nn/window.ts';
import { QuantizedConv } from '../../ops/quantized/index.ts';
import { sourceAxes } from '../../passes/axes.ts';
import { isSingle, scalarValue } from '../../passes/match.ts';

/** From a row of (before, after) for each axis, to all the befores and then all the afters. */
export const padsFromPairs = (b: Builder, pairs: Value): Value =>
  reshape(b, transpose(b, int64(b, pairs), [1, 0]), [-1]);

/** From [batch, tiles₁, block₁, …, tilesₙ, blockₙ, …rest] to [block₁, …, blockₙ, batch, tiles₁, …, tilesₙ, …rest]. */
function blocksFirst(blocked: number, rank: number): number[] {
  const tileAxes = range(blocked).map((i) => 2 * i + 1);
  return [...tileAxes.map((axis) => axis + 1), 0, ...tileAxes, ...range(rank - blocked - 1, 2 * blocked + 1)];
}

export function spaceToBatch(b: Builder, x: Value, block: readonly number[], paddings: Value): Value {
  const { length } = block;
  const padded = b.op(ops.Pad, [x, padsFromPairs(b, paddings), undefined, range(length, 1)]);
  const [batch, ...others] = sizesOf(b, padded);
  const tiles = block.map((size, i) => over(b, others[i], size));
  const rest = others.slice(length);
  const split = reshape(b, padded, [batch, ...tiles.flatMap((count, i) => [count, block[i]]), ...rest]);
  const moved = transpose(b, split, blocksFirst(length, padded.rank));
  return reshape(b, moved, [times(b, batch, product(block)), ...tiles, ...rest]);
}

/** The Pad with which `spaceToBatch` began, if `batched` is what that makes for this block. */
function paddingBehind(batched: Value, block: readonly number[]): Node | undefined {
  const { length } = block;
  const moved = producerOf(producerOf(batched, ops.Reshape)?.input(0), ops.Transpose);
  const split = producerOf(moved?.input(0), ops.Reshape);
  const pad = producerOf(split?.input(0), ops.Pad);
  const [batch, ...others] = pad?.output.tensor.shape ?? [];
  if (!moved || !split || !pad || others.length < length) return undefined;
  const tiles = block.map((size, i) => dim.floorDiv(others[i], size));
  const rest = others.slice(length);
  const isList = (given: readonly Dim[] | undefined, wanted: readonly Dim[]) => given && sameItems(given, wanted);
  const matches =
    pad.attrs.mode === 'constant' &&
    !pad.inputs[2] &&
    isList(numbersIn(pad.inputs[3]?.tensor), range(length, 1)) &&
    isList(split.output.tensor.shape, [batch, ...tiles.flatMap((count, i) => [count, block[i]]), ...rest]) &&
    isList(moved.attrs.perm, blocksFirst(length, pad.output.rank)) &&
    isList(batched.tensor.shape, [dim.mul(batch, product(block)), ...tiles, ...rest]);
  return matches ? pad : undefined;
}

const CONVOLUTIONS: readonly Node['op'][] = [ops.Conv, QuantizedConv];

/** Under `legacyState` the blocks stay where the path has any other node, since saved states hold those blocks. */
const PLAIN: readonly Node['op'][] = [ops.Transpose, ops.Squeeze, ops.Unsqueeze, ops.Conv, ops.Add];

const PASSABLE: readonly Node['op'][] = [
  ...PLAIN,
  ops.Reshape,
  QuantizedConv,
  ops.QuantizeLinear,
  ops.DequantizeLinear,
];

/** The nodes that lead to `end` through their first operands, from the last that moved blocks into the batch. */
function pathTo(end: Value, block: readonly number[]): Node[] {
  const path: Node[] = [];
  for (let node = end.producer; node && PASSABLE.includes(node.op); node = node.input(0).producer) {
    if (paddingBehind(node.output, block)) break;
    path.push(node);
  }
  return path.reverse();
}

/** TFLite has a Reshape where TensorFlow drops the axis that it added. */
function dropsAddedAxis(node: Node, axes: readonly number[]): boolean {
  const before = node.input(0).tensor.shape;
  const after = node.output.tensor.shape;
  return Boolean(before && after && axes.includes(-1) && sameItems(before.toSpliced(axes.indexOf(-1), 1), after));
}

/** Follows each original axis through a node. An axis that was added is -1. */
function axesAfter(node: Node, axes: readonly number[]): readonly number[] | undefined {
  if (CONVOLUTIONS.includes(node.op)) return axes;
  if (node.op === ops.Reshape) return dropsAddedAxis(node, axes) ? axes.toSpliced(axes.indexOf(-1), 1) : undefined;
  if (node.op === ops.QuantizeLinear || node.op === ops.DequantizeLinear)
    return isSingle(node.input(1)) ? axes : undefined;
  // A Squeeze that lists no axes would drop others from the whole image than from its blocks, such as a batch of one.
  if (node.op === ops.Squeeze && !numbersIn(node.inputs[1]?.tensor)?.length) return undefined;
  if (node.op !== ops.Add) return sourceAxes(node)?.map((source) => (source === undefined ? -1 : axes[source]));
  const isBias = node.input(1).tensor.shape?.length === 1 && axes.at(-1) === Math.max(...axes);
  return isBias ? axes : undefined;
}

/** Whether the zeros of the padding are still zeros to the convolution, which holds if all agree on the zero point. */
function keepsZero(path: readonly Node[]): boolean {
  let zero: number | undefined = 0;
  for (const node of path) {
    const own = node.inputs[2] ? scalarValue(node.input(2)) : 0;
    if (node.is(QuantizedConv)) return zero === node.attrs.a_zero;
    if (node.op === ops.Conv) return zero === 0;
    if (node.op === ops.QuantizeLinear) zero = zero === 0 ? own : undefined;
    if (node.op === ops.DequantizeLinear) zero = zero !== undefined && zero === own ? 0 : undefined;
    if (node.op === ops.Add) zero = undefined;
  }
  return false;
}

/** Where `end` is one plain convolution of batched blocks, the dilated convolution that gives them unbatched. */
function dilated(b: Builder, end: Value, block: readonly number[], crops: Value): Value | undefined {
  const path = pathTo(end, block);
  const pad = path.length > 0 && paddingBehind(path[0].input(0), block);
  if (!pad) return undefined;
  const image = pad.input(0);
  if (!isFloat(image.dtype)) return undefined;
  const added = dimsIn(pad.input(1).tensor);
  const removed = dimsIn(padsFromPairs(b, crops).tensor);
  const net = staticShape(removed && added?.map((amount, i) => dim.sub(amount, removed[i])));
  const [conv, ...more] = path.filter((node) => CONVOLUTIONS.includes(node.op));
  if (!net || net.some((amount) => amount < 0) || !conv || more.length > 0 || !keepsZero(path)) return undefined;
  const { strides, dilations, pads } = conv.attrs as unknown as WindowAttrs;
  if (typeof pads === 'string' || pads.some(Boolean) || [...strides, ...dilations].some((n) => n !== 1))
    return undefined;

  let axes: readonly number[] | undefined = range(image.rank);
  const axesBefore = new Map<Node, readonly number[]>();
  for (const node of path) {
    axesBefore.set(node, axes);
    axes = axesAfter(node, axes);
    if (!axes) return undefined;
  }
  const seen = axesBefore.get(conv) ?? [];
  const blocked = seen.slice(2).map((axis) => axis - 1);
  const fits = seen[0] === 0 && block.every((_, i) => blocked.includes(i));
  if (!fits || String(axes) !== String(range(image.rank))) return undefined;
  const attrs = {
    dilations: blocked.map((i) => block[i] ?? 1),
    pads: [0, 1].flatMap((side) => blocked.map((i) => (i in block ? net[side * block.length + i] : 0))),
  };
  const unbatched = (x: Value, node: Node): Value =>
    node.op === ops.Reshape
      ? b.op(ops.Squeeze, [x, [axesBefore.get(node)?.indexOf(-1) ?? -1]])
      : b.copy(node, node.inputs.with(0, x), node === conv ? attrs : {})[0];
  return path.reduce(unbatched, image);
}

export function batchToSpace(b: Builder, x: Value, block: readonly number[], crops: Value, legacyState = false): Value {
  const keepsBlocks = legacyState && pathTo(x, block).some(({ op }) => !PLAIN.includes(op));
  const fused = keepsBlocks ? undefined : dilated(b, x, block, crops);
  if (fused) return fused;
  const { length } = block;
  const [batches, ...others] = sizesOf(b, x);
  const batch = over(b, batches, product(block));
  const rest = others.slice(length);
  const order = [length, ...range(length).flatMap((i) => [length + 1 + i, i]), ...range(rest.length, 2 * length + 1)];
  const spatial = block.map((size, i) => times(b, others[i], size));
  const interleaved = transpose(b, reshape(b, x, [...block, batch, ...others]), order);
  const amounts = sizesIn(b, padsFromPairs(b, crops), 'the crops');
  const starts = amounts.slice(0, length);
  const ends = spatial.map((size, i) => minus(b, size, amounts[length + i]));
  const whole = reshape(b, interleaved, [batch, ...spatial, ...rest]);
  if (amounts.every((amount) => amount === 0)) return whole;
  return b.op(ops.Slice, [whole, vectorOf(b, starts), vectorOf(b, ends), range(length, 1)]);
}

// Moving blocks of space into the batch and back, which is how TensorFlow spells a dilated convolution.
import { permute, product, range } from '../../base/arrays.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { dimsIn, numbersIn, staticShape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { entriesOf, int64, minus, over, reshape, sizesOf, times, transpose } from '../common/indices.ts';

/** From a row of (before, after) for each axis, to all the befores and then all the afters. */
export const padsFromPairs = (b: Builder, pairs: Value): Value =>
  reshape(b, transpose(b, int64(b, pairs), [1, 0]), [-1]);

interface Batched {
  readonly x: Value;
  readonly block: readonly number[];
  readonly paddings: Value;
}

/** What each result of `spaceToBatch` was made from, for the `batchToSpace` that undoes it. */
const origins = new WeakMap<Value, Batched>();

export function spaceToBatch(b: Builder, x: Value, block: readonly number[], paddings: Value): Value {
  const { length } = block;
  const padded = b.op(ops.Pad, [x, padsFromPairs(b, paddings), undefined, range(length, 1)]);
  const [batch, ...others] = sizesOf(b, padded);
  const [tiles, rest] = [block.map((size, i) => over(b, others[i], size)), others.slice(length)];
  const split = reshape(b, padded, [batch, ...tiles.flatMap((count, i) => [count, block[i]]), ...rest]);
  const tileAxes = range(length).map((i) => 2 * i + 1);
  const order = [...tileAxes.map((axis) => axis + 1), 0, ...tileAxes, ...range(rest.length, 2 * length + 1)];
  const result = reshape(b, transpose(b, split, order), [times(b, batch, product(block)), ...tiles, ...rest]);
  origins.set(result, { x, block, paddings });
  return result;
}

/** The nodes that lead from a result of `spaceToBatch` to `end` through their first operands. */
function pathTo(end: Value): { readonly origin: Batched; readonly path: readonly Node[] } | undefined {
  const path: Node[] = [];
  for (let value = end; ; value = path[0].input(0)) {
    const origin = origins.get(value);
    if (origin) return { origin, path };
    const node = value.producer;
    if (!node || !PASSABLE.includes(node.op)) return undefined;
    path.unshift(node);
  }
}

const PASSABLE: readonly Node['op'][] = [ops.Transpose, ops.Squeeze, ops.Unsqueeze, ops.Conv, ops.Add];

/** Follows each original axis through a node. An axis that was added is -1. */
function axesAfter(node: Node, axes: readonly number[]): readonly number[] | undefined {
  if (node.is(ops.Transpose)) return node.attrs.perm && permute(axes, node.attrs.perm);
  if (node.op === ops.Conv) return axes;
  const operand = node.inputs[1]?.tensor;
  if (node.op === ops.Add) return operand?.shape?.length === 1 && axes.at(-1) === Math.max(...axes) ? axes : undefined;
  const given = numbersIn(operand);
  if (!given) return undefined;
  const changed = normalizeAxes(given, Math.max(axes.length, node.output.rank)).sort((p, q) => p - q);
  if (node.op === ops.Squeeze) return axes.filter((_, i) => !changed.includes(i));
  return changed.reduce((all, axis) => all.toSpliced(axis, 0, -1), axes);
}

/** Where `end` is one plain convolution of batched blocks, the dilated convolution that gives them unbatched. */
function dilated(b: Builder, end: Value, block: readonly number[], crops: Value): Value | undefined {
  const found = pathTo(end);
  if (!found || String(found.origin.block) !== String(block)) return undefined;
  const { origin, path } = found;
  const [added, removed] = [dimsIn(origin.paddings.tensor), dimsIn(crops.tensor)];
  const net = staticShape(removed && added?.map((amount, i) => dim.sub(amount, removed[i])));
  const [conv, ...more] = path.filter((node) => node.op === ops.Conv);
  if (!net || net.some((amount) => amount < 0) || !conv?.is(ops.Conv) || more.length > 0) return undefined;
  const { strides, dilations, pads } = conv.attrs;
  if (typeof pads === 'string' || pads.some(Boolean) || [...strides, ...dilations].some((n) => n !== 1))
    return undefined;

  let axes: readonly number[] | undefined = range(origin.x.rank);
  let seen: readonly number[] = [];
  for (const node of path) {
    if (node === conv) seen = axes;
    axes = axesAfter(node, axes);
    if (!axes) return undefined;
  }
  const blocked = seen.slice(2).map((axis) => axis - 1);
  const fits = seen[0] === 0 && block.every((_, i) => blocked.includes(i));
  if (!fits || String(axes) !== String(range(origin.x.rank))) return undefined;
  const attrs = {
    dilations: blocked.map((i) => block[i] ?? 1),
    pads: [0, 1].flatMap((side) => blocked.map((i) => net[2 * i + side] ?? 0)),
  };
  return path.reduce((x, node) => b.copy(node, node.inputs.with(0, x), node === conv ? attrs : {})[0], origin.x);
}

export function batchToSpace(b: Builder, x: Value, block: readonly number[], crops: Value): Value {
  const fused = dilated(b, x, block, crops);
  if (fused) return fused;
  const { length } = block;
  const [batches, ...others] = sizesOf(b, x);
  const [batch, rest] = [over(b, batches, product(block)), others.slice(length)];
  const order = [length, ...range(length).flatMap((i) => [length + 1 + i, i]), ...range(rest.length, 2 * length + 1)];
  const spatial = block.map((size, i) => times(b, others[i], size));
  const woven = transpose(b, reshape(b, x, [...block, batch, ...others]), order);
  const amounts = entriesOf(b, padsFromPairs(b, crops), 'the crops');
  const [starts, ends] = [amounts.slice(0, length), spatial.map((size, i) => minus(b, size, amounts[length + i]))];
  const whole = reshape(b, woven, [batch, ...spatial, ...rest]);
  if (amounts.every((amount) => amount === 0)) return whole;
  return b.op(ops.Slice, [whole, ops.vectorOf(b, starts), ops.vectorOf(b, ends), range(length, 1)]);
}

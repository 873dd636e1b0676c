// The operators that can work on their data in any order of axes, and how each is told of the new order.
import { range, repeat } from '../../base/arrays.ts';
import { normalizeAxes } from '../../base/indexing.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { lengthOf, numbersIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { isSingle } from '../match.ts';
import { type Permutation, transposed } from './permutations.ts';

export interface Movable {
  /** The operands that are transposed along with the results. */
  readonly data: ReadonlySet<Value>;
  /** Any order will do, where this is absent. */
  allows?(perm: Permutation): boolean;
  /** The results, transposed by `perm`. */
  rebuild(b: Builder, perm: Permutation): readonly Value[];
}

type Describe = (node: Node, rank: number) => Movable | undefined;

const movedAxes = (axes: readonly number[], perm: Permutation): number[] =>
  normalizeAxes(axes, perm.length).map((axis) => perm.indexOf(axis));

/** Transposes a value as it would be once broadcast to the rank of `perm`. */
function aligned(b: Builder, value: Value, perm: Permutation): Value {
  const missing = perm.length - value.rank;
  if (value.constant?.size && missing > 0)
    return b.constant(value.constant.reshape([...repeat(1, missing), ...value.constant.dims]).transpose(perm));
  return transposed(b, missing > 0 ? b.op(ops.Unsqueeze, [value, range(missing)]) : value, perm);
}

/** An operator whose first operand is its data. `rest` gives the others. */
const withOperands = (node: Node, rest: (b: Builder, perm: Permutation) => readonly Input[]): Movable => ({
  data: new Set([node.input(0)]),
  rebuild: (b, perm) => b.copy(node, [transposed(b, node.input(0), perm), ...rest(b, perm)]),
});

function withData(node: Node, operands: readonly Value[], axis?: number): Movable {
  const data = new Set(operands);
  return {
    data,
    rebuild: (b, perm) =>
      b.copy(
        node,
        node.inputs.map((input) => (input && data.has(input) ? aligned(b, input, perm) : input)),
        axis === undefined ? {} : { axis: movedAxes([axis], perm)[0] },
      ),
  };
}

const elementwise: Describe = (node) =>
  withData(
    node,
    node.operands.filter((operand) => !isSingle(operand)),
  );

const alongAxis: Describe = (node) => withData(node, [node.input(0)], Number(node.attrs.axis));

const quantization: Describe = (node, rank) => {
  if (node.attrs.block_size) return undefined;
  return isSingle(node.input(1)) ? withData(node, [node.input(0)]) : alongAxis(node, rank);
};

const reduction: Describe = (node, rank) => {
  const { keepdims, noop_with_empty_axes } = node.attrs as { keepdims: boolean; noop_with_empty_axes: boolean };
  const axes = ops.reducedAxes(rank, node.inputs[1]?.tensor, { keepdims, noop_with_empty_axes });
  return axes?.length ? withOperands(node, (_, perm) => [movedAxes(axes, perm).sort((p, q) => p - q)]) : undefined;
};

const slice: Describe = (node) => {
  const [, starts, ends, axes, steps] = node.inputs;
  const count = lengthOf(node.input(1).tensor);
  const listed = axes ? numbersIn(axes.tensor) : count === undefined ? undefined : range(count);
  return listed && withOperands(node, (_, perm) => [starts, ends, movedAxes(listed, perm), steps]);
};

const pad: Describe = (node, rank) => {
  const [, pads, fill, axes] = node.inputs;
  if (!axes)
    return withOperands(node, (b, perm) => [b.op(ops.Gather, [pads, [...perm, ...perm.map((i) => i + rank)]]), fill]);
  const listed = numbersIn(axes.tensor);
  return listed && withOperands(node, (_, perm) => [pads, fill, movedAxes(listed, perm)]);
};

/** Runtimes interpolate only some axes, so a Resize moves only towards channels first. */
const resize: Describe = (node, rank) => {
  const x = node.input(0);
  const resized = range(rank).filter((axis) => x.shape[axis] !== node.output.shape[axis]);
  const { axes, coordinate_transformation_mode: coordinates } = node.attrs;
  if (axes || coordinates === 'tf_crop_and_resize' || resized.every((axis) => axis >= 2)) return undefined;
  const reordered = (b: Builder, perm: Permutation) =>
    node.inputs.slice(2).map((list) => (list && lengthOf(list.tensor) !== 0 ? b.op(ops.Gather, [list, perm]) : list));
  return {
    ...withOperands(node, (b, perm) => [undefined, ...reordered(b, perm)]),
    allows: (perm) => movedAxes(resized, perm).every((axis) => axis >= 2),
  };
};

const each = (group: readonly AnyOp[], describe: Describe) => group.map((op) => [op, describe] as const);

const MOVABLE = new Map<AnyOp, Describe>([
  [ops.Gather, alongAxis],
  ...each([ops.QuantizeLinear, ops.DequantizeLinear], quantization),
  ...each(ops.REDUCTIONS, reduction),
  [ops.Concat, (node) => withData(node, node.operands, Number(node.attrs.axis))],
  [ops.Tile, (node) => withOperands(node, (b, perm) => [b.op(ops.Gather, [node.input(1), perm])])],
  [ops.Slice, slice],
  [ops.Pad, pad],
  [ops.Resize, resize],
]);

const rankOf = ({ type }: Value): number | undefined => (type.kind === 'tensor' ? type.shape?.length : undefined);

/** Only a node that keeps the rank of its data can move. */
export function movable(node: Node): Movable | undefined {
  const describe = node.op.elementwise ? elementwise : node.op.alongAxis ? alongAxis : MOVABLE.get(node.op);
  const rank = describe && rankOf(node.output);
  if (!describe || !rank || rank < 2 || node.operands.some((operand) => rankOf(operand) === undefined))
    return undefined;
  return node.op.elementwise || node.input(0).rank === rank ? describe(node, rank) : undefined;
}

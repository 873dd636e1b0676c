// What keeps data with its channels last from one layer to the next, beyond the common choice of layouts.
import { range, sameItems } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Input } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { AnyOp, Op } from '../../../ir/op.ts';
import { lengthOf, numbersIn, type Shape } from '../../../ir/types.ts';
import { unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { transposed, transposeOf } from '../../../passes/layout/permutations.ts';
import { isReshape, reshapeTo } from '../../../passes/simplify/reshapes.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { Conv2D, Conv3D, DepthwiseConv2D, FullyConnected, TransposeConv2D } from '../operators.ts';

const hasRank = ({ type }: Value, rank: number): boolean => type.kind === 'tensor' && type.shape?.length === rank;

const isRowOf = (x: Value, image: Value): boolean =>
  hasRank(x, 3) && hasRank(image, 4) && sameItems(x.shape.toSpliced(1, 0, 1), image.shape);

/** The image of a single row that a sequence was reshaped from. */
function imageBehind(x: Value): Value | undefined {
  const source = x.producer && isReshape(x.producer) ? x.producer.input(0) : undefined;
  return source && isRowOf(x, source) ? source : undefined;
}

const ALONG_AXES: readonly AnyOp[] = [ops.Concat, ops.Slice, ops.Pad];
const CONVERSIONS: readonly AnyOp[] = [ops.QuantizeLinear, ops.DequantizeLinear];

function listedAxes(node: Node): readonly number[] | undefined {
  const [, first, , axes] = node.inputs;
  const count = node.op === ops.Pad ? 3 : first && lengthOf(first.tensor);
  return axes ? numbersIn(axes.tensor) : count === undefined ? undefined : range(count);
}

/** Between layers over a single row, the data keeps its four axes. */
export const keepRows = defineRule('keep-rows', 'any', (node, b) => {
  const { op } = node;
  const mayMove = op.elementwise || ALONG_AXES.includes(op) || (CONVERSIONS.includes(op) && node.input(1).rank === 0);
  if (!mayMove || !hasRank(node.output, 3)) return undefined;
  const data = node.operands.filter((x) => hasRank(x, 3) && !x.constant);
  const isAtHand = (x: Value) =>
    imageBehind(x) || [...x.users].some((user) => isReshape(user) && isRowOf(x, user.output));
  if (!data.some(imageBehind) || !data.every(isAtHand)) return undefined;
  const inputs: Input[] = node.inputs.map((x) => (x && hasRank(x, 3) ? (imageBehind(x) ?? unsqueeze(b, x, [1])) : x));
  const shifted = (axis: number) => [0, 2, 3].at(axis) ?? axis;
  if (op === ops.Slice || op === ops.Pad) {
    inputs[3] = listedAxes(node)?.map(shifted);
    if (!inputs[3]) return undefined;
  }
  const [result] = b.copy(node, inputs, op === ops.Concat ? { axis: shifted(Number(node.attrs.axis)) } : {});
  return b.op(ops.Squeeze, [result, [1]]);
});

/** The runs of axes of two shapes that hold the same elements. */
function matchingRuns(from: Shape, to: Shape): { from: number[]; to: number[] }[] | undefined {
  const runs = [];
  const sizeOf = (shape: Shape, axes: readonly number[]) => dim.product(axes.map((axis) => shape[axis]));
  let i = 0;
  let j = 0;
  while (i < from.length && j < to.length) {
    const lengths = range(from.length - i, 1).flatMap((m) => range(to.length - j, 1).map((n) => [m, n]));
    const found = lengths.find(([m, n]) => sizeOf(from, range(m, i)) === sizeOf(to, range(n, j)));
    if (!found) return undefined;
    runs.push({ from: range(found[0], i), to: range(found[1], j) });
    i += found[0];
    j += found[1];
  }
  return i === from.length && j === to.length ? runs : undefined;
}

const MOVES: readonly AnyOp[] = [ops.Transpose, ops.Slice];
const ACTIVATING: readonly (AnyOp | undefined)[] = [
  ops.Add,
  ops.Mul,
  Conv2D,
  DepthwiseConv2D,
  Conv3D,
  TransposeConv2D,
  FullyConnected,
];

/** The most axes that TRANSPOSE takes everywhere. */
const MAX_RANK = 5;

/** A Transpose passes a Reshape that only splits its axes, or merges those that stay neighbours. It may then meet another. */
export const sinkPastReshape = defineRule('sink-transpose-past-reshape', ops.RESHAPES, (node, b) => {
  const given = node.input(0);
  const source = given.users.size === 1 && node.output.rank <= MAX_RANK ? transposeOf(given) : undefined;
  const runs = source && node.output.rank > 1 ? matchingRuns(given.shape, node.output.shape) : undefined;
  if (!source || !runs?.every(({ from }) => from.every((axis, i) => source.perm[axis] === source.perm[from[0]] + i)))
    return undefined;
  // Other rules take a Transpose to the side that has fewer axes of size 1.
  const large = (shape: Shape) => shape.filter((size) => size !== 1);
  if (sameItems(large(given.shape), large(node.output.shape))) return undefined;
  const order = runs.toSorted((p, q) => source.perm[p.from[0]] - source.perm[q.from[0]]).flatMap(({ to }) => to);
  const reshaped = reshapeTo(
    b,
    source.x,
    order.map((axis) => node.output.shape[axis]),
  );
  return (
    reshaped &&
    transposed(
      b,
      reshaped,
      order.map((_, axis) => order.indexOf(axis)),
    )
  );
});

/** A ReLU goes back past whatever only moves elements, to the layer that can end in it. */
export const hoistActivation = defineRule('hoist-activation', [ops.Relu, ops.Clip] as Op[], (node, b) => {
  const isMove = ({ producer, users }: Value) =>
    users.size === 1 && producer && (isReshape(producer) || MOVES.includes(producer.op));
  const move = node.input(0).producer;
  let x = node.input(0);
  while (isMove(x)) x = (x.producer as Node).input(0);
  if (!move || x === node.input(0) || x.users.size > 1 || !ACTIVATING.includes(x.producer?.op)) return undefined;
  return b.copy(move, move.inputs.with(0, b.copy(node, node.inputs.with(0, move.input(0)))[0]));
});

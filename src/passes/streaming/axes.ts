// Where an axis of an operand goes in a node's results, for the nodes that treat each position on it alone.
import { range } from '../../base/arrays.ts';
import { normalizeAxes, normalizeAxis } from '../../base/indexing.ts';
import * as dim from '../../dim/index.ts';
import type { Node } from '../../ir/graph.ts';
import type { AnyOp, Op } from '../../ir/op.ts';
import { numberIn, numbersIn, type Shape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';

/** Gives the axis of the first result, or nothing where the node mixes the positions of `axis`. */
type Carrier<A> = (node: Node<A>, axis: number, operand: number) => number | undefined;

const CARRIERS = new Map<AnyOp, Carrier<never>>();

function carry<A>(family: readonly Op<A>[], carrier: Carrier<A>): void {
  for (const op of family) CARRIERS.set(op, carrier);
}

/** For an operator that works along some axes of its first operand, and may drop those. */
const apartFrom =
  <A>(worked: (node: Node<A>) => readonly number[] | undefined): Carrier<A> =>
  (node, axis, operand) => {
    const axes = operand === 0 ? worked(node) : undefined;
    if (!axes || axes.includes(axis)) return undefined;
    return node.output.rank < node.input(0).rank ? axis - axes.filter((other) => other < axis).length : axis;
  };

function axesIn(node: Node<unknown>, operand: number, rank = node.input(0).rank): number[] | undefined {
  const given = numbersIn(node.inputs[operand]?.tensor);
  return given?.length ? normalizeAxes(given, rank) : undefined;
}

const broadcast: Carrier<unknown> = (node, axis, operand) => axis + node.output.rank - node.input(operand).rank;
const from = (first: number, rank: number) => range(rank - first, first);

export const WINDOWS: readonly AnyOp[] = [ops.Conv, ops.MaxPool, ops.AveragePool, ops.LpPool];
export const RESHAPES: readonly AnyOp[] = [ops.Reshape, ops.Flatten];

carry<unknown>([ops.Identity, ops.SwiGLU, ops.GeGLU], broadcast);
carry([ops.Transpose], (node, axis) => (node.attrs.perm ?? range(node.output.rank).reverse()).indexOf(axis));
carry(
  [ops.Squeeze],
  apartFrom((node) => axesIn(node, 1) ?? range(node.input(0).rank).filter((i) => node.input(0).shape[i] === 1)),
);
carry([ops.Unsqueeze], (node, axis) => {
  const added = axesIn(node, 1, node.output.rank);
  return added && range(node.output.rank).filter((i) => !added.includes(i))[axis];
});
carry<{ axis: number }>(
  [ops.Softmax, ops.LogSoftmax, ops.Hardmax, ops.LpNormalization, ops.ArgMax, ops.ArgMin, ops.TopK, ops.Split],
  apartFrom((node) => [node.attrs.axis]),
);
carry<{ axis: number }>(
  [ops.LayerNormalization, ops.RMSNormalization],
  apartFrom((node) => {
    const { rank } = node.input(0);
    const widest = Math.max(...node.operands.slice(1).map((operand) => operand.rank));
    return from(Math.min(node.attrs.axis, rank - widest), rank);
  }),
);
carry(
  [
    ops.ReduceSum,
    ops.ReduceMean,
    ops.ReduceMax,
    ops.ReduceMin,
    ops.ReduceProd,
    ops.ReduceL1,
    ops.ReduceL2,
    ops.ReduceSumSquare,
    ops.ReduceLogSum,
    ops.ReduceLogSumExp,
  ],
  apartFrom((node) => ops.reducedAxes(node.input(0).rank, node.inputs[1]?.tensor, node.attrs)),
);
carry(
  [ops.CumSum, ops.CumProd],
  apartFrom((node) => axesIn(node, 1)),
);
carry(
  [ops.DFT],
  apartFrom((node) => {
    const [axis, { rank }] = [node.inputs[2] ? numberIn(node.input(2).tensor) : -2, node.input(0)];
    return axis === undefined ? undefined : [normalizeAxis(axis, rank), rank - 1];
  }),
);
carry(
  [ops.Tile],
  apartFrom((node) => range(node.output.rank).filter((axis) => node.input(1).tensor.contents?.[axis] !== 1)),
);
carry<{ axis: number }>(
  [ops.QuantizeLinear, ops.DequantizeLinear],
  apartFrom((node) =>
    dim.product(node.input(1).shape) === 1 ? [] : [normalizeAxis(node.attrs.axis, node.output.rank)],
  ),
);
carry(
  [ops.BatchNormalization],
  apartFrom((node) => (node.attrs.training_mode ? undefined : [1])),
);
// Time is the batch of a layer that is applied to each step.
carry(
  [...WINDOWS, ops.ConvTranspose, ops.InstanceNormalization, ops.GroupNormalization, ops.STFT],
  apartFrom((node) => from(1, Math.max(node.input(0).rank, node.output.rank))),
);
carry(
  [ops.GlobalAveragePool, ops.GlobalMaxPool],
  apartFrom((node) => from(2, node.input(0).rank)),
);
carry([ops.Concat], (node, axis) => (axis === node.attrs.axis ? undefined : axis));
carry([ops.Gather], (node, axis, operand) => {
  if (operand === 1) return node.attrs.axis + axis;
  return axis === node.attrs.axis ? undefined : axis < node.attrs.axis ? axis : axis + node.input(1).rank - 1;
});
carry([ops.MatMul], (node, axis, operand) => {
  const [own, other] = [node.input(operand).rank, node.input(1 - operand).rank];
  if (own === 1 || axis === own - 1 - operand) return undefined;
  return other > 1 ? broadcast(node, axis, operand) : Math.min(axis, own - 2);
});

/** The axis of the results on which `axis` of an operand lies, position for position. */
export function carriedAxis(node: Node<unknown>, operand: number, axis: number): number | undefined {
  const carrier = node.op.elementwise ? broadcast : (CARRIERS.get(node.op) as Carrier<unknown> | undefined);
  return carrier?.(node, axis, operand);
}

/** An axis that holds time. A reshape may have merged others into it: `outer` sequences, of `inner` entries a position. */
export interface Place {
  readonly axis: number;
  readonly outer: dim.Dim;
  readonly inner: dim.Dim;
}

export const placeAt = (axis: number): Place => ({ axis, outer: 1, inner: 1 });

function quotient(a: dim.Dim, b: dim.Dim): dim.Dim | undefined {
  const whole = b === 0 ? undefined : dim.floorDiv(a, b);
  return whole !== undefined && dim.mul(whole, b) === a ? whole : undefined;
}

/** Where time lies after a reshape, and how many positions each new one takes up. */
export function reshapedPlace(place: Place, before: Shape, after: Shape): (Place & { group: number }) | undefined {
  const leading = dim.mul(dim.product(before.slice(0, place.axis)), place.outer);
  const trailing = dim.mul(dim.product(before.slice(place.axis + 1)), place.inner);
  const axis = after.findIndex((_, i) => quotient(leading, dim.product(after.slice(0, i + 1))) === undefined);
  const outer = axis < 0 ? undefined : quotient(leading, dim.product(after.slice(0, axis)));
  if (outer === undefined) return undefined;
  const rest = dim.product(after.slice(axis + 1));
  const [inner, group] = [quotient(trailing, rest), quotient(rest, trailing)];
  if (inner !== undefined) return { axis, outer, inner, group: 1 };
  return typeof group === 'number' ? { axis, outer, inner: 1, group } : undefined;
}

/** A sequence is taken to be at least this long, which settles the sizes that only matter to a short one. */
export const LONG = 2 ** 20;

/** The number of steps in such a sequence. */
export const longSize = (step = 1): dim.Dim =>
  dim.fresh({ min: Math.ceil(LONG / step), max: Math.ceil((2 * LONG) / step) + 1 });

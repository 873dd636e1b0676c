// Rules that bring the ways in which models spell positions and shifts to those that a stream knows.
// Some hold only for a sequence that is not empty, or that fits the model's tables, so they are not the simplifier's.
import { complete, isDefined, range, sameItems } from '../../base/arrays.ts';
import { DTYPES } from '../../base/dtype.ts';
import * as dim from '../../dim/index.ts';
import { type Node, producerOf, type Region, type Value } from '../../ir/graph.ts';
import { inferRegion } from '../../ir/infer.ts';
import { cloneModel, type Model } from '../../ir/model.ts';
import type { Op } from '../../ir/op.ts';
import { numberIn, numbersIn, tensorType } from '../../ir/types.ts';
import { arithmetic, concat, positionsAlong, reshape, sizeIn, sizesOf, sliceAxis } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { anyIndex, elementAt, type Index, integerIn, offsetOf } from '../elements.ts';
import { soleSlicedAxis } from '../match.ts';
import { LONG, leastPassing } from './axes.ts';
import { floatSizeRules } from './float-sizes.ts';
import { runningSumRules } from './running-sums.ts';
import type { TimeAxes } from './time-axis.ts';
import { trace } from './trace.ts';

/** `table[:length]` stops at the table's end, where a stream has to fail. */
const gatherFromTable = (time: dim.Dim) =>
  defineRule('gather-from-table', ops.Slice, (node, b) => {
    const [table, starts, ends, axes, steps] = node.inputs as Value[];
    const listed = axes ? numbersIn(axes.tensor) : range(ends.tensor.contents?.length ?? 0);
    const k = listed?.findIndex((axis, i) => {
      const start = starts.tensor.contents?.[i];
      const end = ends.tensor.contents?.[i];
      if (typeof start !== 'number' || end === undefined || (steps && numbersIn(steps.tensor)?.[i] !== 1)) return false;
      const isFixed = typeof table.shape.at(axis) === 'number';
      return (
        isFixed &&
        start >= 0 &&
        dim.dependsOn(end, time) &&
        dim.provedAtMost(
          0,
          dim.substitute(end, () => LONG),
        )
      );
    });
    if (!listed || k === undefined || k < 0) return undefined;
    const positions = b.op(ops.Range, [sizeIn(b, starts, k), sizeIn(b, ends, k), 1]);
    const picked = b.op(ops.Gather, [table, positions], { axis: listed[k] });
    const others = range(listed.length).toSpliced(k, 1);
    const rest = (vector?: Value) => vector && b.op(ops.Gather, [vector, others]);
    return others.length === 0
      ? picked
      : b.op(ops.Slice, [picked, rest(starts), rest(ends), listed.toSpliced(k, 1), rest(steps)]);
  });

/** Whether picks of this shape take each entry of `source` once, and in order. */
function picksInOrder(
  picks: readonly dim.Dim[],
  source: readonly dim.Dim[],
  coordinates: (index: Index) => (dim.Dim | undefined)[],
): boolean {
  if (dim.product(picks) !== dim.product(source)) return false;
  const index = anyIndex(picks);
  const taken = complete(coordinates(index));
  return taken !== undefined && offsetOf(taken, source) === offsetOf(index, picks);
}

/** `mask[batch, position]`, at every batch and position, is the mask. */
const dropGatherOfAll = defineRule(
  'drop-gather-of-all',
  [ops.Gather, ops.GatherND] as Op<{ axis?: number; batch_dims?: number }>[],
  (node, b) => {
    const [x, indices] = node.operands;
    const isByTuple = node.op === ops.GatherND;
    const depth = isByTuple ? indices.shape.at(-1) : 1;
    if (typeof depth !== 'number' || (isByTuple ? node.attrs.batch_dims : node.attrs.axis) !== 0) return undefined;
    const picks = isByTuple ? indices.shape.slice(0, -1) : indices.shape;
    const coordinates = (index: Index) =>
      range(depth).map((i) => integerIn(elementAt(indices, isByTuple ? [...index, i] : index)));
    if (!picksInOrder(picks, x.shape.slice(0, depth), coordinates)) return undefined;
    return reshape(b, x, [...sizesOf(b, indices).slice(0, picks.length), ...sizesOf(b, x).slice(depth)]);
  },
);

/** Positions are often a running sum of ones. A model that looks for packed sequences sums where they jump: nowhere. */
const countBySum = defineRule('count-by-sum', ops.CumSum, (node, b) => {
  const { add, mul } = arithmetic(b);
  const x = node.input(0);
  const axis = numberIn(node.input(1).tensor);
  if (axis === undefined || node.attrs.reverse || DTYPES[x.dtype].bits < 32) return undefined;
  // The first position has none before it, so it may be worked out in another way.
  const [term, later] = [0, dim.fresh({ min: 1 })].map((at) => elementAt(x, anyIndex(x.shape).with(axis, at)));
  if (term !== later || (term !== 0 && term !== 1)) return undefined;
  const sums = mul(add(positionsAlong(b, x, (axis + x.rank) % x.rank), Number(!node.attrs.exclusive)), term);
  return b.op(ops.Expand, [ops.castTo(b, sums, x.dtype), b.op(ops.Shape, [x])]);
});

/**
 * `tf.signal.overlap_and_add` shifts each row one further than the last by reading them as rows that are one shorter.
 * What runs over from one row to the next is zeros.
 */
const shiftRows = defineRule('shift-rows', ops.Reshape, (node, b) => {
  const cut = producerOf(node.input(0), ops.Slice);
  const taken = cut && soleSlicedAxis(cut);
  const rows = producerOf(cut?.input(0), ops.Reshape)?.input(0);
  if (!taken || !rows || taken.start !== 0 || taken.step !== 1) return undefined;
  const { axis } = taken;
  const [count, length] = rows.shape.slice(axis);
  if (typeof count !== 'number' || length === undefined) return undefined;
  const isSkewed =
    sameItems(node.output.shape, rows.shape.with(axis + 1, dim.sub(length, 1))) &&
    sameItems(node.input(0).shape, rows.shape.toSpliced(axis, 2, dim.mul(count, dim.sub(length, 1))));
  const isZero = (back: number) => elementAt(rows, anyIndex(rows.shape).with(axis + 1, dim.sub(length, back))) === 0;
  if (!isSkewed || !range(count - 1, 1).every(isZero)) return undefined;
  const shifted = (row: number) =>
    b.op(ops.Pad, [sliceAxis(b, rows, axis, row, row + 1), [row, -row - 1], undefined, [axis + 1]]);
  return concat(b, range(count).map(shifted), axis);
});

/** An Attention reshapes its operands into heads, once it is decomposed. */
function reshapedTo(node: Node): readonly (dim.Dim | undefined)[] {
  if (node.op === ops.Attention) return node.input(0).tensor.shape ?? [];
  return (node.op === ops.Reshape && node.input(1).tensor.contents) || [];
}

/**
 * The least length at which the sizes that the graph reshapes to are all positive. Since 0 and -1 mean something else
 * there, the types after such a reshape are unknown unless the sequence is taken to be that long.
 */
function shortestFor(graph: Region, time: dim.Dim): number {
  const at = (size: dim.Dim, length: number) =>
    Number(dim.substitute(size, (symbol) => (symbol === time ? length : 1)));
  const growing = graph
    .nodes()
    .flatMap(reshapedTo)
    .filter(isDefined)
    .filter((size) => at(size, LONG) < at(size, 2 * LONG));
  return leastPassing((length) => growing.every((size) => at(size, length) > 0));
}

export interface Prepared {
  readonly model: Model;
  readonly axes: TimeAxes;
  /** In a sequence that is shorter than this, a reshape has nothing to work on. */
  readonly shortest: number;
}

/** A copy of a simplified model, after those rules. Under `legacyState`, each running sum stays a state of its own. */
export function prepared(source: Model, axes: TimeAxes, rewriter: Rewriter, legacyState = false): Prepared {
  const model = cloneModel(source);
  const { graph } = model;
  const declared = graph.params.map(({ type }) => type);
  const seeds = new Map([...axes].map(([input, axis]) => [graph.params[input], axis]));
  if (!legacyState) rewriter.run(graph, [canonicalize(runningSumRules(trace(graph, seeds)))]);
  let shortest = 0;
  for (let needed = 1; needed > shortest && needed < Infinity; ) {
    shortest = needed;
    const time = dim.fresh({ min: shortest });
    const types = source.graph.params.map((param, i) => {
      const axis = axes.get(i);
      const isOpen = axis !== undefined && typeof param.shape[axis] !== 'number';
      return isOpen ? tensorType(param.dtype, param.shape.with(axis, time)) : param.type;
    });
    inferRegion(graph, types);
    rewriter.run(graph, [
      canonicalize([
        ...floatSizeRules,
        gatherFromTable(time),
        dropGatherOfAll,
        shiftRows,
        ...(legacyState ? [] : [countBySum]),
      ]),
    ]);
    needed = shortestFor(graph, time);
  }
  inferRegion(graph, declared);
  return { model, axes, shortest };
}

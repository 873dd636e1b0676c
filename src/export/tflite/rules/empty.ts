// A softmax over no elements crashes LiteRT, and XNNPACK refuses a product of empty tensors. A caller can keep from feeding
// those, but not from finding no detections. So where the data decides a size, these work on one more element.
import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Region, Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { symbolsIn } from '../../../ir/types.ts';
import { sliceAxis } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Rewriter } from '../../../rewrite/rewriter.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { isWeights } from './weights.ts';

type SizeTest = (size: dim.Dim) => boolean;

/** Tells whether the data decides a size, and not only the shapes of the inputs. */
export function followsData({ params }: Region): SizeTest {
  const given = new Set(params.flatMap(({ type }) => symbolsIn(type)));
  return (size) => dim.symbolsOf(size).some((symbol) => !given.has(symbol));
}

/** `x`, with one more element on each of some axes. */
export const lengthened = (b: Builder, x: Value, axes: readonly number[], fill?: number): Value =>
  axes.length > 0 ? b.op(ops.Pad, [x, [...axes.map(() => 0), ...axes.map(() => 1)], fill, axes]) : x;

export const shortened = (b: Builder, x: Value, axes: readonly number[]): Value =>
  axes.reduce((y, axis) => sliceAxis(b, y, (axis + y.rank) % y.rank, 0, -1), x);

/** The node on operands that are one longer on some axes, which count from the last. */
function padded(b: Builder, node: Node, axes: readonly (readonly number[])[], cut: readonly number[], fill?: number) {
  const operands = node.operands.map((x, i) => lengthened(b, x, axes[i], fill));
  return shortened(b, b.copy(node, operands)[0], cut);
}

function paddedProduct(b: Builder, node: Node, mayBeZero: SizeTest): Value | undefined {
  const [x, y] = node.operands;
  const { shape, rank } = node.output;
  const has = (operand: Value, axis: number) => operand.shape.at(axis) === shape.at(axis);
  const isPlain = (axis: number) =>
    axis >= -2 || [x, y].every((each) => has(each, axis) || (each.shape.at(axis) ?? 1) === 1);
  const cut = range(rank, -rank).filter((axis) => mayBeZero(shape[rank + axis]) && isPlain(axis));
  const isShallow = mayBeZero(x.shape[x.rank - 1]);
  if (cut.length === 0 && !isShallow) return undefined;
  const axesOf = (operand: Value, depth: number) => [
    ...cut.filter((axis) => axis !== depth && has(operand, axis)),
    ...(isShallow ? [depth] : []),
  ];
  return padded(b, node, [axesOf(x, -1), axesOf(y, -2)], cut);
}

const SOFTMAXES: readonly AnyOp[] = [ops.Softmax, ops.LogSoftmax];

const isRanked = (x: Value, least: number): boolean => (x.tensor.shape?.length ?? 0) >= least;

const isFragile = ({ op, operands }: Node): boolean =>
  op === ops.MatMul ? operands.every((x) => isRanked(x, 2)) : SOFTMAXES.includes(op) && isRanked(operands[0], 1);

export function avoidEmptyOperands(graph: Region, rewriter: Rewriter): void {
  const isFromData = followsData(graph);
  const mayBeZero: SizeTest = (size) => isFromData(size) && !dim.provedLess(0, size);
  const rule = defineRule('avoid-empty-operands', 'any', (node, b) => {
    const [x, y] = node.operands;
    if (node.op === ops.MatMul) return y.rank === 2 && isWeights(y) ? undefined : paddedProduct(b, node, mayBeZero);
    const axis = Number(node.attrs.axis);
    return mayBeZero(x.shape[axis]) ? padded(b, node, [[axis - x.rank]], [axis - x.rank], -Infinity) : undefined;
  });
  for (const node of graph.nodes()) if (isFragile(node)) rewriter.apply(rule, node);
}

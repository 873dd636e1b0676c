// Work that is the same at every step moves before the loop.
import { isFloat } from '../../../base/dtype.ts';
import { hasEffect, isUsed, type Node, type Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { loopRule, outside, rebuild, takesAStep, varyingIn } from '../loop.ts';

/** Besides elementwise operators, those that no data can make fail. */
const TOTAL_OPS: ReadonlySet<AnyOp> = new Set<AnyOp>([
  ops.Concat,
  ops.Constant,
  ops.Flatten,
  ops.Gemm,
  ops.MatMul,
  ops.Shape,
  ops.Size,
  ops.Transpose,
]);

/** Those that can fail only on their integer operands, which inference has checked if it knows them. */
const CHECKED_OPS: ReadonlySet<AnyOp> = new Set<AnyOp>([
  ops.ConstantOfShape,
  ops.Expand,
  ops.Pad,
  ops.ReduceMax,
  ops.ReduceMean,
  ops.ReduceMin,
  ops.ReduceSum,
  ops.Reshape,
  ops.Slice,
  ops.Split,
  ops.Squeeze,
  ops.Tile,
  ops.Unsqueeze,
]);

const isKnown = (value: Value): boolean =>
  value.type.kind === 'tensor' && Boolean(value.constant ?? value.type.contents?.every((entry) => entry !== undefined));

/** Whether a node can fail only on the shapes of its operands. */
export function suitsAnyData(node: Node): boolean {
  const { op, operands, outputs } = node;
  if (hasEffect(node) || operands.some(({ type }) => type.kind !== 'tensor' || !type.shape)) return false;
  if (outputs.every(isKnown) || TOTAL_OPS.has(op)) return true;
  if (CHECKED_OPS.has(op))
    return operands.every((value, i) => (i === 0 && op !== ops.ConstantOfShape) || isKnown(value));
  return Boolean(op.elementwise) && (isFloat(node.output.dtype) || (op !== ops.Div && op !== ops.Mod));
}

const isDequantized = (value: Value): boolean => value.producer?.op === ops.DequantizeLinear;

/** A product's integer kernel is chosen by the DequantizeLinear on both its operands, so those must stay beside it. */
const feedsIntegerProduct = ({ op, output }: Node): boolean =>
  op === ops.DequantizeLinear &&
  [...output.users].some(({ operands }) => operands.length > 1 && operands.slice(0, 2).every(isDequantized));

/** A loop that may take no step keeps the work that could fail, since it might never have run. */
export const hoistInvariants = loopRule('hoist-invariants', (loop, b) => {
  const staying = varyingIn(loop);
  const runs = takesAStep(loop);
  const moving = new Set<Node>();
  for (const node of loop.body.nodes()) {
    const moves =
      !hasEffect(node) &&
      !feedsIntegerProduct(node) &&
      node.outputs.every((output) => output.type.kind === 'tensor' && !staying.has(output)) &&
      !node.operands.some((operand) => staying.has(operand)) &&
      (runs || (node.guards.length === 0 && suitsAnyData(node)));
    if (moves) moving.add(node);
    else for (const output of node.outputs) staying.add(output);
  }
  const frontier = [...moving]
    .flatMap(({ outputs }) => outputs)
    .filter((value) => isUsed(value) && !value.constant && [...value.users].some((user) => !moving.has(user)));
  if (frontier.length === 0) return undefined;
  const hoisted = outside(b, loop, frontier).map((operand, i) => ({ operand, param: frontier[i] }));
  return rebuild(b, { ...loop, invariants: [...loop.invariants, ...hoisted] });
});

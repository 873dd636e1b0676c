// How one node does its work for all the steps of a loop at once, on operands that have the steps as a first axis.
import { complete, range } from '../../../base/arrays.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { AnyOp, AttrsOfOp } from '../../../ir/op.ts';
import { lengthOf, numbersIn } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';

export type Batching = (b: Builder, inputs: readonly (Value | undefined)[]) => readonly Value[];

/** Beside the operators that work `alongAxis`, these treat alike every position of the axes before their `axis`. */
const FROM_AN_AXIS: ReadonlySet<AnyOp> = new Set<AnyOp>([ops.Gather, ops.LayerNormalization, ops.RMSNormalization]);

/** Elementwise operators whose other operands cannot add an axis. */
const ONE_SIDED: ReadonlySet<AnyOp> = new Set<AnyOp>([ops.Clip, ops.PRelu]);

function batchElementwise(node: Node, stepped: readonly boolean[]): Batching | undefined {
  const { rank, shape, dtype } = node.output;
  // A result that is larger than its operands would cost more to store than to work out, unless it is a mask.
  const isAsLarge = (input: Value | undefined, i: number) =>
    stepped[i] && dim.product(input?.shape ?? []) === dim.product(shape);
  if (dtype !== 'bool' && !node.inputs.some(isAsLarge)) return undefined;
  return (b, inputs) =>
    b.copy(
      node,
      inputs.map((x, i) =>
        x && stepped[i] && x.rank <= rank ? b.op(ops.Unsqueeze, [x, range(rank + 1 - x.rank, 1)]) : x,
      ),
    );
}

/** For an operator that takes its axes as the operand at `position`. */
function shiftAxes(
  node: Node,
  position: number,
  axes: readonly number[] | undefined,
  rank: number,
): Batching | undefined {
  if (!axes?.length) return undefined;
  const shifted = normalizeAxes(axes, rank).map((axis) => axis + 1);
  return (b, inputs) =>
    b.copy(
      node,
      inputs.map((input, i) => (i === position ? shifted : input)),
    );
}

function batchGemm({ attrs: { alpha, beta, transA, transB } }: Node<AttrsOfOp<typeof ops.Gemm>>): Batching | undefined {
  if (alpha !== 1 || beta !== 1 || transA) return undefined;
  return (b, [x, weights, bias]) => {
    const product = b.op(ops.MatMul, [x, transB ? b.op(ops.Transpose, [weights]) : weights]);
    return [bias ? b.op(ops.Add, [product, bias]) : product];
  };
}

function batchFirstOperand(node: Node): Batching | undefined {
  const { op, attrs } = node;
  const [x, second, , fourth] = node.inputs as readonly [Value, ...(Value | undefined)[]];
  if (op.multipliesMatrices) return node.input(1).rank <= 2 ? (b, inputs) => b.copy(node, inputs) : undefined;
  if (node.is(ops.Gemm)) return batchGemm(node);
  if (op.alongAxis || FROM_AN_AXIS.has(op)) return shiftAxisAttribute(node);
  if (op === ops.Unsqueeze) return shiftAxes(node, 1, numbersIn(second?.tensor), node.output.rank);
  if (op === ops.Squeeze) return shiftAxes(node, 1, numbersIn(second?.tensor), x.rank);
  if (op === ops.Slice)
    return shiftAxes(node, 3, fourth ? numbersIn(fourth.tensor) : range(lengthOf(node.input(1).tensor) ?? 0), x.rank);
  if (ops.REDUCTIONS.some((reduction) => op === reduction)) {
    const axes = ops.reducedAxes(x.rank, second?.tensor, attrs as Parameters<typeof ops.reducedAxes>[2]);
    return shiftAxes(node, 1, axes, x.rank);
  }
  if (op === ops.Transpose) {
    const perm = [0, ...(attrs.perm as number[]).map((axis) => axis + 1)];
    return (b, inputs) => b.copy(node, inputs, { perm });
  }
  if (op !== ops.Reshape) return undefined;
  const copied = (extent: dim.Dim, axis: number) =>
    extent === x.shape[axis] ? 0 : typeof extent === 'number' && extent > 0 ? extent : undefined;
  const target = complete(node.output.shape.map(copied));
  return target && ((b, [all]) => b.ops(ops.Reshape, [all, [0, ...target]]));
}

function shiftAxisAttribute(node: Node): Batching {
  const axis = Number(node.attrs.axis);
  return (b, inputs) => b.copy(node, inputs, { axis: axis < 0 ? axis : axis + 1 });
}

/** `isStepped` says which operands differ from step to step. */
export function batchingOf(node: Node, isStepped: (value: Value) => boolean): Batching | undefined {
  const { op, inputs, operands, outputs } = node;
  if (op.impure || [...operands, ...outputs].some(({ type }) => type.kind !== 'tensor' || !type.shape))
    return undefined;
  const stepped = inputs.map((input) => input !== undefined && isStepped(input));
  const onlyFirst = stepped.lastIndexOf(true) === 0;
  if (op.elementwise) return onlyFirst || !ONE_SIDED.has(op) ? batchElementwise(node, stepped) : undefined;
  if (op === ops.Concat) return stepped.every(Boolean) ? shiftAxisAttribute(node) : undefined;
  if (op === ops.Gather && !stepped[0] && node.attrs.axis === 0) return (b, all) => b.copy(node, all);
  return onlyFirst ? batchFirstOperand(node) : undefined;
}

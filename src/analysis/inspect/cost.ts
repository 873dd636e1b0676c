// What a graph holds, and what it costs to run.

import { groupBy, sum } from '../../base/arrays.ts';
import { isFloat } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { Unread } from '../../import/common/unread.ts';
import type { Node, Region, Value } from '../../ir/graph.ts';
import type { Model } from '../../ir/model.ts';
import type { AnyOp } from '../../ir/op.ts';
import { dimsIn, MAX_CONTENTS } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { floatOf } from '../../ops/quantized/index.ts';
import { transform } from '../../pipelines/pipeline.ts';
import { tryToLegalize } from '../../rewrite/legalize.ts';

/** How many there are of each operator, the most first. */
export type OperatorCounts = Readonly<Record<string, number>>;

function tally(names: readonly string[]): OperatorCounts {
  const counts = [...groupBy(names, String)].map(([name, all]) => [name, all.length] as const);
  return Object.fromEntries(counts.sort(([, a], [, b]) => b - a));
}

const workingNodes = (graph: Region): Node[] => graph.allNodes().filter(({ op }) => op !== ops.Constant);

/** The nodes of the user's file that compute something, once for each time that their function is called. */
export function countSourceOperators(graph: Region): OperatorCounts {
  const sources = new Set(workingNodes(graph).flatMap(({ sources }) => sources.slice(0, 1)));
  return tally([...sources].map(({ op }) => op));
}

export const countOperators = (graph: Region): OperatorCounts =>
  tally(
    workingNodes(graph).map(
      ({ op, sources }) => (op === Unread || op === ops.Foreign ? sources[0] : undefined)?.op ?? op.name,
    ),
  );

export const total = (counts: OperatorCounts): number => sum(Object.values(counts));

export interface Weights {
  readonly parameters: number;
  readonly bytes: number;
  /** The parameters of each element type. */
  readonly types: Readonly<Record<string, number>>;
}

/** Constants count unless they are scalars, or the small integer tensors that give shapes and axes. */
export function countWeights(graph: Region): Weights {
  const constants = graph.allNodes().flatMap((node) => (node.is(ops.Constant) ? [node.attrs.value] : []));
  const weights = [...new Set(constants)].filter(
    ({ dtype, size, rank }) => rank > 0 && (isFloat(dtype) || size > MAX_CONTENTS),
  );
  const parametersOf = (tensors: typeof weights) => sum(tensors.map(({ size }) => size));
  const byType = [...groupBy(weights, ({ dtype }) => dtype)].map(([dtype, all]) => [dtype, parametersOf(all)]);
  return {
    parameters: parametersOf(weights),
    bytes: sum(weights.map(({ byteLength }) => byteLength)),
    types: Object.fromEntries(byType),
  };
}

export interface MultiplyAdds {
  /** A formula of the dynamic dimensions, such as `4096*T + 64`. */
  readonly formula: string;
  /** Its value where every one of those is 1. */
  readonly atUnitSizes: number;
  /** There are more than this: a product's sizes or a loop's length are not known, or a node could not be read. */
  readonly isPartial: boolean;
}

/** Operators with products inside, which are counted in their decompositions. */
const COMPOSITES: readonly AnyOp[] = [
  ...[ops.Gemm, ops.Einsum, ops.Attention, ops.LinearAttention, ops.CausalConvWithState],
  ...[ops.QLinearMatMul, ops.QLinearConv, ops.RNN, ops.GRU, ops.LSTM],
];

const isComposite = (op: AnyOp): boolean => COMPOSITES.includes(op) || op.extension !== undefined;

/** Those of the products and convolutions. Of two branches, the dearer counts. */
export function countMultiplyAdds(model: Model, nameOf: dim.SymbolNamer): MultiplyAdds {
  let isPartial = false;
  const known = (extent: Dim | undefined, otherwise: number): Dim => {
    isPartial ||= extent === undefined;
    return extent ?? otherwise;
  };
  const sizeOf = ({ tensor: { shape } }: Value, from = 0) => known(shape && dim.product(shape.slice(from)), 0);
  const atUnitSizes = (cost: Dim) => Number(dim.substitute(cost, () => 1));
  const costOfAll = (region: Region): Dim => dim.sum(region.nodes().map(costOf));

  function costOf(node: Node<unknown>): Dim {
    const { output } = node;
    const op = floatOf(node.op);
    if (op === ops.MatMul || op === ops.MatMulInteger) return dim.mul(sizeOf(output), sizeOf(node.input(0), -1));
    if (op === ops.Conv || op === ops.ConvInteger) return dim.mul(sizeOf(output), sizeOf(node.input(1), 1));
    if (op === ops.ConvTranspose) return dim.mul(sizeOf(node.input(0)), sizeOf(node.input(1), 1));
    isPartial ||= op === Unread || op === ops.Foreign || isComposite(op);
    const [inner = 0] = node.regions.map(costOfAll).sort((a, b) => atUnitSizes(b) - atUnitSizes(a));
    if (inner === 0 || op === ops.If) return inner;
    if (node.is(ops.Scan)) return dim.mul(inner, known(ops.scanParts(node).sliced[0]?.operand.tensor.shape?.[0], 1));
    const loop = node.is(ops.While) ? ops.whileParts(node) : undefined;
    const isCounted = loop?.nextCondition.constant?.item() === 1;
    return dim.mul(inner, known(isCounted ? dimsIn(loop?.limit?.tensor)?.[0] : undefined, 1));
  }

  const objection = ({ op }: Node) => (isComposite(op) ? { reason: 'it holds products' } : undefined);
  const { graph } = transform(model, [(all, rewriter) => tryToLegalize(all, rewriter, { task: 'count', objection })]);
  const cost = costOfAll(graph);
  return { formula: dim.format(cost, nameOf), atUnitSizes: Math.max(atUnitSizes(cost), 0), isPartial };
}

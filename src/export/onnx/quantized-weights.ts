// onnxruntime's optimiser rounds floats to 8 bits where they are multiplied by weights behind a DequantizeLinear. So
// where an activation's DequantizeLinear is written as arithmetic, that of the weights has to follow.

import { type Node, producerOf, type Region, type Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { successors } from '../../passes/match.ts';
import { decompose } from '../../rewrite/legalize.ts';
import type { Rewriter } from '../../rewrite/rewriter.ts';

const PRODUCTS: readonly Node['op'][] = [ops.MatMul, ops.Gemm, ops.Conv, ops.ConvTranspose];

/** Whether a value is only moved on its way into a product. */
function isMultiplied(value: Value): boolean {
  const reached = new Set([value]);
  for (const source of reached) {
    for (const user of source.users) {
      if (PRODUCTS.includes(user.op)) return true;
      if (user.op.moves || user.regions.length > 0) for (const next of successors(user, source)) reached.add(next);
    }
  }
  return false;
}

/** Before opset 21 no activation of 16 bits can keep its DequantizeLinear, in a loop or outside one. */
export function decomposeWeightsBeside16Bits(graph: Region, rewriter: Rewriter, opset: number): void {
  const conversions = opset < 21 ? graph.allNodes().filter(({ op }) => op === ops.DequantizeLinear) : [];
  const isWide = ({ operands: [x], output }: Node) => !x.constant && x.dtype.endsWith('int16') && isMultiplied(output);
  if (!conversions.some(isWide)) return;
  for (const node of conversions) if (node.input(0).constant) rewriter.apply(decompose, node);
}

function isDequantized(value: Value): boolean {
  let node = value.producer;
  while (node?.op.moves) node = node.input(0).producer;
  return node?.op === ops.DequantizeLinear;
}

/** The DequantizeLinear of the weights of each matrix product whose other operand is dequantised too. */
export function weightsOfQuantizedProducts(graph: Region): Set<Node<unknown>> {
  const products = graph.allNodes().filter(({ op }) => op === ops.MatMul || op === ops.Gemm);
  return new Set(
    products.flatMap(({ operands: [x, weights] }) => {
      const conversion = producerOf(weights, ops.DequantizeLinear);
      return conversion?.input(0).constant && isDequantized(x) ? [conversion] : [];
    }),
  );
}

/** Decomposes those of `before` that now multiply plain floats, and gives whether there were any. */
export function decomposeExposedWeights(
  graph: Region,
  rewriter: Rewriter,
  before: ReadonlySet<Node<unknown>>,
): boolean {
  if (before.size === 0) return false;
  const after = weightsOfQuantizedProducts(graph);
  const exposed = graph.allNodes().filter((node) => before.has(node) && !after.has(node));
  for (const node of exposed) rewriter.apply(decompose, node);
  return exposed.length > 0;
}

// Many networks are trained in 16 bits and published in float32. A decoder's step waits on the memory for its weights,
// so those that are exactly halves are held as such, which changes no value.
import { getOrInsert, sum } from '../../base/arrays.ts';
import type { Encoded } from '../../base/encoded.ts';
import type { Tensor } from '../../base/tensor.ts';
import { TensorPool } from '../../base/tensor-pool.ts';
import type { Node } from '../../ir/graph.ts';
import { Constant } from '../../ops/index.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { isDecoder } from '../memory/caches.ts';
import { exactHalvesOf } from '../weights/halves.ts';
import { UNCACHED_ELEMENTS } from '../weights/packing.ts';
import { encodedWeights, encodingOfHalves, isOnlyDecoded, MIN_ENCODED } from './encoded-weights.ts';

function weightsOf(node: Node): Tensor | undefined {
  const weights = node.is(Constant) ? node.attrs.value : undefined;
  const suits = weights?.dtype === 'float32' && weights.rank === 2 && weights.size >= MIN_ENCODED;
  return suits && isOnlyDecoded(node.output) ? weights : undefined;
}

function encodingOf(weights: Tensor): Encoded | undefined {
  const halves = exactHalvesOf(weights);
  return halves && encodingOfHalves(halves);
}

/** For a legalised graph. */
export const keepExactHalves: Pass = (graph, rewriter) => {
  if (!isDecoder(graph)) return;
  const all = new Set(graph.allNodes().flatMap((node) => weightsOf(node) ?? []));
  if (sum([...all].map(({ size }) => size)) < UNCACHED_ELEMENTS) return;

  const pool = new TensorPool();
  const encodings = new Map<Tensor, Encoded | false>();
  const rule = defineRule('keep-exact-halves', Constant, (node, b) => {
    const weights = weightsOf(node);
    const encoded = weights && getOrInsert(encodings, pool.first(weights), () => encodingOf(weights) ?? false);
    return encoded ? encodedWeights(b, encoded) : undefined;
  });
  rewriter.sweep(graph, (node) => node.is(Constant) && rewriter.attempt(rule, node));
};

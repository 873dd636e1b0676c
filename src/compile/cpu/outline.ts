import { getOrInsert } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type Block, blocksOf, expressionsOf } from '../../loop-ir/code.ts';
import type { Buffer } from '../../loop-ir/expr.ts';
import { nodesOf, ownDim } from '../../loop-ir/transform.ts';

interface Parameters {
  readonly buffers: readonly Buffer[];
  readonly symbols: readonly Dim[];
}

const knownParameters = new WeakMap<Block, Parameters>();

/** What a kernel takes from outside, in the order in which it first uses them, so that equal kernels print alike. */
export const parametersOf = (body: Block): Parameters => getOrInsert(knownParameters, body, () => findParameters(body));

function findParameters(body: Block): Parameters {
  const buffers = new Set<Buffer>();
  const used = new Set<Dim>();
  const bound = new Set<Dim>();
  const walk = (block: Block) => {
    for (const statement of block) {
      if (statement.kind === 'bind') bound.add(statement.symbol);
      if (statement.kind === 'repeat') bound.add(statement.counter);
      for (const node of nodesOf(...expressionsOf(statement))) {
        if (node.kind === 'load') buffers.add(node.buffer);
        const dims = node.kind === 'load' ? [node.index, node.stride, node.active] : [ownDim(node)];
        for (const symbol of dims.flatMap((size) => dim.symbolsOf(size ?? 0))) used.add(symbol);
      }
      blocksOf(statement).forEach(walk);
    }
  };
  walk(body);
  return { buffers: [...buffers], symbols: [...used].filter((symbol) => !bound.has(symbol)) };
}

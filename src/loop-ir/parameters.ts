import { getOrInsert } from '../base/arrays.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import { type Block, blocksOf, expressionsOf, fromPool, type Kernel, type Statement } from './code.ts';
import type { Buffer } from './expr.ts';
import { loadsOf, nodesOf, ownDim } from './transform.ts';

interface Parameters {
  readonly buffers: readonly Buffer[];
  /**
   * Each is an atom. A quotient or a minimum that is the same throughout the kernel is worked out by its caller, once.
   * That keeps indices short, and lets kernels that differ only in such a size be one.
   */
  readonly sizes: readonly Dim[];
  /** Of the kernel's expressions. */
  readonly nodeCount: number;
}

const knownParameters = new WeakMap<Block, Parameters>();

/** What a kernel takes from outside, in the order in which it first uses them, so that equal kernels print alike. */
export const parametersOf = (kernel: Kernel): Parameters =>
  getOrInsert(knownParameters, kernel.body, () => findParameters(kernel));

/** Those that a statement reads or writes outside its blocks, or for a kernel, within. */
export const buffersOf = (statement: Statement): readonly Buffer[] =>
  statement.kind === 'kernel'
    ? parametersOf(statement).buffers
    : expressionsOf(statement)
        .flatMap(loadsOf)
        .map(({ buffer }) => buffer);

function contentsOf(body: Block) {
  const buffers = new Set<Buffer>();
  const used = new Set<Dim | undefined>();
  const bound = new Set<Dim>();
  let nodeCount = 0;
  const walk = (block: Block) => {
    for (const statement of block) {
      if (statement.kind === 'bind') bound.add(statement.symbol);
      if (statement.kind === 'repeat') bound.add(statement.counter);
      for (const node of nodesOf(...expressionsOf(statement))) {
        nodeCount++;
        used.add(ownDim(node));
        if (node.kind !== 'load') continue;
        buffers.add(node.buffer);
        used.add(node.stride).add(node.active);
      }
      blocksOf(statement).forEach(walk);
    }
  };
  walk(body);
  return { buffers, used, bound, nodeCount };
}

function findParameters({ body, parts }: Kernel): Parameters {
  const { buffers, used, bound, nodeCount } = contentsOf(body);
  const varies = (symbol: Dim) => bound.has(symbol) || fromPool(parts, symbol);
  const sizes: Dim[] = [];
  const seen = new Set<dim.Atom>();
  const visit = (size: Dim = 0) => {
    for (const { factors } of dim.termsOf(size)) {
      for (const atom of factors) {
        if (seen.has(atom)) continue;
        seen.add(atom);
        if (atom.kind !== 'symbol' && dim.symbolsOf(atom.dim).some(varies)) atom.operands.forEach(visit);
        else if (!bound.has(atom.dim)) sizes.push(atom.dim);
      }
    }
  };
  for (const size of used) visit(size);
  return { buffers: [...buffers], sizes, nodeCount };
}

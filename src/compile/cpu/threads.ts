// Cuts large kernels into parts that threads can take. Every part runs the whole kernel, but for its own share
// of the parallel loops that are divided. In two parts:
//
//   parallel for i < 100 { … }   →   parallel for step < 50 { i = 50*part + step; … }
import { sum } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import {
  type Block,
  blocksOf,
  counterBelow,
  everyStatement,
  expressionsOf,
  type Kernel,
  type Repeat,
  type Statement,
} from '../../loop-ir/code.ts';
import * as e from '../../loop-ir/expr.ts';
import { nodesOf } from '../../loop-ir/transform.ts';
import { estimate } from '../memory/view.ts';

/** In operations, of which handing out a kernel costs about ten thousand. */
const WORTH_SHARING = 100_000;
/** More parts than threads let one that is held up do less, but move data between their caches. */
const WORTH_BALANCING = 40 * WORTH_SHARING;
const PARTS_PER_THREAD = 4;

/** A symbol for the part of a kernel that is running. */
export const partSymbol = (threads: number): Dim =>
  threads > 1 ? dim.fresh({ max: threads * PARTS_PER_THREAD - 1 }) : 0;

function workIn(block: Block): number {
  const work = (statement: Statement) => {
    const inner = sum(blocksOf(statement).map(workIn));
    return statement.kind === 'repeat'
      ? estimate(statement.count) * inner
      : inner + nodesOf(...expressionsOf(statement)).filter(({ kind }) => kind === 'apply' || kind === 'load').length;
  };
  return sum(block.map(work));
}

const mayTrap = (block: Block): boolean =>
  everyStatement(block).some((statement) =>
    nodesOf(...expressionsOf(statement)).some((node) => node.kind === 'apply' && node.op === 'check'),
  );

const isParallel = (statement: Statement): statement is Repeat & { parallel: true } =>
  statement.kind === 'repeat' && statement.parallel === true;

function longestParallelLoop(block: Block): number {
  const loops = everyStatement(block).filter(isParallel);
  return Math.max(0, ...loops.map(({ count }) => estimate(count)));
}

function shareOf({ counter, count, body }: Repeat, part: Dim, parts: number): Repeat {
  const boundary = (i: Dim) => dim.min(dim.mul(dim.ceilDiv(count, parts), i), count);
  const length = dim.sub(boundary(dim.add(part, 1)), boundary(part));
  const step = counterBelow(count);
  return {
    kind: 'repeat',
    counter: step,
    count: length,
    parallel: true,
    body: [{ kind: 'bind', symbol: counter, value: e.size(dim.add(boundary(part), step)) }, ...body],
  };
}

/** Divides the outermost parallel loops that come out even, or that have no longer one inside them. */
function divide(block: Block, part: Dim, parts: number): Block {
  return block.map((statement): Statement => {
    // Scratch memory is each part's own. Any other store outside the divided loops is left to the first.
    if (statement.kind === 'store' && !dim.dependsOn(statement.target.index, part))
      return { kind: 'if', condition: e.eq(e.size(part), 0), body: [statement], otherwise: [] };
    if (statement.kind === 'if')
      return {
        ...statement,
        body: divide(statement.body, part, parts),
        otherwise: divide(statement.otherwise, part, parts),
      };
    if (!isParallel(statement)) return statement;
    const count = estimate(statement.count);
    const isEven = typeof statement.count === 'number' && (count % parts === 0 || count >= 8 * parts);
    return isEven || count >= longestParallelLoop(statement.body)
      ? shareOf(statement, part, parts)
      : { ...statement, body: divide(statement.body, part, parts) };
  });
}

function inParts(kernel: Kernel, part: Dim, threads: number): Kernel {
  if (longestParallelLoop(kernel.body) < 2) return kernel;
  const work = workIn(kernel.body);
  if (work < WORTH_SHARING || mayTrap(kernel.body)) return kernel;
  const count = threads * (work < WORTH_BALANCING ? 1 : PARTS_PER_THREAD);
  return { ...kernel, body: divide(kernel.body, part, count), parts: { part, count } };
}

export function shareKernels(block: Block, part: Dim, threads: number): Block {
  const share = (inner: Block) => shareKernels(inner, part, threads);
  return block.map((statement) => {
    if (statement.kind === 'kernel') return inParts(statement, part, threads);
    if (statement.kind === 'if')
      return { ...statement, body: share(statement.body), otherwise: share(statement.otherwise) };
    return 'body' in statement ? { ...statement, body: share(statement.body) } : statement;
  });
}

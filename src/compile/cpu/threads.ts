// Cuts large kernels into parts that threads can take. Every part runs the whole kernel, but for its own share
// of the parallel loops that are divided. In two parts:
//
//   parallel for i < 100 { … }   →   parallel for step < 50 { i = 50*part + step; … }
//
// How many parts there are, and which loops are divided, is arithmetic on sizes. So it folds away where the sizes are
// fixed, and is otherwise left for the run.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import {
  type Block,
  blocksOf,
  Code,
  counterBelow,
  everyStatement,
  expressionsOf,
  type Kernel,
  type Repeat,
  type Statement,
} from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { MAX_THREADS, type Machine } from '../../loop-ir/machine.ts';
import { bind, nodesOf } from '../../loop-ir/transform.ts';
import { estimate } from '../memory/view.ts';
import type { Threads } from './context.ts';
import { isAtLeast } from './loops.ts';

/** The least work for a part, in operations. Handing out a kernel costs about ten thousand. */
const GRAIN = 50_000;
/** More parts than threads let one that is held up do less, but move data between their caches. */
const PARTS_PER_THREAD = 4;
const GRAINS_WORTH_BALANCING = 10;
/** With so many steps for each thread, one more or less matters little. */
const AMPLE_STEPS = 8;

export function threadsOf({ threads }: Machine): Threads {
  const count = threads === 'auto' ? dim.fresh({ min: 1, max: MAX_THREADS }) : threads;
  return { count, index: counterBelow(count) };
}

/** What a kernel's own symbols are in the first step of each loop. */
type FirstStep = Map<Dim, Dim>;

function firstStepOf(body: Block): FirstStep {
  const values: FirstStep = new Map();
  for (const statement of everyStatement(body)) {
    if (statement.kind === 'repeat') values.set(statement.counter, 0);
    if (statement.kind !== 'bind') continue;
    const { symbol, value } = statement;
    values.set(symbol, value.kind === 'size' ? bind(value.dim, values) : estimate(symbol));
  }
  return values;
}

/** In operations. Of a branch, the side that looks longer is counted. */
function workIn(block: Block, first: FirstStep): Dim {
  const work = (statement: Statement) => {
    const sides = blocksOf(statement).map((side) => workIn(side, first));
    const [inner = 0] = sides.sort((a, b) => estimate(b) - estimate(a));
    if (statement.kind === 'repeat') return dim.mul(bind(statement.count, first), inner);
    const nodes = nodesOf(...expressionsOf(statement));
    return dim.add(inner, nodes.filter(({ kind }) => kind === 'apply' || kind === 'load').length);
  };
  return dim.sum(block.map(work));
}

/** In floats, which no product of sizes overflows. */
function inGrains(work: Dim): Expr {
  const term = ({ coefficient, factors }: dim.Term) =>
    factors
      .map((atom) => e.cast(e.size(dim.fromAtom(atom)), 'float32'))
      .reduce(e.mul, e.literal('float32', coefficient / GRAIN));
  return dim.termsOf(work).map(term).reduce(e.add);
}

const isParallel = (statement: Statement): statement is Repeat & { parallel: true } =>
  statement.kind === 'repeat' && statement.parallel === true;

/** A size that is cheap to use, since it is a number or a symbol. */
const held = (code: Code, size: Dim, bounds: dim.Bounds): Dim =>
  dim.asSymbol(size) ? size : code.symbol(e.size(size), bounds);

/** One of `count` parts. */
interface Share {
  readonly part: Dim;
  readonly count: Dim;
}

function stepsFor({ counter, count }: Repeat, body: Block, share: Share): Block {
  const code = new Code();
  const each = held(code, dim.floorDiv(dim.max(count, 0), share.count), {});
  const spare = held(code, dim.sub(dim.max(count, 0), dim.mul(each, share.count)), {});
  const spareBefore = (part: Dim) => dim.floorDiv(dim.mul(spare, part), share.count);
  const start = held(code, dim.add(dim.mul(each, share.part), spareBefore(share.part)), {});
  const step = counterBelow(count);
  const stepping: Statement = { kind: 'bind', symbol: counter, value: e.size(dim.add(start, step)) };
  const length = dim.add(each, dim.sub(spareBefore(dim.add(share.part, 1)), spareBefore(share.part)));
  return [
    ...code.statements,
    { kind: 'repeat', counter: step, count: length, parallel: true, body: [stepping, ...body] },
  ];
}

class Divider {
  readonly #threads: Threads;
  readonly #first: FirstStep;

  constructor(threads: Threads, first: FirstStep) {
    this.#threads = threads;
    this.#first = first;
  }

  block(block: Block, share: Share): Block {
    return block.flatMap((statement): Block => {
      // Scratch memory is each thread's own. Any other store outside the divided loops is left to the first part.
      if (statement.kind === 'store' && !dim.dependsOn(statement.target.index, this.#threads.index))
        return [{ kind: 'if', condition: e.eq(e.size(share.part), 0), body: [statement], otherwise: [] }];
      if (statement.kind === 'if')
        return [
          { ...statement, body: this.block(statement.body, share), otherwise: this.block(statement.otherwise, share) },
        ];
      return isParallel(statement) ? this.#loop(statement, share) : [statement];
    });
  }

  /** 1 for a loop whose steps are cheap, or many, or come out even, or hold no longer loop. */
  #suitsDividing({ counter, count, body }: Repeat): Dim {
    const work = workIn(body, this.#first);
    if (typeof work === 'number' && work < GRAIN / 2) return 1;
    const threads = this.#threads.count;
    const inner = everyStatement(body).filter(isParallel);
    const longest = inner.map((loop) => bind(loop.count, this.#first)).reduce(dim.max, 0);
    const areAlike = !inner.some((loop) => dim.dependsOn(loop.count, counter));
    const isEven = areAlike ? isAtLeast(0, dim.mod(count, threads)) : 0;
    return dim.max(isEven, isAtLeast(count, dim.min(longest, dim.mul(threads, AMPLE_STEPS))));
  }

  /** A loop that is not divided has all its steps in every part, and leaves the dividing to those inside it. */
  #loop(loop: Repeat, share: Share): Block {
    const code = new Code();
    const here = held(code, this.#suitsDividing(loop), { max: 1 });
    if (here === 1) return stepsFor(loop, loop.body, share);
    if (here === 0) return [{ ...loop, body: this.block(loop.body, share) }];
    const [outer, inner] = [here, dim.sub(1, here)].map((divides) => ({
      part: held(code, dim.mul(share.part, divides), {}),
      count: held(code, dim.add(dim.mul(dim.sub(share.count, 1), divides), 1), { min: 1 }),
    }));
    return [...code.statements, ...stepsFor(loop, this.block(loop.body, inner), outer)];
  }
}

function inParts(kernel: Kernel, threads: Threads): Block {
  const { body } = kernel;
  if (!everyStatement(body).some(isParallel)) return [kernel];
  const first = firstStepOf(body);
  const work = workIn(body, first);
  if (dim.intervalOf(work)[1] < 2 * GRAIN) return [kernel];

  const code = new Code();
  const most = MAX_THREADS * PARTS_PER_THREAD * GRAINS_WORTH_BALANCING;
  const grains =
    typeof work === 'number'
      ? Math.floor(work / GRAIN)
      : code.symbol(e.cast(e.clamp(inGrains(work), 1, most), 'int32'), { min: 1, max: most });
  const perThread = dim.clamp(
    dim.floorDiv(grains, dim.mul(threads.count, GRAINS_WORTH_BALANCING)),
    1,
    PARTS_PER_THREAD,
  );
  const count = held(code, dim.mul(dim.min(grains, threads.count), perThread), { min: 1 });
  const part = counterBelow(count);
  const divided = new Divider(threads, first).block(body, { part, count });
  return [...code.statements, { ...kernel, body: divided, parts: { part, count, thread: threads.index } }];
}

export function shareKernels(block: Block, threads: Threads): Block {
  const share = (inner: Block) => shareKernels(inner, threads);
  return block.flatMap((statement) => {
    if (statement.kind === 'kernel') return inParts(statement, threads);
    if (statement.kind === 'if')
      return { ...statement, body: share(statement.body), otherwise: share(statement.otherwise) };
    return 'body' in statement ? { ...statement, body: share(statement.body) } : statement;
  });
}

// The template for attention. It takes a block of queries at a time, and runs the other templates on that, through
// scratch memory that stays in the cache:
//
//   for each head, and each block of its queries        in parallel
//     scratch = scores of the block                     a product, with the masks as its epilogue
//     scratch = softmax of each row                     two reductions and two maps
//     result  = scratch × values                        a product
//
// A row's softmax is taken whole, as the graph has it. So NaN, infinities and rows with no key give what they would
// there. The keys and the values are packed once, for all the blocks and for all the heads that share them.
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import * as e from '../../../loop-ir/expr.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import { axesOver, keyAxisOf, scoresOf, withRole } from '../../fuse/kernel.ts';
import { allocateScratch, type KernelContext } from '../context.ts';
import { planReach } from './reach.ts';
import { type Block, forEachPoint, type Kernel, MAX_UNPACKED, planStages } from './stages.ts';

/** The queries of a block. Every tile's height divides it. */
const BLOCK = 24;
/** So few queries do not repay packing, and are taken one by one. A decoder's step has one. */
const FEW_QUERIES = 4;
/** A wider tile is no faster on long rows of keys, and is mostly empty on short ones. */
const MAX_TILE_COLUMNS = 32;

export function emitAttention(context: KernelContext, kernel: Kernel): void {
  const [{ extent: queries }] = withRole(kernel.axes, 'row');
  const oneByOne = () => emitStep(context, kernel);
  const inBlocks = () => emitBlocks(context, kernel, BLOCK);
  if (dim.provedAtMost(queries, FEW_QUERIES)) oneByOne();
  else if (dim.provedLess(FEW_QUERIES, queries)) inBlocks();
  else context.code.if(e.le(e.size(queries), FEW_QUERIES), oneByOne, inBlocks);
}

/** The heads that share their keys and values make a block, so that those are read from memory once. */
function emitStep(context: KernelContext, kernel: Kernel): void {
  const last = withRole(kernel.axes, 'batch').length - 1;
  const group = kernel.axes[last]?.extent;
  const shared = [scoresOf(kernel).dots?.keys, ...(kernel.kind === 'attention' ? [kernel.expression.values] : [])];
  const isGroup = typeof group === 'number' && group > 1 && shared.every((view) => view?.strides[last] === 0);
  if (isGroup && group <= MAX_UNPACKED) emitBlocks(context, withRowsFrom(kernel, last), group);
  else emitBlocks(context, kernel, 1);
}

/** The same kernel with the last axis of its batch for its rows, and its queries in that one's place. */
function withRowsFrom(kernel: Kernel, last: number): Kernel {
  const swapped = <T>(items: readonly T[]) => items.toSpliced(last, 2, items[last + 1], items[last]);
  const axes = swapped(kernel.axes).map((axis, i) => ({ ...axis, role: kernel.axes[i].role }));
  const { dots, value } = scoresOf(kernel);
  const scores = {
    value,
    dots: dots && { ...dots, queries: { ...dots.queries, strides: swapped(dots.queries.strides) } },
  };
  return kernel.kind === 'softmax'
    ? { ...kernel, axes, expression: scores }
    : { ...kernel, axes, expression: { ...kernel.expression, scores } };
}

/** An odd number of cache lines, so that long rows of a tile do not evict each other. */
function rowLength(keys: Dim): Dim {
  const line = ALIGNMENT / 4;
  if (dim.provedAtMost(keys, 4 * line)) return keys;
  return dim.add(dim.mul(dim.ceilDiv(keys, 2 * line), 2 * line), line);
}

function withNarrowTiles(context: KernelContext): KernelContext {
  const { machine } = context;
  const tiles = machine.tiles.filter(({ vectors }) => vectors * machine.lanes <= MAX_TILE_COLUMNS);
  return { ...context, machine: { ...machine, tiles } };
}

function emitBlocks(context: KernelContext, kernel: Kernel, height: number): void {
  const { code } = context;
  const batch = withRole(kernel.axes, 'batch');
  const [{ extent: queries }] = withRole(kernel.axes, 'row');
  const keys = keyAxisOf(kernel).extent;
  const [blocks] = axesOver([dim.ceilDiv(queries, height)], 'parallel');
  const isEven = dim.mod(queries, height) === 0;
  const rows = blocks.extent === 1 ? queries : height;
  const block: Block = {
    first: dim.mul(blocks.counter, height),
    count: blocks.extent === 1 || isEven ? rows : dim.fresh({ min: 1, max: height }),
    scratch: allocateScratch(context, 'float32', [rows, rowLength(keys)]),
    totals: allocateScratch(context, 'float32', [rows]),
  };
  const reach = height === BLOCK && kernel.kind === 'attention' ? planReach(context, kernel) : undefined;
  const stages = planStages(withNarrowTiles(context), kernel, block);

  code.kernel('attention', () =>
    forEachPoint(code, [...batch, blocks], () => {
      if (block.count !== rows) code.bind(block.count, e.size(dim.min(dim.sub(queries, block.first), height)));
      stages(reach?.(block) ?? { start: 0, length: keys });
    }),
  );
}

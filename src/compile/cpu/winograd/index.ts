// The template for a convolution by Winograd's method. Its results are cut into patches, and for each point of the
// transform there is a matrix product: of the patches' transformed inputs, and the transformed weights.
//
// The weights are transformed on each run. That costs about as much as reading four times as many from memory would,
// and the model does not grow. The smaller factor is transformed ahead, and the larger in pieces that stay in the cache:
//
//   all the weights                          all the inputs
//   for each block of patches                for each panel
//     its inputs                               its weights
//     for each panel                           for each block of patches
//       the products, and their results          the products, and their results
//
// A NaN, an infinity or the rounding of a large number would spread over its whole patch. So where a patch has one of
// those beside ordinary sums, the plain product runs too.
import { range } from '../../../base/arrays.ts';
import { firstWeights } from '../../../base/encoded.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Shape } from '../../../ir/types.ts';
import type { Access, Buffer } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { isLearnt, SAMPLED_WEIGHTS } from '../../../passes/rounding.ts';
import { ALIGNMENT } from '../../../runtime/header.ts';
import type { ProductKernel } from '../../fuse/kernel.ts';
import { accessAt, denseView, shifted, type View } from '../../memory/view.ts';
import { allocateScratch, type KernelContext } from '../context.ts';
import { evenLength } from '../loops.ts';
import { emitGemm } from '../product/index.ts';
import type { Prefetch } from '../product/place.ts';
import { type Gemm, planProduct } from '../product/plan.ts';
import { emitTile } from '../product/tile.ts';
import { asConvolution } from './convolution.ts';
import {
  finishPatch,
  ifUntrusted,
  panelAt,
  sumOfLanes,
  transformPanel,
  transformPatch,
  type Winograd,
} from './patches.ts';
import { planWinograd, type WinogradPlan } from './plan.ts';

/** Tiles in a block, which all use a panel while it is in the nearest cache. */
const FEWEST_TILES = 3;
const MOST_TILES = 8;
const LINE = ALIGNMENT / 4;

/** Memory of shape [points, ...rest]. The points lie an odd number of cache lines apart, and so in different sets. */
function byPoint(points: number, rest: Shape, allocate: (shape: Shape) => View): View {
  const stride = dim.add(dim.mul(dim.ceilDiv(dim.product(rest), 2 * LINE), 2 * LINE), LINE);
  const { buffer, offset } = allocate([points, stride]);
  return { buffer, offset, strides: [stride, ...denseView(buffer, rest).strides] };
}

/** One position on the second axis. */
const sliceOf = (view: View, i: Dim): View => ({ ...shifted(view, [0, i]), strides: view.strides.toSpliced(1, 1) });

class WinogradEmitter {
  readonly #winograd: Winograd;
  readonly #gemm: Gemm;
  readonly #plan: WinogradPlan;
  readonly #width: number;
  readonly #panels: Dim;
  readonly #steps: number;
  readonly #patches: Dim;
  readonly #tiles: Dim;
  readonly #tilesPerBlock: number;
  /** Of shape [points, patches of a block, width]. */
  readonly #products: View;
  readonly #needsPlain: Access;

  constructor(winograd: Winograd, needsPlain: Access) {
    const { gemm, plan } = winograd;
    const { points, tile } = plan;
    this.#winograd = winograd;
    this.#gemm = gemm;
    this.#plan = plan;
    this.#needsPlain = needsPlain;
    this.#width = tile.vectors * gemm.machine.lanes;
    this.#panels = dim.ceilDiv(gemm.columns, this.#width);
    this.#steps = Number(dim.product(plan.depth));
    this.#patches = dim.product(plan.patches);
    this.#tiles = dim.ceilDiv(this.#patches, tile.rows);
    const tileBytes = 4 * points * tile.rows * (this.#steps + this.#width);
    const fitting = Math.floor(gemm.machine.cacheBytes / 4 / tileBytes);
    this.#tilesPerBlock = evenLength(this.#tiles, Math.min(Math.max(fitting, FEWEST_TILES), MOST_TILES));
    this.#products = this.#scratch([this.#tilesPerBlock * tile.rows, this.#width]);
  }

  #scratch(rest: Shape): View {
    return byPoint(this.#plan.points, rest, (shape) => allocateScratch(this.#gemm, 'float32', shape));
  }

  #whole(rest: Shape): View {
    return byPoint(this.#plan.points, rest, (shape) => denseView(this.#gemm.memory.allocate('float32', shape), shape));
  }

  /** The last tile is filled up with copies of the last patch. */
  #transformRow(row: Dim, target: View): void {
    transformPatch(this.#winograd, dim.min(row, dim.sub(this.#patches, 1)), target);
  }

  #forEachBlock(loop: 'parallel' | 'repeat', visit: (firstPatch: Dim, tiles: Dim) => void): void {
    const { code } = this.#gemm;
    const length = this.#tilesPerBlock;
    code[loop](dim.ceilDiv(this.#tiles, length), (block) => {
      const first = dim.mul(block, length);
      visit(dim.mul(first, this.#plan.tile.rows), dim.min(dim.sub(this.#tiles, first), length));
    });
  }

  weightsAhead(): void {
    const { code } = this.#gemm;
    const { depth, tile } = this.#plan;
    const weights = this.#whole([this.#panels, ...depth, this.#width]);
    const inputs = this.#scratch([this.#tilesPerBlock * tile.rows, ...depth]);
    code.kernel('pack', () =>
      code.parallel(this.#panels, (panel) => transformPanel(this.#winograd, panel, sliceOf(weights, panel))),
    );
    code.kernel('product', () =>
      this.#forEachBlock('parallel', (first, tiles) => {
        code.repeat(dim.mul(tiles, tile.rows), (i) => this.#transformRow(dim.add(first, i), sliceOf(inputs, i)));
        code.repeat(this.#panels, (panel) => {
          this.#multiply(inputs, sliceOf(weights, panel), tiles);
          this.#finish(first, panel);
        });
      }),
    );
  }

  inputsAhead(): void {
    const { code } = this.#gemm;
    const { depth, tile } = this.#plan;
    const rows = dim.mul(this.#tiles, tile.rows);
    const inputs = this.#whole([rows, ...depth]);
    const weights = this.#scratch([...depth, this.#width]);
    code.kernel('pack', () => code.parallel(rows, (row) => this.#transformRow(row, sliceOf(inputs, row))));
    code.kernel('product', () =>
      code.parallel(this.#panels, (panel) => {
        code.inline(() => transformPanel(this.#winograd, panel, weights));
        const coming = panelAt(this.#gemm, dim.add(panel, 1));
        this.#forEachBlock('repeat', (first, tiles) => {
          this.#multiply(shifted(inputs, [0, first]), weights, tiles, coming);
          this.#finish(first, panel);
        });
      }),
    );
  }

  /** The products of a block and a panel, at every point. Meanwhile `coming` is fetched. */
  #multiply(inputs: View, weights: View, tiles: Dim, coming?: Pick<Prefetch, 'first' | 'length'>): void {
    const { code } = this.#gemm;
    const { points, tile } = this.#plan;
    const counters = range(3).map(() => dim.fresh());
    const accumulator = e.variable('float32');
    const gemm: Gemm = {
      ...this.#gemm,
      encoded: undefined,
      batch: [points],
      rows: [this.#tilesPerBlock * tile.rows],
      depth: [this.#steps],
      left: { ...inputs, strides: [...inputs.strides.slice(0, 2), 1] },
      panels: { ...weights, strides: [weights.strides[0], 0, this.#width, 1] },
      epilogue: { accumulator, value: accumulator, target: accessAt(this.#products, counters) },
      pointAt: ([point], [row], column) => new Map([point, row, column].map((position, i) => [counters[i], position])),
    };
    code.repeat(points, (point) =>
      code.repeat(tiles, (i) => {
        const firstRow = dim.mul(i, tile.rows);
        const rows = range(tile.rows).map((row) => [dim.add(firstRow, row)]);
        const prefetch = coming && {
          ...coming,
          turn: dim.add(dim.mul(point, this.#tilesPerBlock), i),
          turns: points * this.#tilesPerBlock,
        };
        emitTile(gemm, {
          batch: [point],
          firstRow,
          rows,
          strip: { panel: 0, vectors: tile.vectors, spare: 0 },
          prefetch,
        });
      }),
    );
  }

  #finish(first: Dim, panel: Dim): void {
    const { code, machine } = this.#gemm;
    const witness = code.variable(e.literal('float32', 0, machine.lanes));
    const count = dim.min(dim.sub(this.#patches, first), this.#tilesPerBlock * this.#plan.tile.rows);
    code.repeat(count, (i) =>
      finishPatch(this.#winograd, dim.add(first, i), panel, sliceOf(this.#products, i), witness),
    );
    const giveUp = () => code.store(this.#needsPlain, e.size(1));
    code.if(e.not(e.eq(sumOfLanes(code, witness), 0)), () =>
      code.repeat(count, (i) => ifUntrusted(this.#winograd, dim.add(first, i), sliceOf(this.#products, i), giveUp)),
    );
  }
}

/** Sums of whole numbers are exact, and a model may rely on that. */
const mayBeRegrouped = ({ constant, encoded }: Buffer): boolean =>
  isLearnt(encoded ? firstWeights(encoded, SAMPLED_WEIGHTS) : constant);

/** Gives false, and emits nothing, unless the product is a convolution that gains. */
export function tryWinograd(context: KernelContext, kernel: ProductKernel): boolean {
  const { code, memory, machine } = context;
  const convolution = machine.lanes > 1 && asConvolution(kernel);
  const plan = convolution && mayBeRegrouped(kernel.expression.right.buffer) && planWinograd(convolution, machine);
  if (!plan) return false;

  const tiles = machine.tiles.filter(({ vectors }) => vectors === plan.tile.vectors);
  const gemm = planProduct(context, kernel, tiles);
  const needsPlain = { buffer: memory.allocate('int32', []), index: 0 };
  const emitter = new WinogradEmitter({ convolution, plan, gemm }, needsPlain);
  const transforming = () => {
    code.store(needsPlain, e.size(0));
    if (plan.ahead === 'weights') emitter.weightsAhead();
    else emitter.inputsAhead();
  };
  if (plan.pays) code.if(plan.pays, transforming, () => code.store(needsPlain, e.size(1)));
  else transforming();
  // For such rare numbers alone, the least code serves.
  const plain = plan.pays ? gemm : { ...gemm, tile: { ...gemm.tile, rows: 1 } };
  code.if(e.eq(e.load(needsPlain), 1), () => emitGemm(plain));
  return true;
}

// What attention does for one block of queries, as kernels of the other kinds. The counters of the batch have their
// values by then, so to those kernels they are sizes like any other.
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Access, Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { unflatten } from '../../../loop-ir/indices.ts';
import { exp } from '../../../loop-ir/math/elementary.ts';
import { type Bindings, substitute } from '../../../loop-ir/transform.ts';
import {
  type AttentionKernel,
  type Axis,
  axesOver,
  countersOf,
  type Epilogue,
  extentsOf,
  type Fold,
  keyAxisOf,
  moved,
  type ProductKernel,
  type Scores,
  type SoftmaxKernel,
  scoresOf,
  withRole,
} from '../../fuse/kernel.ts';
import { accessAt, shifted, type View } from '../../memory/view.ts';
import type { KernelContext } from '../context.ts';
import { emitMap } from '../map.ts';
import { formOf } from '../product/form.ts';
import { emitGemm } from '../product/index.ts';
import { type Gemm, planGemm } from '../product/plan.ts';
import { emitReduction } from '../reduce.ts';

export type Kernel = SoftmaxKernel | AttentionKernel;

export interface Block {
  /** Its queries. */
  readonly first: Dim;
  readonly count: Dim;
  /** A row for each of those, with a place for every key. */
  readonly scratch: View;
  /** One number for each. */
  readonly totals: View;
}

/** Some neighbouring keys. */
export interface Span {
  readonly start: Dim;
  readonly length: Dim;
}

type Stage = (keys: Span) => void;

/** A block of no more queries than this reads the keys as they lie. */
export const MAX_UNPACKED = 8;

/** A parallel loop that gives the axes' counters their values. The kernels that `step` adds are part of its body. */
export function forEachPoint(code: Code, axes: readonly Axis[], step: () => void): void {
  const shape = extentsOf(axes);
  code.parallel(dim.product(shape), (position) => {
    for (const [i, value] of unflatten(position, shape).entries())
      if (dim.asSymbol(axes[i].counter)) code.bind(axes[i].counter, e.size(value));
    code.inline(step);
  });
}

/** The matrix of a view that the batch's counters choose. */
function matrixOf(view: View, batch: readonly Axis[]): View {
  return { ...shifted(view, countersOf(batch)), strides: view.strides.slice(batch.length) };
}

/** One product of a planned batch. */
function oneOf(gemm: Gemm, batch: readonly Axis[]): Gemm {
  return {
    ...gemm,
    batch: [],
    left: matrixOf(gemm.left, batch),
    panels: matrixOf(gemm.panels, batch),
    pointAt: (_, row, column) => gemm.pointAt(countersOf(batch), row, column),
  };
}

class Stages {
  readonly #context: KernelContext;
  readonly #block: Block;
  readonly #batch: Axis[];
  /** A query's place in the block. */
  readonly #row: Axis;
  readonly #key: Axis;
  /** Writes the kernel's own counter for the queries in terms of that place. */
  readonly #inBlock: Bindings;
  readonly #cell: Access;

  constructor(context: KernelContext, kernel: Kernel, block: Block) {
    const [query] = withRole(kernel.axes, 'row');
    this.#context = context;
    this.#block = block;
    this.#batch = withRole(kernel.axes, 'batch');
    [this.#row] = axesOver([block.count], 'row');
    this.#key = keyAxisOf(kernel);
    this.#inBlock = new Map([[query.counter, dim.add(block.first, this.#row.counter)]]);
    this.#cell = accessAt(block.scratch, [this.#row.counter, this.#key.counter]);
  }

  /** Fills the scratch memory. */
  scores({ dots, value }: Scores): Stage {
    const context = this.#context;
    const epilogue = moved({ accumulator: dots?.accumulator, value, target: this.#cell }, this.#inBlock);
    const row = { ...this.#row, role: 'parallel' } as const;
    if (!dots)
      return (keys) => {
        const { axis, bindings } = this.#over(keys, 'parallel');
        emitMap(context, { kind: 'map', axes: [row, axis], epilogue: moved(epilogue, bindings) });
      };

    const [step] = axesOver([dots.depth], 'reduce');
    const left = shifted(dots.queries, [...this.#batch.map(() => 0), this.#block.first]);
    const product = this.#product(left, dots.keys, { ...this.#key, role: 'column' }, step, epilogue);
    const isUnpacked = dim.provedAtMost(row.extent, MAX_UNPACKED) && dots.keys.strides.at(-1) !== 1;
    if (isUnpacked || formOf(product, context.machine) === 'dots')
      return (keys) => {
        const { axis, bindings } = this.#over(keys, 'parallel');
        const term = e.mul(
          e.load(accessAt(left, countersOf([...this.#batch, row, step]))),
          e.load(accessAt(dots.keys, countersOf([...this.#batch, step, this.#key]))),
        );
        const expression = {
          term: substitute(term, bindings),
          initial: e.literal('float32', 0),
          combine: e.addProduct,
        };
        emitReduction(context, {
          kind: 'reduce',
          axes: [axis, row, step],
          expression,
          epilogue: moved(epilogue, bindings),
        });
      };

    const gemm = oneOf(planGemm(context, product), this.#batch);
    const width = gemm.tile.vectors * context.machine.lanes;
    return ({ start, length }) => {
      // Tiles start with a panel.
      const skipped = dim.floorDiv(start, width);
      const first = dim.mul(skipped, width);
      emitGemm({
        ...gemm,
        columns: dim.add(length, dim.sub(start, first)),
        panels: shifted(gemm.panels, [skipped]),
        pointAt: (batch, inRows, column) => gemm.pointAt(batch, inRows, dim.add(first, column)),
      });
    };
  }

  /** Normalises each row of the scratch memory, and puts it through an epilogue, by default back in its place. */
  softmax({ accumulator, value, target = this.#cell }: Omit<Epilogue, 'target'> & Partial<Epilogue>): Stage {
    const context = this.#context;
    const row = { ...this.#row, role: 'parallel' } as const;
    const total = accessAt(this.#block.totals, [row.counter]);
    const score = e.load(this.#cell);
    const weight = e.mul(score, e.load(total));
    const finished = substitute(value, new Map(), (node) => (node === accumulator ? weight : undefined));
    return (keys) => {
      const { axis, bindings } = this.#over(keys, 'parallel');
      const map = (epilogue: Epilogue) =>
        emitMap(context, { kind: 'map', axes: [row, axis], epilogue: moved(epilogue, bindings) });
      const fold = (initial: number, combine: Fold['combine'], finish = (x: Expr) => x) => {
        const folded = e.variable('float32');
        emitReduction(context, {
          kind: 'reduce',
          axes: [row, { ...axis, role: 'reduce' }],
          expression: { term: substitute(score, bindings), initial: e.literal('float32', initial), combine },
          epilogue: { accumulator: folded, value: finish(folded), target: total },
        });
      };
      // A NaN that this passes over still spoils the sum.
      fold(-Infinity, e.atLeast);
      map({ value: exp(e.sub(score, e.load(total))), target: this.#cell });
      fold(0, e.add, (sum) => e.div(1, sum));
      map(moved({ value: finished, target }, this.#inBlock));
    };
  }

  /** Multiplies the scratch memory by the values. */
  sums({ axes, expression, epilogue }: AttentionKernel): Stage {
    const { scratch } = this.#block;
    const [column] = withRole(axes, 'column');
    const weights = { ...scratch, strides: [...this.#batch.map(() => 0), ...scratch.strides] };
    const product = this.#product(weights, expression.values, column, this.#key, moved(epilogue, this.#inBlock));
    const gemm = oneOf(planGemm(this.#context, product), this.#batch);
    return (keys) =>
      emitGemm({
        ...gemm,
        depth: [keys.length],
        left: shifted(gemm.left, [0, keys.start]),
        panels: shifted(gemm.panels, [0, keys.start]),
      });
  }

  #product(left: View, right: View, column: Axis, step: Axis, epilogue: Epilogue): ProductKernel {
    const axes = [...this.#batch, this.#row, column, step];
    return { kind: 'product', axes, expression: { left, right }, epilogue };
  }

  /** An axis for some of the keys, and the kernel's own counter for the keys in terms of it. */
  #over(keys: Span, role: Axis['role']): { axis: Axis; bindings: Bindings } {
    const [axis] = axesOver([keys.length], role);
    return { axis, bindings: new Map([[this.#key.counter, dim.add(keys.start, axis.counter)]]) };
  }
}

/** It may add kernels that pack the keys and the values. What it returns writes the code for a block. */
export function planStages(context: KernelContext, kernel: Kernel, block: Block): Stage {
  const stages = new Stages(context, kernel, block);
  const all = [
    stages.scores(scoresOf(kernel)),
    ...(kernel.kind === 'softmax'
      ? [stages.softmax(kernel.epilogue)]
      : [stages.softmax(kernel.expression.weight), stages.sums(kernel)]),
  ];
  return (keys) => {
    for (const stage of all) stage(keys);
  };
}

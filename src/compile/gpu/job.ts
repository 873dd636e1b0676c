// A kernel that has yet to be given a dispatch: what it touches, and how it is written.
import * as dim from '../../dim/index.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import { loadsOf } from '../../loop-ir/transform.ts';
import { extentsOf, type FusedKernel, scoresOf, withRole } from '../fuse/kernel.ts';
import type { Memory } from '../memory/buffers.ts';
import { allocateScores, attentionTask } from './attention.ts';
import { asReduction, type Multiplication, multiplicationOf } from './factors.ts';
import { type FoldKernel, foldTask } from './fold.ts';
import { FEW_ROWS, productTask } from './product.ts';
import type { Task, Workgroup } from './workgroup.ts';

export interface Job {
  readonly reads: readonly Buffer[];
  readonly writes: readonly Buffer[];
  /** The same work as a map or a reduction, which can join a chain. */
  readonly fold?: FoldKernel;
  /** Whether that is slower by more than a dispatch takes. */
  readonly prefersTask?: boolean;
  task(workgroup: Workgroup): Task;
}

/** In multiplications. */
const SMALL_PRODUCT = 2 ** 18;

const isFewRows = ({ axes }: Multiplication): boolean =>
  dim.provedAtMost(dim.product(extentsOf(withRole(axes, 'row'))), FEW_ROWS);

const buffersIn = (...values: Expr[]): Buffer[] => values.flatMap(loadsOf).map(({ buffer }) => buffer);

export function jobOf(memory: Memory, kernel: FusedKernel): Job {
  const { value, target } = kernel.epilogue;
  const writes = [target.buffer];
  switch (kernel.kind) {
    case 'map':
    case 'reduce': {
      const reads = kernel.kind === 'map' ? buffersIn(value) : buffersIn(value, kernel.expression.term);
      return { reads, writes, fold: kernel, task: (workgroup) => foldTask(workgroup, kernel) };
    }
    case 'product': {
      const product = multiplicationOf(memory, kernel);
      const reads = buffersIn(value, product.left, product.right);
      const prefersTask = !isFewRows(product) && !dim.provedAtMost(dim.product(extentsOf(product.axes)), SMALL_PRODUCT);
      return {
        reads,
        writes,
        prefersTask,
        fold: asReduction(product),
        task: (workgroup) => productTask(workgroup, product),
      };
    }
    case 'softmax':
    case 'attention': {
      const { dots, value: score } = scoresOf(kernel);
      const later = kernel.kind === 'attention' ? kernel.expression : undefined;
      const views = [dots?.queries, dots?.keys, later?.values].flatMap((view) => view?.buffer ?? []);
      const scores = allocateScores(memory, kernel);
      return {
        reads: [...views, ...buffersIn(value, score, later?.weight.value ?? score)],
        writes: [...writes, scores],
        task: (workgroup) => attentionTask(workgroup, kernel, scores),
      };
    }
  }
}

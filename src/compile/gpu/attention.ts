// The template for attention and for a softmax. A workgroup takes a block of queries through the other templates in turn:
// their scores, each row's softmax, and the product with the values. The scores lie in scratch memory of the workgroup's
// own, and a bounded number of workgroups share the blocks, so that this memory does not grow with the square of the length.
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { FLOATS } from '../../loop-ir/arithmetic.ts';
import type { Access, Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { exp } from '../../loop-ir/math/elementary.ts';
import { substitute } from '../../loop-ir/transform.ts';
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
  type SoftmaxKernel,
  scoresOf,
  withRole,
} from '../fuse/kernel.ts';
import type { Memory } from '../memory/buffers.ts';
import { accessAt } from '../memory/view.ts';
import { asReduction, type Multiplication } from './factors.ts';
import { foldTask } from './fold.ts';
import { blockTask, FEW_ROWS } from './product.ts';
import { bySize, LANES, type Task, type Workgroup } from './workgroup.ts';

type Kernel = SoftmaxKernel | AttentionKernel;

const QUERIES = 64;
/** In elements. It is half of what every device can bind. */
const MAX_SCRATCH = 2 ** 24;

/** A row of the scratch memory starts a vector. */
const rowLength = (kernel: Kernel): Dim => dim.mul(dim.ceilDiv(keyAxisOf(kernel).extent, LANES), LANES);

const queriesOf = ({ axes }: Kernel): Axis => withRole(axes, 'row')[0];

/** The blocks of so many queries, and the workgroups that take them. */
function blocksOf(kernel: Kernel, queries: number): { shape: Dim[]; groups: Dim } {
  const shape = [...extentsOf(withRole(kernel.axes, 'batch')), dim.ceilDiv(queriesOf(kernel).extent, queries)];
  const fitting = dim.floorDiv(MAX_SCRATCH / queries, dim.max(rowLength(kernel), 1));
  return { shape, groups: dim.min(dim.product(shape), dim.max(fitting, 1)) };
}

/** It has room for blocks of either size. */
export function allocateScores(memory: Memory, kernel: Kernel): Buffer {
  const { extent } = queriesOf(kernel);
  const inBlocks = dim.provedAtMost(extent, FEW_ROWS)
    ? 0
    : dim.mul(blocksOf(kernel, QUERIES).groups, dim.min(extent, QUERIES));
  return memory.allocate('float32', [dim.max(inBlocks, blocksOf(kernel, 1).groups), rowLength(kernel)]);
}

/** The stages for the `count` queries from `first` on, whose scores start at `scores`. The batch's counters have their values. */
function stagesOf(workgroup: Workgroup, kernel: Kernel, first: Dim, count: Dim, scores: Access): (() => Task)[] {
  const batch = countersOf(withRole(kernel.axes, 'batch'));
  const [row] = axesOver([count], 'row');
  const key = keyAxisOf(kernel);
  const query = dim.add(first, row.counter);
  const inBlock = (epilogue: Epilogue) => moved(epilogue, new Map([[queriesOf(kernel).counter, query]]));
  const cell = { ...scores, index: dim.dot([scores.index, row.counter, key.counter], [1, rowLength(kernel), 1]) };
  const [peak, scale] = ['peaks', 'scales'].map((name) => ({
    buffer: workgroup.local('workgroup', name, 'float32', QUERIES),
    index: row.counter,
  }));

  const multiply = (column: Axis, step: Axis, left: Expr, right: Expr, epilogue: Epilogue) => {
    const axes = [row, { ...column, role: 'column' as const }, { ...step, role: 'reduce' as const }];
    const product: Multiplication = { axes, arithmetic: FLOATS, left, right, epilogue: inBlock(epilogue) };
    return () => (count === 1 ? foldTask(workgroup, asReduction(product)) : blockTask(workgroup, product));
  };
  const map = (epilogue: Epilogue) => () =>
    foldTask(workgroup, { kind: 'map', axes: [row, { ...key, role: 'column' }], epilogue: inBlock(epilogue) });
  const fold = (expression: Fold, target: Access, finish: (total: Expr) => Expr) => () => {
    const accumulator = e.variable('float32');
    const epilogue = { accumulator, value: finish(accumulator), target };
    return foldTask(workgroup, { kind: 'reduce', axes: [row, { ...key, role: 'reduce' }], expression, epilogue });
  };

  const scoring = () => {
    const { dots, value } = scoresOf(kernel);
    if (!dots) return map({ value, target: cell });
    const [step] = axesOver([dots.depth], 'reduce');
    const left = e.load(accessAt(dots.queries, [...batch, query, step.counter]));
    const right = e.load(accessAt(dots.keys, [...batch, step.counter, key.counter]));
    return multiply(key, step, left, right, { accumulator: dots.accumulator, value, target: cell });
  };
  const power = exp(e.sub(e.load(cell), e.load(peak)));
  const weighing = ({ accumulator, value }: Omit<Epilogue, 'target'>, target: Access) => {
    const weight = e.mul(power, e.load(scale));
    return map({ value: substitute(value, new Map(), (node) => (node === accumulator ? weight : undefined)), target });
  };
  const normalizing = [
    scoring(),
    // A NaN that this passes over still spoils the sum.
    fold({ term: e.load(cell), initial: e.literal('float32', -Infinity), combine: e.atLeast }, peak, (most) => most),
    fold({ term: power, initial: e.literal('float32', 0), combine: e.add }, scale, (sum) => e.div(1, sum)),
  ];
  if (kernel.kind === 'softmax') return [...normalizing, weighing(kernel.epilogue, kernel.epilogue.target)];
  const [column] = withRole(kernel.axes, 'column');
  const values = e.load(accessAt(kernel.expression.values, [...batch, key.counter, column.counter]));
  return [
    ...normalizing,
    weighing(kernel.expression.weight, cell),
    multiply(column, key, e.load(cell), values, kernel.epilogue),
  ];
}

export function attentionTask(workgroup: Workgroup, kernel: Kernel, buffer: Buffer): Task {
  const { code } = workgroup;
  const { extent } = queriesOf(kernel);
  const inBlocksOf = (queries: number): Task => {
    const { shape, groups } = blocksOf(kernel, queries);
    const blocks = dim.product(shape);
    const take = (group: Dim, block: Dim) => {
      const index = workgroup.indexOf(block, shape);
      for (const [axis, counter] of countersOf(withRole(kernel.axes, 'batch')).entries())
        if (typeof counter !== 'number') code.bind(counter, e.size(index[axis]));
      const first = dim.mul(index[index.length - 1], queries);
      const rest = dim.min(dim.sub(extent, first), queries);
      const count = queries === 1 ? 1 : workgroup.hold(rest, queries + 1);
      const scores = {
        buffer,
        index: dim.product([group, queries === 1 ? 1 : dim.min(extent, queries), rowLength(kernel)]),
      };
      workgroup.inTurn(stagesOf(workgroup, kernel, first, count, scores));
    };
    const run = (group: Dim) =>
      code.repeat(groups === blocks ? 1 : dim.ceilDiv(dim.sub(blocks, group), groups), (turn) =>
        take(group, dim.add(dim.mul(turn, groups), group)),
      );
    return { groups, run };
  };
  return bySize(
    workgroup,
    extent,
    FEW_ROWS,
    () => inBlocksOf(1),
    () => inBlocksOf(QUERIES),
  );
}

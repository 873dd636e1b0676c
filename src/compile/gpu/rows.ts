// Kernels that follow from each other can still share a dispatch, if they fall into rows of which each needs only its own
// results. A workgroup then takes one row through all of them. A normalisation is such a chain, and so is a recurrence's step.
import { groupBy } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import type { Access } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { unflatten } from '../../loop-ir/indices.ts';
import { bind, loadsOf } from '../../loop-ir/transform.ts';
import { type Axis, countersOf, extentsOf } from '../fuse/kernel.ts';
import { type FoldKernel, foldTask, resultAxes } from './fold.ts';
import { GROUP_SIZE, type Workgroup } from './workgroup.ts';

export interface Chain {
  readonly kernels: readonly FoldKernel[];
  /** How many rows each has. */
  readonly rows: Dim;
}

/** Stands for the memory that a buffer may point to. */
export type MemoryOf = (access: Access) => Dim;

/** The outermost axes of the results that make so many rows. */
function rowAxes(kernel: FoldKernel, rows: Dim): Axis[] | undefined {
  const axes = resultAxes(kernel);
  return [[], ...axes.map((_, i) => axes.slice(0, i + 1))].find((first) => dim.product(extentsOf(first)) === rows);
}

function withinRow(kernel: FoldKernel, rows: Dim): FoldKernel {
  const outer = rowAxes(kernel, rows);
  return { ...kernel, axes: kernel.axes.filter((axis) => !outer?.includes(axis)) };
}

function accessesOf(kernel: FoldKernel): Access[] {
  const { value, target } = kernel.epilogue;
  return [target, ...loadsOf(value), ...(kernel.kind === 'reduce' ? loadsOf(kernel.expression.term) : [])];
}

/** Whether, in each memory that the chain writes and uses again, every row keeps to a stretch of its own. */
function areRowsApart({ kernels, rows }: Chain, memoryOf: MemoryOf): boolean {
  const row = counterBelow(rows);
  const accesses = kernels.flatMap((kernel) => {
    const axes = rowAxes(kernel, rows) as Axis[];
    const index = unflatten(row, extentsOf(axes));
    const inRow = new Map(countersOf(axes).map((counter, i) => [counter, index[i]]));
    return accessesOf(kernel).map((access) => ({ ...access, index: bind(access.index, inRow) }));
  });
  const written = new Set(kernels.map(({ epilogue }) => memoryOf(epilogue.target)));
  return [...groupBy(accesses, memoryOf)].every(([memory, uses]) => {
    if (!written.has(memory) || uses.length === 1) return true;
    const stride = dim.slopeOf(uses[0].index, row);
    return uses.every(({ index, offset }) => {
      if (offset || !stride) return false;
      const rest = dim.sub(index, dim.mul(row, stride));
      return !dim.dependsOn(rest, row) && dim.provedAtMost(0, rest) && dim.provedLess(rest, stride);
    });
  });
}

/** Whether a row is work enough for a workgroup, and not so much that the rest of the device would be missed. */
function isWorthwhile({ kernels, rows }: Chain, most: number): boolean {
  const work = kernels.map((kernel) => dim.product(extentsOf(withinRow(kernel, rows).axes)));
  const isFoldedWhole = (kernel: FoldKernel) =>
    kernel.kind === 'reduce' && resultAxes(withinRow(kernel, rows)).length === 0;
  // A row that is folded into one result has no more than a workgroup in any case.
  const folded = work.filter((_, i) => isFoldedWhole(kernels[i]));
  const isBounded = work.every((amount) => dim.provedAtMost(amount, most) || folded.includes(amount));
  return isBounded && (rows === 1 || !work.every((amount) => dim.provedLess(amount, GROUP_SIZE / 2)));
}

/** The chain with the most rows, if there is any. `most` bounds the terms that a kernel has in one. */
export function chainOf(kernels: readonly FoldKernel[], memoryOf: MemoryOf, most: number): Chain | undefined {
  const extents = extentsOf(resultAxes(kernels[0]));
  return [1, ...extents.map((_, i) => dim.product(extents.slice(0, i + 1)))]
    .map((rows) => ({ kernels, rows }))
    .findLast(
      (chain) =>
        kernels.every((kernel) => rowAxes(kernel, chain.rows)) &&
        isWorthwhile(chain, most) &&
        (chain.rows === 1 || areRowsApart(chain, memoryOf)),
    );
}

/** Takes one row through one kernel of a chain. */
export function emitRow(workgroup: Workgroup, kernel: FoldKernel, rows: Dim, row: Dim): void {
  const axes = rowAxes(kernel, rows) as Axis[];
  const index = workgroup.indexOf(row, extentsOf(axes));
  for (const [i, { counter }] of axes.entries()) workgroup.code.bind(counter, e.size(index[i]));
  workgroup.inTurn([() => foldTask(workgroup, withinRow(kernel, rows))]);
}

// Which products suit register tiles.
import * as dim from '../../../dim/index.ts';
import { ARITHMETIC } from '../../../loop-ir/arithmetic.ts';
import type { Machine } from '../../../loop-ir/machine.ts';
import { extentsOf, type Open, type ProductForm, type ProductKernel, withRole } from '../../fuse/kernel.ts';
import { estimate, isKnownAhead } from '../../memory/view.ts';

export function formOf(product: Open<ProductKernel>, machine: Machine): ProductForm {
  if (product.expression.leftBlocks) return 'tiled';
  if (suitsTransposing(product, machine)) return 'transposed';
  return suitsTiles(product, machine) ? 'tiled' : 'dots';
}

/** Whether the columns would leave half of a masked vector empty, and rows that lie side by side would fill it. */
function suitsTransposing({ axes, expression: { left } }: Open<ProductKernel>, machine: Machine): boolean {
  const [columns] = withRole(axes, 'column');
  const rows = withRole(axes, 'row');
  if (!machine.maskedAccess || rows.length === 0 || left.buffer.dtype !== 'float32' || left.buffer.constant)
    return false;
  const last = rows.length - 1;
  return (
    dim.provedAtMost(columns.extent, machine.lanes / 2) &&
    left.strides[withRole(axes, 'batch').length + last] === 1 &&
    !dim.provedAtMost(rows[last].extent, machine.lanes)
  );
}

/** Otherwise a product is better taken as a reduction, with vectors along its depth or across its batch. */
function suitsTiles({ axes, expression: { left, right } }: Open<ProductKernel>, { lanes }: Machine): boolean {
  const [columns] = withRole(axes, 'column');
  const rows = dim.product(extentsOf(withRole(axes, 'row')));
  const packsForOneRow = rows === 1 && !right.buffer.constant && right.strides.at(-1) !== 1;
  const fillsVectors = estimate(columns.extent) > Math.min(lanes, 4) / 2;
  // Narrow numbers are packed into words ahead of time, or not at all.
  const isPackable = () =>
    right.buffer.dtype !== 'uint8' && isKnownAhead(right, extentsOf(axes.filter(({ role }) => role !== 'row')));
  const { dtype } = left.buffer;
  return (dtype === 'float32' || (dtype in ARITHMETIC && isPackable())) && fillsVectors && !packsForOneRow;
}

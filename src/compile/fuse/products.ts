// The three forms of a product: a kernel for tiles, the same sums transposed, and a reduction of dot products.
import { range } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import { sumType } from '../../loop-ir/arithmetic.ts';
import * as e from '../../loop-ir/expr.ts';
import type { Index } from '../../loop-ir/indices.ts';
import type { AxisOrder, Product, Reduction } from '../../loop-ir/lowering.ts';
import { convert } from '../../loop-ir/math/half.ts';
import { orderOf } from '../memory/view.ts';
import { axesOver, countersOf, type Factors, type Open, type ProductKernel, withRole } from './kernel.ts';
import { viewOf } from './lazy.ts';

function shapesOf({ left, right, batchRank }: Product) {
  const depth = right.shape.slice(batchRank, -1);
  return {
    batch: left.shape.slice(0, batchRank),
    rows: left.shape.slice(batchRank, left.shape.length - depth.length),
    depth,
    columns: right.shape[right.shape.length - 1],
  };
}

export function productKernel(product: Product, expression: Factors): Open<ProductKernel> {
  const { batch, rows, depth, columns } = shapesOf(product);
  const axes = [
    ...axesOver(batch, 'batch'),
    ...axesOver(rows, 'row'),
    ...axesOver([columns], 'column'),
    ...axesOver(depth, 'reduce'),
  ];
  return { kind: 'product', axes, expression };
}

/** Where the kernel's sums lie in the result. */
export function resultIndex(product: Product, { axes }: Open<ProductKernel>): Index {
  const [batch, row, [column]] = (['batch', 'row', 'column'] as const).map((role) => countersOf(withRole(axes, role)));
  return product.place(batch, row, column);
}

/** A tile's neighbouring columns are stored together, so those lie innermost. */
export function resultLayout(product: Product): AxisOrder {
  const { batch, rows } = shapesOf(product);
  const column = dim.fresh();
  const index = product.place(
    batch.map(() => 0),
    rows.map(() => 0),
    column,
  );
  const moves = (axis: number) => Number(dim.dependsOn(index[axis], column));
  return range(index.length).sort((a, b) => moves(a) - moves(b));
}

/**
 * The same sums with the factors exchanged. The last axis of the rows becomes the columns, and the others join the batch:
 *
 *   [batch, ...outer, last, depth] × [batch, depth, columns]
 *   [batch, ...outer, columns, depth] × [batch, ...outer, depth, last]
 */
export function transposed(product: Product, { left, right }: Factors): Product {
  const { batchRank, place, locate } = product;
  const { batch, rows, depth, columns } = shapesOf(product);
  const outer = rows.slice(0, -1);
  const last = batchRank + outer.length;
  const newLeft = [
    ...right.strides.slice(0, batchRank),
    ...outer.map(() => 0),
    ...right.strides.slice(-1),
    ...right.strides.slice(batchRank, -1),
  ];
  const newRight = [...left.strides.toSpliced(last, 1), left.strides[last]];
  return {
    ...product,
    batchRank: last,
    left: viewOf({ ...right, strides: newLeft }, [...batch, ...outer, columns, ...depth]),
    right: viewOf({ ...left, strides: newRight }, [...batch, ...outer, ...depth, rows[outer.length]]),
    place: (both, [column], row) => place(both.slice(0, batchRank), [...both.slice(batchRank), row], column),
    locate(index) {
      const [inBatch, row, column] = locate(index);
      return [[...inBatch, ...row.slice(0, -1)], [column], row[row.length - 1]];
    },
  };
}

/** The layout in which the right factor is walked as the left is: the batch is innermost in a depthwise convolution, say. */
export function matchingLayout(product: Product, { left: { strides } }: Factors): AxisOrder {
  const { batch, rows } = shapesOf(product);
  const columnAxis = product.right.shape.length - 1;
  return [columnAxis, ...orderOf(strides.toSpliced(batch.length, rows.length))];
}

export function dotProducts(product: Product): Reduction {
  const { shape, left, right, locate } = product;
  const dtype = sumType(left.dtype);
  return {
    shape,
    sources: [],
    extents: shapesOf(product).depth,
    initial: e.literal(dtype, 0),
    combine: e.addProduct,
    term(index, inner) {
      const [batch, row, column] = locate(index);
      const [a, b] = [left.at([...batch, ...row, ...inner]), right.at([...batch, ...inner, column])];
      return e.mul(convert(a, dtype), convert(b, dtype));
    },
  };
}

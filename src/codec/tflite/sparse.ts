// Sparse weights. Each axis, and each axis of a block, is a level of a tree that is either dense or compressed.

import { product, range, sameItems } from '../../base/arrays.ts';
import { bytesPerElement } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { stridesOf } from '../../base/indexing.ts';
import { checkExpansion } from '../../base/limits.ts';
import { allocate, Tensor } from '../../base/tensor.ts';
import { type Table, table } from '../flatbuffer/table.ts';
import type { SparsityParameters } from './schema.ts';

const DENSE = 0;
const INDEX_VECTORS = (['int32', 'uint16', 'uint8'] as const).map((kind) => table({ values: [kind] }));

const damaged = (): never => fail('invalid-model', 'the indices of a sparse tensor do not fit it');

const indexVector = (type: number, vector: Table | undefined): readonly number[] =>
  vector?.read(INDEX_VECTORS[type - 1] ?? damaged()).values ?? damaged();

function levelsOf(dims: readonly number[], { traversal_order, block_map, dim_metadata }: SparsityParameters) {
  const count = dims.length + block_map.length;
  const sorted = traversal_order.toSorted((a, b) => a - b);
  if (dim_metadata.length !== count || count > 16 || !sameItems(sorted, range(count))) damaged();
  const sizes = [...dims];
  const strides = [...stridesOf(dims)];
  for (const [i, axis] of block_map.entries()) {
    const block = dim_metadata[traversal_order.indexOf(dims.length + i)].dense_size;
    if (!(axis < dims.length && block > 0 && sizes[axis] % block === 0)) damaged();
    sizes.push(block);
    strides.push(strides[axis]);
    sizes[axis] /= block;
    strides[axis] *= block;
  }
  return dim_metadata.map((level, i) => ({
    size: sizes[traversal_order[i]],
    stride: strides[traversal_order[i]],
    compressed: level.format !== DENSE && {
      segments: indexVector(level.array_segments_type, level.array_segments),
      indices: indexVector(level.array_indices_type, level.array_indices),
    },
  }));
}

export function densify(stored: Tensor, dims: readonly number[], sparsity: SparsityParameters): Tensor {
  const levels = levelsOf(dims, sparsity);
  const size = product(dims);
  checkExpansion(stored.byteLength, size * bytesPerElement(stored.dtype), 'a sparse tensor');
  const values = stored.data;
  const dense = allocate(stored.dtype, size);
  const visit = (depth: number, node: number, offset: number): void => {
    if (depth === levels.length) {
      dense[offset] = values[node] ?? damaged();
      return;
    }
    const { size, stride, compressed } = levels[depth];
    const [first, end] = compressed ? compressed.segments.slice(node, node + 2) : [node * size, (node + 1) * size];
    if (!(first <= end && end - first <= size)) damaged();
    for (let child = first; child < end; child++) {
      const index = compressed ? compressed.indices[child] : child - first;
      if (!(index >= 0 && index < size)) damaged();
      visit(depth + 1, child, offset + index * stride);
    }
  };
  if (size > 0) visit(0, 0, 0);
  return new Tensor(stored.dtype, dims, dense);
}

import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { RotaryEmbedding } from '../attention/attention.ts';
import { packHeads } from '../attention/heads.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { countTo } from '../build/coordinates.ts';
import { Extents } from '../build/extents.ts';
import { moveAxis, sliceAxis } from '../build/shapes.ts';
import { asIndex, sizeOf, vectorOf } from '../build/sizes.ts';
import { Expand } from '../tensor/shape.ts';
import { domain } from './domain.ts';

/** Turns as much of each head as the tables have angles for. `positions` broadcasts to the batch and the steps. */
export function rotate(b: Builder, heads: Value, tables: readonly Value[], positions: Value, interleaved: boolean) {
  const angles = tables[0].shape[1];
  // Runtimes do not broadcast the positions.
  const rows = b.op(Expand, [positions, vectorOf(b, [sizeOf(b, heads, 0), sizeOf(b, heads, 2)])]);
  const rotary_embedding_dim = typeof angles === 'number' ? 2 * angles : 0;
  return b.op(RotaryEmbedding, [heads, ...tables, rows], { interleaved, rotary_embedding_dim });
}

/** A single position is that of the first step. The tables give the size of a head where nothing else does. */
export const ContribRotaryEmbedding = defineExtension({
  domain,
  type: 'RotaryEmbedding',
  inputs: ['x', 'position_ids:int64', 'cos_cache', 'sin_cache'],
  attrs: {
    interleaved: attr.bool(false),
    num_heads: attr.int(0),
    rotary_embedding_dim: attr.int(0),
    is_packed_batching: attr.bool(false),
    /** Kernels ignore it. */
    scale: attr.float(1),
  },
  infer: ([x], { is_packed_batching }) =>
    is_packed_batching ? fail('unsupported', 'is_packed_batching=1 is not supported') : erased(x),
  decompose(b, [x, given, cos, sin], { interleaved, num_heads, rotary_embedding_dim }) {
    const sizes = new Extents(b);
    const shape = sizes.of(x);
    const angles = cos.shape[1];
    if (typeof angles !== 'number') return refuse('the width of its tables is not fixed');
    const steps = sizes.size(shape[x.rank - 2]);
    const positions = given.rank < 2 ? arithmetic(b).add(asIndex(b, given), countTo(b, steps)) : given;
    // A table may have an angle for each pair of a head, of which only the first are turned.
    const used = rotary_embedding_dim > 0 ? rotary_embedding_dim / 2 : angles;
    const tables = [cos, sin].map((table) => (used === angles ? table : sliceAxis(b, table, 1, 0, used)));
    if (x.rank === 4) return rotate(b, x, tables, positions, interleaved);
    const count = rotary_embedding_dim > 0 ? num_heads : dim.floorDiv(shape[2], 2 * angles);
    const heads = sizes.reshape(x, [shape[0], shape[1], count, dim.floorDiv(shape[2], count)]);
    return packHeads(b, rotate(b, moveAxis(b, heads, 2, 1), tables, positions, interleaved));
  },
});

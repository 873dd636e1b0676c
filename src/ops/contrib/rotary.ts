import { range, repeat, sum } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { refuse } from '../../ir/op.ts';
import { erased } from '../../ir/types.ts';
import { RotaryEmbedding } from '../attention/attention.ts';
import { packHeads } from '../attention/heads.ts';
import { requireUpTo } from '../build/checks.ts';
import { countTo } from '../build/coordinates.ts';
import { Extents } from '../build/extents.ts';
import { moveAxis, reshape, sliceAxis } from '../build/shapes.ts';
import { asIndex, minus, sizeOf, vectorOf } from '../build/sizes.ts';
import { Add, Mul } from '../elementwise/arithmetic.ts';
import { Expand } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { domain } from './domain.ts';

/** Turns as much of each head as the tables have angles for. `positions` broadcasts to the batch and the steps. */
export function rotate(b: Builder, heads: Value, tables: readonly Value[], positions: Value, interleaved: boolean) {
  const angles = tables[0].shape[1];
  // Runtimes do not broadcast the positions.
  const rows = b.op(Expand, [positions, vectorOf(b, [sizeOf(b, heads, 0), sizeOf(b, heads, 2)])]);
  const rotary_embedding_dim = typeof angles === 'number' ? 2 * angles : 0;
  return b.op(RotaryEmbedding, [heads, ...tables, rows], { interleaved, rotary_embedding_dim });
}

const ATTRS = {
  interleaved: attr.bool(false),
  num_heads: attr.int(0),
  rotary_embedding_dim: attr.int(0),
  is_packed_batching: attr.bool(false),
  scale: attr.float(1),
};

/** Gives `turn` the heads of `x`, and of each table the angles that are used. Those give a head's size where nothing else does. */
function byHead(
  b: Builder,
  [x, ...given]: readonly Value[],
  { num_heads, rotary_embedding_dim, is_packed_batching }: AttrsOf<typeof ATTRS>,
  turn: (heads: Value, tables: readonly Value[], angles: number) => Value,
) {
  if (![3, 4].includes(x.rank) || given[0].rank !== 2)
    fail('ill-typed', 'a rotation takes data of rank 3 or 4, and tables of rank 2');
  const width = given[0].shape[1];
  if (is_packed_batching) return refuse('is_packed_batching=1 is not supported');
  if (typeof width !== 'number') return refuse('the width of its tables is not fixed');
  const angles = rotary_embedding_dim / 2 || width;
  const tables = given.map((table) => (angles === width ? table : sliceAxis(b, table, 1, 0, angles)));
  if (x.rank === 4) return turn(x, tables, angles);
  const sizes = new Extents(b);
  const [batch, steps, hidden] = sizes.of(x);
  const count = rotary_embedding_dim > 0 ? num_heads : dim.floorDiv(hidden, 2 * angles);
  const heads = sizes.reshape(x, [batch, steps, count, dim.floorDiv(hidden, count)]);
  return packHeads(b, turn(moveAxis(b, heads, 2, 1), tables, angles));
}

/** A single position is that of the first step. Kernels ignore `scale`. */
export const ContribRotaryEmbedding = defineExtension({
  domain,
  type: 'RotaryEmbedding',
  inputs: ['x', 'position_ids:int64', 'cos_cache', 'sin_cache'],
  attrs: ATTRS,
  infer: ([x]) => erased(x),
  decompose: (b, [x, given, cos, sin], attrs) =>
    byHead(b, [x, cos, sin], attrs, (heads, tables) => {
      const positions = given.rank < 2 ? b.op(Add, [asIndex(b, given), countTo(b, sizeOf(b, heads, 2))]) : given;
      return rotate(b, heads, tables, positions, attrs.interleaved);
    }),
});

/** Each step has a position in time, in height and in width. `mrope_section` says how many angles follow each. */
export const MRotaryEmbedding = defineExtension({
  domain,
  type: 'MRotaryEmbedding',
  inputs: ['x', 'position_ids:int64', 'cos_cache', 'sin_cache'],
  attrs: { ...ATTRS, mrope_section: attr.ints(), /** Whether the three take turns. */ mrope_layout: attr.bool(false) },
  infer: ([x]) => erased(x),
  decompose: (b, [x, positions, cos, sin], { mrope_section: sections, mrope_layout, ...attrs }) =>
    byHead(b, [x, cos, sin], attrs, (heads, tables, angles) => {
      if (sections.length !== 3 || sum(sections) !== angles)
        fail('ill-typed', "'mrope_section' must share out the angles in three");
      requireUpTo(b, positions, minus(b, sizeOf(b, cos, 0), 1), 'a position is out of range');
      const followed = mrope_layout
        ? range(angles).map((i) => (i < 3 * sections[i % 3] ? i % 3 : 0))
        : sections.flatMap((count, axis) => repeat(axis, count));
      const rows = b.op(Gather, [moveAxis(b, positions, 0, 2), followed], { axis: 2 });
      const places = b.op(Add, [b.op(Mul, [rows, angles]), range(angles)]);
      const picked = tables.map((table) => b.op(Mul, [b.op(Gather, [reshape(b, table, [-1]), places]), attrs.scale]));
      return b.op(RotaryEmbedding, [heads, ...picked], {
        interleaved: attrs.interleaved,
        rotary_embedding_dim: 2 * angles,
      });
    }),
});

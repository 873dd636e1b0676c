// The functions of keras.ops that write into a tensor, search one or cut one up.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Value } from '../../../ir/graph.ts';
import { concat, int64, reshape, sizeOf, sliceAxis, unsqueeze } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { countOfIds } from '../../tf-ops/operators/indexing.ts';
import { updateSlice } from '../../tf-ops/update-slice.ts';
import type { LayerKinds } from '../call.ts';
import { fixedSize } from '../layers/settings.ts';
import { define, type Operands, PAIR, type Signature } from './operands.ts';

const CUTS: Signature = ['x', { cuts: 'indices_or_sections' }];

function split(f: Operands, axis: number): Value[] {
  const given = f.settings.raw('cuts');
  if (typeof given === 'number') return f.tf('Split', [f.b.scalar('int32', axis), f.x], { num_split: given });
  const cuts = [0, ...f.ints('cuts'), sizeOf(f.b, f.x, axis)];
  return cuts.slice(1).map((end, i) => sliceAxis(f.b, f.x, axis, cuts[i], end));
}

/** The first parts are the longer ones. */
function splitUnevenly({ b, x, settings }: Operands): Value[] {
  const axis = normalizeAxis(settings.int('axis', 0), x.rank);
  const count = settings.int('cuts');
  const size = fixedSize(x, axis);
  const startOf = (i: number) => i * Math.floor(size / count) + Math.min(i, size % count);
  return range(count).map((i) => sliceAxis(b, x, axis, startOf(i), startOf(i + 1)));
}

/** Where the call does not say how many segments there are, a sum has as many as there are different ids. */
const segments = (reduction: string) =>
  define([{ x: 'data' }, { ids: 'segment_ids' }, 'num_segments', 'sorted'], (f) => {
    const { b, x, settings } = f;
    const ids = f.tensor('ids');
    if (settings.bool('sorted', false)) return f.tf(`Segment${reduction}`, [x, ids]);
    const implied = () =>
      reduction === 'Sum' ? b.op(ops.Size, [b.ops(ops.Unique, [ids])[0]]) : countOfIds(b, reshape(b, ids, [-1]));
    return f.tf(`UnsortedSegment${reduction}`, [x, ids, f.has('num_segments') ? f.tensor('num_segments') : implied()]);
  });

const SCATTERS = { none: 'Update', add: 'Add', max: 'Max', min: 'Min' };

export const KERAS_INDEXING: LayerKinds = {
  Split: define([...CUTS, 'axis'], (f) => split(f, f.settings.int('axis', 0))),
  Vsplit: define(CUTS, (f) => split(f, 0)),
  Hsplit: define(CUTS, (f) => split(f, f.x.rank === 1 ? 0 : 1)),
  Dsplit: define(CUTS, (f) => split(f, 2)),
  ArraySplit: define([...CUTS, 'axis'], splitUnevenly),
  ColumnStack: define([{ x: 'xs' }], (f) => {
    const columns = f.list('x', { weak: false }).map((x) => unsqueeze(f.b, x, x.rank === 1 ? [1] : []));
    return concat(f.b, columns, 1);
  }),
  Scatter: define([{ x: 'indices' }, 'values', 'shape'], (f) =>
    f.tf('ScatterNd', [f.x, f.tensor('values'), f.shape('shape')]),
  ),
  ScatterUpdate: define([{ x: 'inputs' }, 'indices', 'updates', 'reduction'], (f) => {
    const operands = [f.x, f.tensor('indices'), f.tensor('updates', f.x.dtype)];
    return f.tf(`TensorScatter${f.settings.choice('reduction', SCATTERS, 'none')}`, operands);
  }),
  SliceUpdate: define([{ x: 'inputs' }, 'start_indices', 'updates'], (f) =>
    updateSlice(f.b, f.x, f.tensor('updates', f.x.dtype), f.shape('start_indices')),
  ),
  SegmentSum: segments('Sum'),
  SegmentProd: segments('Prod'),
  SegmentMax: segments('Max'),
  SegmentMin: segments('Min'),
  SearchSorted: define([{ x: 'sorted_sequence' }, 'values', 'side'], (f) => {
    const { b, x } = f;
    // Keras gives int64 where the length was open as it built the model, which is not known here.
    if (x.rank !== 1 || typeof x.shape[0] !== 'number') fail('unsupported', 'the sequence must be of a fixed length');
    const values = f.tensor('values', x.dtype);
    const op = f.settings.choice('side', { left: 'LowerBound', right: 'UpperBound' }, 'left');
    const rows = [x, values].map((operand) => unsqueeze(b, reshape(b, operand, [-1]), [0]));
    return reshape(b, f.tf(op, rows)[0], b.op(ops.Shape, [values]));
  }),
  IsIn: define([...PAIR, 'assume_unique', 'invert'], (f) => {
    const { b, settings } = f;
    settings.ignore('assume_unique');
    const [x, members] = f.promoted(['x', 'y'], { weak: false });
    const matches = b.op(ops.Equal, [unsqueeze(b, x, [-1]), reshape(b, members, [-1])]);
    const counts = b.op(ops.ReduceSum, [int64(b, matches), [-1]], { keepdims: false });
    return b.op(settings.bool('invert', false) ? ops.Equal : ops.Greater, [counts, 0]);
  }),
};

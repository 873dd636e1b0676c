// Sparse and ragged tensors, which TensorFlow passes around as their dense parts.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { Size } from '../../../ops/build/index.ts';
import {
  arithmetic,
  concat,
  countTo,
  filled,
  int64,
  minus,
  notEqual,
  plus,
  requireLength,
  reshape,
  sizeIn,
  sizeOf,
  sizesIn,
  sizesOf,
  sliceAxis,
  times,
  toSize,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Converter, Converters } from '../converter.ts';
import { coordinatesOf, offsetsOf, stridesOf } from './indexing.ts';
import { bincount, tally } from './segments.ts';

const END = dim.MAX_EXTENT;

/** The largest of some sizes, or 0 where there is none. */
export const longest = (b: Builder, sizes: Value): Value =>
  b.op(ops.ReduceMax, [concat(b, [reshape(b, sizes, [-1]), b.ints([0])], 0)], { keepdims: false });

const sorted = (b: Builder, x: Value): readonly Value[] =>
  b.ops(ops.TopK, [x, vectorOf(b, [sizeOf(b, x, -1)])], { largest: false });

/** The sparse tensor whose rows hold the elements that are `kept`, moved to the front. */
export function compacted(b: Builder, values: Value, kept: Value): Value[] {
  const places = coordinatesOf(b, kept);
  const ones = int64(b, kept);
  const columns = b.op(ops.GatherND, [b.op(ops.CumSum, [ones, -1], { exclusive: true }), places]);
  return [
    concat(b, [sliceAxis(b, places, 1, 0, -1), unsqueeze(b, columns, [1])], 1),
    b.op(ops.GatherND, [values, places]),
    vectorOf(b, [...sizesOf(b, values).slice(0, -1), longest(b, b.op(ops.ReduceSum, [ones, [-1]]))]),
  ];
}

/** Whether each element differs from the one before it in its row. The first does. */
function startsRun(b: Builder, x: Value): Value {
  const positions = countTo(b, sizeOf(b, x, -1));
  const previous = b.op(ops.Gather, [x, b.op(ops.Sub, [positions, 1])], { axis: -1 });
  return b.op(ops.Or, [notEqual(b, x, previous), b.op(ops.Equal, [positions, 0])]);
}

/** One ragged axis. */
interface Partition {
  readonly lengths: Value;
  /** The row of each value. */
  readonly rows: Value;
  /** The place of each value in its row. */
  readonly places: Value;
}

function partition(b: Builder, lengths: Value, given?: Value): Partition {
  const total = b.op(ops.ReduceSum, [lengths], { keepdims: false });
  const ends = b.op(ops.CumSum, [lengths, 0]);
  const rows = given ?? sliceAxis(b, b.op(ops.CumSum, [tally(b, ends, plus(b, total, 1)), 0]), 0, 0, -1);
  const starts = b.op(ops.Gather, [b.op(ops.Sub, [ends, lengths]), rows]);
  return { lengths, rows, places: b.op(ops.Sub, [countTo(b, total), starts]) };
}

export const lengthsOf = (b: Builder, splits: Value): Value =>
  int64(b, b.op(ops.Sub, [sliceAxis(b, splits, 0, 1, END), sliceAxis(b, splits, 0, 0, -1)]));

export const splitsOf = (b: Builder, lengths: Value): Value => b.op(ops.Pad, [b.op(ops.CumSum, [lengths, 0]), [1, 0]]);

/** The coordinates of each innermost value, and the sizes of the box that holds them all. */
function bounded(b: Builder, partitions: readonly Partition[]) {
  let coordinates = unsqueeze(b, countTo(b, sizeOf(b, partitions[0].lengths, 0)), [1]);
  for (const { rows, places } of partitions)
    coordinates = concat(b, [b.op(ops.Gather, [coordinates, rows]), unsqueeze(b, places, [1])], 1);
  const sizes = [sizeOf(b, partitions[0].lengths, 0), ...partitions.map(({ lengths }) => longest(b, lengths))];
  return { coordinates, sizes };
}

const raggedToTensor: Converter = ({ b, inputs: [shape, values, fallback, ...tensors], attrs }) => {
  attrs.ignore('num_row_partition_tensors');
  const partitions: Partition[] = [];
  let count: Size | undefined;
  for (const [i, kind] of attrs.strings('row_partition_types').entries()) {
    if (kind === 'FIRST_DIM_SIZE') {
      count = toSize(b, tensors[i]);
      continue;
    }
    if (kind === 'ROW_SPLITS') partitions.push(partition(b, lengthsOf(b, tensors[i])));
    else if (kind === 'VALUE_ROWIDS' && count !== undefined)
      partitions.push(partition(b, tally(b, tensors[i], count), int64(b, tensors[i])));
    else fail('unsupported', `the row partition '${kind}' is not supported`);
    count = sizeOf(b, partitions[partitions.length - 1].rows, 0);
  }
  const { coordinates, sizes } = bounded(b, partitions);
  const natural = vectorOf(b, [...sizes, ...sizesOf(b, values).slice(1)]);
  const dense = (size: Value) => b.op(ops.ScatterND, [b.op(ops.Expand, [fallback, size]), coordinates, values]);
  if (shape.rank === 0) return dense(natural);
  // The shape that is asked for may be larger or smaller than the values need, on any axis.
  const wanted = b.op(ops.Where, [b.op(ops.Less, [shape, 0]), natural, int64(b, shape)]);
  const ragged = sliceAxis(b, b.op(ops.Max, [wanted, natural]), 0, 0, sizes.length);
  const whole = dense(vectorOf(b, [ragged, ...sizesOf(b, values).slice(1)]));
  const origin = b.op(ops.Mul, [wanted, 0]);
  const growth = b.op(ops.Sub, [wanted, b.op(ops.Shape, [whole])]);
  return b.op(ops.Pad, [whole, concat(b, [origin, growth], 0), fallback.rank === 0 ? fallback : undefined]);
};

function inOrder(b: Builder, places: Value, values: Value, shape: Value): Value[] {
  const [, order] = sorted(b, offsetsOf(b, places, sizesIn(b, shape, 'a shape')));
  return [places, values].map((part) => b.op(ops.Gather, [part, order]));
}

/** Combines each element with the one in its place of a dense tensor, which broadcasts. */
const withDense =
  (op: typeof ops.Add): Converter =>
  ({ b, inputs: [places, values, , dense] }) => {
    if (dense.rank === 0) return b.op(op, [values, dense]);
    const last = b.op(ops.Sub, [b.op(ops.Shape, [dense]), 1]);
    const at = b.op(ops.Min, [sliceAxis(b, places, 1, -dense.rank, END), last]);
    return b.op(op, [values, b.op(ops.GatherND, [dense, at])]);
  };

export const SPARSE: Converters = {
  SparseToDense({ b, inputs: [places, shape, values, fallback], attrs }) {
    attrs.ignore('validate_indices');
    const rows = places.rank === 2 ? int64(b, places) : reshape(b, int64(b, places), [-1, 1]);
    const updates = b.op(ops.Expand, [values, vectorOf(b, [sizeOf(b, rows, 0)])]);
    return b.op(ops.ScatterND, [b.op(ops.Expand, [fallback, int64(b, shape)]), rows, updates]);
  },
  SparseReshape({ b, inputs: [places, from, wanted] }) {
    const [size, known] = [from, b.op(ops.Abs, [wanted])].map((shape) => b.op(ops.ReduceProd, [shape]));
    const to = b.op(ops.Where, [b.op(ops.Less, [wanted, 0]), b.op(ops.Div, [size, b.op(ops.Max, [known, 1])]), wanted]);
    const offsets = unsqueeze(b, offsetsOf(b, places, sizesIn(b, from, 'a shape')), [1]);
    return [b.op(ops.Mod, [b.op(ops.Div, [offsets, stridesOf(b, sizesIn(b, to, 'a shape'))]), to]), to];
  },
  SparseReorder: ({ b, inputs: [places, values, shape] }) => inOrder(b, places, values, shape),
  SparseConcat({ b, inputs, attrs }) {
    const count = inputs.length / 3;
    const [places, values, shapes] = range(3).map((i) => inputs.slice(i * count, (i + 1) * count));
    const rank = requireLength(shapes[0], 'a shape');
    const axis = normalizeAxis(attrs.int('concat_dim'), rank);
    const along = (size: Size) =>
      vectorOf(
        b,
        range(rank).map((other) => (other === axis ? size : 0)),
      );
    let total: Size = 0;
    const moved = places.map((own, i) => {
      const start = along(total);
      total = plus(b, total, sizeIn(b, shapes[i], axis));
      return b.op(ops.Add, [own, start]);
    });
    const shape = vectorOf(b, sizesIn(b, shapes[0], 'a shape').with(axis, total));
    return [...inOrder(b, concat(b, moved, 0), concat(b, values, 0), shape), shape];
  },
  SparseSlice({ b, inputs: [places, values, shape, start, size] }) {
    const { sub, min, max } = arithmetic(b);
    const moved = sub(places, start);
    const isInside = b.op(ops.And, [b.op(ops.GreaterOrEqual, [moved, 0]), b.op(ops.Less, [moved, size])]);
    const isKept = b.op(ops.ReduceMin, [isInside, [1]], { keepdims: false });
    const kept = [moved, values].map((part) => b.op(ops.Compress, [part, isKept], { axis: 0 }));
    return [...kept, max(min(size, sub(shape, start)), 0)];
  },
  SparseTensorDenseAdd: ({ b, inputs: [places, values, , dense] }) =>
    b.op(ops.ScatterND, [dense, int64(b, places), values], { reduction: 'add' }),
  SparseDenseCwiseAdd: withDense(ops.Add),
  SparseDenseCwiseMul: withDense(ops.Mul),
  SparseDenseCwiseDiv: withDense(ops.Div),
  SparseFillEmptyRows({ b, inputs: [places, values, shape, fallback] }) {
    const rowsOf = (coordinates: Value) => b.op(ops.Gather, [coordinates, 0], { axis: 1 });
    const empty = b.op(ops.Equal, [tally(b, rowsOf(places), sizeIn(b, shape, 0)), 0]);
    const widening = vectorOf(b, [0, 0, 0, minus(b, sizeOf(b, places, 1), 1)]);
    const added = b.op(ops.Pad, [coordinatesOf(b, empty), widening]);
    const fillers = b.op(ops.Expand, [fallback, vectorOf(b, [sizeOf(b, added, 0)])]);
    const all = [concat(b, [places, added], 0), concat(b, [values, fillers], 0)];
    const [, order] = sorted(b, rowsOf(all[0]));
    const destinations = sliceAxis(b, sorted(b, order)[1], 0, 0, sizeOf(b, values, 0));
    return [...all.map((part) => b.op(ops.Gather, [part, order])), empty, destinations];
  },
  DenseToDenseSetOperation({ b, inputs: sets, attrs }) {
    attrs.ignore('validate_indices');
    const [members] = sorted(b, concat(b, sets, -1));
    const [inA, inB] = sets.map((set) => {
      const matches = b.op(ops.Equal, [unsqueeze(b, members, [-1]), unsqueeze(b, set, [-2])]);
      return b.op(ops.ReduceMax, [matches, [-1]], { keepdims: false });
    });
    const [notA, notB] = [inA, inB].map((inside) => b.op(ops.Not, [inside]));
    const tests = attrs.choice<Value[]>('set_operation', {
      'a-b': [notB],
      'b-a': [notA],
      intersection: [inA, inB],
      union: [],
    });
    return compacted(
      b,
      members,
      tests.reduce((kept, test) => b.op(ops.And, [kept, test]), startsRun(b, members)),
    );
  },
  CTCGreedyDecoder({ b, inputs: [timeMajor, lengths], attrs }) {
    const logits = transpose(b, timeMajor, [1, 0, 2]);
    const blank = attrs.int('blank_index', -1);
    const best = b.op(ops.ArgMax, [logits], { axis: 2, keepdims: false });
    const running = b.op(ops.Less, [countTo(b, sizeOf(b, logits, 1)), unsqueeze(b, int64(b, lengths), [1])]);
    const spoken = b.op(ops.And, [
      running,
      notEqual(b, best, blank < 0 ? plus(b, sizeOf(b, logits, 2), blank) : blank),
    ]);
    const kept = attrs.bool('merge_repeated', false) ? b.op(ops.And, [spoken, startsRun(b, best)]) : spoken;
    const scores = b.op(ops.Where, [running, b.op(ops.ReduceMax, [logits, [2]], { keepdims: false }), 0]);
    return [...compacted(b, best, kept), b.op(ops.Neg, [b.op(ops.ReduceSum, [scores, [1]])])];
  },
  RaggedBincount(call) {
    const { b } = call;
    const [splits, ...rest] = call.inputs;
    const { lengths, rows } = partition(b, lengthsOf(b, splits));
    return bincount(call, rest, { count: sizeOf(b, lengths, 0), ids: rows });
  },
  RaggedTensorToTensor: raggedToTensor,
  RaggedTensorToSparse({ b, inputs, attrs }) {
    attrs.ignore('RAGGED_RANK', 'Tsplits');
    const values = inputs[inputs.length - 1];
    const { coordinates, sizes } = bounded(
      b,
      inputs.slice(0, -1).map((splits) => partition(b, lengthsOf(b, splits))),
    );
    if (values.rank === 1) return [coordinates, values, vectorOf(b, sizes)];
    const inner = coordinatesOf(b, filled(b, 'bool', b.op(ops.Shape, [values]), 1));
    const outer = b.op(ops.Gather, [coordinates, b.op(ops.Gather, [inner, 0], { axis: 1 })]);
    const shape = vectorOf(b, [...sizes, ...sizesOf(b, values).slice(1)]);
    return [concat(b, [outer, sliceAxis(b, inner, 1, 1, END)], 1), reshape(b, values, [-1]), shape];
  },
  RaggedRange({ b, inputs: [starts, limits, deltas], attrs }) {
    const [span, step] = [b.op(ops.Sub, [limits, starts]), deltas].map((x) => ops.castTo(b, x, 'float64'));
    const counts = int64(b, b.op(ops.Neg, [b.op(ops.Floor, [b.op(ops.Neg, [b.op(ops.Div, [span, step])])])]));
    const { lengths, rows, places } = partition(b, reshape(b, b.op(ops.Max, [counts, 0]), [-1]));
    const [first, stride] = [starts, deltas].map((x) => (x.rank === 0 ? x : b.op(ops.Gather, [x, rows])));
    const values = b.op(ops.Add, [first, b.op(ops.Mul, [ops.castTo(b, places, first.dtype), stride])]);
    return [ops.castTo(b, splitsOf(b, lengths), attrs.dtype('Tsplits', 'int64')), values];
  },
  RaggedGather({ b, inputs, attrs }) {
    attrs.ignore('PARAMS_RAGGED_RANK', 'OUTPUT_RAGGED_RANK');
    const [values, wanted] = inputs.slice(-2);
    let count: Size = 1;
    const uniform = sizesOf(b, wanted).map((size) => {
      const splits = b.op(ops.Mul, [countTo(b, plus(b, count, 1)), size]);
      count = times(b, count, size);
      return splits;
    });
    let picks = reshape(b, int64(b, wanted), [-1]);
    const ragged = inputs.slice(0, -2).map((splits) => {
      const { lengths, rows, places } = partition(b, b.op(ops.Gather, [lengthsOf(b, splits), picks]));
      picks = b.op(ops.Add, [b.op(ops.Gather, [b.op(ops.Gather, [int64(b, splits), picks]), rows]), places]);
      return splitsOf(b, lengths);
    });
    const dtype = attrs.dtype('Tsplits', 'int64');
    return [
      ...[...uniform.slice(1), ...ragged].map((splits) => ops.castTo(b, splits, dtype)),
      b.op(ops.Gather, [values, picks]),
    ];
  },
};

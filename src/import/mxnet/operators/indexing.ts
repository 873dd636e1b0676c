// Operators that pick elements. Indices and lengths are usually floats, which MXNet truncates.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  broadcastAlong,
  countTo,
  filled,
  int64,
  minus,
  moveAxis,
  positionsAlong,
  sizeOf,
  stack,
  unsqueeze,
  withTrailingAxes,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { reverse, type Span, subscript, withPart } from '../../tf-ops/strided-slice.ts';
import type { Call, Converter, Converters } from '../call.ts';
import { checkSizes } from './layers.ts';

/** Indices into an axis of `table`, brought into range as `mode` says. */
function indicesInto({ b, attrs }: Call, given: Value, table: Value, axis: number): Value {
  const indices = int64(b, given);
  const size = sizeOf(b, table, axis);
  const modes = {
    clip: () => b.op(ops.Clip, [indices, 0, minus(b, size, 1)]),
    wrap: () => b.op(ops.Mod, [indices, size]),
    // Gather would count a negative one from the end.
    raise: () => b.op(ops.Where, [b.op(ops.Less, [indices, 0]), size, indices]),
  };
  return attrs.choice('mode', modes, 'clip')();
}

function pickAlong(call: Call, axis: number, keepdims: boolean): Value {
  const { b, x } = call;
  const given = indicesInto(call, call.input(1), x, axis);
  const indices = given.rank < x.rank ? unsqueeze(b, given, [axis]) : given;
  const picked = b.op(ops.GatherElements, [x, indices], { axis });
  return keepdims ? picked : b.op(ops.Squeeze, [picked, [axis]]);
}

function boundsIn({ attrs }: Call, name: string): readonly (number | undefined)[] {
  const bounds = [attrs.raw(name) ?? []].flat();
  if (!bounds.every((bound) => bound === null || Number.isInteger(bound)))
    fail('invalid-model', `the attribute '${name}' must hold integers or None`);
  return bounds.map((bound) => (bound as number | null) ?? undefined);
}

const WHOLE: Span = { step: 1 };

/** `spanAt` gives nothing for an axis that is left whole. */
export const sliceAxes = (b: Builder, x: Value, spanAt: (axis: number) => Partial<Span> | false): Value =>
  subscript(
    b,
    x,
    range(x.rank).map((axis) => ({ ...WHOLE, ...spanAt(axis) })),
  );

function slice(call: Call, x = call.x): Value {
  const [begin, end, step] = ['begin', 'end', 'step'].map((name) => boundsIn(call, name));
  if (begin.length > x.rank) fail('ill-typed', `it slices ${begin.length} axes of ${x.rank}`);
  return sliceAxes(call.b, x, (axis) => ({ start: begin[axis], end: end[axis], step: step[axis] || 1 }));
}

/** The coordinates lie along the first axis of the indices. */
const coordinatesIn = (b: Builder, indices: Value): Value => moveAxis(b, int64(b, indices), 0, indices.rank - 1);

const sliceLike: Converter = (call) => {
  const { b, attrs, x } = call;
  const given = attrs.ints('axes', []);
  const axes = given.length > 0 ? normalizeAxes(given, x.rank) : range(x.rank);
  return sliceAxes(b, x, (axis) => axes.includes(axis) && { end: sizeOf(b, call.input(1), axis) });
};

/** The time axis, and each row's length if it has its own. The rows lie along the other of the first two axes. */
function sequenceOf(call: Call): { axis: number; lengths?: Value } {
  const { b, attrs, x } = call;
  const axis = attrs.int('axis', 0);
  if (x.rank < 2 || (axis !== 0 && axis !== 1)) fail('ill-typed', 'time and batch must be the first two axes');
  return { axis, lengths: attrs.bool('use_sequence_length', false) ? int64(b, call.input(1, 1)) : undefined };
}

export const INDEXING: Converters = {
  Embedding(call) {
    const table = call.input(1, 2);
    checkSizes(table, table.shape, [call.attrs.int('input_dim'), call.attrs.int('output_dim')]);
    call.attrs.ignore('dtype', 'sparse_grad');
    return call.b.op(ops.Gather, [table, indicesInto(call, call.x, table, 0)]);
  },
  SequenceLast(call) {
    const { b, x } = call;
    const { axis, lengths } = sequenceOf(call);
    if (!lengths) return b.op(ops.Gather, [x, -1], { axis });
    const pair = [b.op(ops.Sub, [lengths, 1]), countTo(b, sizeOf(b, lengths, 0))];
    return b.op(ops.GatherND, [x, stack(b, axis === 0 ? pair : pair.reverse(), 1)]);
  },
  SequenceMask(call) {
    const { b, x } = call;
    const { axis, lengths } = sequenceOf(call);
    const value = call.attrs.float('value', 0);
    if (!lengths) return x;
    return b.op(ops.Where, [
      b.op(ops.Less, [positionsAlong(b, x, axis), broadcastAlong(b, lengths, 1 - axis, x)]),
      x,
      value,
    ]);
  },
  SequenceReverse(call) {
    const { b, x } = call;
    const { axis, lengths } = sequenceOf(call);
    if (!lengths) return reverse(b, x, [axis]);
    return b.op(ops.ReverseSequence, [x, lengths], { time_axis: axis, batch_axis: 1 - axis });
  },
  batch_take: (call) => pickAlong(call, 1, false),
  _contrib_boolean_mask: (call) =>
    call.b.op(ops.Compress, [call.x, ops.castTo(call.b, call.input(1, 1), 'bool')], { axis: call.axis('axis', 0) }),
  _contrib_index_copy: (call) =>
    call.b.op(ops.ScatterND, [call.x, unsqueeze(call.b, int64(call.b, call.input(1, 1)), [1]), call.input(2)]),
  _slice_assign: (call) => withPart(call.b, call.x, (x) => slice(call, x), call.input(1)),
  _slice_assign_scalar: (call) =>
    withPart(call.b, call.x, (x) => slice(call, x), call.b.scalar(call.x.dtype, call.attrs.float('scalar', 0))),
  gather_nd: (call) => call.b.op(ops.GatherND, [call.x, coordinatesIn(call.b, call.input(1))]),
  scatter_nd(call) {
    const { b, attrs, x } = call;
    return b.op(ops.ScatterND, [filled(b, x.dtype, b.ints(attrs.ints('shape'))), coordinatesIn(b, call.input(1)), x]);
  },
  // Unlike in ONNX, a negative index is hot nowhere.
  one_hot(call) {
    const { b, attrs, x } = call;
    const dtype = call.dtype('float32');
    const isHot = b.op(ops.Equal, [unsqueeze(b, int64(b, x), [x.rank]), countTo(b, attrs.int('depth'))]);
    return b.op(ops.Where, [isHot, b.scalar(dtype, attrs.float('on_value', 1)), attrs.float('off_value', 0)]);
  },
  pick: (call) => pickAlong(call, call.axis('axis', -1), call.attrs.bool('keepdims', false)),
  slice,
  slice_axis(call) {
    const along = call.axis('axis');
    const start = call.attrs.int('begin');
    const end = call.optionalInt('end');
    return sliceAxes(call.b, call.x, (axis) => axis === along && { start, end });
  },
  slice_like: sliceLike,
  take(call) {
    const axis = call.axis('axis', 0);
    return call.b.op(ops.Gather, [call.x, indicesInto(call, call.input(1), call.x, axis)], { axis });
  },
  // A vector of conditions chooses whole rows.
  where(call) {
    const { b, x } = call;
    const chosen = call.input(1);
    const condition = withTrailingAxes(b, ops.castTo(b, x, 'bool'), x.rank === 1 ? chosen.rank - 1 : 0);
    return b.op(ops.Where, [condition, chosen, call.input(2)]);
  },
};

// Operators that move elements without reading them.
import { range, repeat } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxes, normalizeAxis } from '../../../base/indexing.ts';
import { option } from '../../../base/option-names.ts';
import type { Value } from '../../../ir/graph.ts';
import {
  concat,
  over,
  repeatEach,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  stack,
  times,
  transpose,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { reverse } from '../../tf-ops/strided-slice.ts';
import { type Call, type Converter, type Converters, countIn } from '../call.ts';

const INFER = -1;

/** The numbers in a new shape that stand for sizes of the operand. */
export type ShapeCodes = Readonly<Record<'copy' | 'copyRest' | 'merge' | 'split', number> & { skip?: number }>;

const CLASSIC_CODES: ShapeCodes = { copy: 0, copyRest: -2, merge: -3, split: -4 };

/** Every code but `copyRest` uses up sizes of the operand, even a plain size. */
function decodeShape({ b }: Call, codes: readonly number[], sizes: readonly Size[], meanings: ShapeCodes): Size[] {
  const rest = [...sizes];
  const pending = [...codes];
  const shape: Size[] = [];
  const next = () => rest.shift() ?? fail('ill-typed', `the shape (${codes}) needs more than ${sizes.length} axes`);
  for (let code = pending.shift(); code !== undefined; code = pending.shift()) {
    if (code === meanings.copy) shape.push(next());
    else if (code === meanings.skip) next();
    else if (code === meanings.copyRest) shape.push(...rest.splice(0));
    else if (code === meanings.merge) shape.push(times(b, next(), next()));
    else if (code === meanings.split) {
      const whole = next();
      const parts = pending.splice(0, 2);
      if (parts.length < 2 || parts.some((part) => part < 1 && part !== INFER) || Math.max(...parts) < 1)
        fail('invalid-model', `in the shape (${codes}), ${code} must be followed by two sizes`);
      shape.push(...parts.map((part, i) => (part === INFER ? over(b, whole, parts[1 - i]) : part)));
    } else {
      rest.shift();
      shape.push(code);
    }
  }
  return shape;
}

export function reshapeByCodes(call: Call, codes: readonly number[], meanings: ShapeCodes): Value {
  const { b, attrs, x } = call;
  const turned = <T>(items: readonly T[]) => (attrs.bool('reverse', false) ? items.toReversed() : items);
  return reshape(b, x, turned(decodeShape(call, turned(codes), turned(sizesOf(b, x)), meanings)));
}

const classicReshape: Converter = (call) => {
  const { b, attrs, x } = call;
  const codes = attrs.ints('shape', []);
  attrs.ignore('reverse');
  const sizes = sizesOf(b, x);
  const target = attrs.ints('target_shape', []);
  const keepsFirst = attrs.bool('keep_highest', false);
  if (codes.length > 0) return reshapeByCodes(call, codes, CLASSIC_CODES);
  if (target.length === 0) fail('unsupported', 'a Reshape with no shape is not supported');
  // In the oldest spelling, it is 0 that is inferred.
  return reshape(
    b,
    x,
    target.map((size, axis) => (keepsFirst && axis === 0 ? sizes[0] : size || INFER)),
  );
};

const reshapeLike: Converter = (call) => {
  const { b, attrs, x } = call;
  const own = sizesOf(b, x);
  const other = sizesOf(b, call.input(1));
  const begin = attrs.int('lhs_begin', 0);
  const end = attrs.int('lhs_end', own.length);
  const taken = other.slice(attrs.int('rhs_begin', 0), attrs.int('rhs_end', other.length));
  return reshape(b, x, [...own.slice(0, begin), ...taken, ...own.slice(end)]);
};

const expand = ({ b, x }: Call, sizes: readonly Size[]): Value => b.op(ops.Expand, [x, vectorOf(b, sizes)]);

/** Broadcasts these axes to these sizes. */
function expandAxes(call: Call, axes: readonly number[], sizes: readonly Size[]): Value {
  if (axes.length !== sizes.length) fail('invalid-model', `it has ${axes.length} axes and ${sizes.length} sizes`);
  const normal = normalizeAxes(axes, call.x.rank);
  return expand(
    call,
    range(call.x.rank).map((axis) => sizes[normal.indexOf(axis)] ?? 1),
  );
}

const join: Converter = (call) => {
  const { b, inputs } = call;
  const { openSizes } = call.scope;
  const axis = call.axis('dim', 1);
  const sized = inputs.find((part) => !openSizes.has(part)) ?? openSizes.requireSized(call.x);
  const resolve = (part: Value) => {
    // The axis that is joined might be the open one.
    if (part.shape[axis] === 1) openSizes.requireSized(part);
    return openSizes.has(part) ? openSizes.resolve(b, part, sizesOf(b, sized).with(axis, 1)) : part;
  };
  return concat(b, inputs.map(resolve), axis);
};

function splitEvenly({ b, x }: Call, axis: number, count: number): readonly Value[] {
  const size = x.shape[axis];
  if (typeof size === 'number' && size % count !== 0)
    fail('ill-typed', `an axis of ${size} has no ${count} equal parts`);
  // With the sizes spelt out, an axis that does not divide is an error at run time too.
  const parts = repeat(over(b, sizeOf(b, x, axis), count), count);
  return b.ops(ops.Split, [x, vectorOf(b, parts)], { axis, num_outputs: count });
}

const squeezed = ({ b, attrs }: Call, parts: readonly Value[], axis: number): readonly Value[] =>
  attrs.bool('squeeze_axis', false) ? parts.map((part) => b.op(ops.Squeeze, [part, [axis]])) : parts;

const splitAt: Converter = (call) => {
  const { b, attrs, x } = call;
  const axis = call.axis('axis', 1);
  const starts = attrs.ints('indices', []);
  if (attrs.int('sections', 0) > 0) return squeezed(call, splitEvenly(call, axis, countIn(attrs, 'sections')), axis);
  const part = (start: number, i: number) => b.op(ops.Slice, [x, [start], [starts[i + 1] ?? 2 ** 31 - 1], [axis]]);
  return squeezed(call, starts.map(part), axis);
};

const squeeze: Converter = ({ b, attrs, x }) => {
  if (attrs.has('axis')) return b.op(ops.Squeeze, [x, attrs.ints('axis')]);
  if (x.shape.some((size) => typeof size !== 'number'))
    fail('needs-constant', 'which axes are squeezed depends on the sizes', {
      hint: `Fix them with ${option('shapes')}.`,
    });
  return b.op(ops.Squeeze, [x]);
};

const repeated: Converter = (call) => {
  const { b, attrs } = call;
  const [x, axis] = attrs.has('axis') ? [call.x, call.axis('axis')] : [reshape(b, call.x, [-1]), 0];
  return repeatEach(b, x, axis, attrs.int('repeats'));
};

const tile: Converter = ({ b, attrs, x }) => {
  const counts = attrs.ints('reps');
  const rank = Math.max(x.rank, counts.length);
  return b.op(ops.Tile, [unsqueeze(b, x, range(rank - x.rank)), [...repeat(1, rank - counts.length), ...counts]]);
};

const pad: Converter = (call) => {
  const { b, attrs, x } = call;
  const widths = call.perAxis('pad_width', 2 * x.rank);
  const pads = [0, 1].flatMap((side) => widths.filter((_, i) => i % 2 === side));
  const mode = attrs.choice('mode', { constant: 'constant', edge: 'edge', reflect: 'reflect' } as const);
  const value = attrs.float('constant_value', 0);
  return b.op(ops.Pad, [x, pads, mode === 'constant' ? value : undefined], { mode });
};

export const SHAPES: Converters = {
  Cast: (call) => ops.castTo(call.b, call.x, call.dtype('float32')),
  Concat: join,
  Flatten: ({ b, x }) => b.op(ops.Flatten, [x], { axis: 1 }),
  Pad: pad,
  Reshape: classicReshape,
  SliceChannel(call) {
    const axis = call.axis('axis', 1);
    return squeezed(call, splitEvenly(call, axis, countIn(call.attrs, 'num_outputs')), axis);
  },
  SwapAxis(call) {
    const p = call.axis('dim1', 0);
    const q = call.axis('dim2', 0);
    return transpose(call.b, call.x, range(call.x.rank).with(p, q).with(q, p));
  },
  _split_v2: splitAt,
  broadcast_axis: (call) => expandAxes(call, call.attrs.ints('axis', []), call.attrs.ints('size', [])),
  broadcast_like(call) {
    const { b, attrs, x } = call;
    const like = call.input(1, attrs.has('rhs_axes') ? undefined : x.rank);
    const sizes = attrs.ints('rhs_axes', range(x.rank)).map((axis) => sizeOf(b, like, axis));
    return expandAxes(call, attrs.ints('lhs_axes', range(x.rank)), sizes);
  },
  // A size of 0 keeps the operand's.
  broadcast_to: (call) =>
    expand(
      call,
      call.perAxis('shape', call.x.rank).map((size) => Math.max(size, 1)),
    ),
  depth_to_space: ({ b, attrs, x }) => b.op(ops.DepthToSpace, [x], { blocksize: attrs.int('block_size') }),
  expand_dims: ({ b, attrs, x }) => unsqueeze(b, x, [attrs.int('axis')]),
  repeat: repeated,
  reshape_like: reshapeLike,
  reverse: ({ b, attrs, x }) => reverse(b, x, normalizeAxes(attrs.ints('axis'), x.rank)),
  shape_array: ({ b, x }) => b.op(ops.Shape, [x]),
  size_array: ({ b, x }) => unsqueeze(b, b.op(ops.Size, [x]), [0]),
  space_to_depth: ({ b, attrs, x }) => b.op(ops.SpaceToDepth, [x], { blocksize: attrs.int('block_size') }),
  squeeze,
  stack: ({ b, attrs, x, inputs }) => stack(b, inputs, normalizeAxis(attrs.int('axis', 0), x.rank + 1)),
  tile,
  transpose({ b, attrs, x }) {
    const axes = attrs.ints('axes', []);
    return b.op(ops.Transpose, [x], { perm: axes.length > 0 ? normalizeAxes(axes, x.rank) : range(x.rank).reverse() });
  },
};

import { complete, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { normalizeAxis, stridedOffsets, stridesOf } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp, type InferContext } from '../../ir/op.ts';
import { formatShape, type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import type { LowerContext } from '../../loop-ir/lowering.ts';
import { shapeFrom } from './shape.ts';

/** Work on a sum of more open sizes than this would grow with the square of their number, so it gets a symbol. */
const MAX_OPEN_SIZES = 64;

const areMany = (lengths: readonly Dim[]): boolean => new Set(lengths.flatMap(dim.symbolsOf)).size > MAX_OPEN_SIZES;

function joinedShape(parts: readonly TensorType[], given: number, context: InferContext): Shape | undefined {
  const shapes = parts.flatMap(({ shape }) => (shape ? [shape] : []));
  if (shapes.length === 0) return undefined;
  const axis = normalizeAxis(given, shapes[0].length);
  const common = shapes.reduce((all, shape) => {
    const mismatch =
      shape.length !== all.length || shape.some((extent, i) => i !== axis && dim.equal(extent, all[i]) === false);
    if (mismatch)
      fail('ill-typed', `shapes ${formatShape(all)} and ${formatShape(shape)} cannot be joined on axis ${axis}`);
    return all.map((extent, i) =>
      i === axis ? extent : context.agree(extent, shape[i], `the joined tensors' sizes on axis ${i}`),
    );
  });
  const lengths = complete(parts.map(({ shape }) => shape?.[axis]));
  return common.with(axis, lengths && !areMany(lengths) ? dim.sum(lengths) : context.fresh());
}

/** Where each part starts, and then where the last ends. */
function startsOf(lengths: readonly Dim[], measure: LowerContext['measure']): Dim[] {
  const usesSymbols = areMany(lengths);
  const starts: Dim[] = [0];
  for (const [i, length] of lengths.entries()) {
    const end = dim.add(starts[i], length);
    starts.push(usesSymbols ? dim.fresh() : end);
    if (usesSymbols) measure(starts[i + 1], () => end);
  }
  return starts;
}

export const Concat = defineOp({
  name: 'Concat',
  inputs: ['...parts'],
  attrs: { axis: attr.axis() },
  moves: true,
  mapAxis: ({ axis }, _, attrs) => (axis === attrs.axis ? undefined : axis),
  infer(parts, { axis }, context) {
    if (parts.length === 0) fail('ill-typed', 'Concat needs an operand');
    return tensorType(parts[0].dtype, joinedShape(parts, axis, context));
  },
  evaluate: (parts, { axis }) => Tensor.concat(parts, axis),
  lower(operands, { axis }, { shape, assemble, measure }) {
    const starts = startsOf(
      operands.map((operand) => operand.shape[axis]),
      measure,
    );
    measure(shape[axis], () => starts[operands.length]);
    return assemble({
      shape,
      parts: operands.map((operand, i) => ({ operand, origin: shape.map((_, k) => (k === axis ? starts[i] : 0)) })),
    });
  },
});

/** Equal parts, of which the last takes what is left. */
function evenParts(length: Dim, count: number, context: InferContext): Dim[] {
  const size = dim.ceilDiv(length, count);
  const last = dim.sub(length, dim.mul(size, count - 1));
  context.requireAtMost(0, last, `the axis is too short for ${count} parts`);
  return range(count).map((i) => (i < count - 1 ? size : last));
}

/** `num_outputs` is always given, with `split` too. `even` says that the source runs only where the parts are equal. */
export const Split = defineOp({
  name: 'Split',
  inputs: ['x', 'split:int64?'],
  attrs: { axis: attr.axis(0), num_outputs: attr.int(), even: attr.bool(false) },
  moves: true,
  alongAxis: true,
  infer([{ dtype, shape }, split], { axis, num_outputs: count }, context) {
    if (count < 1) fail('ill-typed', 'Split needs a result');
    if (!shape) return range(count).map(() => tensorType(dtype, undefined));
    const sizes = split
      ? (shapeFrom(split, context) ?? range(count).map(() => context.fresh()))
      : evenParts(shape[axis], count, context);
    context.agree(sizes.length, count, 'the numbers of sizes and of results');
    context.agree(dim.sum(sizes), shape[axis], 'the sum of the parts and the size of the axis');
    return sizes.map((size) => tensorType(dtype, shape.with(axis, size)));
  },
  evaluate([x], { axis, num_outputs: count }, { dims }) {
    const strides = stridesOf(x.dims);
    let start = 0;
    return range(count).map((i) => {
      const part = x.take(dims(i), stridedOffsets(dims(i), strides, start * strides[axis]));
      start += dims(i)[axis];
      return part;
    });
  },
  lower([x, split], { axis }, context) {
    if (split) context.shapeFrom(split);
    const starts = startsOf(
      context.results.map(({ shape }) => shape[axis]),
      context.measure,
    );
    return context.results.map(({ shape }, i) =>
      context.map(shape, [x], (index) => x.at(index.with(axis, dim.add(index[axis], starts[i])))),
    );
  },
});

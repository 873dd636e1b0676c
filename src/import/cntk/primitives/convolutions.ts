import { product, range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import { option } from '../../../base/option-names.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { staticShape } from '../../../ir/types.ts';
import { arithmetic, Extents, reshape, sizeOf, sizesOf, times, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { type Call, type Converters, listIn, takes } from '../call.ts';
import { type Operand, overSamples, rankOf, requireSequence } from '../operand.ts';
import { frameAfter, prepare, type Slide, slide, spanOf, type Window, windowsOf } from './geometry.ts';

interface Filters {
  /** [maps, …window], with as many axes in the window as the data has. */
  readonly weights: Value;
  readonly windows: readonly Window[];
  readonly groups: number;
}

function filtersOf(b: Builder, attrs: Attributes, kernel: Operand, rank: number): Filters {
  attrs.ignore('maxTempMemSizeInSamples', 'kernelShape', 'sequential');
  if (listIn(attrs, 'sharing').includes(false)) fail('unsupported', 'weights that are not shared are not supported');
  const shape = kernel.dynamic === 0 ? staticShape(kernel.value.shape) : undefined;
  if (!shape) fail('unsupported', 'a kernel with dynamic axes or free sizes is not supported');
  if (rank < 1 || shape.length < rank) fail('ill-typed', 'the kernel has fewer axes than the data');
  const maps = shape.slice(0, -rank);
  const window = shape.slice(-rank);
  if (product(maps.slice(1)) !== 1) fail('unsupported', 'a kernel with several axes of output maps is not supported');
  return {
    weights: maps.length === 1 ? kernel.value : reshape(b, kernel.value, [product(maps), ...window]),
    windows: windowsOf(attrs, window.toReversed(), rank),
    groups: attrs.int('groups', 1),
  };
}

/** Whether the window covers the slowest axis in one place, which makes that axis the channels. */
const isChannels = ({ kernel, input, output, before, dilation }: Slide) =>
  kernel === input && output === 1 && before === 0 && (dilation === 1 || kernel === 1);

function convolve(b: Builder, sizes: Extents, x: Value, weights: Value, slides: readonly Slide[], group: number) {
  const { value, pads, strides } = prepare(b, sizes, x, slides, 0);
  return b.op(ops.Conv, [value, weights], { pads, strides, dilations: slides.map(({ dilation }) => dilation), group });
}

function forward(b: Builder, x: Operand, { weights, windows, groups }: Filters): Operand {
  const sizes = new Extents(b);
  const shape = sizes.of(x.value).slice(x.dynamic);
  const slides = windows.map((window, i) => slide(window, shape[i]));
  const result = overSamples(b, x, (samples) => {
    if (slides.length > 1 && (isChannels(slides[0]) || groups > 1))
      return convolve(b, sizes, samples, weights, slides.slice(1), groups);
    // The window slides along the slowest axis too, and the maps are laid end to end along it.
    const maps = convolve(b, sizes, unsqueeze(b, samples, [1]), unsqueeze(b, weights, [1]), slides, groups);
    const [count, filters, first, ...rest] = sizesOf(b, maps);
    return reshape(b, maps, [count, times(b, filters, first), ...rest]);
  });
  return { ...result, frame: frameAfter(x, slides) };
}

/** The adjoint of the convolution that would make `x` of the result. */
function transposed(
  b: Builder,
  x: Operand,
  { weights, windows, groups }: Filters,
  wanted?: readonly number[],
): Operand {
  if (wanted && wanted.length !== windows.length) fail('ill-typed', 'the output shape does not fit the data');
  const shape = new Extents(b).of(x.value).slice(x.dynamic).with(0, 1);
  const [depth, ...slides] = windows.map((window, i) => {
    const { stride, isAutoPadded, lower, upper } = window;
    const last = dim.mul(dim.sub(shape[i], 1), stride);
    return slide(window, wanted?.[i] ?? dim.add(last, isAutoPadded ? 1 : spanOf(window) - lower - upper));
  });
  if (!isChannels(depth) || slides.length === 0 || groups !== 1)
    fail('unsupported', 'a transposed convolution in groups, or along the channels, is not supported');
  const covered = slides.map((axis, i) => dim.add(dim.mul(dim.sub(shape[i + 1], 1), axis.stride), spanOf(axis)));
  const cut =
    staticShape([
      ...slides.map(({ before }) => before),
      ...slides.map(({ input, before }, i) => dim.sub(covered[i], dim.add(input, before))),
    ]) ??
    fail('needs-constant', 'the padding depends on a free size', { hint: `Give the shapes with ${option('shapes')}.` });
  const result = overSamples(b, x, (samples) => {
    const spread = b.op(ops.ConvTranspose, [samples, weights], {
      pads: cut.map((pad) => Math.max(pad, 0)),
      strides: slides.map(({ stride }) => stride),
      dilations: slides.map(({ dilation }) => dilation),
    });
    const unreached = cut.map((pad) => Math.max(-pad, 0));
    return unreached.some(Boolean) ? b.op(ops.Pad, [spread, unreached, 0, range(slides.length, 2)]) : spread;
  });
  return { ...result, frame: frameAfter(x, slides, true) };
}

function convolution({ b, attrs }: Call, kernel: Operand, x: Operand): Operand {
  if (attrs.bool('sequential', false)) fail('unsupported', 'the attribute sequential=true is not supported');
  const filters = filtersOf(b, attrs, kernel, rankOf(x));
  const given = attrs.ints('outputShape', []).toReversed();
  const wanted = given.length > 0 && given.every((size) => size > 0) ? given : undefined;
  return attrs.bool('transpose', false) ? transposed(b, x, filters, wanted) : forward(b, x, filters);
}

/** A sequential convolution is a plain one over the unpacked sequence, and this gives the lengths that it leaves. */
function sequenceShape({ b, attrs }: Call, kernel: Operand, x: Operand): Operand {
  attrs.apply({ outputShape: 'ignore', transpose: { refuse: true, unless: false } });
  const { windows } = filtersOf(b, attrs, kernel, rankOf(requireSequence(x)) + 1);
  const time = windows[1] ?? fail('ill-typed', 'the kernel has no axis for the sequence');
  const { add, div, max } = arithmetic(b);
  const rows = vectorOf(b, [sizeOf(b, x.value, 1)]);
  const lengths = x.lengths ?? b.op(ops.Expand, [sizeOf(b, x.value, 0), rows]);
  const slack = time.isAutoPadded ? -1 : time.lower + time.upper - spanOf(time);
  const left = max(div(add(lengths, slack + time.stride), time.stride), 0);
  return { value: ops.castTo(b, unsqueeze(b, left, [1]), x.value.dtype), dynamic: 1, isFullLength: !x.lengths };
}

export const CONVOLUTIONS: Converters = {
  Convolution: takes(2, convolution),
  ConvolutionSequenceShape: takes(2, sequenceShape),
};

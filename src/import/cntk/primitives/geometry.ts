// CNTK slides a window along every static axis, the channels too. Lists here are row-major, like the data.
import { range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { staticShape } from '../../../ir/types.ts';
import type { Extents } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { listIn } from '../call.ts';
import { type Frame, frameOf, type Operand } from '../operand.ts';

/** What the attributes say of one axis. */
export interface Window {
  readonly kernel: number;
  readonly stride: number;
  readonly dilation: number;
  readonly isAutoPadded: boolean;
  readonly lower: number;
  readonly upper: number;
}

/** A window on an axis of a given size. A negative pad is data that no window reaches. */
export interface Slide extends Window {
  readonly input: Dim;
  readonly output: Dim;
  readonly before: Dim;
  readonly after: Dim;
}

export const spanOf = ({ kernel, dilation }: Window): number => (kernel - 1) * dilation + 1;

/**
 * The windows for data of this rank. `kernel` is in the file's order, and may leave out the slowest axes. A list that
 * is short repeats its last entry as far as the kernel goes.
 */
export function windowsOf(attrs: Attributes, kernel: readonly number[], rank: number): Window[] {
  if (kernel.length > rank) fail('ill-typed', 'the window has more axes than the data');
  const strides = attrs.ints('strides');
  const dilations = attrs.ints('dilation', [1]);
  const lowers = attrs.ints('lowerPad');
  const uppers = attrs.ints('upperPad');
  const automatic = listIn(attrs, 'autoPadding');
  if ([...kernel, ...strides, ...dilations].some((size) => size < 1))
    fail('invalid-model', 'a window has a size, a stride or a dilation below 1');
  return range(rank)
    .map((i) => {
      const at = <T>(list: readonly T[], beyond: T): T =>
        list[i] ?? (i < kernel.length ? list.at(-1) : beyond) ?? beyond;
      return {
        kernel: kernel[i] ?? 1,
        stride: at(strides, 1),
        dilation: at(dilations, 1),
        isAutoPadded: at(automatic, false) === true,
        lower: at(lowers, 0),
        upper: at(uppers, 0),
      };
    })
    .reverse();
}

/** Automatic padding centres the windows' middles in the data, which is neither of ONNX's two ways. */
export function slide(window: Window, input: Dim, roundsUp = false): Slide {
  const { stride, isAutoPadded, lower, upper } = window;
  const span = spanOf(window);
  const room = dim.add(input, isAutoPadded ? -1 : lower + upper - span);
  // CNTK would put the middle of the last window outside the data, and what it reads then is not defined.
  if (roundsUp && isAutoPadded && dim.mod(room, stride) !== 0)
    fail('unsupported', 'ceilOutDim together with automatic padding is not supported');
  const last = dim.mul((roundsUp ? dim.ceilDiv : dim.floorDiv)(room, stride), stride);
  const output = dim.add(dim.floorDiv(last, stride), 1);
  const unused = dim.sub(room, last);
  const half = Math.floor((span - 1) / 2);
  const before = !isAutoPadded ? lower : stride <= 2 ? half : dim.sub(half, dim.floorDiv(unused, 2));
  // Where the size is open, any pad that gives as many windows will do.
  const enough = dim.add(isAutoPadded ? dim.sub(span - 1, before) : upper, roundsUp ? stride - 1 : 0);
  const isFixed = typeof input === 'number' || typeof before !== 'number';
  const after = isFixed ? dim.sub(dim.add(last, span), dim.add(input, before)) : enough;
  return { ...window, input, output, before, after };
}

/** The attributes for ONNX's operator. Pads that it cannot take, being negative or open, are applied to `x`. */
export function prepare(b: Builder, sizes: Extents, x: Value, slides: readonly Slide[], fill: number) {
  const wanted = [...slides.map(({ before }) => before), ...slides.map(({ after }) => after)];
  const fixed = staticShape(wanted);
  const early = fixed?.map((pad, i) => (i < slides.length ? Math.min(pad, 0) : 0)) ?? wanted;
  const axes = range(slides.length, 2);
  return {
    value: early.every((pad) => pad === 0) ? x : b.op(ops.Pad, [x, sizes.vector(early), fill, axes]),
    isPadded: !fixed,
    pads: wanted.map((_, i) => Math.max(fixed?.[i] ?? 0, 0)),
    strides: slides.map(({ stride }) => stride),
  };
}

/** The frame of what the windows make of `x`, or with `isTransposed` of the image that they would make `x` of. */
export function frameAfter(x: Operand, slides: readonly Slide[], isTransposed = false): Frame | undefined {
  const { origin, axes } = frameOf(x);
  const plane = slides.slice(-2).reverse();
  if (plane.length < 2 || plane.some(({ before }) => typeof before !== 'number')) return undefined;
  const moved = axes.map(({ scale, shift }, i) => {
    const { stride, kernel, before } = plane[i];
    const middle = (kernel - 1) / 2 - Number(before);
    return isTransposed
      ? { scale: scale / stride, shift: shift - (scale * middle) / stride }
      : { scale: scale * stride, shift: shift + scale * middle };
  });
  return { origin, axes: moved };
}

// Convolutions and pools as TensorFlow, Keras and TFLite mean them. The IR has channels first, so each is
// wrapped in Transposes, which the layout pass cancels between neighbours.
import { range, repeat } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import type { Attrs, Padding } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import {
  larger,
  minus,
  over,
  plus,
  reshape,
  type Size,
  sizeOf,
  sizesOf,
  times,
  transpose,
  vectorOf,
} from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** Adds the node of a layer. */
export type AddLayer = (op: AnyOp, inputs: readonly Input[], attrs: Attrs) => Value;

/** Each list has one entry for each spatial axis. SAME padding is `same_upper`, and VALID is none. */
export interface Window {
  readonly strides?: readonly number[];
  readonly dilations?: readonly number[];
  readonly pads?: Padding;
  readonly channelsFirst?: boolean;
}

export interface Layer extends Window {
  readonly group?: number;
  /** For a caller that has another operator in place of the plain one. */
  readonly add?: AddLayer;
}

const adder = (b: Builder, { add }: Layer): AddLayer =>
  add ?? ((op, inputs, attrs) => b.node(op, inputs, attrs).output);

export const toChannelsFirst = (b: Builder, x: Value, rank = x.rank): Value =>
  transpose(b, x, [0, rank - 1, ...range(rank - 2, 1)]);

export const toChannelsLast = (b: Builder, x: Value, rank = x.rank): Value =>
  transpose(b, x, [0, ...range(rank - 2, 2), 1]);

export function withChannelsFirst(
  b: Builder,
  x: Value,
  { rank, channelsFirst }: { readonly rank: number; readonly channelsFirst?: boolean },
  build: (x: Value) => Value,
): Value {
  return channelsFirst ? build(x) : toChannelsLast(b, build(toChannelsFirst(b, x, rank)), rank);
}

/** From the spatial axes followed by two of channels, to those two, swapped, and then the spatial axes. */
const channelsLeading = (b: Builder, kernel: Value): Value =>
  transpose(b, kernel, [kernel.rank - 1, kernel.rank - 2, ...range(kernel.rank - 2)]);

/** The kernel is [spatial…, inputs per group, outputs]. */
export function convolve(b: Builder, x: Value, kernel: Value, bias: Value | undefined, window: Layer): Value {
  const { channelsFirst, strides, dilations, pads, group } = window;
  return withChannelsFirst(b, x, { rank: kernel.rank, channelsFirst }, (input) => {
    const weights = channelsLeading(b, kernel);
    const channels = input.tensor.shape?.[1];
    const depth = weights.shape[1];
    const implied = typeof channels === 'number' && typeof depth === 'number' ? Math.floor(channels / depth) : 1;
    return adder(b, window)(ops.Conv, [input, weights, bias], {
      strides,
      dilations,
      pads,
      group: group ?? (implied || 1),
    });
  });
}

/** The kernel is [spatial…, inputs, multiplier]. */
export function convolveDepthwise(b: Builder, x: Value, kernel: Value, bias: Value | undefined, window: Window): Value {
  const channels = kernel.shape.at(-2);
  if (typeof channels !== 'number') fail('needs-constant', 'a depthwise kernel must have a fixed number of channels');
  return convolve(b, x, reshape(b, kernel, [...sizesOf(b, kernel).slice(0, -2), 1, -1]), bias, {
    ...window,
    group: channels,
  });
}

/** The gradient of `convolve` for an input of the spatial sizes given. The kernel is [spatial…, outputs, inputs]. */
export function convolveTransposed(
  b: Builder,
  x: Value,
  kernel: Value,
  bias: Value | undefined,
  sizes: readonly Size[],
  window: Layer,
): Value {
  const { length } = sizes;
  const { channelsFirst, group, strides = repeat(1, length), dilations = repeat(1, length), pads = [] } = window;
  return withChannelsFirst(b, x, { rank: length + 2, channelsFirst }, (input) => {
    const weights = channelsLeading(b, kernel);
    const crops = sizes.map((size, i) => {
      const reach = times(b, minus(b, sizeOf(b, kernel, i), 1), dilations[i]);
      const whole = plus(b, times(b, minus(b, sizeOf(b, input, i + 2), 1), strides[i]), plus(b, reach, 1));
      const excess = minus(b, whole, size);
      const before = typeof pads === 'string' ? over(b, larger(b, excess, 0), 2) : (pads[i] ?? 0);
      return { before, after: minus(b, excess, before) };
    });
    const amounts = [...crops.map(({ before }) => before), ...crops.map(({ after }) => after)];
    const build = (cropped: readonly number[], output_padding: readonly number[]) =>
      adder(b, window)(ops.ConvTranspose, [input, weights, bias], {
        strides,
        dilations,
        group,
        pads: cropped,
        output_padding,
      });
    if (amounts.every((amount) => typeof amount === 'number')) {
      return build(
        amounts.map((amount) => Math.max(amount, 0)),
        amounts.slice(length).map((amount) => Math.max(-amount, 0)),
      );
    }
    const largest = build(
      [],
      strides.map((stride) => stride - 1),
    );
    const ends = sizes.map((size, i) => plus(b, amounts[i], size));
    return b.op(ops.Slice, [largest, vectorOf(b, amounts.slice(0, length)), vectorOf(b, ends), range(length, 2)]);
  });
}

/** An average leaves the padding out. */
export function pool(b: Builder, x: Value, kind: 'max' | 'average', kernel: readonly number[], window: Layer): Value {
  const { channelsFirst, strides, dilations, pads } = window;
  const attrs = { kernel_shape: kernel, strides, dilations, pads };
  return withChannelsFirst(b, x, { rank: kernel.length + 2, channelsFirst }, (input) =>
    adder(b, window)(kind === 'max' ? ops.MaxPool : ops.AveragePool, [input], attrs),
  );
}

// The adjoints of sliding windows: each input element is spread over a window of the result.

import { gcd, product, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { lengthOf, type Shape, staticShape, tensorType } from '../../ir/types.ts';
import { batchAxis } from '../build/axes.ts';
import { Extents } from '../build/extents.ts';
import { broadcastAlong, moveAxis } from '../build/shapes.ts';
import { filled } from '../build/sizes.ts';
import { shapeOfRank } from '../build/types.ts';
import { Add } from '../elementwise/arithmetic.ts';
import { Concat } from '../tensor/concat.ts';
import { Pad } from '../tensor/pad.ts';
import { Transpose } from '../tensor/reshape.ts';
import { shapeFrom } from '../tensor/shape.ts';
import { Gather, Slice } from '../tensor/slice.ts';
import { Conv } from './conv.ts';
import { lowerCol2Im } from './lower/pool.ts';
import { perAxis, WINDOW_ATTRS, type WindowAxis, windowAxes, windowOffsets, windowOutputs } from './window.ts';

const ATTRS = {
  ...WINDOW_ATTRS,
  group: attr.int(1),
  output_padding: attr.ints([]),
  /** The spatial sizes of the result. They decide the padding, and `pads` then only says where an odd one goes. */
  output_shape: attr.optional(attr.ints()),
};
type Attrs = AttrsOf<typeof ATTRS>;

/**
 * The axes of the convolution that this one transposes: their `input` is our result. A negative `after` is room
 * that no window reaches.
 */
export function transposedAxes(spatial: Shape, kernel: Shape, attrs: Attrs): WindowAxis[] {
  const rank = kernel.length;
  const extra = perAxis('output_padding', attrs.output_padding, rank, 0);
  const wanted = attrs.output_shape && perAxis('output_shape', attrs.output_shape.slice(-rank), rank, 0);
  return windowAxes(spatial, kernel, attrs).map((axis, i) => {
    const covered = dim.add(dim.mul(dim.sub(axis.input, 1), axis.stride), axis.span);
    const full = dim.add(covered, extra[i]);
    const size = wanted?.[i] ?? (typeof attrs.pads === 'string' ? dim.mul(axis.input, axis.stride) : undefined);
    const halve = attrs.pads === 'same_upper' ? dim.floorDiv : dim.ceilDiv;
    const before = size === undefined ? axis.before : halve(dim.max(dim.sub(full, size), 0), 2);
    const input = size ?? dim.sub(full, dim.add(before, axis.after));
    return { ...axis, input, before, after: dim.sub(covered, dim.add(before, input)), output: axis.input };
  });
}

/** Adds `weight` times a plane of the input to the places that one tap reaches. */
function spread(out: Float64Array, offsets: Int32Array, input: ArrayLike<number>, base: number, weight: number): void {
  for (let i = 0; i < offsets.length; i++) if (offsets[i] >= 0) out[offsets[i]] += weight * input[base + i];
}

/** Neighbouring phases of a stride that read the same inputs. Result `stride * q + phase` reads `q - far` to `q - near`. */
interface Phases {
  /** For each phase, the taps that reach it, the last first. */
  readonly taps: number[][];
  readonly near: number;
  readonly far: number;
}

function phasesOf({ kernel, stride, dilation }: WindowAxis): Phases[] {
  const runs: Phases[] = [];
  for (const phase of range(stride)) {
    const taps = range(Number(kernel)).filter((tap) => (tap * dilation) % stride === phase);
    const [near, far] = [taps[0], taps.at(-1)].map((tap) =>
      tap === undefined ? -1 : Math.floor((tap * dilation) / stride),
    );
    if (runs.at(-1)?.near !== near || runs.at(-1)?.far !== far) runs.push({ taps: [], near, far });
    runs[runs.length - 1].taps.push(taps.reverse());
  }
  return runs;
}

/** The weights of a plain convolution with a group's filters for each combination of some phases. */
function phaseWeights(b: Builder, weights: Value, phases: readonly Phases[], group: number): Value {
  const sizes = new Extents(b);
  const [channels, filters] = sizes.of(weights);
  const depth = dim.floorDiv(channels, group);
  const split = phases.reduceRight(
    (all, { taps }, i) =>
      b.op(Gather, [all, Tensor.of('int64', [taps.length, taps[0].length], taps.flat())], { axis: i + 2 }),
    weights,
  );
  const grouped = sizes.reshape(split, [group, depth, filters, ...split.shape.slice(2)]);
  const perm = [0, ...phases.map((_, i) => 3 + 2 * i), 2, 1, ...phases.map((_, i) => 4 + 2 * i)];
  const count = dim.product([group, filters, ...phases.map(({ taps }) => taps.length)]);
  return sizes.reshape(b.op(Transpose, [grouped], { perm }), [
    count,
    depth,
    ...phases.map(({ taps }) => taps[0].length),
  ]);
}

/** The plain convolution that a transposed one is made of. */
interface Convolution {
  /** What stands for zero in its input. */
  readonly fill?: Value;
  /** Of its result. */
  readonly dtype: Value['dtype'];
  convolve(x: Value, weights: Value, attrs: { group: number; dilations: number[] }): Value;
}

/**
 * Each phase of the strides is a plain convolution by the taps that reach it. So no product with an inserted zero is
 * computed, which would waste time, and spread a NaN or an infinity to results that it does not reach.
 */
export function byPhases(b: Builder, x: Value, weights: Value, attrs: Attrs, plain: Convolution): Value {
  const sizes = new Extents(b);
  const [batch, , ...spatial] = sizes.of(x);
  const axes = transposedAxes(spatial, weights.shape.slice(2), attrs);
  const rank = axes.length;
  const perGroup = sizes.of(weights)[1];
  const ends = axes.map((axis) => dim.add(axis.before, axis.input));
  // Enough steps to reach the end of the result, even where that lies past the last window.
  const trailing = axes.map((axis, i) => dim.max(dim.sub(dim.ceilDiv(ends[i], axis.stride), axis.output), 0));
  const steps = spatial.map((extent, i) => dim.add(extent, trailing[i]));
  const dilations = axes.map(({ stride, dilation }) => dilation / gcd(stride, dilation));
  const leading = axes.map(({ span, stride }) => Math.floor((Number(span) - 1) / stride));
  const padded = b.op(Pad, [x, sizes.vector([...leading, ...trailing]), plain.fill, range(rank, 2)]);

  const convolved = (phases: readonly Phases[]): Value => {
    const shape = [batch, attrs.group, ...phases.map(({ taps }) => taps.length), perGroup, ...steps];
    if (phases.some(({ far }) => far < 0)) return filled(b, plain.dtype, sizes.vector(shape), 0);
    const starts = phases.map(({ far }, i) => leading[i] - far);
    const stops = phases.map(({ near }) => -near || dim.MAX_EXTENT);
    const read = b.op(Slice, [padded, starts, stops, range(rank, 2)]);
    const kernel = phaseWeights(b, weights, phases, attrs.group);
    return sizes.reshape(plain.convolve(read, kernel, { group: attrs.group, dilations }), shape);
  };
  // Parts are joined with their filters innermost, as a convolution leaves them.
  const perm = [0, ...range(rank).flatMap((i) => [3 + rank + i, 2 + i]), 1, 2 + rank];
  const woven = (chosen: readonly Phases[]): Value => {
    if (chosen.length === rank) return b.op(Transpose, [convolved(chosen)], { perm });
    const parts = phasesOf(axes[chosen.length]).map((phases) => woven([...chosen, phases]));
    return parts.length === 1 ? parts[0] : b.op(Concat, parts, { axis: 2 + 2 * chosen.length });
  };

  const lengths = steps.map((count, i) => dim.mul(count, axes[i].stride));
  const whole = moveAxis(b, sizes.reshape(woven([]), [batch, ...lengths, dim.mul(perGroup, attrs.group)]), rank + 1, 1);
  return b.op(Slice, [whole, sizes.vector(axes.map((axis) => axis.before)), sizes.vector(ends), range(rank, 2)]);
}

/** The weights are laid out as input channels, filters of a group, then the kernel. */
export const ConvTranspose = defineOp({
  name: 'ConvTranspose',
  inputs: ['x', 'weights', 'bias?'],
  attrs: ATTRS,
  normalize([x, weights], attrs) {
    const kernel = weights.shape?.slice(2);
    if (!kernel) return {};
    const axes = transposedAxes(x.shape?.slice(2) ?? kernel.map(() => dim.fresh()), kernel, attrs);
    const steps = { strides: axes.map((axis) => axis.stride), dilations: axes.map((axis) => axis.dilation) };
    const pads = staticShape([...axes.map((axis) => axis.before), ...axes.map((axis) => dim.max(axis.after, 0))]);
    const extra = staticShape(axes.map((axis) => dim.max(dim.neg(axis.after), 0)));
    // The standard takes an `output_padding` only below the stride.
    const explicit = pads && extra?.every((amount, i) => amount < steps.strides[i]);
    return explicit ? { ...steps, pads, output_padding: extra, output_shape: undefined } : steps;
  },
  mapAxis: batchAxis,
  infer([x, weights, bias], attrs, context) {
    const rank = (x.shape ?? weights.shape)?.length;
    const input = x.shape ?? context.freshShape(rank);
    const kernel = weights.shape ?? context.freshShape(rank);
    if (!input || !kernel) return tensorType(x.dtype, undefined);
    if (input.length < 3 || attrs.group < 1) fail('ill-typed', 'ConvTranspose needs a spatial axis and a group');
    const spatial = transposedAxes(input.slice(2), kernel.slice(2), attrs).map((axis) => axis.input);
    const filters = dim.mul(kernel[1], attrs.group);
    context.agree(input[1], kernel[0], 'the channels of the input and of the weights');
    context.agree(dim.mod(kernel[0], attrs.group), 0, 'the channels left over by the groups and 0');
    if (bias?.shape) context.agree(dim.product(bias.shape), filters, 'the numbers of biases and of filters');
    for (const extent of spatial) context.requireAtMost(0, extent, 'the pads crop more than there is');
    return tensorType(x.dtype, [input[0], filters, ...spatial]);
  },
  evaluate([x, weights, bias], attrs, { dims }) {
    const [batch, filters] = dims();
    const [channels, width] = weights.dims;
    const taps = windowOffsets(transposedAxes(x.dims.slice(2), weights.dims.slice(2), attrs));
    const inputArea = product(x.dims.slice(2));
    const outputArea = product(dims().slice(2));
    const depth = channels / attrs.group;
    const input = x.numbers();
    const kernel = weights.numbers();
    const biases = bias?.numbers();
    const sums = new Float64Array(batch * filters * outputArea);
    for (let plane = 0; plane < batch * filters; plane++) {
      const filter = plane % filters;
      const out = sums.subarray(plane * outputArea, (plane + 1) * outputArea).fill(biases?.[filter] ?? 0);
      for (const channel of range(depth, Math.floor(filter / width) * depth)) {
        const base = (Math.floor(plane / filters) * channels + channel) * inputArea;
        for (const [tap, offsets] of taps.entries())
          spread(out, offsets, input, base, kernel[(channel * width + (filter % width)) * taps.length + tap]);
      }
    }
    return Tensor.of(x.dtype, dims(), sums);
  },
  decompose(b, [x, weights, bias], attrs) {
    if (!staticShape(weights.shape.slice(2))) return refuse('the size of the kernel is not fixed');
    const y = byPhases(b, x, weights, attrs, {
      dtype: x.dtype,
      convolve: (part, kernel, window) => b.op(Conv, [part, kernel], window),
    });
    return bias ? b.op(Add, [y, broadcastAlong(b, bias, 1, y)]) : y;
  },
});

export const Col2Im = defineOp({
  name: 'Col2Im',
  inputs: ['x', 'image_shape:int64', 'block_shape:int64'],
  attrs: { ...WINDOW_ATTRS, pads: attr.ints([]) },
  staticInputs: ['block_shape'],
  infer([x, imageShape, blockShape], attrs, context) {
    const [batch, rows, columns] = shapeOfRank(x, 3, "Col2Im's input", context);
    const rank = lengthOf(imageShape) ?? lengthOf(blockShape);
    const [image, block] = [imageShape, blockShape].map((type) => shapeFrom(type, context) ?? context.freshShape(rank));
    if (!image || !block) return tensorType(x.dtype, undefined);
    const blocks = dim.product(windowOutputs(windowAxes(image, block, attrs), context));
    context.agree(columns, blocks, 'the numbers of columns and of blocks');
    context.agree(dim.mod(rows, dim.product(block)), 0, 'the rows left over by the blocks and 0');
    return tensorType(x.dtype, [batch, dim.floorDiv(rows, dim.product(block)), ...image]);
  },
  evaluate([x, , block], attrs, { dims }) {
    const image = dims().slice(2);
    const taps = windowOffsets(windowAxes(image, [...block.numbers()], attrs));
    const input = x.numbers();
    const area = product(image);
    const sums = new Float64Array(product(dims()));
    for (let row = 0; row < x.dims[0] * x.dims[1]; row++)
      spread(sums.subarray(Math.floor(row / taps.length) * area), taps[row % taps.length], input, row * x.dims[2], 1);
    return Tensor.of(x.dtype, dims(), sums);
  },
  lower: ([x, image, block], attrs, context) =>
    lowerCol2Im(x, windowAxes(context.shapeFrom(image), context.entries(block), attrs), context),
});

// The geometry that convolutions and pools share. Data is laid out as batch, channels, then the spatial axes.
import { repeat } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { forEachIndex, stridesOf } from '../../base/indexing.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { InferContext } from '../../ir/op.ts';
import { type Shape, staticShape } from '../../ir/types.ts';

/** An empty list stands for the default on every axis, until the rank is known. */
export const WINDOW_ATTRS = { strides: attr.ints([]), dilations: attr.ints([]), pads: attr.padding([]) };
export type WindowAttrs = AttrsOf<typeof WINDOW_ATTRS>;

export interface WindowAxis {
  readonly input: Dim;
  readonly kernel: Dim;
  readonly stride: number;
  readonly dilation: number;
  readonly before: Dim;
  readonly after: Dim;
  /** The length of input that one window covers. */
  readonly span: Dim;
  readonly output: Dim;
}

export function perAxis(name: string, given: readonly number[], length: number, fallback: number): readonly number[] {
  if (given.length === 0) return repeat(fallback, length);
  if (given.length !== length) fail('ill-typed', `'${name}' needs ${length} entries, and has ${given.length}`);
  if (given.some((entry) => entry < fallback)) fail('ill-typed', `'${name}' holds an entry below ${fallback}`);
  return given;
}

export function windowAxes(spatial: Shape, kernel: Shape, attrs: WindowAttrs): WindowAxis[] {
  const rank = kernel.length;
  if (spatial.length !== rank)
    fail('ill-typed', `a window of ${rank} axes does not fit ${spatial.length} spatial axes`);
  const strides = perAxis('strides', attrs.strides, rank, 1);
  const dilations = perAxis('dilations', attrs.dilations, rank, 1);
  const pads = typeof attrs.pads === 'string' ? undefined : perAxis('pads', attrs.pads, 2 * rank, 0);
  return spatial.map((input, axis) => {
    const stride = strides[axis];
    const dilation = dilations[axis];
    const span = dim.add(dim.mul(dim.sub(kernel[axis], 1), dilation), 1);
    const common = { input, kernel: kernel[axis], stride, dilation, span };
    if (pads) {
      const before = pads[axis];
      const after = pads[axis + rank];
      return {
        ...common,
        before,
        after,
        output: dim.add(dim.floorDiv(dim.sub(dim.add(input, before + after), span), stride), 1),
      };
    }
    const output = dim.ceilDiv(input, stride);
    const total = dim.max(dim.sub(dim.add(dim.mul(dim.sub(output, 1), stride), span), input), 0);
    const halves = [dim.floorDiv(total, 2), dim.ceilDiv(total, 2)];
    const [before, after] = attrs.pads === 'same_upper' ? halves : halves.toReversed();
    return { ...common, before, after, output };
  });
}

/** The attributes spelled out for every axis, with "same" padding as numbers where the sizes allow. */
export function normalizeWindow(
  spatial: Shape | undefined,
  kernel: Shape | undefined,
  attrs: WindowAttrs,
): Partial<WindowAttrs> {
  if (!kernel) return {};
  const axes = windowAxes(spatial ?? kernel.map(() => dim.fresh()), kernel, attrs);
  return {
    strides: axes.map((axis) => axis.stride),
    dilations: axes.map((axis) => axis.dilation),
    pads: staticShape([...axes.map((axis) => axis.before), ...axes.map((axis) => axis.after)]) ?? attrs.pads,
  };
}

export function windowOutputs(axes: readonly WindowAxis[], context: InferContext): Dim[] {
  for (const { output } of axes) context.requireAtMost(0, output, 'the window is larger than the padded input');
  return axes.map((axis) => axis.output);
}

/** For known sizes: the spatial offset that each tap reads at each output position, or -1 in the padding. Tap-major. */
export function windowOffsets(axes: readonly WindowAxis[]): Int32Array[] {
  const sizes = (part: keyof WindowAxis) => axes.map((axis) => Number(axis[part]));
  const inputs = sizes('input');
  const outputs = sizes('output');
  const before = sizes('before');
  const strides = stridesOf(inputs);
  const taps: Int32Array[] = [];
  forEachIndex(sizes('kernel'), (tap) => {
    const offsets = new Int32Array(outputs.reduce((a, b) => a * b, 1));
    forEachIndex(outputs, (index, position) => {
      let offset = 0;
      for (let i = 0; i < axes.length && offset >= 0; i++) {
        const at = index[i] * axes[i].stride + tap[i] * axes[i].dilation - before[i];
        offset = at >= 0 && at < inputs[i] ? offset + at * strides[i] : -1;
      }
      offsets[position] = offset;
    });
    taps.push(offsets);
  });
  return taps;
}

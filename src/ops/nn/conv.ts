import { product } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { batchAxis } from '../build/axes.ts';
import { lowerConv } from './lower/products.ts';
import { normalizeWindow, WINDOW_ATTRS, windowAxes, windowOffsets, windowOutputs } from './window.ts';

/** The kernel's size is that of the weights, so there is no `kernel_shape`. */
export const Conv = defineOp({
  name: 'Conv',
  inputs: ['x', 'weights', 'bias?'],
  attrs: { ...WINDOW_ATTRS, group: attr.int(1) },
  normalize: ([x, weights], attrs) => normalizeWindow(x.shape?.slice(2), weights.shape?.slice(2), attrs),
  mapAxis: batchAxis,
  infer([x, weights, bias], attrs, context) {
    const rank = (x.shape ?? weights.shape)?.length;
    const input = x.shape ?? context.freshShape(rank);
    const kernel = weights.shape ?? context.freshShape(rank);
    if (!input || !kernel) return tensorType(x.dtype, undefined);
    if (input.length < 3 || attrs.group < 1) fail('ill-typed', 'Conv needs a spatial axis and at least one group');
    context.agree(input[1], dim.mul(kernel[1], attrs.group), 'the channels of the input and of the weights');
    context.agree(dim.mod(kernel[0], attrs.group), 0, 'the filters left over by the groups and 0');
    if (bias?.shape) context.agree(dim.product(bias.shape), kernel[0], 'the numbers of biases and of filters');
    return tensorType(x.dtype, [
      input[0],
      kernel[0],
      ...windowOutputs(windowAxes(input.slice(2), kernel.slice(2), attrs), context),
    ]);
  },
  evaluate([x, weights, bias], attrs, { dims }) {
    const [batch, channels] = x.dims;
    const [filters, depth] = weights.dims;
    const taps = windowOffsets(windowAxes(x.dims.slice(2), weights.dims.slice(2), attrs));
    const inputArea = product(x.dims.slice(2));
    const outputArea = product(dims().slice(2));
    const input = x.numbers();
    const kernel = weights.numbers();
    const biases = bias?.numbers();
    const sums = new Float64Array(batch * filters * outputArea);
    for (let plane = 0; plane < batch * filters; plane++) {
      const filter = plane % filters;
      const firstChannel =
        Math.floor(plane / filters) * channels + Math.floor((filter * attrs.group) / filters) * depth;
      const out = sums.subarray(plane * outputArea, (plane + 1) * outputArea).fill(biases?.[filter] ?? 0);
      for (let channel = 0; channel < depth; channel++) {
        for (let tap = 0; tap < taps.length; tap++) {
          const weight = kernel[(filter * depth + channel) * taps.length + tap];
          addScaled(out, input, (firstChannel + channel) * inputArea, taps[tap], weight);
        }
      }
    }
    return Tensor.of(x.dtype, dims(), sums);
  },
  lower: (operands, attrs, context) => lowerConv(operands, attrs, context),
});

function addScaled(
  out: Float64Array,
  input: ArrayLike<number>,
  base: number,
  offsets: Int32Array,
  weight: number,
): void {
  for (let i = 0; i < out.length; i++) if (offsets[i] >= 0) out[i] += weight * input[base + offsets[i]];
}

// Bilinear and antialiased, as Pillow and torchvision do it. The interpreter's Resize would take a gigabyte for a photo.
import { range, sum } from '../../base/arrays.ts';
import { aroundAxis } from '../../base/indexing.ts';
import { Tensor } from '../../base/tensor.ts';

/** The positions among `count` that make up one of `size`, from the first on, and their weights. */
function tapsOf(position: number, size: number, count: number): { first: number; weights: number[] } {
  const center = ((position + 0.5) * count) / size - 0.5;
  const radius = Math.max(count / size, 1);
  const first = Math.max(Math.ceil(center - radius), 0);
  const last = Math.min(Math.floor(center + radius), count - 1);
  const weights = range(last - first + 1, first).map((at) => 1 - Math.abs(at - center) / radius);
  const total = sum(weights);
  return { first, weights: weights.map((weight) => weight / total) };
}

/** Makes `size` positions of the `count` in the middle. */
function resizedAlong(pixels: Tensor, axis: number, size: number, count: number): Tensor {
  const [outer, length, inner] = aroundAxis(pixels.dims, axis);
  const levels = pixels.numbers();
  const data = new Float32Array(outer * size * inner);
  const start = (length - count) >> 1;
  for (let position = 0; position < size; position++) {
    const { first, weights } = tapsOf(position, size, count);
    for (let row = 0; row < outer; row++) {
      const to = (row * size + position) * inner;
      for (let tap = 0; tap < weights.length; tap++) {
        const from = (row * length + start + first + tap) * inner;
        for (let i = 0; i < inner; i++) data[to + i] += weights[tap] * levels[from + i];
      }
    }
  }
  return new Tensor('float32', pixels.dims.with(axis, size), data);
}

/** To a height and a width. With `crop` it takes the largest part in the middle that has those proportions. */
export function resized(pixels: Tensor, size: readonly number[], crop: boolean): Tensor {
  const scale = Math.min(...size.map((length, axis) => pixels.dims[axis] / length));
  const countAlong = (axis: number) => (crop ? Math.max(Math.round(size[axis] * scale), 1) : pixels.dims[axis]);
  return size.reduce((made, length, axis) => resizedAlong(made, axis, length, countAlong(axis)), pixels);
}

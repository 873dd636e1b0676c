// Seeded weights of 16 bits or fewer, in the graph's text form.
import { Tensor } from '../../src/base/tensor.ts';
import { randomSource } from '../support/graphs.ts';

export const random = randomSource(16);
export const constant = (dtype, dims, draw) => `${dtype}[${dims}]{${[...Tensor.generate(dtype, dims, draw).values()]}}`;
export const levels = (dtype, ...dims) => constant(dtype, dims, () => Math.floor(256 * random()));
export const scales = (dtype, ...dims) => constant(dtype, dims, () => (0.5 + random()) / 512);
/** Some are subnormal in float16. */
export const halves = (dtype, ...dims) => constant(dtype, dims, () => (2 * random() - 1) ** 7);

export const dequantized = (dtype, dims, scaleDims, attrs = '', zero = levels(dtype, ...scaleDims)) =>
  `%w = DequantizeLinear(${levels(dtype, ...dims)}, ${scales('float32', ...scaleDims)}, ${zero}${attrs})`;
export const nBits = (bits, N, K, block, { level = 4, zeros = false, dtype = 'float32' } = {}) => {
  const blocks = Math.ceil(K / block);
  const points = zeros ? `, ${levels('uint8', N, Math.ceil((blocks * bits) / 8))}` : '';
  const weights = `${levels('uint8', N, blocks, (block * bits) / 8)}, ${scales(dtype, N, blocks)}${points}`;
  return `com.microsoft.MatMulNBits(%x, ${weights}, K=${K}, N=${N}, bits=${bits}, block_size=${block}, accuracy_level=${level})`;
};

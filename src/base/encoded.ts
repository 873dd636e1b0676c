// Weights that stand for float32, and are held in fewer bits.
import { type Quantization, realNumbers } from './quantization.ts';
import { Tensor } from './tensor.ts';

export interface Encoded {
  /** float16 or bfloat16, or integers of 8 bits or fewer. */
  readonly levels: Tensor;
  /** Of the integers. Its scales are float32. */
  readonly quantization?: Quantization<Tensor>;
}

export const inNumbers = (how: Quantization<Tensor>): Quantization<ArrayLike<number>> => ({
  ...how,
  scales: how.scales.numbers(),
  zeros: how.zeros.numbers(),
});

/** `first` is the start of the levels, or all of them. */
const decode = ({ levels, quantization }: Encoded, first = levels): Float32Array =>
  quantization ? realNumbers(first, inNumbers(quantization), levels.dims) : Float32Array.from(first.numbers());

/** The weights in float32. They take memory only once they are read. */
export const decoded = (encoded: Encoded): Tensor => new Tensor('float32', encoded.levels.dims, () => decode(encoded));

/** At most `count` of them, for much less than all would cost. */
export function firstWeights(encoded: Encoded, count: number): Tensor {
  const first = encoded.levels.excerpt(0, Math.min(count, encoded.levels.size));
  return new Tensor('float32', first.dims, decode(encoded, first));
}

// Weights that stand for float32, and are held in fewer bits.
import { aroundAxis } from './indexing.ts';
import { Tensor } from './tensor.ts';

/** A weight is `(level - zero) * scale`, or just its level where that is a float. */
export interface Encoded {
  /** float16, bfloat16, or integers of 8 bits or fewer. */
  readonly levels: Tensor;
  readonly scaling?: Scaling;
}

export interface Scaling {
  /** float32: a single one, one for each position on `axis`, or one for each block of every line along it. */
  readonly scales: Tensor;
  /** One for all, or as many as there are scales. */
  readonly zeros: number | Tensor;
  readonly axis: number;
  /** How many neighbours on `axis` share a scale. At 0, all of one position do. */
  readonly block: number;
}

function decode({ levels, scaling }: Encoded): Float32Array {
  const weights = Float32Array.from(levels.numbers());
  if (!scaling) return weights;
  const { axis, block } = scaling;
  const scales = scaling.scales.numbers();
  const zeros = typeof scaling.zeros === 'number' ? [scaling.zeros] : scaling.zeros.numbers();
  const [outer, length, inner] = aroundAxis(levels.dims, axis);
  const blocks = Math.ceil(length / block);
  for (let line = 0, at = 0; line < outer; line++)
    for (let position = 0; position < length; position++)
      for (let i = 0; i < inner; i++, at++) {
        const which = block ? (line * blocks + Math.floor(position / block)) * inner + i : position;
        weights[at] = (weights[at] - zeros[which % zeros.length]) * scales[which % scales.length];
      }
  return weights;
}

/** The weights in float32. They take memory only once they are read. */
export const decoded = (encoded: Encoded): Tensor => new Tensor('float32', encoded.levels.dims, () => decode(encoded));

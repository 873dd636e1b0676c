// Changes the rate of sound, a chunk at a time, with a Kaiser-windowed sinc. Its results are not shifted in time.
import { gcd } from '../../base/arrays.ts';

/** On each side. With `BETA`, this gives about 75 dB of rejection, and passes 89% of the lower rate's band. */
const ZERO_CROSSINGS = 32;
const BETA = 7.5;
const CUTOFF = 0.96;

/** The modified Bessel function of order 0, from the square of its argument. */
function bessel(squared: number): number {
  let total = 1;
  for (let k = 1, term = 1; term > 1e-9 * total; k++) {
    term *= squared / (4 * k * k);
    total += term;
  }
  return total;
}

/** A row of `2 * reach` taps for each fraction of a sample. */
function filterBank(phases: number, reach: number, band: number): Float32Array {
  const peak = bessel(BETA ** 2);
  return new Float32Array(phases * 2 * reach).map((_, at) => {
    const distance = (at % (2 * reach)) - reach + 1 - Math.floor(at / (2 * reach)) / phases;
    const sinc = distance === 0 ? band : Math.sin(Math.PI * band * distance) / (Math.PI * distance);
    return (sinc * bessel(BETA ** 2 * (1 - (distance / reach) ** 2))) / peak;
  });
}

export interface Resampler {
  /** How many later samples of the input a result waits for. */
  readonly reach: number;
  /** Takes the first `count` of the input, writes from `at` on, and gives the position after that. It allocates nothing. */
  resample(input: Float32Array, count: number, output: Float32Array, at: number): number;
}

const copier: Resampler = {
  reach: 0,
  resample(input, count, output, at) {
    for (let i = 0; i < count; i++) output[at + i] = input[i];
    return at + count;
  },
};

/** For chunks of up to `longest` samples. */
export function resampler(from: number, to: number, longest: number): Resampler {
  if (from === to) return copier;
  const phases = to / gcd(from, to);
  const stride = from / gcd(from, to);
  const band = CUTOFF * Math.min(1, to / from);
  const reach = Math.ceil(ZERO_CROSSINGS / band);
  const taps = 2 * reach;
  const bank = filterBank(phases, reach, band);
  const history = new Float32Array(taps + longest);
  // Silence precedes the start.
  let held = reach - 1;
  let phase = 0;
  return {
    reach,
    resample(input, count, output, at) {
      held = copier.resample(input, count, history, held);
      let first = 0;
      while (first + taps <= held) {
        const row = phase * taps;
        // Two sums, so that neither addition waits for the other.
        let even = 0;
        let odd = 0;
        for (let i = 0; i < taps; i += 2) {
          even += history[first + i] * bank[row + i];
          odd += history[first + i + 1] * bank[row + i + 1];
        }
        output[at++] = even + odd;
        first += Math.floor((phase + stride) / phases);
        phase = (phase + stride) % phases;
      }
      history.copyWithin(0, first, held);
      held -= first;
      return at;
    },
  };
}

const CHUNK = 4096;

/** A whole sound at another rate. Silence follows its end, up to `length`. */
export function resampled(
  sound: Float32Array,
  from: number,
  to: number,
  length = Math.ceil((sound.length * to) / from),
): Float32Array {
  const { resample } = resampler(from, to, CHUNK);
  const output = new Float32Array(length);
  const chunk = new Float32Array(CHUNK);
  for (let start = 0, done = 0; done < length; start += CHUNK) {
    chunk.fill(0).set(sound.subarray(start, start + CHUNK));
    done = resample(chunk, CHUNK, output, done);
  }
  return output;
}

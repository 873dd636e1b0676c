// The discrete Fourier transform of any length in O(n log n), in double precision.

export interface Signal {
  readonly re: Float64Array;
  readonly im: Float64Array;
}

/** Transforms in place. */
type Transform = (signal: Signal) => void;

export const silence = (length: number): Signal => ({ re: new Float64Array(length), im: new Float64Array(length) });

/** Points of the unit circle, each given in turns. */
function phasors(length: number, turnsAt: (i: number) => number): Signal {
  const part = (wave: (angle: number) => number) =>
    Float64Array.from({ length }, (_, i) => wave(2 * Math.PI * turnsAt(i)));
  return { re: part(Math.cos), im: part(Math.sin) };
}

function multiply(target: Signal, a: Signal, b: Signal, length: number): void {
  for (let i = 0; i < length; i++) {
    const re = a.re[i] * b.re[i] - a.im[i] * b.im[i];
    target.im[i] = a.re[i] * b.im[i] + a.im[i] * b.re[i];
    target.re[i] = re;
  }
}

/** Swapping the parts of a signal turns a transform into its inverse, unscaled. */
export const swapped = ({ re, im }: Signal): Signal => ({ re: im, im: re });

function radix2(n: number): Transform {
  const twiddles = phasors(n >> 1, (i) => -i / n);
  const reversed = new Int32Array(n);
  for (let i = 1; i < n; i++) reversed[i] = (reversed[i >> 1] >> 1) + (i & 1) * (n >> 1);
  return ({ re, im }) => {
    for (const [i, j] of reversed.entries()) if (i < j) [re[i], re[j], im[i], im[j]] = [re[j], re[i], im[j], im[i]];
    for (let half = 1; half < n; half *= 2) {
      for (let start = 0; start < n; start += 2 * half) {
        for (let i = start, j = start + half, t = 0; i < start + half; i++, j++, t += n / (2 * half)) {
          const x = re[j] * twiddles.re[t] - im[j] * twiddles.im[t];
          const y = re[j] * twiddles.im[t] + im[j] * twiddles.re[t];
          re[j] = re[i] - x;
          im[j] = im[i] - y;
          re[i] += x;
          im[i] += y;
        }
      }
    }
  };
}

/** Bluestein's algorithm: a convolution with a chirp, done at a length that is a power of two. */
function bluestein(n: number): Transform {
  const length = 2 ** Math.ceil(Math.log2(2 * n - 1));
  const transform = radix2(length);
  const kernel = silence(length);
  const work = silence(length);
  const chirp = phasors(n, (i) => -((i * i) % (2 * n)) / (2 * n));
  for (let i = 0; i < n; i++) {
    for (const at of [i, (length - i) % length]) {
      kernel.re[at] = chirp.re[i] / length;
      kernel.im[at] = -chirp.im[i] / length;
    }
  }
  transform(kernel);
  return (signal) => {
    work.re.fill(0);
    work.im.fill(0);
    multiply(work, signal, chirp, n);
    transform(work);
    multiply(work, work, kernel, length);
    transform(swapped(work));
    multiply(signal, work, chirp, n);
  };
}

export const planFourier = (length: number): Transform => (length & (length - 1) ? bluestein : radix2)(length);

// The windows of a short-time Fourier transform and its inverse.
import { range, sum } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { suggestNames } from '../../base/text.ts';

const raisedCosine = (mean: number, phase: number): number => mean - (1 - mean) * Math.cos(2 * Math.PI * phase);
const sine = (n: number, size: number): number => Math.sin((Math.PI * (n + 0.5)) / size);

/** The cosine windows are periodic, as PyTorch's, TensorFlow's and librosa's are. */
const WINDOWS = {
  'sqrt-hann': (n, size) => Math.sqrt(raisedCosine(0.5, n / size)),
  hann: (n, size) => raisedCosine(0.5, n / size),
  'sqrt-hamming': (n, size) => Math.sqrt(raisedCosine(0.54, n / size)),
  hamming: (n, size) => raisedCosine(0.54, n / size),
  sine,
  vorbis: (n, size) => Math.sin((Math.PI / 2) * sine(n, size) ** 2),
  rectangular: () => 1,
} satisfies Record<string, (n: number, size: number) => number>;

type WindowName = keyof typeof WINDOWS;

export interface Stft {
  readonly size: number;
  readonly hop: number;
  /** By default `sqrt-hann`. */
  readonly window?: WindowName;
}

/** Below this, dividing by the windows' sum would only amplify rounding. */
const LEAST_OVERLAP = 1e-6;
const MAX_SIZE = 2 ** 16;

/** The second is scaled so that the frames of an unchanged spectrum add up to the signal. */
export function windowsOf({ size, hop, window = 'sqrt-hann' }: Stft): { analysis: number[]; synthesis: number[] } {
  if (!Number.isInteger(size) || size < 2 || size > MAX_SIZE)
    fail('usage', `a transform takes from 2 to ${MAX_SIZE} samples, and not ${size}`);
  if (!Number.isInteger(hop) || hop < 1 || hop > size)
    fail('usage', `the frames must advance by 1 to ${size}, and advance by ${hop}`);
  if (!Object.hasOwn(WINDOWS, window))
    fail('usage', `there is no window '${window}'`, { hint: suggestNames(window, Object.keys(WINDOWS)) });
  const analysis = range(size).map((n) => WINDOWS[window](n, size));
  const overlaps = range(hop).map((n) =>
    sum(range(Math.ceil((size - n) / hop)).map((i) => analysis[n + i * hop] ** 2)),
  );
  if (overlaps.some((overlap) => overlap < LEAST_OVERLAP))
    fail('usage', `the window '${window}' loses samples at a hop of ${hop}`, { hint: 'Give a smaller hop.' });
  return { analysis, synthesis: analysis.map((weight, n) => weight / overlaps[n % hop]) };
}

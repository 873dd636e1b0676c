// What a check is held to.
import type { Tensor } from '../../base/tensor.ts';
import type { Port } from '../../ir/model.ts';
import { type Gap, gapBetween, type Tolerance } from './compare.ts';

/**
 * `rounding` is outside the tolerance, but no further than rounding moves this output. `random` has the right shape,
 * and values that the model draws at random.
 */
export type Verdict = 'same' | 'random' | 'rounding' | 'different';

export interface Judgement extends Gap {
  readonly verdict: Verdict;
}

/** The results of one run, against which others are judged. */
export interface Reference {
  readonly outputs: readonly Port[];
  readonly results: readonly Tensor[];
  isRandom(output: number): boolean;
  judge(output: number, actual: Tensor): Judgement;
}

/** Results that cannot be made again, so that only the tolerance excuses a difference. */
export const recording = (outputs: readonly Port[], results: readonly Tensor[], tolerance: Tolerance): Reference => ({
  outputs,
  results,
  isRandom: () => false,
  judge(output, actual) {
    const gap = gapBetween(results[output], actual, tolerance);
    return { verdict: gap.mismatches === 0 ? 'same' : 'different', ...gap };
  },
});

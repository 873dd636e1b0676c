import { fail } from './errors.ts';

/** The resampler's table grows with the rates, and a sound with their ratio. */
const LEAST = 1000;
const MOST = 768_000;

export const checkedRate = (rate: number): number =>
  Number.isInteger(rate) && rate >= LEAST && rate <= MOST
    ? rate
    : fail('usage', `a sample rate must be from ${LEAST} to ${MOST} Hz, and is ${rate}`);

import type { Model } from '../ir/model.ts';

/** What the user promises of the inputs, and no graph can show. */
export interface Assumptions {
  /** Masks have no gaps. */
  readonly assumeRightPadded?: boolean;
  /** The names of sizes that the user gave: axes of one name are equal. */
  readonly givenSizeNames?: readonly string[];
}

/** A loaded model carries them, and each step from model to model hands them on. */
export type AssumingModel = Model & Assumptions;

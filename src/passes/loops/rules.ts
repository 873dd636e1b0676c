import type { Rule } from '../../rewrite/rule.ts';
import { assertInsteadOfBranch } from '../assertions.ts';
import { collectListWrites } from './collecting.ts';
import { countingRules } from './counting.ts';
import { hoistInvariants } from './invariants.ts';
import { listViewRules } from './list-views.ts';
import { narrowCollected } from './narrowing.ts';
import { cancelReversals, reverseScan } from './reversal.ts';
import { collectRowWrites } from './row-writes.ts';
import { dropShortcut } from './shortcuts.ts';
import { staticListRules } from './static-lists.ts';
import { tidyingRules } from './tidy.ts';
import { whileToScan } from './to-scan.ts';
import { dropIdleLoop, inlineOneStepWhile } from './unroll.ts';

/** The clean-up that leaves each loop in the form that it has. */
export const regionRules: readonly Rule[] = [
  assertInsteadOfBranch,
  ...tidyingRules,
  ...listViewRules,
  ...staticListRules,
  dropIdleLoop,
  hoistInvariants,
];

/** The clean-up, and the rules that raise a counted While to a Scan. */
export const loopRules: readonly Rule[] = [
  ...regionRules,
  ...countingRules,
  dropShortcut,
  collectListWrites,
  whileToScan,
  collectRowWrites,
  narrowCollected,
  inlineOneStepWhile,
  reverseScan,
  cancelReversals,
];

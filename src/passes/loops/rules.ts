import type { Rule } from '../../rewrite/rule.ts';
import { assertInsteadOfBranch } from '../simplify/assertions.ts';
import { countingRules } from './counted/counting.ts';
import { countUntilFinished } from './counted/finished.ts';
import { narrowCollected } from './counted/narrowing.ts';
import { cancelReversals, reverseScan } from './counted/reversal.ts';
import { dropShortcut } from './counted/shortcuts.ts';
import { whileToScan } from './counted/to-scan.ts';
import { hoistInvariants } from './hoist/invariants.ts';
import { dropIdleLoop, inlineOneStepWhile } from './legalize/unroll.ts';
import { collectListWrites } from './lists/collecting.ts';
import { collectRowWrites, joinRowWrites } from './lists/row-writes.ts';
import { staticListRules } from './lists/static.ts';
import { listViewRules } from './lists/views.ts';
import { tidyingRules } from './tidy.ts';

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
  countUntilFinished,
  dropShortcut,
  collectListWrites,
  whileToScan,
  collectRowWrites,
  joinRowWrites,
  narrowCollected,
  inlineOneStepWhile,
  reverseScan,
  cancelReversals,
];

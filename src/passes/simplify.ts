import { canonicalize, untilStable } from '../rewrite/canonicalize.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import type { Rule } from '../rewrite/rule.ts';
import { algebraRules } from './algebra.ts';
import { mergeDuplicates } from './duplicates.ts';
import { foldingRules } from './fold.ts';
import { transposeRules, transposeToReshape } from './layout/transposes.ts';
import { loopRules } from './loops/index.ts';
import { noOpRules } from './structure/no-ops.ts';
import { reshapeRules } from './structure/reshapes.ts';
import { rebuildSizes } from './structure/sizes.ts';
import { sliceRules, slicesToSplit } from './structure/slices.ts';

export const structureRules: readonly Rule[] = [...noOpRules, ...reshapeRules, ...sliceRules];

const rules = [...foldingRules(), ...structureRules, ...algebraRules, ...transposeRules, ...loopRules];

/** The clean-up that suits every target. */
export const simplify: Pass = untilStable([
  canonicalize(rules),
  mergeDuplicates,
  rebuildSizes,
  canonicalize([transposeToReshape]),
  slicesToSplit,
]);

import { canonicalize, untilStable, withLate } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import type { Rule } from '../../rewrite/rule.ts';
import type { Assumptions } from '../assumptions.ts';
import { chooseLayouts } from '../layout/components.ts';
import { chooseStateLayout } from '../layout/scans.ts';
import { transposeRules, transposeToReshape } from '../layout/transposes.ts';
import { loopRules, rollUp } from '../loops/index.ts';
import { erfcInGelu } from '../patterns/activations.ts';
import { affineRules } from '../patterns/affine.ts';
import { windowRules } from '../patterns/windows.ts';
import { raiseRecurrences } from '../recurrent/index.ts';
import { algebraRules } from './algebra.ts';
import { mergeDuplicates } from './duplicates.ts';
import { foldingRules } from './fold.ts';
import { noOpRules } from './no-ops.ts';
import { reshapeRules } from './reshapes.ts';
import { rebuildSizes } from './sizes.ts';
import { sliceRules, slicesToSplit } from './slices.ts';
import { hideWrappingSizes } from './wrapping.ts';

export const structureRules: readonly Rule[] = [...noOpRules, ...reshapeRules, ...sliceRules];

const rules = [
  ...foldingRules(),
  ...structureRules,
  ...algebraRules,
  erfcInGelu,
  ...transposeRules,
  ...affineRules,
  ...windowRules,
];

/** The clean-up, with those of the rules for loops that are given. */
export const tidyWith = (forLoops: readonly Rule[]): Pass =>
  withLate(untilStable([canonicalize([...rules, ...forLoops]), mergeDuplicates, rebuildSizes, chooseLayouts]), [
    canonicalize([chooseStateLayout, transposeToReshape]),
    slicesToSplit,
  ]);

/** `simplify`, short of recognising recurrences. */
export const tidy: Pass = tidyWith(loopRules);

/** `simplify`, with what the user has promised of a model. A `Model` serves as the options. */
export const simplifyWith =
  (options: Assumptions): Pass =>
  (graph, rewriter) =>
    rewriter.run(graph, [hideWrappingSizes, tidy, rollUp(tidy), raiseRecurrences(tidy, options)]);

/** The clean-up that suits every target. */
export const simplify: Pass = simplifyWith({});

import { canonicalize } from '../rewrite/canonicalize.ts';
import type { Pass } from '../rewrite/rewriter.ts';
import { foldingRules } from './fold.ts';
import { loopRules } from './loops/index.ts';

/** The clean-up that suits every target. */
export const simplify: Pass = canonicalize([...foldingRules(), ...loopRules]);

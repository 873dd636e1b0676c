import type { AnyOp } from '../../ir/op.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { transposeRules } from '../layout/transposes.ts';
import { algebraRules } from '../simplify/algebra.ts';
import { activationPatterns } from './activations.ts';
import { normalizationPatterns } from './normalizations.ts';
import { productPatterns } from './products.ts';
import { stackByReshape } from './stacks.ts';

const PATTERNS = [...normalizationPatterns, ...activationPatterns, ...productPatterns, stackByReshape];

/** Writes a simplified graph in fewer, larger operators, of those that the target `has`. */
export const composeOperators = (has: (op: AnyOp) => boolean): Pass =>
  canonicalize([...PATTERNS.filter(({ makes }) => has(makes)), ...algebraRules, ...transposeRules]);

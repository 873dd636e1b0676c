import type { AnyOp } from '../../ir/op.ts';
import { canonicalize } from '../../rewrite/canonicalize.ts';
import type { Pass } from '../../rewrite/rewriter.ts';
import { transposeRules } from '../layout/transposes.ts';
import { algebraRules } from '../simplify/algebra.ts';
import { activationFusions } from './activations.ts';
import { normalizationFusions } from './normalizations.ts';
import { productFusions } from './products.ts';
import { stackByReshape } from './stacks.ts';

const FUSIONS = [...normalizationFusions, ...activationFusions, ...productFusions, stackByReshape];

/** Writes a simplified graph in fewer, larger operators, of those that the target `has`. */
export const fuse = (has: (op: AnyOp) => boolean): Pass =>
  canonicalize([...FUSIONS.filter(({ makes }) => has(makes)), ...algebraRules, ...transposeRules]);

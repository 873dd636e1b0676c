import { isError } from '../base/errors.ts';
import {
  type Atom,
  add,
  atomsOf,
  type Dim,
  fromTerms,
  intervalOf,
  pushProduct,
  splitOn,
  sub,
  termsOf,
} from './polynomial.ts';

/** `true` is proved, `false` is disproved, and `undefined` is unknown. */
export type Verdict = boolean | undefined;

/** Bounds the search, which is exponential in the number of calls. Running out only makes an answer unknown. */
const STEP_BUDGET = 60;

/** Replaces one atom at a time by the bound that makes the sum least, until intervals settle the question. */
function isNonNegative(dim: Dim, budget: { steps: number }): boolean {
  const [min, max] = intervalOf(dim);
  if (min >= 0) return true;
  if (max < 0 || budget.steps-- <= 0) return false;
  // Calls and counters go first, since their bounds bring in the plain symbols that may cancel.
  const urgency = (atom: Atom) => (atom.kind !== 'symbol' ? 0 : atom.max ? 1 : 2);
  return atomsOf(dim)
    .sort((a, b) => urgency(a) - urgency(b))
    .slice(0, STEP_BUDGET)
    .some((atom) => holdsAtBound(dim, atom, (bound) => isNonNegative(bound, budget)));
}

function holdsAtBound(dim: Dim, atom: Atom, holds: (dim: Dim) => boolean): boolean {
  const split = splitOn(dim, atom);
  if (!split) return false;
  const { slope, rest } = split;
  const holdsAt = (value: Dim) => holds(fromTerms(pushProduct(rest.slice(), slope, value)));
  const rising = intervalOf(slope)[0] >= 0;
  const falling = intervalOf(slope)[1] <= 0;
  switch (atom.kind) {
    case 'symbol':
      if (falling && atom.max) return holdsAt(atom.max);
      return rising && typeof slope !== 'number' && Number.isFinite(atom.interval[0]) && holdsAt(atom.interval[0]);
    case 'min':
      return falling ? atom.operands.some(holdsAt) : atom.operands.every(holdsAt);
    case 'max':
      return rising ? atom.operands.some(holdsAt) : atom.operands.every(holdsAt);
    case 'broadcast':
      return atom.operands.every(holdsAt);
    case 'floorDiv': {
      const [dividend, divisor] = atom.operands;
      if (intervalOf(divisor)[0] < 0 || !(rising || falling)) return false;
      // For an integer n and a positive d, n >= 0 exactly when d * n + d - 1 >= 0.
      const slack = sub(divisor, 1);
      const moving = pushProduct([...termsOf(slack)], slope, rising ? sub(dividend, slack) : dividend);
      return holds(fromTerms(pushProduct(moving, fromTerms(rest), divisor)));
    }
  }
}

/** Clearing divisors multiplies the coefficients. A search that outgrows them has only failed to prove. */
function search(slack: Dim): boolean {
  try {
    return isNonNegative(slack, { steps: STEP_BUDGET });
  } catch (error) {
    if (isError(error, 'limit')) return false;
    throw error;
  }
}

export function provedAtMost(a: Dim, b: Dim): boolean {
  if (intervalOf(a)[1] <= intervalOf(b)[0]) return true;
  if (intervalOf(a)[0] > intervalOf(b)[1]) return false;
  const slack = sub(b, a);
  if (typeof slack === 'number') return slack >= 0;
  slack.isNonNegative ??= search(slack);
  return slack.isNonNegative;
}

export const provedLess = (a: Dim, b: Dim): boolean => provedAtMost(add(a, 1), b);

export const atMost = (a: Dim, b: Dim): Verdict => (provedAtMost(a, b) ? true : provedLess(b, a) ? false : undefined);

export const less = (a: Dim, b: Dim): Verdict => atMost(add(a, 1), b);

export function equal(a: Dim, b: Dim): Verdict {
  if (a === b) return true;
  if (provedLess(a, b) || provedLess(b, a)) return false;
  return provedAtMost(a, b) && provedAtMost(b, a) ? true : undefined;
}

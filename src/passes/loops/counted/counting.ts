// Finds the count in a While: counters become the iteration, and tests of it become the limit.
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { isUsed, type Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { numberIn } from '../../../ir/types.ts';
import { asIndex } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { forwarding, type Rule } from '../../../rewrite/rule.ts';
import { sameValue } from '../../facts.ts';
import { dependents, dimIn } from '../../match.ts';
import {
  allOf,
  conjuncts,
  isCounted,
  outside,
  paramsOf,
  rebuild,
  type StateSlot,
  varyingIn,
  type WhileLoop,
  whileRule,
} from '../loop.ts';
import { type Comparison, orderIn } from './comparisons.ts';

const isCounter = ({ type }: Value): boolean =>
  type.kind === 'tensor' &&
  (type.dtype === 'int32' || type.dtype === 'int64') &&
  type.shape?.every((extent) => extent === 1) === true;

/** What each step adds to a counter. */
function strideOf({ param, result }: StateSlot): number | undefined {
  const node = result.producer;
  if (!node || !isCounter(param) || !isCounter(result)) return undefined;
  const [x, y] = node.operands;
  const adds = node.op === ops.Add;
  const amount = x === param && (adds || node.op === ops.Sub) ? dimIn(y) : y === param && adds ? dimIn(x) : undefined;
  return typeof amount === 'number' ? (adds ? amount : -amount) : undefined;
}

const countersToIteration = whileRule('counters-to-iteration', (loop, b) => {
  const counters = loop.state.flatMap((slot) => {
    const stride = strideOf(slot);
    return stride === undefined ? [] : [{ ...slot, stride }];
  });
  if (counters.length === 0) return undefined;
  return rebuild(b, loop, (inner, known) => {
    const iteration = inner.region.params[0];
    for (const { operand, param, stride } of counters) {
      const count = ops.castTo(inner, iteration, param.dtype);
      const offset = stride === 1 ? count : inner.op(ops.Mul, [count, stride]);
      known.set(param, dimIn(operand) === 0 && operand.rank === 0 ? offset : inner.op(ops.Add, [offset, operand]));
    }
  });
});

const KEEPS_SLOPE: ReadonlySet<AnyOp> = new Set<AnyOp>([ops.Cast, ops.Reshape, ops.Squeeze, ops.Unsqueeze]);
const MAX_DEPTH = 8;

/** Tells how much an integer of the body grows at each step, where `outside` can compute it for any step. */
export function slopesIn(loop: WhileLoop): (value: Value) => number | undefined {
  const varying = varyingIn(loop);
  const stateful = dependents(loop.body, paramsOf(loop.state));
  const slopeOf = (value: Value, depth: number): number | undefined => {
    if (!isCounter(value) || stateful.has(value) || depth > MAX_DEPTH) return undefined;
    if (!varying.has(value)) return 0;
    const node = value.producer;
    if (!node) return 1;
    const known = dimIn(value);
    const iteration = dimIn(loop.iteration);
    if (known !== undefined && iteration !== undefined && dim.dependsOn(known, iteration)) {
      const slope = dim.slopeOf(known, iteration);
      return typeof slope === 'number' ? slope : undefined;
    }
    const [x, y] = node.operands.map((operand) => slopeOf(operand, depth + 1));
    if (KEEPS_SLOPE.has(node.op)) return x;
    if (x === undefined || y === undefined) return undefined;
    return node.op === ops.Add ? x + y : node.op === ops.Sub ? x - y : undefined;
  };
  return (value) => slopeOf(value, 0);
}

function comparisonOf(test: Value): Comparison | undefined {
  const found = orderIn(test);
  // The far ends of int64 would overflow the arithmetic on the limit.
  const isTame = (value: Value) => isCounter(value) && Number.isSafeInteger(numberIn(value.tensor) ?? 0);
  return found && isTame(found.low) && isTame(found.high) ? found : undefined;
}

/** Positive exactly where the comparison holds. */
function marginOf({ low, high, strict }: Comparison): dim.Dim | undefined {
  const x = dimIn(low);
  const y = dimIn(high);
  return x === undefined || y === undefined ? undefined : dim.add(dim.sub(y, x), strict ? 0 : 1);
}

function sameComparison(a: Comparison, b: Comparison | undefined): boolean {
  if (!b) return false;
  if (marginOf(a) !== undefined && marginOf(a) === marginOf(b)) return true;
  return a.strict === b.strict && sameValue(a.low, b.low) && sameValue(a.high, b.high);
}

/** For how many steps a comparison holds, whose margin shrinks by `pace` at each. */
function stepsWhile(b: Builder, { low, high, strict }: Comparison, pace: number): Value {
  const gap = dimIn(low) === 0 ? asIndex(b, high) : b.op(ops.Sub, [asIndex(b, high), asIndex(b, low)]);
  const slack = pace - (strict ? 1 : 0);
  const padded = slack === 0 ? gap : b.op(ops.Add, [gap, slack]);
  return pace === 1 ? padded : b.op(ops.Div, [padded, pace]);
}

function least(b: Builder, x: Value, y: Value): Value {
  const p = dimIn(x);
  const q = dimIn(y);
  if (p !== undefined && q !== undefined && dim.atMost(p, q) !== undefined) return dim.provedAtMost(p, q) ? x : y;
  return b.op(ops.Min, [x, y]);
}

const testsToLimit = whileRule('tests-to-limit', (loop, b) => {
  const slopeOf = slopesIn(loop);
  const entry = conjuncts(loop.condition);
  const tests: Value[] = [];
  const absorbed: Value[] = [];
  const limits = loop.limit ? [loop.limit] : [];
  for (const test of loop.tests) {
    const comparison = comparisonOf(test);
    const pace = comparison && (slopeOf(comparison.low) ?? Number.NaN) - (slopeOf(comparison.high) ?? Number.NaN);
    if (!comparison || !pace || pace < 0) {
      tests.push(test);
      continue;
    }
    // Had there been a step before the first, this is what it would have tested.
    const [low, high] = outside(b, loop, [comparison.low, comparison.high], b.scalar('int64', -1));
    const first = { ...comparison, low, high };
    const twins = entry.filter((term) => sameComparison(first, comparisonOf(term)));
    const steps = stepsWhile(b, first, pace);
    absorbed.push(...twins);
    // Without its twin before the loop, the test has no say in the first step.
    limits.push(twins.length > 0 || dim.provedLess(0, dimIn(steps) ?? 0) ? steps : b.op(ops.Max, [steps, 1]));
  }
  if (tests.length === loop.tests.length) return undefined;
  const condition = allOf(
    b,
    entry.filter((term) => !absorbed.includes(term)),
  );
  return rebuild(b, { ...loop, tests, condition, limit: limits.reduce((x, y) => least(b, x, y)) });
});

/** The number of steps of a counted loop, which its limit is only if it is not negative. */
export function countOf(b: Builder, limit: Value): Value {
  const count = asIndex(b, limit);
  return dim.provedAtMost(0, dimIn(count) ?? -1) ? count : b.op(ops.Max, [count, 0]);
}

/** The last value of a counter follows from the number of steps. */
const finalCounts = whileRule('final-counts', (loop, b, node) => {
  if (!isCounted(loop)) return undefined;
  const slopeOf = slopesIn(loop);
  return node.outputs.map((output, i) => {
    const slot = loop.state[i];
    if (!slot || !isUsed(output) || !slopeOf(slot.result)) return output;
    const at = (iteration: Value) => outside(b, loop, [slot.result], iteration)[0];
    return sameValue(at(b.scalar('int64', -1)), slot.operand) ? at(b.op(ops.Sub, [countOf(b, loop.limit), 1])) : output;
  });
});

export const countingRules: readonly Rule[] = [countersToIteration, testsToLimit, forwarding(finalCounts)];

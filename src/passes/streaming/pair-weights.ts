// Reads the weights of attention that has no softmax, [..., query, key], as a product of what a recurrence can keep.
import { sameItems } from '../../base/arrays.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { numberIn } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { keepsElementOrder } from '../axes.ts';
import { anyIndex, type Element, elementAt } from '../elements.ts';
import { uniformValue } from '../match.ts';

export type IsTime = (value: Value, axis: number) => boolean;

export interface Running {
  readonly terms: Value;
  readonly axis: number;
}

/** What a plain running sum or product runs over. */
export function runningOver(value: Value | undefined, op: typeof ops.CumSum): Running | undefined {
  const node = producerOf(value, op);
  const axis = numberIn(node?.input(1).tensor);
  if (!node || axis === undefined || node.attrs.exclusive || node.attrs.reverse) return undefined;
  return { terms: node.input(0), axis: (axis + node.output.rank) % node.output.rank };
}

/** The same for a sum that may have zeros in front, which make room for a first state. `build` gives all its terms. */
export function termsOfSum(value: Value | undefined): (Running & { build(b: Builder): Value }) | undefined {
  const pad = producerOf(value, ops.Pad);
  const sum = runningOver(pad ? pad.input(0) : value, ops.CumSum);
  if (!sum || !pad) return sum && { ...sum, build: () => sum.terms };
  const [x, amounts, fill, axes] = pad.inputs as Value[];
  const isInFront = ops
    .resolvePads(x.rank, amounts.tensor, axes?.tensor)
    ?.every(
      ([before, after], axis) => after === 0 && (axis === sum.axis ? dim.provedAtMost(0, before ?? -1) : before === 0),
    );
  if (!isInFront || pad.attrs.mode !== 'constant' || (fill && uniformValue(fill) !== 0)) return undefined;
  return { ...sum, build: (b) => b.copy(pad, pad.inputs.with(0, sum.terms))[0] };
}

/** Each has the axes [..., query, key], or the last of them, with another size in place of an axis that it lacks. */
export interface PairWeights {
  /** The two factors of a matrix product. */
  query?: Value;
  key?: Value;
  readonly perQuery: Value[];
  readonly perKey: Value[];
  /** [..., position, 1]. A weight is the exponential of the sum of those after its key, up to its query. */
  logDecay?: Value;
}

/** What a mask holds for the keys before a query, for its own, and for those after it. */
function bandsOf(mask: Value): Element[] {
  if (mask.rank < 2 || mask.shape.slice(-2).includes(1)) return [];
  const at = dim.fresh();
  const later = dim.add(at, dim.fresh({ min: 1 }));
  const leading = anyIndex(mask.shape.slice(0, -2));
  return [
    [later, at],
    [at, at],
    [at, later],
  ].map((pair) => elementAt(mask, [...leading, ...pair]));
}

/** The `x` of a value that is `x` in the bands marked 1, and `fill` in the others. */
function maskedIn(value: Value, kept: readonly number[], fill: number): Value | undefined {
  const triangle = producerOf(value, ops.Trilu);
  if (triangle) {
    const diagonal = triangle.inputs[1] ? numberIn(triangle.input(1).tensor) : 0;
    return !triangle.attrs.upper && fill === 0 && diagonal === kept[1] - 1 ? triangle.input(0) : undefined;
  }
  const [condition, x, y] = producerOf(value, ops.Where)?.operands ?? [];
  if (!condition) return undefined;
  if (uniformValue(y) === fill && sameItems(bandsOf(condition), kept)) return x;
  return uniformValue(x) === fill &&
    sameItems(
      bandsOf(condition),
      kept.map((flag) => 1 - flag),
    )
    ? y
    : undefined;
}

const UP_TO_QUERY = [1, 1, 0];
const BEFORE_QUERY = [1, 0, 0];

/** The sequence [..., position] that a value holds down its rows (-2), or along them (-1). */
function spreadFrom(value: Value, axis: -1 | -2): Value | undefined {
  const node = value.producer;
  const source = node && keepsElementOrder(node.op) ? node.input(0) : undefined;
  const shape = source?.shape.toSpliced(source.rank + (axis === -1 ? -1 : 0), 0, 1);
  return shape && sameItems(shape, value.shape) ? source : undefined;
}

/** The terms of segment sums: the differences of a running sum, or Mamba-2's running sums down a triangle. */
function segmentTerms(b: Builder, sums: Value, isTime: IsTime): Value | undefined {
  const [rows, columns] = producerOf(sums, ops.Sub)?.operands ?? [];
  if (rows) {
    const total = spreadFrom(rows, -2);
    const sum = total && total === spreadFrom(columns, -1) ? runningOver(total, ops.CumSum) : undefined;
    return sum && sum.axis === sum.terms.rank - 1 && isTime(sum.terms, sum.axis)
      ? b.op(ops.Unsqueeze, [sum.terms, [-1]])
      : undefined;
  }
  const sum = runningOver(sums, ops.CumSum);
  const below = sum && sum.axis === sums.rank - 2 ? maskedIn(sum.terms, BEFORE_QUERY, 0) : undefined;
  const terms = (producerOf(below, ops.Expand) ?? producerOf(below, ops.Tile))?.input(0) ?? below;
  return terms && sameItems(terms.shape, sums.shape.with(-1, 1)) && isTime(terms, terms.rank - 2) ? terms : undefined;
}

/** Far more than any model has. */
const MAX_FACTORS = 32;

/** Nothing unless each query sees just the keys up to its own. */
export function pairWeights(b: Builder, weights: Value, isTime: IsTime): PairWeights | undefined {
  const found: PairWeights = { perQuery: [], perKey: [] };
  let isCausal = false;
  const factors = [weights];
  for (const factor of factors) {
    const { producer, shape } = factor;
    const masked = maskedIn(factor, UP_TO_QUERY, 0);
    if (factors.length > MAX_FACTORS) return undefined;
    if ((shape.at(-1) ?? 1) === 1) found.perQuery.push(factor);
    else if ((shape.at(-2) ?? 1) === 1) found.perKey.push(factor);
    else if (sameItems(bandsOf(factor), UP_TO_QUERY)) isCausal = true;
    else if (masked) {
      isCausal = true;
      factors.push(masked);
    } else if (producer?.op === ops.Mul) factors.push(...producer.operands);
    else if (producer?.op === ops.Div && (producer.input(1).shape.at(-1) ?? 1) === 1)
      factors.push(producer.input(0), b.op(ops.Reciprocal, [producer.input(1)]));
    else if (producer?.op === ops.MatMul && !found.query && producer.operands.every(({ rank }) => rank >= 2))
      [found.query, found.key] = producer.operands;
    else if (producer?.op === ops.Exp && !found.logDecay) {
      const hidden = maskedIn(producer.input(0), UP_TO_QUERY, -Infinity);
      isCausal ||= hidden !== undefined;
      found.logDecay = segmentTerms(b, hidden ?? producer.input(0), isTime);
      if (!found.logDecay) return undefined;
    } else return undefined;
  }
  // A Scan slices only sequences. A table with an entry for each position is left to the cache.
  const isSequence = (back: number) => (x: Value | undefined) =>
    !x || (x.shape.at(-back) ?? 1) === 1 || isTime(x, x.rank - back);
  const readsSequences =
    [found.query, ...found.perQuery].every(isSequence(2)) && [found.key, ...found.perKey].every(isSequence(1));
  return isCausal && readsSequences ? found : undefined;
}

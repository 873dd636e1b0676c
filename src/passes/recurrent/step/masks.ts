// What the conditions in a step say: whether a row has ended.
import { range } from '../../../base/arrays.ts';
import { isInteger } from '../../../base/dtype.ts';
import { offsetOf, stridesOf } from '../../../base/indexing.ts';
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import * as ops from '../../../ops/index.ts';
import { countsUp } from '../../facts.ts';
import { reversalOf } from '../reversals.ts';
import { reject } from './backtracking.ts';
import type { ScanBody } from './body.ts';
import { beforeMove, indicesOf, type Place, repeatedFrom } from './places.ts';

export interface Mask {
  /** `lengths` holds while the step's position is below the integer at `place`; `flags` where the bool there is true. */
  readonly kind: 'lengths' | 'flags';
  /** One column. */
  readonly place: Place;
  /** It is read from the end of time. */
  readonly reversed: boolean;
}

interface Origin {
  readonly place: Place;
  readonly negated: boolean;
  readonly reversed: boolean;
}

/** Follows a place back through all that only moves, negates or reverses it, and through the nodes that `passes`. */
function originOf(step: ScanBody, start: Place, passes: (node: Node) => boolean = () => false): Origin {
  let place = start;
  let negated = false;
  let reversed = false;
  for (;;) {
    const node = place.value.producer;
    const reversal = reversalOf(place.value);
    const flips = reversal !== undefined && !reversal.lengths && reversal.time === place.time;
    const before =
      node && (flips || node.op === ops.Not || passes(node))
        ? { ...place, value: node.input(0) }
        : step.isState(place.value)
          ? undefined
          : (step.outside(place) ?? beforeMove(place));
    if (!before) return { place, negated, reversed };
    negated = negated !== (node?.op === ops.Not);
    reversed = reversed !== flips;
    place = before;
  }
}

const keepsPositions = ({ op, inputs, output }: Node) =>
  op === ops.Cast && ['int32', 'int64'].includes(output.dtype) && isInteger((inputs[0] as Value).dtype);

/** Whether a place holds 0, 1, 2 and so on through time. */
function isPosition({ value, time, batch }: Place): boolean {
  return time !== undefined && batch === undefined && dim.product(value.shape) === value.shape[time] && countsUp(value);
}

/** For each comparison: which operand is the position, and whether it says that the row has ended. */
const COMPARISONS = new Map<AnyOp, readonly [position: number, ended: boolean]>([
  [ops.Less, [0, false]],
  [ops.GreaterOrEqual, [0, true]],
  [ops.Greater, [1, false]],
  [ops.LessOrEqual, [1, true]],
]);

const oneColumn = (place: Place): Place =>
  new Set(place.columns).size === 1
    ? { ...place, columns: [place.columns[0]] }
    : reject('it chooses between values by a condition that differs within a row');

/** Whether a condition compares numbers that were drawn before the loop, as a dropout's does. It ends no row. */
export function isDrawn(step: ScanBody, condition: Place): boolean {
  const comparison = step.isSlice(condition.value) ? step.outside(condition)?.value.producer : undefined;
  return comparison?.operands.some(({ producer }) => producer?.op.impure) ?? false;
}

/** The mask that a condition reads, and whether the condition is its opposite. */
export function readCondition(step: ScanBody, condition: Place): { mask: Mask; negated: boolean } {
  const { place, negated, reversed } = originOf(step, condition);
  const node = place.value.producer;
  const [side, ended] = (node && COMPARISONS.get(node.op)) ?? [];
  if (node && side !== undefined && isInteger(node.input(0).dtype)) {
    const position = originOf(step, repeatedFrom(place, node.input(side)), keepsPositions);
    const limit = originOf(step, repeatedFrom(place, node.input(1 - side))).place;
    const isFixed = step.holds(limit.value) ? step.isInvariant(limit.value) : limit.time === undefined;
    if (isPosition(position.place) && isFixed) {
      const mask = { kind: 'lengths', place: oneColumn(limit), reversed: reversed !== position.reversed } as const;
      return { mask, negated: negated !== ended };
    }
  }
  if (place.time === undefined) reject('it chooses between values by a condition that is not a mask over time');
  return { mask: { kind: 'flags', place: oneColumn(place), reversed }, negated };
}

/** For a place of floats that are a condition cast to 0 and 1, the condition. */
export function castCondition(step: ScanBody, start: Place): Place | undefined {
  const { place, reversed } = originOf(step, start);
  const source = place.value.producer?.op === ops.Cast ? place.value.producer.input(0) : undefined;
  return source?.dtype === 'bool' && !reversed && new Set(place.columns).size === 1
    ? { ...place, value: source }
    : undefined;
}

/** Whether constant flags are `running` for a prefix of each row, and never after it. */
export function isConstantPrefix({ place }: Mask, running: boolean): boolean {
  const { constant } = place.value;
  if (!constant || place.time === undefined) return false;
  const flags = constant.numbers();
  const strides = stridesOf(constant.dims);
  const start = offsetOf(indicesOf(place)[0], strides);
  const stride = strides[place.time];
  const [rows, rowStride] = place.batch === undefined ? [1, 0] : [constant.dims[place.batch], strides[place.batch]];
  const runs = (row: number, t: number) => Boolean(flags[start + row * rowStride + t * stride]) === running;
  const later = range(Math.max(constant.dims[place.time] - 1, 0), 1);
  return range(rows).every((row) => later.every((t) => runs(row, t - 1) || !runs(row, t)));
}

/** Whether flags were computed from something reversed, so that padding on the right may have come to the left. */
export function mayBeMirrored({ place }: Mask): boolean {
  const sources = new Set([place.value]);
  for (const value of sources) {
    if (reversalOf(value)) return true;
    if (value.producer?.op !== ops.Shape) for (const operand of value.producer?.operands ?? []) sources.add(operand);
  }
  return false;
}

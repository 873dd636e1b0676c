// PastValue and FutureValue outside a cycle, where they only shift a sequence.
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { concat, sizesOf, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import type { Attributes } from '../../common/attributes.ts';
import { type Converter, type Converters, takes } from '../call.ts';
import { laidOut, type Operand, rankOf, requireSequence, stepsWithin, withRank } from '../operand.ts';
import { stepAt } from './steps.ts';

export function offsetIn(attrs: Attributes): number {
  const offset = attrs.int('offset');
  return offset >= 1 && offset < dim.MAX_EXTENT ? offset : fail('invalid-model', `the offset is ${offset}`);
}

/** An initial state that is a sequence is taken to adjoin the one that is delayed. */
export function initialState(b: Builder, given: Operand, offset: number, backwards: boolean): Operand {
  if (given.dynamic < 2) return given;
  if (offset > 1) fail('unsupported', 'a sequence as the initial state of an offset above 1 is not supported');
  return stepAt(b, given, backwards ? 0 : -1);
}

const shift = (backwards: boolean): Converter =>
  takes(2, ({ b, attrs }, x, given) => {
    const offset = offsetIn(attrs);
    const initial = withRank(b, initialState(b, given, offset, backwards), rankOf(requireSequence(x)));
    const edge = b.op(ops.Expand, [initial, vectorOf(b, sizesOf(b, x.value).with(0, offset))]);
    if (!backwards) return laidOut(x, sliceAxis(b, concat(b, [edge, x.value], 0), 0, 0, -offset));
    const shifted = sliceAxis(b, concat(b, [x.value, edge], 0), 0, offset, dim.MAX_EXTENT);
    const inside = x.lengths && stepsWithin(b, x, b.op(ops.Sub, [x.lengths, offset]));
    return laidOut(x, inside ? b.op(ops.Where, [inside, shifted, initial]) : shifted);
  });

export const DELAYS: Converters = { PastValue: shift(false), FutureValue: shift(true) };

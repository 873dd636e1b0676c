// What a user promises of the lengths of a padded batch, with the checks that hold them to it.
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { castTo } from '../elementwise/cast.ts';
import { Greater, Less, Or, Xor } from '../elementwise/logic.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import { assertNone } from './checks.ts';
import { positionsAlong } from './coordinates.ts';
import type { Size } from './sizes.ts';

/** The int32 length of each row of a mask, whose first axis is time. */
export function lengthsOfMask(b: Builder, mask: Value): Value {
  const lengths = b.op(ReduceSum, [castTo(b, mask, 'int32'), [0]], { keepdims: false });
  const prefixes = b.op(Less, [castTo(b, positionsAlong(b, mask, 0), 'int32'), lengths]);
  assertNone(
    b,
    b.op(Xor, [mask, prefixes]),
    'a mask has a gap or padding on the left, though it was assumed right-padded',
  );
  return lengths;
}

/** The lengths that the user gives under this name, as int64, for rows of so many `steps`. */
export function checkedLengths(b: Builder, given: Value, steps: Size, name: string): Value {
  const lengths = castTo(b, given, 'int64');
  const isOutside = b.op(Or, [b.op(Less, [lengths, 1]), b.op(Greater, [lengths, steps])]);
  assertNone(b, isOutside, `each length in '${name}' must be from 1 to the length of the time axis`);
  return lengths;
}

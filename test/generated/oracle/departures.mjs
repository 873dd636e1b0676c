// Where unspool itself departs from the standard, as its manual says. No graph that holds such a case is judged.
import { named } from './kinds.mjs';

export const DEPARTURES = [
  {
    types: named('Reshape'),
    reason: 'a computed 0 stays a 0 where the tensor is empty: see docs/simplifier.md',
    when: ({ inputs, operands: [x, shape], attrs }) =>
      !attrs.allowzero &&
      typeof inputs[1] === 'string' &&
      x.values.length === 0 &&
      shape.values.some((size, axis) => size === 0n && x.dims[axis] !== 0),
  },
];

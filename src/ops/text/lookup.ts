// Looking values up among constant keys.
import { range } from '../../base/arrays.ts';
import { isInteger } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import { concat, reshape, sliceAxis, unsqueeze } from '../build/shapes.ts';
import { filled } from '../build/sizes.ts';
import { Add, Min, Sub } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { And, Equal, Greater, IsNaN, Less, Or, Where } from '../elementwise/logic.ts';
import { ReduceMin } from '../tensor/reduce.ts';
import { Unique } from '../tensor/select.ts';
import { Shape } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';

/** Up to here, comparing with every key is cheaper than a search. */
const MAX_COMPARED = 256;
/** A table with a place for each integer from the least key to the greatest may be this many times the keys. */
const MAX_SPREAD = 4;

const positionsOf = (keys: Tensor) => new Map(Array.from(keys.values(), (key, i) => [key, i]));

/** With one more axis, for the keys. NaN matches NaN. */
export function matchesOf(b: Builder, given: Value, keys: Tensor): Value {
  const x = unsqueeze(b, given, [-1]);
  const equal = b.op(Equal, [x, keys]);
  if (![...keys.values()].some(Number.isNaN)) return equal;
  return b.op(Or, [equal, b.op(And, [b.op(IsNaN, [x]), b.op(IsNaN, [keys])])]);
}

function compareAll(b: Builder, x: Value, keys: Tensor): Value {
  const positions = b.op(Where, [matchesOf(b, x, keys), Tensor.vector('int32', range(keys.size)), keys.size]);
  return castTo(b, b.op(ReduceMin, [positions, [-1]], { keepdims: false }), 'int64');
}

/** For integers from `least` on. The table's last place is for all the others. */
function tabulate(b: Builder, given: Value, keys: Tensor, least: number, span: number): Value {
  const table = new Int32Array(span + 1).fill(keys.size);
  for (const [i, key] of keys.numbers().entries()) table[key - least] = i;
  const x = castTo(b, given, 'int64');
  const isOutside = b.op(Or, [b.op(Less, [x, least]), b.op(Greater, [x, least + span])]);
  const places = b.op(Where, [isOutside, span, b.op(Sub, [x, least])]);
  return castTo(b, b.op(Gather, [new Tensor('int32', [span + 1], table), places]), 'int64');
}

/** A binary search that is unrolled. */
function search(b: Builder, x: Value, keys: Tensor): Value {
  const given = keys.values();
  const order = range(keys.size).sort((i, j) => (given[i] < given[j] ? -1 : 1));
  const sorted = b.constant(keys.take([keys.size], order));
  let low = b.scalar('int64', 0);
  for (let left = keys.size; left > 1; left -= left >> 1) {
    const middle = b.op(Add, [low, left >> 1]);
    low = b.op(Where, [b.op(Less, [x, b.op(Gather, [sorted, middle])]), low, middle]);
  }
  const position = castTo(b, b.op(Gather, [Tensor.vector('int32', order), low]), 'int64');
  return b.op(Where, [b.op(Equal, [x, b.op(Gather, [sorted, low])]), position, keys.size]);
}

/** For strings, which have no order. Unique numbers what it meets in turn, and it meets the keys first. */
function intern(b: Builder, x: Value, keys: Tensor): Value {
  const [, , serials] = b.ops(Unique, [concat(b, [b.constant(keys), reshape(b, x, [-1])], 0)], { sorted: false });
  const own = reshape(b, sliceAxis(b, serials, 0, keys.size, dim.MAX_EXTENT), b.op(Shape, [x]));
  return b.op(Min, [own, keys.size]);
}

/** The position of each element among `keys`, which all differ, or else the number of keys. */
export const KeyIndex = defineOp({
  name: 'KeyIndex',
  inputs: ['x'],
  attrs: { keys: attr.tensor() },
  elementwise: true,
  infer([x], { keys }) {
    if (x.dtype !== keys.dtype && x.dtype !== 'unknown')
      fail('ill-typed', `${x.dtype} is looked up among keys of ${keys.dtype}`);
    return tensorType('int64', x.shape);
  },
  evaluate([x], { keys }) {
    const positions = positionsOf(keys);
    const values = x.values();
    return Tensor.generate('int64', x.dims, (i) => positions.get(values[i]) ?? keys.size);
  },
  decompose(b, [x], { keys }) {
    if (keys.size === 0) return filled(b, 'int64', b.op(Shape, [x]));
    if (keys.dtype === 'string') return intern(b, x, keys);
    const values = Array.from(keys.values(), Number);
    const least = values.reduce((a, c) => Math.min(a, c));
    const span = values.reduce((a, c) => Math.max(a, c)) - least + 1;
    const isDense = isInteger(keys.dtype) && Math.abs(least) < 2 ** 52 && span <= MAX_SPREAD * keys.size;
    if (isDense) return tabulate(b, x, keys, least, span);
    return (keys.size <= MAX_COMPARED || Number.isNaN(span) ? compareAll : search)(b, x, keys);
  },
});

/** The value for each element's key, or else the scalar `fallback`. */
export const lookUp = (b: Builder, x: Value, keys: Tensor, values: Tensor, fallback: Value): Value =>
  b.op(Gather, [concat(b, [b.constant(values), reshape(b, fallback, [1])], 0), b.op(KeyIndex, [x], { keys })]);

// From categories to other values.
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { assertNone } from '../build/checks.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal } from '../elementwise/logic.ts';
import { ReduceSum } from '../tensor/reduce.ts';
import { lookUp, matchesOf } from '../text/lookup.ts';
import { domain, FLOATS, INTS, integers, labelsOf, STRINGS, TENSOR } from './scores.ts';

function encode(b: Builder, x: Value, keys: Tensor, values: Tensor, fallback: Tensor): Value {
  if (keys.size !== values.size) fail('invalid-model', 'the keys and the values differ in number');
  if (new Set(keys.values()).size < keys.size) fail('unsupported', 'a key that occurs twice is not supported');
  return lookUp(b, x, keys, values.reshape([values.size]), b.constant(fallback));
}

const LABEL_ENCODER = {
  keys_floats: FLOATS,
  keys_int64s: INTS,
  keys_strings: STRINGS,
  keys_tensor: TENSOR,
  values_floats: FLOATS,
  values_int64s: INTS,
  values_strings: STRINGS,
  values_tensor: TENSOR,
  default_float: attr.float(-0),
  default_int64: attr.int(-1),
  default_string: attr.string('_Unused'),
  default_tensor: TENSOR,
};

function listOf(attrs: AttrsOf<typeof LABEL_ENCODER>, side: 'keys' | 'values'): Tensor {
  const floats = attrs[`${side}_floats`];
  if (floats?.length) return Tensor.vector('float32', floats);
  return attrs[`${side}_tensor`] ?? labelsOf(attrs[`${side}_strings`], attrs[`${side}_int64s`]);
}

export const LabelEncoder = defineExtension({
  domain,
  type: 'LabelEncoder',
  inputs: ['x'],
  attrs: LABEL_ENCODER,
  dtypes: (_, attrs) => [listOf(attrs, 'values').dtype],
  decompose(b, [x], attrs) {
    const values = listOf(attrs, 'values');
    const { dtype } = values;
    const stated =
      dtype === 'string' ? attrs.default_string : dtype.startsWith('float') ? attrs.default_float : attrs.default_int64;
    return encode(b, x, listOf(attrs, 'keys'), values, attrs.default_tensor ?? Tensor.scalar(dtype, stated));
  },
});

const otherSide = (dtype: DType): DType => (dtype === 'string' ? 'int64' : 'string');

/** From strings to integers, or back, as the operand's type says. */
export const CategoryMapper = defineExtension({
  domain,
  type: 'CategoryMapper',
  inputs: ['x'],
  attrs: {
    cats_int64s: attr.ints(),
    cats_strings: attr.strings(),
    default_int64: { ...attr.int(-1), required: true },
    default_string: { ...attr.string('_Unused'), required: true },
  },
  dtypes: ([x]) => [otherSide(x.dtype)],
  decompose(b, [x], attrs) {
    const ints = integers(attrs.cats_int64s);
    const strings = Tensor.vector('string', attrs.cats_strings);
    return x.dtype === 'string'
      ? encode(b, x, strings, ints, integers([attrs.default_int64]))
      : encode(b, x, ints, strings, Tensor.scalar('string', attrs.default_string));
  },
});

const ONE_HOT = { cats_int64s: INTS, cats_strings: STRINGS, zeros: attr.int(1) };

function oneHot(b: Builder, x: Value, attrs: AttrsOf<typeof ONE_HOT>): Value {
  const categories = labelsOf(attrs.cats_strings, attrs.cats_int64s);
  if (new Set(categories.values()).size < categories.size)
    fail('unsupported', 'a category that occurs twice is not supported');
  return castTo(b, matchesOf(b, castTo(b, x, categories.dtype), categories), 'float32');
}

/** Without `zeros`, a value of no category is an error. */
export const OneHotEncoder = defineExtension({
  domain,
  type: 'OneHotEncoder',
  inputs: ['x'],
  attrs: ONE_HOT,
  dtypes: () => ['float32'],
  check(b, [x], attrs) {
    if (attrs.zeros) return;
    const found = b.op(ReduceSum, [oneHot(b, x, attrs), [-1]], { keepdims: false });
    assertNone(b, b.op(Equal, [found, 0]), 'a value is of no category that OneHotEncoder knows');
  },
  decompose: (b, [x], attrs) => oneHot(b, x, attrs),
});

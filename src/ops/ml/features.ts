// The operators that prepare features, and the one that names scores.
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { attr } from '../../ir/attrs.ts';
import { defineExtension } from '../../ir/extension.ts';
import { erased } from '../../ir/types.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { assertNone } from '../build/checks.ts';
import { concat, reshape, sliceAxis } from '../build/shapes.ts';
import { productOf, sizesOf } from '../build/sizes.ts';
import { castTensor, castTo } from '../elementwise/cast.ts';
import { Equal, Greater, IsNaN, Where } from '../elementwise/logic.ts';
import { Pad } from '../tensor/pad.ts';
import { ReduceL1, ReduceL2, ReduceMax } from '../tensor/reduce.ts';
import { Identity } from '../tensor/reshape.ts';
import { Gather } from '../tensor/slice.ts';
import { asRows, domain, FLOATS, INTS, integers, STRINGS } from './scores.ts';

export const Scaler = defineExtension({
  domain,
  type: 'Scaler',
  inputs: ['x'],
  attrs: { offset: attr.floats(), scale: attr.floats() },
  dtypes: () => ['float32'],
  decompose(b, [given], { offset, scale }) {
    const { sub, mul } = arithmetic(b);
    if (given.rank > 2) fail('unsupported', `features of rank ${given.rank} are not supported`);
    const x = given.dtype === 'float64' ? given : castTo(b, given, 'float32');
    return castTo(b, mul(sub(x, Tensor.vector(x.dtype, offset)), Tensor.vector(x.dtype, scale)), 'float32');
  },
});

/** A row whose norm is 0 stays as it is. */
export const Normalizer = defineExtension({
  domain,
  type: 'Normalizer',
  inputs: ['x'],
  attrs: { norm: { ...attr.oneOf('MAX', 'L1', 'L2'), required: true } },
  dtypes: () => ['float32'],
  decompose(b, [given], { norm }) {
    const x = castTo(b, given, 'float32');
    const size = b.op({ MAX: ReduceMax, L1: ReduceL1, L2: ReduceL2 }[norm], [x, [-1]], { keepdims: true });
    return arithmetic(b).div(x, b.op(Where, [b.op(Equal, [size, 0]), 1, size]));
  },
});

export const Binarizer = defineExtension({
  domain,
  type: 'Binarizer',
  inputs: ['x'],
  attrs: { threshold: attr.float(0) },
  check: (b, [x]) => assertNone(b, b.op(IsNaN, [x]), 'Binarizer is given NaN'),
  decompose: (b, [x], { threshold }) => castTo(b, b.op(Greater, [x, threshold]), x.dtype),
});

export const Imputer = defineExtension({
  domain,
  type: 'Imputer',
  inputs: ['x'],
  attrs: {
    imputed_value_floats: FLOATS,
    imputed_value_int64s: INTS,
    replaced_value_float: attr.optional(attr.float()),
    replaced_value_int64: attr.optional(attr.int()),
  },
  decompose(b, [x], attrs) {
    const floats = attrs.imputed_value_floats;
    const values = floats?.length ? Tensor.vector('float32', floats) : integers(attrs.imputed_value_int64s ?? []);
    const missing = (floats?.length ? attrs.replaced_value_float : attrs.replaced_value_int64) ?? 0;
    const isMissing = Number.isNaN(missing) ? b.op(IsNaN, [x]) : b.op(Equal, [x, missing]);
    return b.op(Where, [isMissing, castTensor(values, x.dtype), x]);
  },
});

/** Picks along the last axis. A vector gives one row. */
export const ArrayFeatureExtractor = defineExtension({
  domain,
  type: 'ArrayFeatureExtractor',
  inputs: ['x', 'indices:int64'],
  decompose(b, [x, indices]) {
    const flat = reshape(b, indices, [productOf(b, sizesOf(b, indices))]);
    return b.op(Gather, [x.rank === 1 ? asRows(b, x) : x, flat], { axis: -1 });
  },
});

/** Each operand is cut, or padded with zeros, to its own width. */
export const FeatureVectorizer = defineExtension({
  domain,
  type: 'FeatureVectorizer',
  inputs: ['...parts:tensor'],
  attrs: { inputdimensions: attr.ints() },
  dtypes: () => ['float32'],
  decompose(b, parts, { inputdimensions: widths }) {
    if (widths.length !== parts.length) fail('invalid-model', "'inputdimensions' needs a width for each operand");
    const fitted = parts.map((part, i) => {
      const rows = castTo(b, asRows(b, part), 'float32');
      if (rows.shape[1] === widths[i]) return rows;
      return sliceAxis(b, b.op(Pad, [rows, [0, 0, 0, widths[i]]]), 1, 0, widths[i]);
    });
    return concat(b, fitted, 1);
  },
});

/** In a file it gives a map from label to score for each row. Here those stay a matrix, in the order of the labels. */
export const ZipMap = defineExtension({
  domain,
  type: 'ZipMap',
  inputs: ['x'],
  attrs: { classlabels_int64s: INTS, classlabels_strings: STRINGS },
  infer: ([x]) => erased(x),
  decompose: (b, [x]) => b.op(Identity, [asRows(b, x)]),
});

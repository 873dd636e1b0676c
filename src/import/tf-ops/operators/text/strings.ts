import { range } from '../../../../base/arrays.ts';
import { fromText } from '../../../../base/byte-strings.ts';
import { isInteger } from '../../../../base/dtype.ts';
import { fail } from '../../../../base/errors.ts';
import type { Builder } from '../../../../ir/builder.ts';
import type { Value } from '../../../../ir/graph.ts';
import { assertNone, reshape, sliceAxis } from '../../../../ops/build/index.ts';
import * as ops from '../../../../ops/index.ts';
import type { Attributes } from '../../../common/attributes.ts';
import { requireConstant } from '../../../common/values.ts';
import type { Converter, Converters } from '../../converter.ts';
import { assertAll } from '../assertions.ts';

const MAX_INT32 = 2 ** 31 - 1;

export const constantText = (x: Value, what: string): string => String(requireConstant(x, what).item());

const unitOf = (attrs: Attributes) => ({ utf8: attrs.choice('unit', { BYTE: false, UTF8_CHAR: true }, 'BYTE') });

/** TensorFlow makes 'SS' of 'ß', and StringNormalizer keeps one letter for each. */
function requireSingleCapitals(b: Builder, x: Value): void {
  const letters = range(2 ** 16).map((unit) => String.fromCharCode(unit));
  const pattern = fromText(`[^${letters.filter((letter) => letter.toUpperCase().length > 1).join('')}]*`);
  const isRefused = b.op(ops.Not, [b.op(ops.RegexFullMatch, [x], { pattern })]);
  assertNone(b, isRefused, "a letter whose capital is several, such as 'ß', is not supported");
}

/** A cast would drop a fraction, and wrap what is too large. */
const toNumber: Converter = ({ b, inputs: [x], attrs }) => {
  const dtype = attrs.dtype('out_type', 'float32');
  const numbers = ops.castTo(b, x, dtype);
  if (isInteger(dtype)) {
    const isExact = b.op(ops.Equal, [ops.castTo(b, numbers, 'float64'), ops.castTo(b, x, 'float64')]);
    assertAll(b, isExact, `a string is no ${dtype}`);
  }
  return numbers;
};

const changeCase =
  (action: 'LOWER' | 'UPPER'): Converter =>
  ({ b, inputs: [x], attrs }) => {
    const locale = attrs.choice('encoding', { '': 'C', 'utf-8': 'C.UTF-8' }, '');
    const changed = b.op(ops.StringNormalizer, [reshape(b, x, [-1])], { case_change_action: action, locale });
    if (action === 'UPPER' && locale !== 'C') requireSingleCapitals(b, x);
    // Of no words, StringNormalizer makes one.
    return reshape(b, sliceAxis(b, changed, 0, 0, b.op(ops.Size, [x])), b.op(ops.Shape, [x]));
  };

export const STRINGS: Converters = {
  StringLower: changeCase('LOWER'),
  StringUpper: changeCase('UPPER'),
  StringJoin: ({ b, inputs, attrs }) => ops.joinEach(b, inputs, attrs.string('separator', '')),
  StringStrip: ({ b, inputs }) => b.op(ops.RegexReplace, inputs, { pattern: '^[\\t-\\r ]+|[\\t-\\r ]+$', rewrite: '' }),
  StringLength: ({ b, inputs, attrs }) => b.op(ops.StringLength, inputs, unitOf(attrs)),
  Substr({ b, inputs: [x, ...bounds], attrs }) {
    const narrowed = bounds.map((bound) => ops.castTo(b, b.op(ops.Clip, [bound, -MAX_INT32, MAX_INT32]), 'int32'));
    return b.op(ops.Substring, [x, ...narrowed], unitOf(attrs));
  },
  StaticRegexFullMatch: ({ b, inputs, attrs }) =>
    b.op(ops.RegexFullMatch, inputs, { pattern: attrs.string('pattern') }),
  RegexFullMatch: ({ b, inputs: [x, pattern] }) =>
    b.op(ops.RegexFullMatch, [x], { pattern: constantText(pattern, 'the pattern') }),
  StaticRegexReplace: ({ b, inputs, attrs }) =>
    b.op(ops.RegexReplace, inputs, {
      pattern: attrs.string('pattern'),
      rewrite: attrs.string('rewrite'),
      global: attrs.bool('replace_global', true),
    }),
  RegexReplace: ({ b, inputs: [x, pattern, rewrite], attrs }) =>
    b.op(ops.RegexReplace, [x], {
      pattern: constantText(pattern, 'the pattern'),
      rewrite: constantText(rewrite, 'the replacement'),
      global: attrs.bool('replace_global', true),
    }),
  StringToNumber: toNumber,
  AsString({ b, inputs: [x], attrs }) {
    const plain = { precision: -1, scientific: false, shortest: false, width: -1, fill: '' };
    for (const [name, unless] of Object.entries(plain)) attrs.apply({ [name]: { refuse: true, unless } });
    // ONNX does not say how a float is spelled.
    if (!isInteger(x.dtype) && x.dtype !== 'string') fail('unsupported', `AsString of ${x.dtype} is not supported`);
    return ops.castTo(b, x, 'string');
  },
};

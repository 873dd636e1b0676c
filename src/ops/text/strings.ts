// Operators on strings. Only those that deal in letters read the bytes as UTF-8.
import { toText } from '../../base/byte-strings.ts';
import { fail } from '../../base/errors.ts';
import { changeCase } from '../../base/strings/functions.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, refuse, withDecomposition } from '../../ir/op.ts';
import { formatShape, tensorType } from '../../ir/types.ts';
import { reshape } from '../build/shapes.ts';
import { sizeOf } from '../build/sizes.ts';
import { buildWhile } from '../control/regions.ts';
import { Less, Where } from '../elementwise/logic.ts';
import { Expand, Shape } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { defineSplit, defineStringFunction, shapeIn } from './define.ts';
import { literalsOf, mayLoopIdly, patternOf, rewriteOf } from './regex.ts';

export const StringConcat = defineStringFunction({
  name: 'StringConcat',
  takes: { a: 'string', b: 'string' },
  gives: 'string',
  callee: () => ['concatenate'],
});

export const RegexFullMatch = defineStringFunction({
  name: 'RegexFullMatch',
  attrs: { pattern: attr.string('') },
  gives: 'bool',
  callee: ({ pattern }) => ['matchWhole', patternOf(pattern)],
});

/** Without a delimiter, it splits at runs of white space. */
export const StringSplit = defineSplit({
  name: 'StringSplit',
  attrs: { delimiter: attr.string(''), maxsplit: attr.optional(attr.int()) },
  callee: ({ delimiter, maxsplit = -1 }) => ['splitAt', delimiter, maxsplit],
});

/** Lengths and positions count bytes, or else the characters of UTF-8. */
const UNIT = { utf8: attr.bool(false) };

export const StringUnits = defineSplit({
  name: 'StringUnits',
  attrs: UNIT,
  callee: ({ utf8 }) => ['splitCharacters', utf8],
});

export const StringLength = defineStringFunction({
  name: 'StringLength',
  attrs: UNIT,
  gives: 'int32',
  callee: ({ utf8 }) => ['countUnits', utf8],
});

export const Substring = defineStringFunction({
  name: 'Substring',
  takes: { x: 'string', start: 'int32', length: 'int32' },
  attrs: UNIT,
  gives: 'string',
  callee: ({ utf8 }) => ['takeUnits', utf8],
});

export const CodePoint = defineStringFunction({ name: 'CodePoint', gives: 'int32', callee: () => ['toCodePoint'] });

export const FromCodePoint = defineStringFunction({
  name: 'FromCodePoint',
  takes: { x: 'int32' },
  gives: 'string',
  callee: () => ['fromCodePoint'],
});

/** `key` is SipHash's: two integers, in decimal. */
export const StringHash = defineStringFunction({
  name: 'StringHash',
  attrs: { algorithm: attr.oneOf('farmHash', 'murmurHash', 'sipHash'), key: attr.optional(attr.strings()) },
  gives: 'uint64',
  callee: ({ algorithm, key: [low = '0', high = '0'] = [] }) =>
    algorithm === 'sipHash' ? [algorithm, low, high] : [algorithm],
});

/** Joins the elements of tensors that broadcast. */
export const joinEach = (b: Builder, parts: readonly Value[], separator: string): Value =>
  parts.reduce((joined, next) =>
    b.op(StringConcat, [separator ? b.op(StringConcat, [joined, b.scalar('string', separator)]) : joined, next]),
  );

/** Joins the strings along the last axis: all of them, or else the first `counts`. */
export function joinLast(b: Builder, parts: Value, separator: string, counts?: Value): Value {
  const empty = b.op(Expand, [b.scalar('string', ''), b.op(Shape, [parts], { end: -1 })]);
  const loop = {
    limit: sizeOf(b, parts, -1),
    condition: true,
    state: [empty],
    stateTypes: [tensorType('string', empty.tensor.shape)],
  };
  const { state } = buildWhile(b, loop, (inner, [joined], i) => {
    const part = inner.op(Gather, [parts, i], { axis: -1 });
    const before = inner.op(Where, [inner.op(Less, [0, i]), inner.scalar('string', separator), '']);
    const longer = inner.op(StringConcat, [joined, separator ? inner.op(StringConcat, [before, part]) : part]);
    return {
      condition: inner.scalar('bool', true),
      state: [counts ? inner.op(Where, [inner.op(Less, [i, counts]), longer, joined]) : longer],
    };
  });
  return state[0];
}

/** ONNX replaces nothing. But it can split at a plain string, and join the parts with another. */
export const RegexReplace = withDecomposition(
  defineStringFunction({
    name: 'RegexReplace',
    attrs: { pattern: attr.string(), rewrite: attr.string(), global: attr.bool(true) },
    gives: 'string',
    callee(attrs) {
      const pattern = patternOf(attrs.pattern);
      if (mayLoopIdly(pattern))
        fail('unsupported', `the pattern '${toText(attrs.pattern)}' repeats a choice that may match nothing`);
      return ['replaceMatches', pattern, rewriteOf(attrs.rewrite, pattern), attrs.global];
    },
  }),
  (b, [x], { pattern, rewrite, global }) => {
    const literals = literalsOf(pattern)?.filter((literal) => !global || literal !== rewrite);
    const isPlain = literals && (literals.length <= 1 || (global && !literals.some((one) => rewrite.includes(one))));
    if (!x || !isPlain || rewrite.includes('\\'))
      return refuse('ONNX can replace only a plain string, or the characters of a class, by a plain string');
    const replaced = literals.reduce(
      (strings, delimiter) => {
        const [parts, counts] = b.ops(StringSplit, [strings], { delimiter, maxsplit: global ? undefined : 1 });
        return joinLast(b, parts, rewrite, counts);
      },
      reshape(b, x, [-1]),
    );
    return reshape(b, replaced, b.op(Shape, [x]));
  },
);

/** Drops stop words and changes case. Where no word is left, the result is one empty string. */
export const StringNormalizer = defineOp({
  name: 'StringNormalizer',
  inputs: ['x'],
  attrs: {
    case_change_action: attr.oneOf('NONE', 'LOWER', 'UPPER'),
    is_case_sensitive: attr.bool(false),
    locale: attr.optional(attr.string()),
    stopwords: attr.optional(attr.strings()),
  },
  infer([x], { stopwords }, context) {
    const shape = shapeIn(x);
    if (shape?.length === 2) context.agree(shape[0], 1, 'the number of rows and 1');
    else if (shape && shape.length !== 1) fail('ill-typed', `expected one row of words, and got ${formatShape(shape)}`);
    const countOf = (words: dim.Dim) => (stopwords?.length ? context.fresh({ min: 1 }) : dim.max(words, 1));
    return tensorType('string', shape?.with(-1, countOf(shape[shape.length - 1])));
  },
  evaluate([x], { case_change_action: action, is_case_sensitive, locale = '', stopwords = [] }) {
    const keyOf = is_case_sensitive || stopwords.length === 0 ? String : changeCase(false, locale);
    const dropped = new Set(stopwords.map((word) => keyOf(word)));
    const kept = Array.from(x.values(), String).filter((word) => !dropped.has(keyOf(word)));
    const changed = action === 'NONE' ? kept : kept.map(changeCase(action === 'UPPER', locale));
    const words = changed.length > 0 ? changed : [''];
    return Tensor.of('string', x.dims.with(-1, words.length), words);
  },
});

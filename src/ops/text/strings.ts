// Operators on strings, and on sequences of words. Only those that deal in letters read the bytes as UTF-8.

import { range } from '../../base/arrays.ts';
import { fromText, toText } from '../../base/byte-strings.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { formatShape, type Shape, type TensorType, tensorType } from '../../ir/types.ts';
import { mapElements } from '../elementwise/define.ts';
import { fullMatcher } from './regex.ts';

function textShape({ dtype, shape }: TensorType): Shape | undefined {
  return dtype === 'string' || dtype === 'unknown' ? shape : fail('ill-typed', `expected strings, and got ${dtype}`);
}

const textsOf = (x: Tensor): string[] => Array.from(x.values(), String);

export const StringConcat = defineOp({
  name: 'StringConcat',
  inputs: ['a', 'b'],
  elementwise: true,
  infer: ([a, b], _, context) => tensorType('string', context.broadcast(textShape(a), b.shape)),
  evaluate: (operands, _, { dims }) => mapElements<string>('string', dims(), operands, (a, b) => a + b),
});

export const RegexFullMatch = defineOp({
  name: 'RegexFullMatch',
  inputs: ['x'],
  attrs: { pattern: attr.string('') },
  elementwise: true,
  infer: ([x]) => tensorType('bool', textShape(x)),
  evaluate([x], { pattern }) {
    const matcher = fullMatcher(toText(pattern));
    return mapElements<string>('bool', x.dims, [x], (item) => matcher.test(toText(item)));
  },
});

function splitText(text: string, delimiter: string, limit: number): string[] {
  if (delimiter) {
    const parts = text ? text.split(delimiter) : [];
    return parts.length > limit ? [...parts.slice(0, limit), parts.slice(limit).join(delimiter)] : parts;
  }
  const words = [...text.matchAll(/[^\t-\r ]+/g)];
  const parts = words.slice(0, limit).map(([word]) => word);
  const last = words[words.length - 1];
  return words.length > limit ? [...parts, text.slice(words[limit].index, last.index + last[0].length)] : parts;
}

/** Gives the parts, padded with empty strings, and their counts. Without a delimiter, splits at runs of white space. */
export const StringSplit = defineOp({
  name: 'StringSplit',
  inputs: ['x'],
  attrs: { delimiter: attr.string(''), maxsplit: attr.optional(attr.int()) },
  infer: ([x], _, context) => [
    tensorType('string', textShape(x)?.concat(context.fresh())),
    tensorType('int64', x.shape),
  ],
  evaluate([x], { delimiter, maxsplit = -1 }) {
    const rows = textsOf(x).map((text) => splitText(text, delimiter, maxsplit < 0 ? Infinity : maxsplit));
    const width = rows.reduce((most, row) => Math.max(most, row.length), 0);
    return [
      Tensor.generate('string', [...x.dims, width], (i) => rows[Math.floor(i / width)][i % width] ?? ''),
      Tensor.generate('int64', x.dims, (i) => rows[i].length),
    ];
  },
});

const CASE_CHANGES = {
  LOWER: (text: string, language: string) => text.toLocaleLowerCase(language),
  // A letter stays one letter, as in C: 'ß' does not become 'SS'.
  UPPER: (text: string, language: string) =>
    text.replace(/./gsu, (letter) => {
      const upper = letter.toLocaleUpperCase(language);
      return upper.length === letter.length ? upper : letter;
    }),
};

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
  infer([x], _, context) {
    const shape = textShape(x);
    if (shape?.length === 2) context.agree(shape[0], 1, 'the number of rows and 1');
    else if (shape && shape.length !== 1) fail('ill-typed', `expected one row of words, and got ${formatShape(shape)}`);
    return tensorType('string', shape?.with(-1, context.fresh({ min: 1 })));
  },
  evaluate([x], { case_change_action, is_case_sensitive, locale, stopwords = [] }) {
    const language = locale?.match(/^[a-z]{2}(?![a-z])/)?.[0] ?? 'en';
    const letters = locale === 'C' ? /[a-z]+/gi : /.+/gs;
    const recase = (word: string, action: typeof case_change_action) =>
      action === 'NONE' ? word : word.replace(letters, (run) => fromText(CASE_CHANGES[action](toText(run), language)));
    const keyOf = (word: string) => recase(word, is_case_sensitive ? 'NONE' : 'LOWER');
    const dropped = new Set(stopwords.map(keyOf));
    const kept = textsOf(x).filter((word) => !dropped.has(keyOf(word)));
    const words = kept.length > 0 ? kept.map((word) => recase(word, case_change_action)) : [''];
    return Tensor.of('string', x.dims.with(-1, words.length), words);
  },
});

const GRAM_ATTRS = {
  mode: attr.oneOf('TF', 'IDF', 'TFIDF'),
  min_gram_length: attr.int(),
  max_gram_length: attr.int(),
  max_skip_count: attr.int(),
  ngram_counts: attr.ints(),
  ngram_indexes: attr.ints(),
  pool_int64s: attr.optional(attr.ints()),
  pool_strings: attr.optional(attr.strings()),
  weights: attr.optional(attr.floats()),
};

/** The number of each n-gram. The pool holds the 1-grams, then the 2-grams, each from its `ngram_counts`. */
function gramNumbers({ pool_strings, pool_int64s, ngram_counts, ngram_indexes }: AttrsOf<typeof GRAM_ATTRS>) {
  const pool = pool_strings ?? pool_int64s?.map(String) ?? [];
  const grams = ngram_counts.flatMap((start, i) => {
    const words = pool.slice(start, ngram_counts[i + 1]);
    return range(Math.floor(words.length / (i + 1))).map((k) => words.slice(k * (i + 1), (k + 1) * (i + 1)));
  });
  if (grams.length !== ngram_indexes.length || ngram_indexes.some((index) => index < 0))
    fail('ill-typed', `the pool has ${grams.length} n-grams, and each needs an index`);
  return new Map(grams.map((gram, i) => [JSON.stringify(gram), i]));
}

export const TfIdfVectorizer = defineOp({
  name: 'TfIdfVectorizer',
  inputs: ['x'],
  attrs: GRAM_ATTRS,
  infer([{ shape }], { ngram_indexes }) {
    if (shape && shape.length > 2) fail('ill-typed', `expected rows of words, and got ${formatShape(shape)}`);
    const columns = ngram_indexes.reduce((most, index) => Math.max(most, index + 1), 0);
    return tensorType('float32', shape && [...shape.slice(0, -1), columns]);
  },
  evaluate([x], attrs, { dims }) {
    const { mode, min_gram_length: shortest, max_gram_length: longest, max_skip_count: skips, weights } = attrs;
    const grams = gramNumbers(attrs);
    const words = textsOf(x);
    const length = x.dims.at(-1) ?? 1;
    const width = dims()[dims().length - 1];
    const scores = Tensor.zeros('float32', dims()).numbers();
    for (let start = 0; start < words.length; start++) {
      const room = length - 1 - (start % length);
      for (let n = Math.max(shortest, 1); n <= Math.min(longest, room + 1); n++) {
        const widest = n === 1 ? 1 : Math.min(skips + 1, room / (n - 1));
        for (let stride = 1; stride <= widest; stride++) {
          const gram = grams.get(JSON.stringify(range(n).map((i) => words[start + i * stride])));
          if (gram === undefined) continue;
          const at = Math.floor(start / length) * width + attrs.ngram_indexes[gram];
          scores[at] = (mode === 'IDF' ? 0 : scores[at]) + (mode === 'TF' ? 1 : (weights?.[gram] ?? 1));
        }
      }
    }
    return new Tensor('float32', dims(), scores);
  },
});

import { expect, test } from 'vitest';
import { fromText } from '../../src/base/byte-strings.ts';
import { describeRows, resultsOf } from './table.ts';

const words = (...items) => `string[${items.length}]{${items.map((item) => JSON.stringify(fromText(item)))}}`;
const matching = (pattern) =>
  `RegexFullMatch(${words('ab', 'AB', 'a-b', 'a b', 'a\rb', 'a\u00a0b', 'αβ', 'abc', '')}, pattern=${JSON.stringify(pattern)})`;
const GRAMS = 'ngram_counts=[0, 2], ngram_indexes=[4, 1, 0, 2], pool_int64s=[0, 2, 1, 1, 2, 0]';

describeRows('strings', [
  ['', `StringConcat(string[2, 1]{"a", ""}, ${words('x', 'é', '')})`],
  ['', `StringSplit(${words('a,b,,c', '', ',', 'd')}, delimiter=",")`],
  ['', `StringSplit(${words('a--b--c', 'd')}, delimiter="--", maxsplit=1)`],
  ['', `StringSplit(${words('  one two  three ', ' ', 'four')})`],
  ['', `StringSplit(${words(' one two  three ', 'four ')}, maxsplit=1)`],
  ...['a|ab', '(?i)ab', 'a.b', 'a\\sb', 'a\\-b', '\\p{Greek}+', '(?P<x>\\pL){2}'].map((pattern) => [
    '',
    matching(pattern),
  ]),
  ...['TF', 'IDF', 'TFIDF'].map((mode) => [
    '%x: int64[N, 2*T]',
    `TfIdfVectorizer(%x, mode="${mode}", min_gram_length=1, max_gram_length=2, max_skip_count=2, ${GRAMS}, weights=[0.5, 2, 3, 4])`,
  ]),
]);

test.each([
  ['stopwords=["MONDAY"], case_change_action="UPPER"', ['STRAßE']],
  ['stopwords=["MONDAY"], is_case_sensitive=true, case_change_action="LOWER"', ['monday', 'straße']],
  ['stopwords=["monday", "straße"]', ['']],
])('StringNormalizer(%s)', (attrs, expected) => {
  expect(resultsOf(`StringNormalizer(${words('Monday', 'Straße')}, ${fromText(attrs)})`)[0].data).toEqual(
    expected.map(fromText),
  );
});

test.each(['[[:alpha:]]+', '(a)\\1', 'a(?=b)b', '[]a]', 'a)|(b'])(
  'the pattern %s is refused, not misread',
  (pattern) => {
    expect(() => resultsOf(matching(pattern))).toThrow(/is not supported/);
  },
);

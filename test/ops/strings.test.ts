import { expect, test } from 'vitest';
import { modelIn } from '../../src/api/handles.ts';
import { load } from '../../src/api/index.ts';
import { fromText } from '../../src/base/byte-strings.ts';
import { compile } from '../../src/pipelines/compile.ts';
import { runReference } from '../../src/pipelines/reference.ts';
import { modelFrom } from '../compile/support.ts';
import { expectClose } from '../support/graphs.ts';
import { attributeOf, onnxFile, onnxGraph } from '../support/onnx.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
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
  ...[
    'a|ab',
    '(?i)ab',
    'a.b',
    'a\\sb',
    'a\\-b',
    '\\p{Greek}+',
    '(?P<x>\\pL){2}',
    '[[:alpha:]]+',
    '[]a\\S]+',
    '[\\w-b]+',
    '(?m)\\Aa.?\\x{62}$',
  ].map((pattern) => ['', matching(pattern)]),
  ...['TF', 'IDF', 'TFIDF'].map((mode) => [
    '%x: int64[N, 2*T]',
    `TfIdfVectorizer(%x, mode="${mode}", min_gram_length=1, max_gram_length=2, max_skip_count=2, ${GRAMS}, weights=[0.5, 2, 3, 4])`,
  ]),
]);

test.each([
  ['stopwords=["MONDAY"], case_change_action="UPPER"', ['STRAßE']],
  ['stopwords=["MONDAY"], is_case_sensitive=true, case_change_action="LOWER"', ['monday', 'straße']],
  ['stopwords=["monday", "straße"]', ['']],
])('StringNormalizer(%s)', async (attrs, expected) => {
  const model = modelFrom('%x: string[N]', `StringNormalizer(%x, ${fromText(attrs)})`);
  const feeds = { x: { data: ['Monday', 'Straße'], dims: [2] } };
  expect(runReference(model, feeds).y0.data).toEqual(expected);
  expect((await compile(model)).run(feeds).y0.data).toEqual(expected);
});

test.each([
  { tokenexp: '[a-zA-Z0-9_]+', mincharnum: 2 },
  { tokenexp: 'a|ab|ab+c?|\\pL\\b', mark: 1 },
  { tokenexp: 'z', mark: 1 },
  { separators: [' ', ',|, a'] },
  { separators: [''], mark: 1 },
])('Tokenizer(%j)', async (settings) => {
  const attribute = Object.entries({ mark: 0, mincharnum: 1, pad_value: '#', ...settings }).map(attributeOf);
  const node = { op_type: 'Tokenizer', domain: 'com.microsoft', input: ['x'], output: ['y'], attribute };
  const bytes = onnxFile(
    { ...onnxGraph('x: string[N]', [node], ''), output: [{ name: 'y' }] },
    {
      opset: 21,
      ir_version: 10,
      domains: { 'com.microsoft': 1 },
    },
  );
  const feeds = { x: { type: 'string', data: ['abbc, a é𝄞 b_9', '', ' ab'], dims: [3] } };
  const { y } = await (await onnxruntimeRunner(bytes))(feeds);
  const model = modelIn(await load(bytes));
  expectClose(runReference(model, feeds).y, y);
  expectClose((await compile(model)).run(feeds).y, y);
});

test.each(['[[:^alpha:]]+', '(a)\\1', 'a(?=b)b', '[a', 'a)|(b', '(a', 'a**', 'a{2,1}', '(a{999}){999}'])(
  'the pattern %s is refused, not misread',
  (pattern) => {
    expect(() => resultsOf(matching(pattern))).toThrow(/is not supported/);
  },
);

test('a replacement is refused where a loop may prefer to match nothing', () => {
  expect(() => resultsOf(`RegexReplace(${words('ab')}, pattern="(a*?b*)+", rewrite="")`)).toThrow(/may match nothing/);
});

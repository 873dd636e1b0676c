// Counting the n-grams of rows of words.
import { getOrInsert, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { defineOp, refuse } from '../../ir/op.ts';
import { formatShape, tensorType } from '../../ir/types.ts';
import { concat, reshape, sliceAxis, unsqueeze } from '../build/shapes.ts';
import { filled, plus, sizeOf, vectorOf } from '../build/sizes.ts';
import { Add, Min, Mul } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { ScatterElements } from '../tensor/gather-scatter.ts';
import { Pad } from '../tensor/pad.ts';
import { Shape } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';
import { KeyIndex } from './lookup.ts';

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

type GramAttrs = AttrsOf<typeof GRAM_ATTRS>;

/** The pool holds the 1-grams, then the 2-grams, each from its `ngram_counts`. */
function gramsOf({ pool_strings, pool_int64s, ngram_counts, ngram_indexes }: GramAttrs): string[][] {
  const pool = pool_strings ?? pool_int64s?.map(String) ?? [];
  const grams = ngram_counts.flatMap((start, i) => {
    const words = pool.slice(start, ngram_counts[i + 1]);
    return range(Math.floor(words.length / (i + 1))).map((k) => words.slice(k * (i + 1), (k + 1) * (i + 1)));
  });
  if (grams.length !== ngram_indexes.length || ngram_indexes.some((index) => index < 0))
    fail('ill-typed', `the pool has ${grams.length} n-grams, and each needs an index`);
  return grams;
}

const widthOf = ({ ngram_indexes }: GramAttrs): number =>
  ngram_indexes.reduce((most, index) => Math.max(most, index + 1), 0);

/** One level of the trie of the n-grams. A node's key is made of its parent's position and its word's. */
interface Level {
  readonly keys: Map<number, number>;
  /** The column of the n-gram that ends at each node, where one does. */
  readonly columns: number[];
}

function trieOf(attrs: GramAttrs): { words: string[]; levels: Level[] } {
  const grams = gramsOf(attrs);
  const words = new Map([...new Set(grams.flat())].map((word, i) => [word, i]));
  const levels: Level[] = [];
  for (const [i, gram] of grams.entries()) {
    let node = 0;
    for (const [depth, word] of gram.entries()) {
      levels[depth] ??= { keys: new Map(), columns: [] };
      const { keys } = levels[depth];
      node = getOrInsert(keys, node * (words.size + 1) + (words.get(word) ?? 0), () => keys.size);
    }
    levels[gram.length - 1].columns[node] = attrs.ngram_indexes[i];
  }
  return { words: [...words.keys()], levels: levels.slice(0, attrs.max_gram_length) };
}

/** The column of each n-gram of each row, or else the width. */
function columnsOf(b: Builder, rows: Value, attrs: GramAttrs): Value[] {
  const { words, levels } = trieOf(attrs);
  const width = widthOf(attrs);
  const length = sizeOf(b, rows, 1);
  const keys = rows.dtype === 'string' ? Tensor.vector('string', words) : Tensor.vector('int64', words.map(BigInt));
  const found = b.op(KeyIndex, [castTo(b, rows, keys.dtype)], { keys });
  const strides = range(levels.length > 1 ? attrs.max_skip_count + 1 : 1, 1);
  const padded = b.op(Pad, [found, [0, 0, 0, levels.length * strides.length], words.length]);
  return strides.flatMap((stride) => {
    let nodes = b.scalar('int64', 0);
    return levels.flatMap((level, depth) => {
      const next = sliceAxis(b, padded, 1, depth * stride, plus(b, length, depth * stride));
      const key = b.op(Add, [b.op(Mul, [nodes, words.length + 1]), next]);
      nodes = b.op(KeyIndex, [key], { keys: Tensor.vector('int64', [...level.keys.keys()]) });
      if (depth + 1 < attrs.min_gram_length || (depth === 0 && stride > 1)) return [];
      return b.op(Gather, [Tensor.generate('int32', [level.keys.size + 1], (i) => level.columns[i] ?? width), nodes]);
    });
  });
}

/** The file has them in the pool's order. */
function weightsByColumn(attrs: GramAttrs): Tensor {
  const weights = new Float32Array(widthOf(attrs));
  for (const [gram, column] of attrs.ngram_indexes.entries()) weights[column] = attrs.weights?.[gram] ?? 1;
  return new Tensor('float32', [weights.length], weights);
}

export const TfIdfVectorizer = defineOp({
  name: 'TfIdfVectorizer',
  inputs: ['x'],
  attrs: GRAM_ATTRS,
  infer([{ shape }], attrs) {
    if (shape && shape.length > 2) fail('ill-typed', `expected rows of words, and got ${formatShape(shape)}`);
    return tensorType('float32', shape && [...shape.slice(0, -1), widthOf(attrs)]);
  },
  evaluate([x], attrs, { dims }) {
    const { mode, min_gram_length: shortest, max_gram_length: longest, max_skip_count: skips, weights } = attrs;
    const grams = new Map(gramsOf(attrs).map((gram, i) => [JSON.stringify(gram), i]));
    const words = Array.from(x.values(), String);
    const length = x.dims.at(-1) ?? 1;
    const width = widthOf(attrs);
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
  decompose(b, [x], attrs) {
    if (attrs.weights && attrs.mode !== 'TF' && new Set(attrs.ngram_indexes).size < attrs.ngram_indexes.length)
      return refuse('weighted n-grams share a column');
    const rows = x.rank === 2 ? x : unsqueeze(b, reshape(b, x, [-1]), [0]);
    const width = widthOf(attrs);
    let tallies = filled(b, 'float32', vectorOf(b, [sizeOf(b, rows, 0), width + 1]));
    const found = columnsOf(b, rows, attrs);
    if (found.length > 0) {
      const columns = concat(b, found, 1);
      const ones = filled(b, 'float32', b.op(Shape, [columns]), 1);
      tallies = b.op(ScatterElements, [tallies, columns, ones], { axis: 1, reduction: 'add' });
    }
    const counts = sliceAxis(b, tallies, 1, 0, width);
    const capped = attrs.mode === 'IDF' ? b.op(Min, [counts, 1]) : counts;
    const scores = attrs.mode === 'TF' ? counts : b.op(Mul, [capped, weightsByColumn(attrs)]);
    return x.rank === 2 ? scores : reshape(b, scores, [width]);
  },
});

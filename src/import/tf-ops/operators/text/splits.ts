// Cutting strings into tokens, and joining those.
import { range } from '../../../../base/arrays.ts';
import { fail } from '../../../../base/errors.ts';
import { normalizeAxis } from '../../../../base/indexing.ts';
import type { Builder } from '../../../../ir/builder.ts';
import type { Value } from '../../../../ir/graph.ts';
import {
  assertNone,
  concat,
  int64,
  moveAxis,
  notEqual,
  reshape,
  sizeOf,
  toSize,
  unsqueeze,
  vectorOf,
} from '../../../../ops/build/index.ts';
import * as ops from '../../../../ops/index.ts';
import { requireConstant } from '../../../common/values.ts';
import type { Converter, Converters } from '../../converter.ts';
import { tally } from '../segments.ts';
import { compacted, lengthsOf, splitsOf } from '../sparse.ts';
import { asSparse, column, itemsAt, joinRuns, type Padded, placesUpTo, type Runs, runsOf } from './rows.ts';
import { constantText } from './strings.ts';

const REPLACEMENT_CHARACTER = 0xfffd;

function splitAt(b: Builder, x: Value, delimiter: string, maxsplit?: number): Padded {
  const [parts, counts] = b.ops(ops.StringSplit, [x], { delimiter, maxsplit });
  return [parts, counts];
}

/** onnxruntime takes only the space for white space. */
export const splitWords = (b: Builder, x: Value): Padded =>
  splitAt(b, b.op(ops.RegexReplace, [x], { pattern: '[\\t-\\r]', rewrite: ' ' }), '');

export function splitUnits(b: Builder, x: Value, utf8: boolean): Padded {
  const [units, counts] = b.ops(ops.StringUnits, [x], { utf8 });
  return [units, counts];
}

interface GramSettings {
  readonly widths: readonly number[];
  readonly separator: string;
  /** How many times each end of a row is padded, at most. */
  readonly padding?: number;
  readonly before?: string;
  readonly after?: string;
}

/** A row has all its n-grams of the first width, then those of the second, and so on. It is padded with empty strings. */
export function nGrams(
  b: Builder,
  runs: Runs,
  { widths, separator, padding = 0, before, after }: GramSettings,
): Padded {
  if (widths.length === 0 || widths.some((n) => n < 1)) fail('invalid-model', "an n-gram's width must be positive");
  const padFor = (n: number) => Math.min(padding, n - 1);
  const ends: Value[] = [];
  for (const n of widths) {
    const count = b.op(ops.Max, [b.op(ops.Add, [runs.counts, 2 * padFor(n) - n + 1]), 0]);
    ends.push(ends.length > 0 ? b.op(ops.Add, [ends[ends.length - 1], count]) : count);
  }
  const counts = ends[ends.length - 1];
  const places = placesUpTo(b, counts);
  const byWidth = (valueFor: (n: number, i: number) => Value | number) =>
    widths.reduceRight<Value>(
      (later, n, i) => b.op(ops.Where, [b.op(ops.Less, [places, column(b, ends[i])]), valueFor(n, i), later]),
      b.scalar('int64', 0),
    );
  const width = byWidth((n) => n);
  const skipped = byWidth((n, i) => (i > 0 ? b.op(ops.Add, [column(b, ends[i - 1]), padFor(n)]) : padFor(n)));
  const first = b.op(ops.Sub, [places, skipped]);
  const grams = range(Math.max(...widths)).reduce(
    (joined, k) => {
      const token = itemsAt(b, runs, b.op(ops.Add, [first, k]), before, after);
      const longer = k === 0 ? token : ops.joinEach(b, [joined, token], separator);
      return b.op(ops.Where, [b.op(ops.Less, [k, width]), longer, joined]);
    },
    b.scalar('string', ''),
  );
  return [grams, counts];
}

/** Each byte of the delimiter is one. */
const splitAtAny: Converter = ({ b, inputs: [x, given], attrs }) => {
  const [first, ...others] = constantText(given, 'the delimiter');
  const skipsEmpty = attrs.bool('skip_empty', true);
  if (first === undefined) return asSparse(b, splitUnits(b, x, false));
  if (others.length > 0 && [first, ...others].some((byte) => byte > '\x7f'))
    fail('unsupported', 'several delimiters are supported only in ASCII');
  const members = others.map((byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`).join('');
  const uniform = members
    ? b.op(ops.RegexReplace, [x], { pattern: `[${members}]`, rewrite: first.replace('\\', '\\\\') })
    : x;
  const rows = splitAt(b, uniform, first);
  return skipsEmpty ? compacted(b, rows[0], notEqual(b, rows[0], b.scalar('string', ''))) : asSparse(b, rows);
};

const split: Converter = ({ b, inputs: [x, given], attrs }) => {
  const separator = constantText(given, 'the separator');
  const limit = attrs.int('maxsplit', -1);
  if (!separator && limit > 0) fail('unsupported', 'maxsplit is not supported without a separator');
  if (!separator) return asSparse(b, splitWords(b, x));
  const [parts, counts] = splitAt(b, x, separator, limit > 0 ? limit : undefined);
  // An empty string has one empty part.
  const blanks = b.op(ops.Expand, [b.scalar('string', ''), vectorOf(b, [sizeOf(b, x, 0), 1])]);
  return asSparse(b, [concat(b, [parts, blanks], 1), b.op(ops.Max, [counts, 1])]);
};

const UTF8 = { 'UTF-8': true, 'utf-8': true, UTF8: true, utf8: true };

/** What is not UTF-8 stops the model, so the settings for that say nothing. */
const decode: Converter = ({ op, b, inputs: [x], attrs }) => {
  attrs.choice('input_encoding', UTF8);
  attrs.ignore('errors', 'replacement_char');
  attrs.apply({ replace_control_characters: { refuse: true, unless: false } });
  const [characters, counts] = splitUnits(b, reshape(b, x, [-1]), true);
  const flat = (items: Value) => asSparse(b, [items, counts])[1];
  const results = [
    ops.castTo(b, splitsOf(b, counts), attrs.dtype('Tsplits', 'int64')),
    b.op(ops.CodePoint, [flat(characters)]),
  ];
  if (op === 'UnicodeDecode') return results;
  const lengths = int64(b, b.op(ops.StringLength, [characters]));
  return [...results, flat(b.op(ops.CumSum, [lengths, 1], { exclusive: true }))];
};

const encode: Converter = ({ b, inputs: [points, splits], attrs }) => {
  attrs.choice('output_encoding', UTF8);
  attrs.ignore('Tsplits');
  const errors = attrs.choice('errors', { replace: 'replace', strict: 'strict', ignore: 'ignore' }, 'replace');
  const isWithin = (least: number, most: number) =>
    b.op(ops.And, [b.op(ops.LessOrEqual, [least, points]), b.op(ops.LessOrEqual, [points, most])]);
  const isInvalid = b.op(ops.Or, [b.op(ops.Not, [isWithin(0, 0x10ffff)]), isWithin(0xd800, 0xdfff)]);
  if (errors === 'strict') assertNone(b, isInvalid, 'a number is no code point');
  // TensorFlow replaces what it is told to ignore, too.
  const valid = b.op(ops.Where, [isInvalid, attrs.int('replacement_char', REPLACEMENT_CHARACTER), points]);
  return joinRuns(b, runsOf(b, b.op(ops.FromCodePoint, [valid]), lengthsOf(b, splits)), '');
};

export const SPLITS: Converters = {
  StringSplit: splitAtAny,
  StringSplitV2: split,
  UnicodeDecode: decode,
  UnicodeDecodeWithOffsets: decode,
  UnicodeEncode: encode,
  StringNGrams({ b, inputs: [items, splits], attrs }) {
    attrs.apply({ preserve_short_sequences: { refuse: true, unless: false } });
    attrs.ignore('Tsplits');
    const padding = attrs.int('pad_width');
    const rows = nGrams(b, runsOf(b, items, lengthsOf(b, splits)), {
      widths: attrs.ints('ngram_widths'),
      separator: attrs.string('separator'),
      padding: padding < 0 ? Infinity : padding,
      before: attrs.string('left_pad'),
      after: attrs.string('right_pad'),
    });
    return [asSparse(b, rows)[1], ops.castTo(b, splitsOf(b, rows[1]), splits.dtype)];
  },
  ReduceJoin({ b, inputs: [x, given], attrs }) {
    const separator = attrs.string('separator', '');
    const axes = Array.from(requireConstant(given, 'the axes').numbers(), (axis) => normalizeAxis(axis, x.rank));
    const joined = axes.reduce(
      (rest, axis) => unsqueeze(b, ops.joinLast(b, moveAxis(b, rest, axis, x.rank - 1), separator), [axis]),
      x,
    );
    return attrs.bool('keep_dims', false) || axes.length === 0 ? joined : b.op(ops.Squeeze, [joined, axes]);
  },
  UnsortedSegmentJoin({ b, inputs: [items, ids, count], attrs }) {
    if (items.rank !== 1) fail('unsupported', 'only a vector of strings is supported');
    const [, order] = b.ops(ops.TopK, [ids, vectorOf(b, [sizeOf(b, ids, 0)])], { largest: false });
    const runs = runsOf(b, b.op(ops.Gather, [items, order]), tally(b, ids, toSize(b, count)));
    return joinRuns(b, runs, attrs.string('separator', ''));
  },
};

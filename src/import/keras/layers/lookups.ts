// Layers that turn text and categories into indices, by a vocabulary or by a hash.
import { range, repeat, sum } from '../../../base/arrays.ts';
import { fromText, toByteString, toText } from '../../../base/byte-strings.ts';
import { readAll } from '../../../base/bytes.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail, isError } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { JsonObject } from '../../../codec/json.ts';
import type { Value } from '../../../ir/graph.ts';
import { assertNone, minus, reshape, sizeOf, sizesOf, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { CROSS_KEY, crossToBucket, hashToBucket } from '../../tf-ops/operators/text/hashes.ts';
import { runsIn } from '../../tf-ops/operators/text/rows.ts';
import { nGrams, splitUnits, splitWords } from '../../tf-ops/operators/text/splits.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import { applyTensorFlow } from '../functions/operands.ts';
import { EXPORT_HINT } from '../spec.ts';
import { encode, modeOf } from './encoding.ts';
import { intsOf, tupleOf } from './settings.ts';

type TokenType = 'string' | 'int64';
type Token = string | bigint;

const PUNCTUATION = '[!-/:-@\\[-`{-~]';

function tokenOf(given: unknown, dtype: TokenType): Token {
  if (dtype === 'string' && typeof given === 'string') return fromText(given);
  const isInteger = Number.isSafeInteger(given) || (typeof given === 'string' && /^-?\d+$/.test(given));
  if (dtype === 'int64' && isInteger) return BigInt(given as string | number);
  return fail('unsupported', `the token ${JSON.stringify(given)} cannot be read exactly as ${dtype}`);
}

const optionalToken = ({ config }: Call, name: string, dtype: TokenType): Token | undefined =>
  config.has(name) ? tokenOf(config.raw(name), dtype) : undefined;

/** Keras writes the file in its machine's encoding, and with that machine's ends of lines. */
function linesIn(bytes: Uint8Array): string[] {
  try {
    return toText(toByteString(bytes)).split(/\r?\n/);
  } catch (error) {
    if (!isError(error, 'runtime')) throw error;
    return fail('unsupported', 'the vocabulary is not in UTF-8', { hint: 'Save the model again under PYTHONUTF8=1.' });
  }
}

function savedTokens({ config, layer }: Call, dtype: TokenType): Token[] {
  const given = config.raw('vocabulary');
  const items = layer.vocabulary ? linesIn(readAll(layer.vocabulary)) : given;
  if (Array.isArray(items)) return items.map((item) => tokenOf(item, dtype));
  if (typeof given === 'string')
    fail('unsupported', `the vocabulary lies in '${given}', which is no part of the file`, { hint: EXPORT_HINT });
  return fail('unsupported', 'the file lacks the adapted vocabulary', { hint: 'Save the model as .keras.' });
}

interface Specials {
  readonly mask?: Token;
  readonly unknown?: Token;
  /** How many indices the unknown tokens share. */
  readonly buckets: number;
}

/** The indices are those of the mask, which has one only in `int` mode, of the buckets, and then of the `keys`. */
interface Vocabulary extends Specials {
  readonly keys: Tensor;
  readonly firstBucket: number;
  readonly firstKey: number;
}

function vocabularyOf(call: Call, dtype: TokenType, specials: Specials): Vocabulary {
  const { config } = call;
  const { mask, unknown, buckets } = specials;
  config.ignore('vocabulary_dtype', 'has_input_vocabulary');
  config.choice('encoding', { 'utf-8': true, 'UTF-8': true, utf8: true }, 'utf-8');
  const firstBucket = mask !== undefined && config.string('output_mode', 'int') === 'int' ? 1 : 0;
  const leading = [...repeat(mask, firstBucket), ...repeat(unknown, buckets)];
  const saved = savedTokens(call, dtype);
  const tokens = leading.every((token, i) => token === saved[i]) ? saved.slice(leading.length) : saved;
  const size = leading.length + tokens.length;
  if (new Set(tokens).size < tokens.length || config.int('vocabulary_size', size) !== size)
    fail('invalid-model', 'the vocabulary is not the one that was saved, as where a token holds the end of a line', {
      hint: EXPORT_HINT,
    });
  return { ...specials, keys: Tensor.vector(dtype, tokens), firstBucket, firstKey: leading.length };
}

const saltOf = ({ config }: Call) => (config.has('salt') ? tupleOf(config, 'salt', 2) : undefined);

function indicesOf(call: Call, x: Value, { keys, mask, buckets, firstBucket, firstKey }: Vocabulary): Value {
  const { b, config } = call;
  const isHashed = config.choice('oov_method', { floormod: false, farmhash: true }, 'floormod') || x.dtype === 'string';
  const salt = saltOf(call);
  const position = b.op(ops.KeyIndex, [x], { keys });
  const bucketOf = () =>
    isHashed ? hashToBucket(b, ops.castTo(b, x, 'string'), buckets, salt) : b.op(ops.Mod, [x, buckets]);
  const bucket = buckets > 1 ? b.op(ops.Add, [bucketOf(), firstBucket]) : buckets === 1 ? firstBucket : -2;
  const found = b.op(ops.Where, [b.op(ops.Less, [position, keys.size]), b.op(ops.Add, [position, firstKey]), bucket]);
  // Outside `int` mode the mask has no index, and -1 matches none.
  const indices = mask === undefined ? found : b.op(ops.Where, [b.op(ops.Equal, [x, mask]), firstBucket - 1, found]);
  if (buckets === 0) assertNone(b, b.op(ops.Equal, [indices, -2]), 'a token is not in the vocabulary');
  return indices;
}

function tokensAt({ b, x }: Call, { keys, mask, unknown, buckets, firstBucket, firstKey }: Vocabulary): Value {
  const other = unknown ?? fail('invalid-model', 'a lookup that inverts needs an oov_token');
  const leading = Tensor.vector(keys.dtype, [...repeat(mask ?? other, firstBucket), ...repeat(other, buckets)]);
  const indices = Tensor.vector('int64', range(firstKey + keys.size));
  return ops.lookUp(
    b,
    ops.castTo(b, x, 'int64'),
    indices,
    Tensor.concat([leading, keys], 0),
    b.scalar(keys.dtype, other),
  );
}

/** Weights that are given for the keys alone are padded: with their mean for the buckets, and with zeros at the end. */
function idfWeights(call: Call, { keys, firstKey }: Vocabulary, depth: number): Value {
  const saved = call.layer.variables[0]?.tensor;
  if (saved) return call.b.constant(saved);
  const given = call.config.floats('idf_weights');
  const all = given.length === keys.size ? [...repeat(sum(given) / given.length, firstKey), ...given] : given;
  return call.b.constant(Tensor.generate(call.dtype, [depth], (i) => all[i] ?? 0));
}

function lookUp(call: Call, x: Value, vocabulary: Vocabulary): Value {
  const { b, config, writer } = call;
  const mode = modeOf(call, 'int', { tf_idf: 'count', 'tf-idf': 'count' });
  const isPadded = config.bool('pad_to_max_tokens', false);
  const depth = isPadded ? config.int('max_tokens') : vocabulary.firstKey + vocabulary.keys.size;
  config.ignore('max_tokens', 'idf_weights');
  if (config.bool('invert', false)) {
    config.ignore('oov_method', 'salt');
    return tokensAt(call, vocabulary);
  }
  const indices = indicesOf(call, ops.castTo(b, x, vocabulary.keys.dtype), vocabulary);
  const isWeighted = isTfIdf(call.layer.spec.config);
  const hot = writer.since(3) && !isWeighted ? 'int64' : 'float32';
  const encoded = encode(call, indices, depth, mode, { int: 'int64', hot });
  return isWeighted ? b.op(ops.Mul, [encoded, idfWeights(call, vocabulary, depth)]) : encoded;
}

const isTfIdf = ({ output_mode: mode }: JsonObject): boolean => mode === 'tf_idf' || mode === 'tf-idf';

const withVocabulary = (call: LayerKind['call']): LayerKind => ({
  variables: (config) => ({ idf_weights: isTfIdf(config) }),
  optional: ['idf_weights'],
  autocasts: () => false,
  call,
});

const lookupLayer = (dtype: TokenType): LayerKind =>
  withVocabulary((call) => {
    const specials = {
      mask: optionalToken(call, 'mask_token', dtype),
      unknown: optionalToken(call, 'oov_token', dtype),
      buckets: call.config.int('num_oov_indices', 1),
    };
    return lookUp(call, call.x, vocabularyOf(call, dtype, specials));
  });

/** A setting that may be someone's own function. */
function namedStep({ config }: Call, name: string, known: readonly string[]): string {
  const step = config.raw(name) ?? '';
  if (typeof step === 'string' && (step === '' || known.includes(step))) return step;
  return fail('unsupported', `'${name}' is a custom function, whose code the file does not hold`, {
    hint: EXPORT_HINT,
  });
}

function standardized(call: Call): Value {
  const { b, x } = call;
  if (x.dtype !== 'string') fail('ill-typed', `the input must be strings, and is ${x.dtype}`);
  const step = namedStep(call, 'standardize', ['lower', 'strip_punctuation', 'lower_and_strip_punctuation']);
  const [cased] = step.startsWith('lower') ? applyTensorFlow(call, 'StringLower', [x], {}) : [x];
  return step.endsWith('punctuation') ? b.op(ops.RegexReplace, [cased], { pattern: PUNCTUATION, rewrite: '' }) : cased;
}

/** They are padded with empty strings, which is the mask's token. */
function tokensOf(call: Call): Value {
  const { b, config } = call;
  const texts = standardized(call);
  const split = namedStep(call, 'split', ['whitespace', 'character']);
  if (!split) {
    config.apply({ ngrams: { refuse: true } });
    return texts;
  }
  if (config.raw('output_mode') === 'one_hot') fail('unsupported', 'one_hot tokens are ragged, which is not supported');
  const lone = texts.rank > 1 ? b.op(ops.Squeeze, [texts, [-1]]) : texts;
  const rows = split === 'whitespace' ? splitWords(b, lone) : splitUnits(b, lone, true);
  if (!config.has('ngrams')) return rows[0];
  if (lone.rank !== 1) fail('unsupported', 'n-grams are supported for one string in each row');
  const widths = typeof config.raw('ngrams') === 'number' ? range(config.int('ngrams'), 1) : intsOf(config, 'ngrams');
  return nGrams(b, runsIn(b, rows), { widths, separator: ' ' })[0];
}

function vectorize(call: Call): Value {
  const { b, config } = call;
  config.apply({ ragged: { refuse: true, unless: false } });
  if (!config.has('output_mode')) fail('unsupported', 'output_mode=None is not supported');
  const vocabulary = vocabularyOf(call, 'string', { mask: '', unknown: '[UNK]', buckets: 1 });
  const encoded = lookUp(call, tokensOf(call), vocabulary);
  if (!config.has('output_sequence_length')) return encoded;
  const length = config.int('output_sequence_length');
  const cut = b.op(ops.Slice, [encoded, [0], [length], [-1]]);
  const padded = b.op(ops.Pad, [cut, vectorOf(b, [0, minus(b, length, sizeOf(b, cut, -1))]), undefined, [-1]]);
  return reshape(b, padded, [...sizesOf(b, encoded).slice(0, -1), length]);
}

function hash(call: Call): Value {
  const { b, config, x, policy, writer } = call;
  const bins = config.int('num_bins');
  const given = config.raw('mask_value') ?? undefined;
  const mask = bins > 1 ? given : undefined;
  const whole = isFloat(x.dtype) && writer.since(3) ? ops.castTo(b, x, 'int64') : x;
  const [texts] = applyTensorFlow(call, 'AsString', [whole], {});
  const hashed = hashToBucket(b, texts, mask === undefined ? bins : bins - 1, saltOf(call));
  const isMasked =
    mask !== undefined && b.op(ops.Equal, [x, typeof mask === 'number' ? mask : tokenOf(mask, 'string')]);
  const indices = isMasked ? b.op(ops.Where, [isMasked, 0, b.op(ops.Add, [hashed, 1])]) : hashed;
  const mode = modeOf(call, 'int');
  const isSqueezed = mode === 'one' && writer.since(3) && x.rank > 1 && x.shape.at(-1) === 1;
  return encode(call, isSqueezed ? b.op(ops.Squeeze, [indices, [-1]]) : indices, bins, mode, {
    int: policy,
    hot: policy,
  });
}

export const LOOKUPS: LayerKinds = {
  IntegerLookup: lookupLayer('int64'),
  StringLookup: lookupLayer('string'),
  TextVectorization: withVocabulary(vectorize),
  Hashing: { autocasts: () => false, call: hash },
  HashedCrossing: {
    autocasts: () => false,
    call(call) {
      const { b, config, inputs, policy } = call;
      const bins = config.int('num_bins');
      const indices = crossToBucket(b, inputs, CROSS_KEY, bins);
      return encode(call, indices, bins, modeOf(call, 'int'), { int: policy, hot: policy });
    },
  },
};

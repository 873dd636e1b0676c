// Signals, text, draws whose outcome is certain, and the operators that ONNX has dropped.
import { range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { scalar } from '../graph/graph.mjs';
import { combine, least } from '../sizes.mjs';
import { FLOATS, flag, forEach, indexType, operandLike, partnerFor } from './steps.mjs';

const count = (g, size) => g.numbers([size], indexType(g), []);

export const SIGNALS = {
  DFT(g) {
    const parts = g.between(1, 2);
    const dims = g.shape(g.between(2, 3));
    const axis = g.between(1, dims.length - 1);
    const inverse = flag(g);
    const x = operandLike(g, g.dtype(g.typesOf('DFT')), [...dims, parts]);
    const length = g.chance(0.3) ? count(g, g.size()) : undefined;
    const onesided = parts === (inverse ? 2 : 1) ? flag(g) : undefined;
    return g.op('DFT', [x, length, g.maybe(g.axes([g.pick([axis, axis - x.rank])], 'int64', []))], {
      inverse,
      onesided,
    });
  },
  STFT(g) {
    const frame = g.pick([2, 3, 4, 8, 12]);
    const parts = g.pick([1, 1, 2]);
    const x = g.shaped(g.dtype(g.typesOf('STFT')), [g.size(), combine((n) => n + frame, g.size()), parts]);
    const window = g.maybe(g.weights(x.dtype, [frame]));
    const length = !window || g.chance(0.5) ? scalar('int64', frame) : undefined;
    return g.op('STFT', [x, g.numbers([g.between(1, 4)], 'int64', []), window, length], {
      onesided: parts === 1 ? g.maybe(0, 1) : 0,
    });
  },
  ...forEach('HannWindow HammingWindow BlackmanWindow', (g, type) =>
    g.op(
      type,
      [
        count(
          g,
          combine((n) => n + 2, g.size()),
        ),
      ],
      { periodic: g.maybe(0, 1), output_datatype: g.maybe(...FLOATS) },
    ),
  ),
  MelWeightMatrix(g) {
    const sizes = [g.between(1, 8), g.pick([16, 32, 50]), 8000].map((n) => g.numbers([n], 'int64', []));
    const edges = [g.pick([0, 20, 300]), g.pick([3000, 3900])].map((n) => g.numbers([n], 'float32', []));
    return g.op('MelWeightMatrix', [...sizes, ...edges], { output_datatype: g.maybe('float32', 'float64') });
  },
};

export const TEXT = {
  StringConcat(g) {
    const x = g.operand('StringConcat');
    return g.op('StringConcat', [x, partnerFor(g, x)]);
  },
  StringSplit: (g) =>
    g.ops(
      'StringSplit',
      [g.operand('StringSplit', 0, 3)],
      { delimiter: g.maybe(',', ' ', 'b'), maxsplit: g.maybe(0, 1, 2) },
      2,
    ),
  RegexFullMatch: (g) =>
    g.op('RegexFullMatch', [g.operand('RegexFullMatch')], {
      pattern: g.pick(['a.*', '[a-z ]+', '\\d*', '.', '(?i)cat|a']),
    }),
  StringNormalizer: (g) =>
    g.op('StringNormalizer', [g.operand('StringNormalizer', 1, 1)], {
      case_change_action: g.maybe('LOWER', 'UPPER', 'NONE'),
      is_case_sensitive: flag(g),
      stopwords: g.maybe(['a'], ['the', 'cat']),
      locale: 'C',
    }),
  numerals(g) {
    ensure(g.habits.rareTypes);
    const text = g.op('Cast', [g.operand(['int32', 'int64', 'uint8'])], { to: 'string' });
    return g.op('Cast', [text], { to: g.pick(['int64', 'float32', 'float64']) });
  },
  TfIdfVectorizer(g) {
    ensure(g.habits.rareTypes);
    const shortest = g.between(1, 2);
    return g.op('TfIdfVectorizer', [g.input(indexType(g), g.shape(g.between(1, 2)), () => g.between(0, 3))], {
      mode: g.pick(['TF', 'IDF', 'TFIDF']),
      min_gram_length: shortest,
      max_gram_length: g.between(shortest, 2),
      max_skip_count: g.between(0, 2),
      ngram_counts: [0, 2],
      ngram_indexes: range(4),
      pool_int64s: [1, 2, 0, 1, 2, 2],
      weights: g.maybe([0.5, 2, 1.5, 3]),
    });
  },
};

const drawn = (g) => ({ dtype: g.maybe('float32', 'float64') });
const fixedShape = (g) => g.shape(g.between(1, 3)).map(least);

export const DRAWS = {
  RandomUniform: (g) => g.op('RandomUniform', [], { low: 1.5, high: 1.5, shape: fixedShape(g), ...drawn(g) }),
  RandomNormal: (g) => g.op('RandomNormal', [], { mean: -2, scale: 1e-30, shape: fixedShape(g), ...drawn(g) }),
  RandomUniformLike: (g) => g.op('RandomUniformLike', [g.operand(FLOATS)], { low: 3, high: 3, ...drawn(g) }),
  RandomNormalLike: (g) => g.op('RandomNormalLike', [g.operand(FLOATS)], { mean: 0.5, scale: 1e-30, ...drawn(g) }),
  Multinomial(g) {
    const classes = g.between(1, 5);
    const likely = g.between(0, classes - 1);
    const logits = g.weights('float32', [g.size(), classes], (_, i) => (i % classes === likely ? 50 : -50));
    return g.op('Multinomial', [logits], { sample_size: g.maybe(1, 3), dtype: g.maybe('int32', 'int64') });
  },
};

function retired(g, type, attrsFor, lowest = 0, highest = 5) {
  ensure(g.opset < 10);
  const x = g.operand(['float32'], lowest, highest);
  return g.op(type, [x], attrsFor(x));
}

export const RETIRED = {
  ...forEach('Affine ScaledTanh ParametricSoftplus', (g, type) =>
    retired(g, type, () => ({ alpha: g.pick([0.5, 2]), beta: g.pick([1, -0.25]) })),
  ),
  Scale: (g) => retired(g, 'Scale', () => ({ scale: 2.5 })),
  ImageScaler: (g) => retired(g, 'ImageScaler', (x) => ({ scale: 0.5, bias: range(least(x.dims[1]) || 1) }), 4, 4),
  Crop: (g) =>
    retired(g, 'Crop', () => ({ border: range(4).map(() => g.between(0, 1)), scale: g.maybe([1, 1], [2, 1]) }), 4, 4),
  DynamicSlice(g) {
    ensure(g.opset < 10);
    const x = g.operand(FLOATS, 1);
    return g.op('DynamicSlice', [
      x,
      g.numbers([g.between(-2, 1)]),
      g.numbers([g.between(1, 9)]),
      g.maybe([g.axis(x.rank)]),
    ]);
  },
};

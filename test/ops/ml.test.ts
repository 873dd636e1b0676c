// The operators of ai.onnx.ml, held to onnxruntime on seeded models.
import { describe, expect, test } from 'vitest';
import { compile, load, toOnnx } from '../../src/api/index.ts';
import { range } from '../../src/base/arrays.ts';
import { Tensor } from '../../src/base/tensor.ts';
import { attributeOf, onnxFile, onnxGraph, parseOnnx } from '../support/onnx.ts';
import { fed, float, testOperator } from './contrib/oracle.ts';

const domain = 'ai.onnx.ml';
const check = (type, version, describeCase, times) =>
  testOperator(type, (choices) => ({ domain, version, ...describeCase(choices) }), times);

const FEATURES = 5;
/** Few enough that features often equal thresholds. */
const VALUES = [-Infinity, -2, -0.5, 0, 0.1, 1, 3, Infinity];
const MODES = ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ'];

const rowsOf = ({ oneOf }, dtype = 'float32') =>
  fed(
    Tensor.generate(dtype, [oneOf(1, 40, 300), FEATURES], () => oneOf(Number.NaN, ...VALUES)),
    'N',
  );

/** Each tree is a list of nodes, whose children come later in it. */
function forest({ int, oneOf }, modes) {
  const tree = () => {
    const nodes = [];
    const grow = (depth) => {
      const node = { id: nodes.length };
      nodes.push(node);
      if (depth === 0 || (node.id > 0 && int(0, 3) === 0)) return node;
      const branch = {
        mode: oneOf(...modes),
        feature: int(0, FEATURES - 2),
        value: oneOf(...VALUES),
        missing: int(0, 1),
      };
      return Object.assign(node, branch, { yes: grow(depth - 1), no: grow(depth - 1) });
    };
    grow(int(1, 5));
    return nodes;
  };
  return range(int(4, 20)).flatMap((number) => tree().map((node) => Object.assign(node, { tree: number })));
}

function listed(choices, prefix, targetsOf, least = -1) {
  const nodes = forest(choices, MODES);
  const votes = nodes.flatMap((node) => (node.mode ? [] : targetsOf(node).map((target) => ({ node, target }))));
  return {
    nodes_treeids: nodes.map(({ tree }) => tree),
    nodes_nodeids: nodes.map(({ id }) => id),
    nodes_modes: nodes.map(({ mode }) => (mode ? `BRANCH_${mode}` : 'LEAF')),
    nodes_featureids: nodes.map(({ feature = 0 }) => feature),
    nodes_values: float(nodes.map(({ value = 0 }) => Math.fround(value))),
    nodes_truenodeids: nodes.map(({ yes }) => yes?.id ?? 0),
    nodes_falsenodeids: nodes.map(({ no }) => no?.id ?? 0),
    nodes_missing_value_tracks_true: choices.maybe(nodes.map(({ missing = 0 }) => missing)),
    [`${prefix}_treeids`]: votes.map(({ node }) => node.tree),
    [`${prefix}_nodeids`]: votes.map(({ node }) => node.id),
    [`${prefix}_ids`]: votes.map(({ target }) => target),
    [`${prefix}_weights`]: floats(choices, votes.length, least, least < 0 ? 1 : 0.1),
  };
}

const floats = (choices, count, least, most) => float([...choices.floats([count], least, most).data]);
const voters = ({ oneOf }, count) =>
  oneOf(
    () => range(count),
    ({ tree }) => [tree % count],
  );

describe('trees', () => {
  check(
    'TreeEnsembleRegressor',
    3,
    (choices) => {
      const { int, oneOf, maybe } = choices;
      const n_targets = int(1, 3);
      const aggregate_function = oneOf('SUM', 'AVERAGE', 'MIN', 'MAX');
      const attrs = {
        ...listed(
          choices,
          'target',
          oneOf(voters(choices, n_targets), ({ id }) => [id % n_targets]),
        ),
        n_targets,
        aggregate_function,
        base_values: n_targets > 1 && aggregate_function[0] === 'M' ? undefined : maybe(floats(choices, n_targets)),
        post_transform: n_targets > 1 ? oneOf('NONE', 'SOFTMAX', 'LOGISTIC', 'SOFTMAX_ZERO') : undefined,
      };
      return { inputs: [rowsOf(choices, oneOf('float32', 'float32', 'float64'))], attrs };
    },
    3,
  );

  check(
    'TreeEnsembleClassifier',
    3,
    (choices) => {
      const { oneOf, maybe } = choices;
      const classes = oneOf(2, 2, 4);
      const scores = classes === 2 ? 1 : classes;
      const least = oneOf(-1, 0.001);
      const attrs = {
        ...listed(choices, 'class', voters(choices, scores), least),
        classlabels_int64s: [7, -3, 5, 2].slice(0, classes),
        base_values: maybe(floats(choices, scores)),
        post_transform:
          classes > 2 ? oneOf('NONE', 'LOGISTIC', 'SOFTMAX') : oneOf('NONE', least < 0 ? 'LOGISTIC' : 'NONE'),
      };
      return { inputs: [rowsOf(choices)], attrs, results: [1, 1] };
    },
    4,
  );

  check('TreeEnsemble', 5, (choices) => {
    const { int, oneOf } = choices;
    const nodes = forest(choices, [...MODES, 'MEMBER']);
    const [branches, leaves] = [true, false].map((wanted) => nodes.filter(({ mode }) => Boolean(mode) === wanted));
    const side = (name, key) => ({
      [`nodes_${name}nodeids`]: branches.map((node) => (node[key].mode ? branches : leaves).indexOf(node[key])),
      [`nodes_${name}leafs`]: branches.map((node) => Number(!node[key].mode)),
    });
    const sets = branches.flatMap(({ mode }) =>
      mode === 'MEMBER' ? [...[3, 0, 1].slice(0, int(1, 3)), Number.NaN] : [],
    );
    const attrs = {
      ...side('true', 'yes'),
      ...side('false', 'no'),
      n_targets: 2,
      aggregate_function: int(0, 3),
      tree_roots: branches.flatMap(({ id }, at) => (id === 0 ? at : [])),
      nodes_modes: Tensor.vector(
        'uint8',
        branches.map(({ mode }) => [...MODES, 'MEMBER'].indexOf(mode)),
      ),
      nodes_featureids: branches.map(({ feature }) => feature),
      nodes_splits: Tensor.vector(
        'float32',
        branches.map(({ value }) => value),
      ),
      membership_values: sets.length > 0 ? Tensor.vector('float32', sets) : undefined,
      leaf_targetids: leaves.map(() => int(0, 1)),
      leaf_weights: choices.floats([leaves.length]),
    };
    return {
      inputs: [
        fed(
          Tensor.generate('float32', [50, FEATURES], () => oneOf(0, 1, 2, 3)),
          'N',
        ),
      ],
      attrs,
    };
  });
});

describe('linear models', () => {
  const linear = (choices, scores) => ({
    inputs: [fed(choices.floats([6, FEATURES]), 'N')],
    attrs: {
      coefficients: floats(choices, scores * FEATURES),
      intercepts: floats(choices, scores),
      post_transform: scores > 1 ? choices.oneOf('NONE', 'SOFTMAX', 'LOGISTIC') : undefined,
    },
  });
  check(
    'LinearRegressor',
    1,
    (choices) => {
      const targets = choices.int(1, 3);
      const { inputs, attrs } = linear(choices, targets);
      return { inputs, attrs: { ...attrs, targets } };
    },
    0.5,
  );
  check('LinearClassifier', 1, (choices) => {
    const classes = choices.int(2, 3);
    const labels = choices.oneOf(true, false)
      ? { classlabels_strings: ['é', 'b', 'c'].slice(0, classes) }
      : { classlabels_ints: [4, 9, 1].slice(0, classes) };
    const { inputs, attrs } = linear(choices, classes);
    return { inputs, attrs: { ...attrs, ...labels }, results: [1, 1] };
  });
});

describe('support vector machines', () => {
  const numbers = ({ int }, count, scale = 1) => range(count).map(() => (int(-64, 64) * scale) / 64);
  const machine = (choices, vectors) => ({
    inputs: [fed(Tensor.of('float32', [20, 3], numbers(choices, 60)), 'N')],
    attrs: {
      kernel_type: choices.oneOf('LINEAR', 'POLY', 'RBF', 'SIGMOID'),
      kernel_params: float([0.75, 0.25, choices.int(2, 3)]),
      support_vectors: float(numbers(choices, 3 * vectors)),
    },
  });

  check('SVMRegressor', 1, (choices) => {
    const count = choices.oneOf(0, 1, 7);
    const { inputs, attrs } = machine(choices, count);
    const linear = { kernel_type: 'LINEAR', support_vectors: undefined };
    const own = { coefficients: float(numbers(choices, count || 3)), rho: float([0.13]), one_class: choices.int(0, 1) };
    return { inputs, attrs: { ...attrs, ...(count === 0 && linear), ...own, n_supports: count } };
  });
  check(
    'SVMClassifier',
    1,
    (choices) => {
      const classes = choices.int(2, 4);
      const pairs = (classes * (classes - 1)) / 2;
      const counts = range(classes).map(() => choices.int(1, 3));
      const vectors = counts.reduce((all, count) => all + count);
      const { inputs, attrs } = machine(choices, vectors);
      const chances = { prob_a: float(numbers(choices, pairs, 3)), prob_b: float(numbers(choices, pairs)) };
      const own = {
        classlabels_ints: [4, 9, 1, 7].slice(0, classes),
        vectors_per_class: counts,
        coefficients: float(numbers(choices, vectors * (classes - 1))),
        rho: float(numbers(choices, pairs, 0.3)),
      };
      return { inputs, attrs: { ...attrs, ...own, ...choices.maybe(chances) }, results: [1, 1] };
    },
    2,
  );
});

describe('features', () => {
  const matrix = ({ oneOf }, ...values) =>
    fed(
      Tensor.generate('float32', [8, 3], () => oneOf(-2, 0, 0, 0.5, 1, ...values)),
      'N',
    );
  const codes = ({ ints }) => fed(ints('int64', [6, 2], 0, 4), 'N');
  const words = ({ oneOf }) =>
    fed(
      Tensor.generate('string', [6], () => oneOf('a', 'b', '\xc3\xa9', '')),
      'N',
    );
  const CASES = [
    [
      'Scaler',
      1,
      (c) => ({
        inputs: [c.oneOf(matrix(c), fed(c.ints('int64', [2, 3], -9, 9)))],
        attrs: { offset: floats(c, 3), scale: floats(c, 3) },
      }),
    ],
    ['Normalizer', 1, (c) => ({ inputs: [matrix(c)], attrs: { norm: c.oneOf('MAX', 'L1', 'L2') } })],
    ['Binarizer', 1, (c) => ({ inputs: [matrix(c)], attrs: { threshold: float(c.maybe(0.5)) } })],
    [
      'Imputer',
      1,
      (c) => ({
        inputs: [matrix(c, Number.NaN)],
        attrs: { imputed_value_floats: floats(c, c.oneOf(1, 3)), replaced_value_float: float(c.oneOf(0, Number.NaN)) },
      }),
    ],
    [
      'Imputer',
      1,
      (c) => ({ inputs: [codes(c)], attrs: { imputed_value_int64s: [7, 8], replaced_value_int64: c.int(0, 2) } }),
    ],
    [
      'ArrayFeatureExtractor',
      1,
      (c) => ({
        inputs: [c.oneOf(matrix(c), fed(c.floats([3]))), c.ints('int64', c.oneOf([2], [2, 2], []), 0, 2)],
        results: ['float32'],
      }),
    ],
    [
      'FeatureVectorizer',
      1,
      (c) => ({ inputs: [matrix(c), matrix(c)], attrs: { inputdimensions: [c.int(2, 4), 3] }, results: ['float32'] }),
    ],
    ['OneHotEncoder', 1, (c) => ({ inputs: [c.oneOf(codes(c), matrix(c))], attrs: { cats_int64s: [3, 0, 1] } })],
    ['OneHotEncoder', 1, (c) => ({ inputs: [words(c)], attrs: { cats_strings: ['é', 'a'] } })],
    [
      'LabelEncoder',
      2,
      (c) => ({
        inputs: [codes(c)],
        attrs: { keys_int64s: [3, 0], values_floats: float([1, 2.5]), default_float: float(c.maybe(9)) },
      }),
    ],
    [
      'LabelEncoder',
      4,
      (c) => ({
        inputs: [matrix(c, Number.NaN)],
        attrs: { keys_floats: float([0.5, Number.NaN]), values_int64s: [4, 5], default_int64: c.maybe(0) },
      }),
    ],
    ['LabelEncoder', 2, (c) => ({ inputs: [words(c)], attrs: { keys_strings: ['é', ''], values_int64s: [4, 5] } })],
    [
      'CategoryMapper',
      1,
      (c) => ({
        inputs: [c.oneOf(words(c), codes(c))],
        attrs: { cats_strings: ['é', 'b'], cats_int64s: [2, 3] },
      }),
    ],
  ];
  for (const [type, version, describeCase] of CASES) check(type, version, describeCase, 0.7);
});

function fileWith(op_type, input, attrs, type) {
  const node = { op_type, domain, input: ['x'], output: ['y'], attribute: Object.entries(attrs).map(attributeOf) };
  const graph = onnxGraph(input, [node], '');
  graph.output = [{ name: 'y', type }];
  return onnxFile(graph, { opset: 21, ir_version: 10, domains: { [domain]: 2 } });
}

test('ZipMap gives its scores as a matrix, and stays a list of maps in ONNX', async () => {
  const maps = {
    sequence_type: { elem_type: { map_type: { key_type: 7, value_type: { tensor_type: { elem_type: 1 } } } } },
  };
  const bytes = fileWith('ZipMap', 'x: float32[N, 2]', { classlabels_int64s: [5, 3] }, maps);
  const model = await load(bytes);
  const x = { type: 'float32', dims: [1, 2], data: Float32Array.of(0.25, 0.75) };
  expect((await compile(model)).run({ x }).y).toMatchObject(x);
  const [source, written] = [bytes, (await toOnnx(model)).bytes].map(parseOnnx);
  expect(written.graph.output[0].type).toEqual(source.graph.output[0].type);
  expect(written.opset_import).toContainEqual({ domain, version: 2 });
});

test('a key that a number cannot hold is written back whole, and is not run', async () => {
  const bytes = fileWith(
    'LabelEncoder',
    'x: int64[N]',
    { keys_int64s: [1], values_int64s: [1] },
    { tensor_type: { elem_type: 7 } },
  );
  const { graph, ...header } = parseOnnx(bytes);
  graph.node[0].attribute[0].ints = [2n ** 60n + 1n];
  const model = await load(onnxFile(graph, header));
  expect(parseOnnx((await toOnnx(model)).bytes).graph.node[0].attribute[0].ints).toEqual([2n ** 60n + 1n]);
  await expect(compile(model)).rejects.toThrow(/beyond 2\^53/);
});

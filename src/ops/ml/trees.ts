// The three operators for ensembles of decision trees.
import { getOrInsert, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { checkSize, type Tensor } from '../../base/tensor.ts';
import { type AttrsOf, attr } from '../../ir/attrs.ts';
import type { Builder } from '../../ir/builder.ts';
import { defineExtension } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { concat, reshape } from '../build/shapes.ts';
import { sizeOf } from '../build/sizes.ts';
import { castTo } from '../elementwise/cast.ts';
import { Greater } from '../elementwise/logic.ts';
import { Gather } from '../tensor/slice.ts';
import {
  asRows,
  bestLabel,
  domain,
  FLOATS,
  finished,
  INTS,
  labelsOf,
  plusVector,
  STRINGS,
  TENSOR,
  TRANSFORMS,
  type Transform,
  transformed,
} from './scores.ts';
import { type Branch, type Leaf, leavesOf, MODES, type Trees, votesOf } from './tree-tables.ts';

const AGGREGATES = ['SUM', 'AVERAGE', 'MIN', 'MAX'] as const;
type Aggregate = (typeof AGGREGATES)[number];

const NODES = {
  nodes_treeids: attr.ints(),
  nodes_nodeids: attr.ints(),
  nodes_featureids: attr.ints(),
  nodes_modes: attr.strings(),
  nodes_truenodeids: attr.ints(),
  nodes_falsenodeids: attr.ints(),
  nodes_values: FLOATS,
  nodes_values_as_tensor: TENSOR,
  nodes_missing_value_tracks_true: INTS,
  nodes_hitrates: FLOATS,
  nodes_hitrates_as_tensor: TENSOR,
  base_values: FLOATS,
  base_values_as_tensor: TENSOR,
  post_transform: attr.oneOf(...TRANSFORMS),
};

type Numbers = ArrayLike<number>;

const either = (list: Numbers | undefined, tensor: Tensor | undefined): Numbers => tensor?.numbers() ?? list ?? [];

function requireAlike(...lists: readonly { readonly length: number }[]): void {
  if (lists.some(({ length }) => length !== lists[0].length))
    fail('invalid-model', "the trees' lists differ in length");
}

/** From the older operators' lists, where a node is known by its tree and its number. A tree's first is its root. */
function listedNodes(
  attrs: AttrsOf<typeof NODES>,
  votes: readonly [trees: Numbers, nodes: Numbers, targets: Numbers, weights: Numbers],
) {
  const { nodes_treeids: trees, nodes_nodeids: ids, nodes_truenodeids: yes, nodes_falsenodeids: no } = attrs;
  const values = either(attrs.nodes_values, attrs.nodes_values_as_tensor);
  requireAlike(trees, ids, yes, no, values, attrs.nodes_featureids, attrs.nodes_modes);
  requireAlike(...votes);
  const positions = new Map<number, Map<number, number>>();
  for (const [at, tree] of trees.entries())
    getOrInsert(positions, tree, () => new Map<number, number>()).set(ids[at], at);
  const positionOf = (tree: number, id: number) =>
    positions.get(tree)?.get(id) ?? fail('invalid-model', `tree ${tree} has no node ${id}`);
  const cast = trees.map((): [number, number][] => []);
  for (const i of range(votes[0].length)) cast[positionOf(votes[0][i], votes[1][i])].push([votes[2][i], votes[3][i]]);

  const nodes = attrs.nodes_modes.map((name, at): Leaf | Branch => {
    if (name === 'LEAF') return { votes: cast[at] };
    return {
      mode: MODES.find((mode) => name === `BRANCH_${mode}`) ?? fail('invalid-model', `'${name}' is no mode of a node`),
      feature: attrs.nodes_featureids[at],
      values: [values[at]],
      nanIsTrue: Boolean(attrs.nodes_missing_value_tracks_true?.[at]),
      whenTrue: positionOf(trees[at], yes[at]),
      whenFalse: positionOf(trees[at], no[at]),
    };
  });
  return { nodes, roots: [...positions.values()].map(([[, first]]) => first) };
}

function aggregated(b: Builder, x: Value, trees: Omit<Trees, 'combination'>, aggregate: Aggregate): Value {
  if (trees.targets < 1) fail('invalid-model', 'the trees have no targets');
  checkSize('float64', trees.targets * Math.max(trees.roots.length, 1));
  const combination = aggregate === 'MIN' ? 'min' : aggregate === 'MAX' ? 'max' : 'sum';
  const votes = votesOf(b, asRows(b, x), { ...trees, combination });
  return aggregate === 'AVERAGE' ? arithmetic(b).div(votes, trees.roots.length) : votes;
}

export const TreeEnsembleRegressor = defineExtension({
  domain,
  type: 'TreeEnsembleRegressor',
  inputs: ['x'],
  attrs: {
    ...NODES,
    aggregate_function: attr.oneOf(...AGGREGATES),
    n_targets: attr.int(),
    target_treeids: attr.ints(),
    target_nodeids: attr.ints(),
    target_ids: attr.ints(),
    target_weights: FLOATS,
    target_weights_as_tensor: TENSOR,
  },
  dtypes: () => ['float32'],
  decompose(b, [x], attrs) {
    const weights = either(attrs.target_weights, attrs.target_weights_as_tensor);
    const listed = listedNodes(attrs, [attrs.target_treeids, attrs.target_nodeids, attrs.target_ids, weights]);
    const votes = aggregated(b, x, { ...listed, targets: attrs.n_targets }, attrs.aggregate_function);
    const base = either(attrs.base_values, attrs.base_values_as_tensor);
    if (base.length > 0 && base.length !== attrs.n_targets) fail('unsupported', 'each target needs a base value');
    // onnxruntime leaves out the base value of a target that gets no vote, and the specification does not.
    if (base.length > 1 && ['MIN', 'MAX'].includes(attrs.aggregate_function))
      fail('unsupported', `base values are not supported for the ${attrs.aggregate_function} of several targets`);
    return castTo(b, finished(b, plusVector(b, votes, base), attrs.post_transform), 'float32');
  },
});

/** Two classes have one score. It is the second's probability where no weight is negative, and otherwise a margin. */
function ofTwoClasses(b: Builder, score: Value, labels: Tensor, isShare: boolean, transform: Transform) {
  if (transform !== 'NONE' && transform !== 'LOGISTIC')
    fail('unsupported', `post_transform=${transform} is not supported for one score`);
  // onnxruntime would then label by a margin of 0.5, unlike the library that trained the model.
  if (isShare && transform === 'LOGISTIC') fail('unsupported', 'margins that are never negative are not supported');
  const isSecond = b.op(Greater, [reshape(b, score, [sizeOf(b, score, 0)]), isShare ? 0.5 : 0]);
  const scores = concat(b, [arithmetic(b).sub(isShare ? 1 : 0, score), score], 1);
  return [
    b.op(Gather, [labels, castTo(b, isSecond, 'int64')]),
    castTo(b, transformed(b, scores, transform), 'float32'),
  ];
}

export const TreeEnsembleClassifier = defineExtension({
  domain,
  type: 'TreeEnsembleClassifier',
  inputs: ['x'],
  attrs: {
    ...NODES,
    class_treeids: attr.ints(),
    class_nodeids: attr.ints(),
    class_ids: attr.ints(),
    class_weights: FLOATS,
    class_weights_as_tensor: TENSOR,
    classlabels_int64s: INTS,
    classlabels_strings: STRINGS,
  },
  requiredResults: () => 2,
  dtypes: (_, attrs) => [attrs.classlabels_strings?.length ? 'string' : 'int64', 'float32'],
  decompose(b, [x], attrs) {
    const labels = labelsOf(attrs.classlabels_strings, attrs.classlabels_int64s);
    const weights = either(attrs.class_weights, attrs.class_weights_as_tensor);
    const listed = listedNodes(attrs, [attrs.class_treeids, attrs.class_nodeids, attrs.class_ids, weights]);
    const base = either(attrs.base_values, attrs.base_values_as_tensor);
    const scoresOf = (targets: number) => plusVector(b, aggregated(b, x, { ...listed, targets }, 'SUM'), base);
    const least = Array.from(weights).reduce((p, q) => Math.min(p, q), Infinity);
    if (labels.size <= 2) {
      if (labels.size < 2 || base.length > 1 || attrs.class_ids.some(Boolean))
        fail('unsupported', 'with two classes, only one score and one base value are supported');
      return ofTwoClasses(b, scoresOf(1), labels, least >= 0, attrs.post_transform);
    }

    // A class with no vote has a score of 0, and yet cannot win.
    const alwaysVoted = listed.roots.flatMap((root) => {
      const [first, ...others] = leavesOf(listed, root).map(({ votes }) => votes.map(([target]) => target));
      return first.filter((target) => others.every((targets) => targets.includes(target)));
    });
    if (base.length === 0 ? least <= 0 && new Set(alwaysVoted).size < labels.size : base.length !== labels.size)
      fail('unsupported', 'classes that may get no vote are supported only with base values, or positive weights');
    const scores = scoresOf(labels.size);
    return [bestLabel(b, scores, labels), castTo(b, transformed(b, scores, attrs.post_transform), 'float32')];
  },
});

/** The newer operator, which has leaves in lists of their own, and sets of values. */
export const TreeEnsemble = defineExtension({
  domain,
  type: 'TreeEnsemble',
  inputs: ['x'],
  attrs: {
    aggregate_function: attr.int(1),
    post_transform: attr.int(0),
    n_targets: attr.int(),
    tree_roots: attr.ints(),
    nodes_modes: attr.tensor(),
    nodes_featureids: attr.ints(),
    nodes_splits: attr.tensor(),
    nodes_truenodeids: attr.ints(),
    nodes_trueleafs: attr.ints(),
    nodes_falsenodeids: attr.ints(),
    nodes_falseleafs: attr.ints(),
    nodes_missing_value_tracks_true: INTS,
    nodes_hitrates: TENSOR,
    membership_values: TENSOR,
    leaf_targetids: attr.ints(),
    leaf_weights: attr.tensor(),
  },
  decompose(b, [x], attrs) {
    const { nodes_truenodeids: yes, nodes_falsenodeids: no, nodes_trueleafs, nodes_falseleafs } = attrs;
    const [modes, splits, weights] = [attrs.nodes_modes, attrs.nodes_splits, attrs.leaf_weights].map((list) =>
      list.numbers(),
    );
    requireAlike(modes, splits, yes, no, nodes_trueleafs, nodes_falseleafs, attrs.nodes_featureids);
    requireAlike(weights, attrs.leaf_targetids);
    // NaN ends each set.
    const sets: number[][] = [[]];
    for (const value of attrs.membership_values?.numbers() ?? [])
      if (Number.isNaN(value)) sets.push([]);
      else sets[sets.length - 1].push(value);
    sets.reverse();

    const branches = attrs.nodes_featureids.map((feature, at): Branch => {
      const mode = MODES[modes[at]] ?? fail('invalid-model', `${modes[at]} is no mode of a node`);
      return {
        mode,
        feature,
        values: mode === 'MEMBER' ? (sets.pop() ?? fail('invalid-model', 'a node lacks its set')) : [splits[at]],
        nanIsTrue: Boolean(attrs.nodes_missing_value_tracks_true?.[at]),
        whenTrue: yes[at] + (nodes_trueleafs[at] ? modes.length : 0),
        whenFalse: no[at] + (nodes_falseleafs[at] ? modes.length : 0),
      };
    });
    const leaves = attrs.leaf_targetids.map((target, i): Leaf => ({ votes: [[target, weights[i]]] }));
    const trees = { nodes: [...branches, ...leaves], roots: attrs.tree_roots, targets: attrs.n_targets };
    const aggregate = (['AVERAGE', 'SUM', 'MIN', 'MAX'] as const)[attrs.aggregate_function];
    const transform = TRANSFORMS[attrs.post_transform];
    if (!aggregate || !transform) fail('invalid-model', 'the aggregate or the transform is not one that there is');
    return castTo(b, finished(b, aggregated(b, x, trees, aggregate), transform), x.dtype);
  },
});

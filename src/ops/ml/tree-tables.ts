// From trees with any comparisons to the tables of a Forest.
import { groupBy, range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { concat } from '../build/shapes.ts';
import { castTo } from '../elementwise/cast.ts';
import { Equal, IsNaN, Where } from '../elementwise/logic.ts';
import { Gather } from '../tensor/slice.ts';
import { COMBINATIONS, type Combination, Forest, GROUP } from './forest.ts';

export const MODES = ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ', 'MEMBER'] as const;

export interface Leaf {
  readonly votes: readonly (readonly [target: number, weight: number])[];
}

export interface Branch {
  readonly mode: (typeof MODES)[number];
  readonly feature: number;
  /** One, or for MEMBER the whole set. */
  readonly values: readonly number[];
  readonly nanIsTrue: boolean;
  /** Positions in the list of nodes. */
  readonly whenTrue: number;
  readonly whenFalse: number;
}

export interface Trees {
  readonly nodes: readonly (Leaf | Branch)[];
  readonly roots: readonly number[];
  readonly targets: number;
  readonly combination: Combination;
}

/** A Forest's own comparison. NaN goes to the first child only where `nanIsFirst`. */
interface Split {
  readonly feature: number;
  readonly threshold: number;
  readonly nanIsFirst: boolean;
  readonly children: readonly [Step, Step];
  readonly depth: number;
}
type Step = Leaf | Split;

type Float = 'float32' | 'float64';

const depthOf = (step: Step): number => ('votes' in step ? 0 : step.depth);

/** The greatest number below a finite or positive one. */
function justBelow(value: number, dtype: Float): number {
  if (value === 0) return dtype === 'float32' ? -(2 ** -149) : -Number.MIN_VALUE;
  const floats = (dtype === 'float32' ? Float32Array : Float64Array).of(value);
  if (dtype === 'float32') new Int32Array(floats.buffer)[0] -= Math.sign(value);
  else new BigInt64Array(floats.buffer)[0] -= BigInt(Math.sign(value));
  return floats[0];
}

function splitFor({ mode, feature, values, nanIsTrue }: Branch, yes: Step, no: Step, dtype: Float): Step {
  const forNan = nanIsTrue || mode === 'NEQ' ? yes : no;
  const split = (threshold: number, first: Step, second: Step, nanIsFirst = first === forNan): Split => ({
    feature,
    threshold,
    nanIsFirst,
    children: [first, second],
    depth: 1 + Math.max(depthOf(first), depthOf(second)),
  });
  const always = (step: Step) => split(Infinity, step, forNan, false);
  const below = (bound: number, first: Step, second: Step) =>
    bound === -Infinity ? always(second) : split(justBelow(bound, dtype), first, second);
  /** By halves, in a sorted set. */
  const among = (set: readonly number[], inside: Step, outside: Step): Step => {
    if (set.length === 0) return always(outside);
    const half = set.length >> 1;
    if (half === 0) return split(set[0], below(set[0], outside, inside), outside, true);
    return split(set[half - 1], among(set.slice(0, half), inside, outside), among(set.slice(half), inside, outside));
  };

  const set = values
    .map((value) => (dtype === 'float32' ? Math.fround(value) : value))
    .filter((value) => !Number.isNaN(value));
  set.sort((a, b) => a - b);
  if (mode === 'NEQ') return among(set, no, yes);
  if (mode === 'EQ' || mode === 'MEMBER' || set.length === 0) return among(set, yes, no);
  if (mode === 'LEQ' || mode === 'GT') return mode === 'LEQ' ? split(set[0], yes, no) : split(set[0], no, yes);
  return mode === 'LT' ? below(set[0], yes, no) : below(set[0], no, yes);
}

/** Children come before their parents, with no recursion, since a tree may be very deep. */
function stepsOf({ nodes, roots }: Trees, dtype: Float): Step[] {
  const steps = new Map<number, Step>();
  const open = new Set<number>();
  const pending = [...roots];
  for (let at = pending.at(-1); at !== undefined; at = pending.at(-1)) {
    const node = nodes[at] ?? fail('invalid-model', 'a tree names a node that is not there');
    const children = 'votes' in node ? [] : [node.whenTrue, node.whenFalse];
    const waiting = children.filter((child) => !steps.has(child));
    if (waiting.length > 0) {
      if (open.has(at)) fail('invalid-model', 'a tree holds a cycle');
      open.add(at);
      pending.push(...waiting);
      continue;
    }
    const [yes, no] = children.map((child) => steps.get(child) as Step);
    if (!steps.has(at)) steps.set(at, 'votes' in node ? node : splitFor(node, yes, no, dtype));
    pending.pop();
  }
  return roots.map((root) => steps.get(root) as Step);
}

export function leavesOf({ nodes }: Pick<Trees, 'nodes'>, root: number): Leaf[] {
  const reached = new Set([root]);
  for (const at of reached) {
    const node = nodes[at];
    if (node && !('votes' in node)) reached.add(node.whenTrue).add(node.whenFalse);
  }
  return [...reached].map((at) => nodes[at]).filter((node) => node && 'votes' in node);
}

/** `x` has each feature twice: as it is, and then with NaN as minus infinity. */
function forestOf(b: Builder, x: Value, given: readonly Step[], targets: readonly number[], combination: Combination) {
  const { identity } = COMBINATIONS[combination];
  const spare = (GROUP - (given.length % GROUP)) % GROUP || (given.length === 0 ? GROUP : 0);
  const roots = [
    ...given.toSorted((p, q) => depthOf(q) - depthOf(p)),
    ...range(spare).map((): Step => ({ votes: [] })),
  ];
  const nodes = [...roots];
  const firstChild = new Map<Split, number>();
  // A tree at a time, so that its nodes lie together.
  for (const root of roots) {
    const queue = new Set([root]);
    for (const step of queue) {
      if ('votes' in step || firstChild.has(step)) continue;
      firstChild.set(step, nodes.push(...step.children) - 2);
      for (const child of step.children) queue.add(child);
    }
  }

  const votes: number[] = [];
  const voteRow = (leaf: Leaf) => {
    const combine = { sum: (p: number, q: number) => p + q, min: Math.min, max: Math.max }[combination];
    const row = new Map<number, number>();
    for (const [target, weight] of leaf.votes) row.set(target, combine(row.get(target) ?? identity, weight));
    for (const target of targets) votes.push(row.get(target) ?? identity);
    return votes.length / targets.length - 1;
  };
  const column = (
    dtype: Value['dtype'],
    ofLeaf: (leaf: Leaf, at: number) => number,
    ofSplit: (split: Split) => number,
  ) =>
    Tensor.vector(
      dtype,
      nodes.map((node, at) => ('votes' in node ? ofLeaf(node, at) : ofSplit(node))),
    );
  const width = Number(x.shape[1]) / 2;
  const leaves = column('int32', voteRow, () => 0);
  const depths = range(roots.length / GROUP).map((group) => depthOf(roots[group * GROUP]));
  const tables = [
    column(
      x.dtype,
      () => Number.NaN,
      ({ threshold }) => threshold,
    ),
    Tensor.of(x.dtype, [votes.length / targets.length, targets.length], votes),
    column(
      'int32',
      () => 0,
      ({ feature, nanIsFirst }) => feature + (nanIsFirst ? width : 0),
    ),
    column(
      'int32',
      (_, at) => at - 1,
      (split) => firstChild.get(split) as number,
    ),
    leaves,
    Tensor.vector('int32', depths),
  ];
  return b.op(Forest, [x, ...tables], { combination, depth: depths[0] });
}

/** The combined votes for each target, of shape [rows, targets]. One that gets none has 0. */
export function votesOf(b: Builder, rows: Value, trees: Trees): Value {
  const { nodes, roots, targets, combination } = trees;
  const isInRange = (node: Leaf | Branch) =>
    'votes' in node ? node.votes.every(([target]) => target >= 0 && target < targets) : node.feature >= 0;
  if (!nodes.every(isInRange)) fail('invalid-model', 'a tree names a target or a feature that is not there');
  const dtype = rows.dtype === 'float64' ? 'float64' : 'float32';
  const width = nodes.reduce((most, node) => ('votes' in node ? most : Math.max(most, node.feature + 1)), 1);
  // Unlike a slice, this fails where the input has too few features.
  const used = rows.shape[1] === width ? rows : b.op(Gather, [rows, range(width)], { axis: 1 });
  const plain = castTo(b, used, dtype);
  const x = concat(b, [plain, b.op(Where, [b.op(IsNaN, [plain]), -Infinity, plain])], 1);

  // Boosted trees each vote for one target, and a table for all the targets would be mostly zeros.
  const steps = stepsOf(trees, dtype);
  const voted = roots.map((root) => [
    ...new Set(leavesOf(trees, root).flatMap(({ votes }) => votes.map(([target]) => target))),
  ]);
  const byTarget = groupBy(range(roots.length), (tree) => voted[tree][0]);
  const ofTarget = (target: number) => (byTarget.get(target) ?? []).map((tree) => steps[tree]);
  const totals =
    roots.length >= targets && voted.every(({ length }) => length <= 1)
      ? concat(
          b,
          range(targets).map((target) => forestOf(b, x, ofTarget(target), [target], combination)),
          1,
        )
      : forestOf(b, x, steps, range(targets), combination);
  const { identity } = COMBINATIONS[combination];
  return identity === 0 ? totals : b.op(Where, [b.op(Equal, [totals, identity]), 0, totals]);
}

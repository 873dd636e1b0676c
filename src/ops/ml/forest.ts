// Decision trees in one form, which all three operators of ai.onnx.ml become. Each step is without a branch:
//
//   node = children[node] + (x[features[node]] <= thresholds[node] ? 0 : 1)
//
// A leaf has a threshold of NaN, and is its own second child. So several trees can take their steps side by side.
import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { attr } from '../../ir/attrs.ts';
import { defineOp } from '../../ir/op.ts';
import { tensorType } from '../../ir/types.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { arithmetic } from '../build/arithmetic.ts';
import { sizeOf, vectorOf } from '../build/sizes.ts';
import { castTo } from '../elementwise/cast.ts';
import { LessOrEqual, Not } from '../elementwise/logic.ts';
import { GatherElements } from '../tensor/gather-scatter.ts';
import { ReduceMax, ReduceMin, ReduceSum } from '../tensor/reduce.ts';
import { Expand, Range } from '../tensor/shape.ts';
import { Gather } from '../tensor/slice.ts';

/** So many trees are walked together, which hides the wait for each one's loads. */
export const GROUP = 8;
/** So many rows go through a group while its nodes are in the first cache. */
const BLOCK = 256;

export const COMBINATIONS = {
  sum: { identity: 0, combine: e.add, reduce: ReduceSum },
  min: { identity: Infinity, combine: e.min, reduce: ReduceMin },
  max: { identity: -Infinity, combine: e.max, reduce: ReduceMax },
};
export type Combination = keyof typeof COMBINATIONS;

/**
 * For each row of `x`, the rows of `votes` that its leaves name, combined. The first nodes are the roots, in groups, and
 * `depths` has the steps that each group needs. Its tables are trusted, so it is not among the operators that a file can name.
 */
export const Forest = defineOp({
  name: 'Forest',
  inputs: ['x', 'thresholds', 'votes', 'features:int', 'children:int', 'leaves:int', 'depths:int'],
  attrs: { combination: attr.oneOf<Combination>('sum', 'min', 'max'), depth: attr.int() },
  infer: ([x, , votes]) => tensorType(x.dtype, x.shape && votes.shape && [x.shape[0], votes.shape[1]]),
  decompose(b, [x, thresholds, votes, features, children, leaves, depths], { combination, depth }) {
    const trees = Number(depths.shape[0]) * GROUP;
    const roots = castTo(
      b,
      b.op(
        Range,
        [0, trees, 1].map((n) => b.scalar('int64', n)),
      ),
      'int32',
    );
    let nodes = b.op(Expand, [roots, vectorOf(b, [sizeOf(b, x, 0), trees])]);
    for (let step = 0; step < depth; step++) {
      const [feature, threshold, first] = [features, thresholds, children].map((table) => b.op(Gather, [table, nodes]));
      const isFirst = b.op(LessOrEqual, [b.op(GatherElements, [x, feature], { axis: 1 }), threshold]);
      nodes = arithmetic(b).add(first, castTo(b, b.op(Not, [isFirst]), 'int32'));
    }
    const chosen = b.op(Gather, [votes, b.op(Gather, [leaves, nodes])]);
    return b.op(COMBINATIONS[combination].reduce, [chosen, [1]], { keepdims: false });
  },
  lower(operands, { combination }, context) {
    const [x, thresholds, votes, features, children, leaves, depths] = operands.map((operand) =>
      context.stored(operand, range(operand.shape.length)),
    );
    const { identity, combine } = COMBINATIONS[combination];
    const [rows, targets] = context.shape;
    const start = context.map(context.shape, [], () => e.literal(x.dtype, identity));
    const totals = context.allocate(x.dtype, context.shape, start);
    const pick = (table: typeof x, ...index: (Dim | Expr)[]) => e.load(table.access(index));

    context.routine((code) => {
      const walk = (group: Dim, row: Dim, depth: Dim) => {
        const nodes = range(GROUP).map((i) => code.variable(e.size(dim.add(dim.mul(group, GROUP), i))));
        code.repeat(depth, () => {
          for (const node of nodes) {
            const isFirst = e.le(pick(x, row, pick(features, node)), pick(thresholds, node));
            code.assign(node, e.sub(e.add(pick(children, node), 1), e.apply('cast', [isFirst], 'int32')));
          }
        });
        const found = nodes.map((node) => code.variable(pick(leaves, node)));
        code.repeat(targets, (target) => {
          const vote = found.map((leaf): Expr => pick(votes, leaf, target)).reduce(combine);
          code.store(totals.access([row, target]), combine(totals.at([row, target]), vote));
        });
      };
      code.forEach([dim.ceilDiv(rows, BLOCK), depths.shape[0]], ([block, group]) => {
        const first = dim.mul(block, BLOCK);
        const depth = code.symbol(depths.at([group]));
        code.repeat(dim.min(dim.sub(rows, first), BLOCK), (i) => walk(group, dim.add(first, i), depth));
      });
    });
    return totals;
  },
});

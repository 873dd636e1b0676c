import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { Heap } from '../../../loop-ir/heap.ts';
import { onlyElement } from '../../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';
import { countInto, inOrder } from '../../tensor/lower/select.ts';

type Interval = readonly [low: Expr, high: Expr];

const areaOf = (box: readonly Interval[]): Expr => box.map(([low, high]) => e.max(e.sub(high, low), 0)).reduce(e.mul);

function intersectionOverUnion(a: readonly Interval[], b: readonly Interval[]): Expr {
  const shared = areaOf(a.map(([low, high], axis) => [e.max(low, b[axis][0]), e.min(high, b[axis][1])]));
  return e.select(e.lt(0, shared), e.div(shared, e.sub(e.add(areaOf(a), areaOf(b)), shared)), 0);
}

export function lowerNonMaxSuppression(
  [givenBoxes, givenScores, ...settings]: readonly [Operand, Operand, ...(Operand | undefined)[]],
  centred: boolean,
  context: LowerContext,
): Operand {
  const boxes = context.stored(givenBoxes);
  const scores = context.stored(givenScores);
  const [batch, classes, candidates] = scores.shape;
  const [threshold, lowest] = settings.slice(1).map((setting) => setting && onlyElement(context.stored(setting)));
  const limit = dim.clamp(settings[0] ? context.entries(settings[0])[0] : 0, 0, candidates);
  const rows = context.allocate('int32', [dim.product([batch, classes, limit]), 3]);
  const slots = context.allocate('int32', [candidates]);
  const boxAt = (image: Dim, item: Expr) =>
    [0, 1].map((axis): Interval => {
      const [a, b] = [axis, axis + 2].map((k) => e.load(boxes.access([image, item, k])));
      return centred ? [e.sub(a, e.mul(b, 0.5)), e.add(a, e.mul(b, 0.5))] : [e.min(a, b), e.max(a, b)];
    });

  countInto(context.shape[0], context, (code, count) =>
    code.forEach([batch, classes], ([image, kind]) => {
      const scoreOf = (item: Dim | Expr) => e.load(scores.access([image, kind, item]));
      const heap = new Heap(
        code,
        slots,
        candidates,
        (a, b) => inOrder(a, b, [b, a].map(scoreOf)),
        lowest && ((item) => e.lt(lowest, scoreOf(item))),
      );
      const first = code.variable(count);
      code.while(e.and(heap.hasMore, e.lt(e.sub(count, first), e.size(limit))), () => {
        const item = heap.pop();
        const row = code.variable(first);
        const isClear = code.variable(e.literal('bool', 1));
        code.while(e.and(isClear, e.lt(row, count)), () => {
          const overlap = intersectionOverUnion(boxAt(image, item), boxAt(image, e.load(rows.access([row, 2]))));
          code.assign(isClear, e.not(e.lt(threshold ?? 0, overlap)));
          code.increment(row);
        });
        code.if(isClear, () => {
          for (const [k, entry] of [image, kind, item].entries()) code.store(rows.access([count, k]), e.asExpr(entry));
          code.increment(count);
        });
      });
    }),
  );
  return context.map(context.shape, [rows], (index) => e.cast(rows.at(index), 'int64'));
}

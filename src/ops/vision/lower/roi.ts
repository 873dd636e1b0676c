import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';

const float = (size: Dim): Expr => e.cast(e.size(size), 'float32');

export interface Alignment {
  readonly scale: number;
  /** Half a pixel, or none. */
  readonly shift: number;
  /** With 0 there is about one for each pixel. */
  readonly samples: number;
  readonly maxSamples: number;
  readonly largest: boolean;
}

export function lowerRoiAlign(
  operands: readonly Operand[],
  { scale, shift, samples, maxSamples, largest }: Alignment,
  context: LowerContext,
): Operand {
  const [x, rois, images] = operands.map((operand) => context.stored(operand));
  const result = context.allocate(x.dtype, context.shape);
  context.requireAtMost(1, dim.mul(x.shape[2], x.shape[3]), 'the images are empty');
  context.routine((code) =>
    code.forEachInParallel(context.shape, (index) => {
      const image = code.symbol(context.checkedIndex(e.cast(images.at([index[0]]), 'int64'), x.shape[0], false));
      const [rows, columns] = [2, 3].map((axis) => {
        const [start, end] = [3 - axis, 5 - axis].map((k) =>
          e.sub(e.mul(e.cast(rois.at([index[0], k]), 'float32'), scale), shift),
        );
        const width = code.variable(
          e.div(shift ? e.sub(end, start) : e.max(e.sub(end, start), 1), float(context.shape[axis])),
        );
        const count =
          samples ||
          code.symbol(
            e.cast(e.check(e.le(width, maxSamples), e.max(e.ceil(width), 0), 'a bin needs too many samples'), 'int32'),
          );
        const tapsOf = (sample: Dim) => {
          const at = e.add(
            start,
            e.mul(e.add(float(index[axis]), e.div(e.add(float(sample), 0.5), float(count))), width),
          );
          const inside = e.and(e.le(-1, at), e.le(at, float(x.shape[axis])));
          const last = dim.sub(x.shape[axis], 1);
          const clamped = code.variable(e.select(inside, e.clamp(at, 0, float(last)), 0));
          const low = e.cast(clamped, 'int32');
          const fraction = e.sub(clamped, e.floor(clamped));
          return [e.sub(1, fraction), fraction].map((weight, i) => ({
            pixel: e.min(e.add(low, i), e.size(last)),
            weight: e.select(inside, weight, 0),
          }));
        };
        return { count, tapsOf };
      });
      const total = code.variable(e.literal(x.dtype, largest ? -Infinity : 0));
      code.forEach([rows.count, columns.count], ([i, j]) => {
        const xs = columns.tapsOf(j);
        const terms = rows
          .tapsOf(i)
          .flatMap((row) =>
            xs.map((column) =>
              e.mul(
                e.cast(e.mul(row.weight, column.weight), x.dtype),
                e.load(x.access([image, index[1], row.pixel, column.pixel])),
              ),
            ),
          );
        code.assign(total, terms.reduce(largest ? e.max : e.add, total));
      });
      const taken = e.mul(float(rows.count), float(columns.count));
      code.store(
        result.access(index),
        e.select(e.eq(taken, 0), 0, largest ? total : e.div(total, e.cast(taken, x.dtype))),
      );
    }),
  );
  return result;
}

/** The bins' edges are worked out in float32, as the frameworks do. */
export function lowerMaxRoiPool(operands: readonly Operand[], scale: number, context: LowerContext): Operand {
  const [x, rois] = operands.map((operand) => context.stored(operand));
  const result = context.allocate(x.dtype, context.shape);
  context.routine((code) =>
    code.forEachInParallel(context.shape, (index) => {
      const entry = (k: number) => e.cast(rois.at([index[0], k]), 'float32');
      const image = code.symbol(context.checkedIndex(entry(0), x.shape[0], false));
      const [rows, columns] = [2, 3].map((axis) => {
        const [start, end] = [4 - axis, 6 - axis].map((k) => roundAway(e.mul(entry(k), scale)));
        const bin = e.div(e.max(e.add(e.sub(end, start), 1), 1), float(context.shape[axis]));
        const edges = [e.floor(e.mul(float(index[axis]), bin)), e.ceil(e.mul(float(dim.add(index[axis], 1)), bin))];
        const [first, past] = edges.map((edge) =>
          code.symbol(e.clamp(e.cast(e.add(edge, start), 'int32'), 0, e.size(x.shape[axis]))),
        );
        return { first, count: dim.sub(past, first) };
      });
      const isEmpty = e.le(e.size(dim.min(rows.count, columns.count)), 0);
      const best = code.variable(e.select(isEmpty, e.literal(x.dtype, 0), -Infinity));
      code.forEach([rows.count, columns.count], ([i, j]) =>
        code.assign(best, e.max(best, x.at([image, index[1], dim.add(rows.first, i), dim.add(columns.first, j)]))),
      );
      code.store(result.access(index), best);
    }),
  );
  return result;
}

const roundAway = (x: Expr): Expr => e.select(e.lt(x, 0), e.ceil(e.sub(x, 0.5)), e.floor(e.add(x, 0.5)));

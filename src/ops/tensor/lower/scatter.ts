import { range } from '../../../base/arrays.ts';
import { forEachIndex, offsetOf, stridesOf } from '../../../base/indexing.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import { staticShape } from '../../../ir/types.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';

interface Box {
  readonly origin: readonly number[];
  /** For each coordinate, how far a step along each axis of the indices moves it. */
  readonly steps: readonly (readonly number[])[];
}

/** Constant indices that go at even steps to distinct places, as an assignment to a slice gives. */
function boxOf({ constant }: Operand, bounds: readonly number[] | undefined): Box | undefined {
  if (!constant?.size || !bounds) return undefined;
  const tuples = constant.dims.slice(0, -1);
  const values = constant.numbers();
  const strides = stridesOf(constant.dims);
  const targets = stridesOf(bounds);
  const origin = bounds.map((_, k) => values[k]);
  const steps = origin.map((first, k) =>
    tuples.map((count, axis) => (count > 1 ? values[strides[axis] + k] - first : 0)),
  );
  const places = new Set<number>();
  forEachIndex(tuples, (index, i) => {
    const tuple = origin.map((first, k) => first + offsetOf(index, steps[k]));
    if (tuple.every((at, k) => at === values[i * bounds.length + k] && at >= 0 && at < bounds[k]))
      places.add(offsetOf(tuple, targets));
  });
  return places.size * bounds.length === constant.size ? { origin, steps } : undefined;
}

/** Without `combine`, an update replaces what is there. */
export function lowerScatter(
  [x, indices, updates]: readonly Operand[],
  combine: ((old: Expr, update: Expr) => Expr) | undefined,
  context: LowerContext,
): Operand {
  const rank = indices.shape.length - 1;
  const depth = Number(indices.shape.at(-1));
  const result = context.allocate(x.dtype, x.shape, x);
  const box = combine ? undefined : boxOf(indices, staticShape(x.shape.slice(0, depth)));
  if (box) {
    const coordinates = (index: readonly Dim[]) =>
      box.origin.map((first, k) => dim.sum([first, ...box.steps[k].map((step, axis) => dim.mul(step, index[axis]))]));
    context.write(
      updates,
      context.map(updates.shape, [], (index) => result.at([...coordinates(index), ...index.slice(rank)])),
    );
    return result;
  }
  const tuples = context.stored(indices);
  const source = context.stored(updates);
  context.routine((code) =>
    code.forEach(tuples.shape.slice(0, -1), (tuple) => {
      const place = range(depth).map((k) => code.symbol(context.checkedIndex(tuples.at([...tuple, k]), x.shape[k])));
      code.forEach(x.shape.slice(depth), (rest) => {
        const target = result.access([...place, ...rest]);
        const update = source.at([...tuple, ...rest]);
        code.store(target, combine ? combine(e.load(target), update) : update);
      });
    }),
  );
  return result;
}

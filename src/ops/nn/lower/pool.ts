import { limitsOf } from '../../../base/dtype.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { flatten, type Index, rowMajorStrides } from '../../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';
import type { WindowAxis } from '../window.ts';
import { windowsOver } from './windows.ts';

/** Calls `visit` with each tap of one window that is not in the padding, and with where it lies. */
function forEachTap(
  code: Code,
  axes: readonly WindowAxis[],
  position: Index,
  visit: (place: Dim[], tap: Dim[]) => void,
): void {
  code.forEach(
    axes.map(({ kernel }) => kernel),
    (tap) => {
      const place = axes.map(({ stride, dilation, before }, i) =>
        dim.sub(dim.add(dim.mul(position[i], stride), dim.mul(tap[i], dilation)), before),
      );
      const inside = place.map((at, i): Expr => e.and(e.le(0, e.size(at)), e.lt(e.size(at), e.size(axes[i].input))));
      code.if(inside.reduce(e.and), () => visit(place, tap));
    },
  );
}

const zeros = ({ dtype }: Operand, context: LowerContext) => context.map(context.shape, [], () => e.literal(dtype, 0));

function maximaWithIndices(
  x: Operand,
  axes: readonly WindowAxis[],
  columnMajor: boolean,
  context: LowerContext,
): Operand[] {
  const spatial = x.shape.slice(2);
  const strides = columnMajor ? rowMajorStrides(spatial.toReversed()).reverse() : rowMajorStrides(spatial);
  const values = context.allocate(x.dtype, context.shape);
  const indices = context.allocate('int64', context.shape);
  context.routine((code) =>
    code.forEachInParallel(context.shape, (index) => {
      const best = code.variable(e.literal(x.dtype, limitsOf(x.dtype)[0]));
      const where = code.variable(e.size(-1));
      const plane = dim.mul(flatten(index.slice(0, 2), x.shape.slice(0, 2)), dim.product(spatial));
      forEachTap(code, axes, index.slice(2), (place) => {
        const item = code.variable(x.at([...index.slice(0, 2), ...place]));
        code.if(e.or(e.or(e.lt(where, 0), e.lt(best, item)), e.not(e.eq(item, item))), () => {
          code.assign(best, item);
          code.assign(where, e.size(dim.add(plane, dim.dot(place, strides))));
        });
      });
      code.store(values.access(index), best);
      code.store(indices.access(index), e.cast(where, 'int64'));
    }),
  );
  return [values, indices];
}

export function lowerMaxPool(
  x: Operand,
  axes: readonly WindowAxis[],
  columnMajor: boolean,
  context: LowerContext,
): Operand[] {
  if (context.results[1].used) return maximaWithIndices(context.stored(x), axes, columnMajor, context);
  const lowest = e.literal(x.dtype, limitsOf(x.dtype)[0]);
  const windows = windowsOver(x, axes, lowest, context);
  const term = ([batch, channel, ...position]: Index, tap: Index) => windows.at(batch, channel, position, tap);
  return [
    context.reduce({ shape: context.shape, sources: [], extents: windows.taps, initial: lowest, combine: e.max, term }),
  ];
}

export function lowerMaxUnpool(operands: readonly Operand[], context: LowerContext): Operand {
  const [x, indices] = operands.map((operand) => context.stored(operand));
  const size = dim.product(context.shape);
  const result = context.allocate(x.dtype, [size], context.reshape(zeros(x, context), [size]));
  context.routine((code) =>
    code.forEach(x.shape, (index) => {
      code.store(result.access([context.checkedIndex(indices.at(index), size, false)]), x.at(index));
    }),
  );
  return context.reshape(result, context.shape);
}

export function lowerCol2Im(given: Operand, axes: readonly WindowAxis[], context: LowerContext): Operand {
  const x = context.stored(given);
  const result = context.allocate(given.dtype, context.shape, zeros(given, context));
  const planes = context.shape.slice(0, 2);
  const block = axes.map(({ kernel }) => kernel);
  const blocks = axes.map(({ output }) => output);
  context.routine((code) =>
    code.forEachInParallel(planes, ([batch, channel]) =>
      code.forEach(blocks, (position) =>
        forEachTap(code, axes, position, (place, tap) => {
          const target = result.access([batch, channel, ...place]);
          code.store(
            target,
            e.add(
              e.load(target),
              x.at([batch, flatten([channel, ...tap], [planes[1], ...block]), flatten(position, blocks)]),
            ),
          );
        }),
      ),
    ),
  );
  return result;
}

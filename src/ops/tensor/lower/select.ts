// Sorting and picking by value, in compiled code.
import { range } from '../../../base/arrays.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import type { Code } from '../../../loop-ir/code.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import * as e from '../../../loop-ir/expr.ts';
import { Heap } from '../../../loop-ir/heap.ts';
import { unflatten } from '../../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';

const isNumber = (x: Expr): Expr => e.eq(x, x);

/** Ascending, with NaN last. */
const isBelow = (a: Expr, b: Expr): Expr => e.or(e.lt(a, b), e.and(isNumber(a), e.not(isNumber(b))));

/** Of items with equal values, the earlier comes first. */
export const inOrder = (a: Expr, b: Expr, [first, second]: readonly Expr[]): Expr =>
  e.or(isBelow(first, second), e.and(e.not(isBelow(second, first)), e.lt(a, b)));

/** Runs a routine that counts what it finds, and makes that count the value of `size`. */
export function countInto(size: Dim, context: LowerContext, find: (code: Code, count: e.Variable) => void): void {
  const total = context.allocate('int32', []);
  context.routine((code) => {
    const count = code.variable(e.size(0));
    find(code, count);
    code.store(total.access([]), count);
  });
  context.measure(size, () => total.at([]));
}

export function lowerTopK(
  given: Operand,
  k: Operand,
  axis: number,
  largest: boolean,
  context: LowerContext,
): Operand[] {
  const { shape } = context;
  const x = context.stored(given);
  const length = given.shape[axis];
  context.measure(shape[axis], () => context.entries(k)[0]);
  context.requireAtMost(context.entries(k)[0], length, 'k is more than the size of the axis');
  const values = context.allocate(x.dtype, shape);
  const indices = context.allocate('int64', shape);
  const slots = context.allocate('int32', [length]);
  context.routine((code) =>
    code.forEach(shape.with(axis, 1), (line: (Dim | Expr)[]) => {
      const valueAt = (i: Expr) => e.load(x.access(line.with(axis, i)));
      const heap = new Heap(code, slots, length, (a, b) => inOrder(a, b, (largest ? [b, a] : [a, b]).map(valueAt)));
      code.repeat(shape[axis], (place) => {
        const item = heap.pop();
        code.store(values.access(line.with(axis, place)), valueAt(item));
        code.store(indices.access(line.with(axis, place)), e.cast(item, 'int64'));
      });
    }),
  );
  return [values, indices];
}

export function lowerNonZero(given: Operand, context: LowerContext): Operand {
  const x = context.stored(given);
  const forEachFound = (code: Code, count: e.Variable, visit?: (index: Dim[]) => void) =>
    code.forEach(x.shape, (index) =>
      code.if(e.cast(x.at(index), 'bool'), () => {
        visit?.(index);
        code.increment(count);
      }),
    );
  countInto(context.shape[1], context, forEachFound);
  const result = context.allocate('int64', context.shape);
  context.routine((code) => {
    const count = code.variable(e.size(0));
    forEachFound(code, count, (index) => {
      for (const [axis, i] of index.entries()) code.store(result.access([axis, count]), e.cast(e.size(i), 'int64'));
    });
  });
  return result;
}

export function lowerUnique(given: Operand, axis: number, sorted: boolean, context: LowerContext): Operand[] {
  const x = context.stored(given);
  const length = x.shape[axis];
  const slice = x.shape.with(axis, 1);
  const [slots, leaders, firsts, groups, counts] = range(5).map(() => context.allocate('int32', [length]));
  const read = (vector: typeof slots, i: Dim | Expr) => e.load(vector.access([i]));
  /** The first elements in which two slices differ, or else their last. */
  const telling = (code: Code, pair: readonly Expr[]) => {
    const [a, b] = pair.map(() => code.variable(e.literal(x.dtype, 0)));
    const position = code.variable(e.size(0));
    const tied = e.not(e.or(isBelow(a, b), isBelow(b, a)));
    code.while(e.and(tied, e.lt(position, e.size(dim.product(slice)))), () => {
      const index: (Dim | Expr)[] = unflatten(code.symbol(position), slice);
      for (const [i, held] of [a, b].entries()) code.assign(held, e.load(x.access(index.with(axis, pair[i]))));
      code.increment(position);
    });
    return { values: [a, b], tied };
  };

  countInto(context.shape[axis], context, (code, count) => {
    const open = (leader: Expr) => {
      code.store(firsts.access([count]), leader);
      code.store(counts.access([count]), e.size(0));
      code.store(groups.access([leader]), count);
      code.increment(count);
    };
    // A slice's leader is the first that equals it.
    const heap = new Heap(code, slots, length, (a, b) => inOrder(a, b, telling(code, [a, b]).values));
    const leader = code.variable(e.size(0));
    code.repeat(length, (taken) => {
      const item = heap.pop();
      code.if(e.or(e.eq(e.size(taken), 0), e.not(telling(code, [leader, item]).tied)), () => {
        code.assign(leader, item);
        if (sorted) open(item);
      });
      code.store(leaders.access([item]), leader);
    });
    code.repeat(length, (i) => {
      if (!sorted) code.if(e.eq(read(leaders, i), e.size(i)), () => open(e.size(i)));
      const group = code.variable(read(groups, read(leaders, i)));
      code.store(groups.access([i]), group);
      code.store(counts.access([group]), e.add(read(counts, group), 1));
    });
  });
  const distinct = context.map(context.shape, [firsts], (index: readonly (Dim | Expr)[]) =>
    e.load(x.access(index.with(axis, read(firsts, index[axis])))),
  );
  const vectors = [firsts, groups, counts].map((vector, i) =>
    context.map(context.results[1 + i].shape, [vector], (index) => e.cast(vector.at(index), 'int64')),
  );
  return [distinct, ...vectors];
}

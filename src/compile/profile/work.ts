// What a kernel has to do however it is scheduled, which the processor's limits turn into a least time.
import { bytesPerElement } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Access, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { loadsOf } from '../../loop-ir/transform.ts';
import { type Axis, countersOf, extentsOf, type FusedKernel, type Role } from '../fuse/kernel.ts';
import { accessAt } from '../memory/view.ts';

/** A kind of multiply-add, which a processor has a limit for. */
export interface Arithmetic {
  readonly name: string;
  /** Of the sums. */
  readonly dtype: 'float32' | 'int32';
  /** How many multiply-adds a lane does at once. */
  readonly terms: number;
  multiply(a: Expr, b: Expr): Expr;
}

const FLOATS: Arithmetic = { name: 'float32', dtype: 'float32', terms: 1, multiply: e.mul };
const PAIRS: Arithmetic = { name: 'int16', dtype: 'int32', terms: 2, multiply: e.dotPairs };

export interface Work {
  readonly arithmetic: Arithmetic;
  /** Sizes whose product is the number of multiply-adds, which an int32 may not hold. */
  readonly multiplyAdds: readonly Dim[];
  readonly weightBytes: Dim;
}

/** Each element of the weights counts once. */
function weightBytesIn(accesses: readonly Access[], axes: readonly Axis[]): Dim {
  const bytesOf = ({ buffer, index }: Access) => {
    const moving = axes.filter(({ counter }) => typeof counter !== 'number' && dim.dependsOn(index, counter));
    const read = dim.product([bytesPerElement(buffer.dtype), ...extentsOf(moving)]);
    return buffer.constant ? dim.min(read, buffer.constant.byteLength) : 0;
  };
  return dim.sum(accesses.map(bytesOf));
}

/** Only sums of products have a limit that is worth knowing. */
export function workOf(kernel: FusedKernel): Work | undefined {
  const { axes } = kernel;
  const work = (arithmetic: Arithmetic, factors: readonly Access[]): Work => ({
    arithmetic,
    multiplyAdds: [arithmetic.terms, ...extentsOf(axes)],
    weightBytes: weightBytesIn(factors, axes),
  });
  if (kernel.kind === 'product') {
    const { left, right, paired } = kernel.expression;
    const along = (...roles: Role[]) => roles.flatMap((role) => countersOf(axes.filter((axis) => axis.role === role)));
    const factors = [
      accessAt(left, along('batch', 'row', 'reduce')),
      accessAt(right, along('batch', 'reduce', 'column')),
    ];
    return work(paired ? PAIRS : FLOATS, factors);
  }
  if (kernel.kind !== 'reduce' || kernel.expression.combine !== e.addProduct) return undefined;
  const { term } = kernel.expression;
  return work(term.kind === 'apply' && term.op === 'mul' ? FLOATS : PAIRS, loadsOf(term));
}

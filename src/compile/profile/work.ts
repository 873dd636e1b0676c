// What a kernel has to do however it is scheduled, which the processor's limits turn into a least time.
import { DTYPES } from '../../base/dtype.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import { ARITHMETIC, type Arithmetic } from '../../loop-ir/arithmetic.ts';
import type { Access } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { loadsOf } from '../../loop-ir/transform.ts';
import { type Axis, arithmeticOf, countersOf, extentsOf, type FusedKernel, type Role } from '../fuse/kernel.ts';
import { accessAt } from '../memory/view.ts';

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
    if (!buffer.constant) return 0;
    const read = dim.min(dim.product(extentsOf(moving)), buffer.constant.size);
    return dim.floorDiv(dim.mul(read, DTYPES[buffer.encoded?.levels.dtype ?? buffer.dtype].bits / 2), 4);
  };
  return dim.sum(accesses.map(bytesOf));
}

/** Only sums of products have a limit that is worth knowing. */
export function workOf(kernel: FusedKernel): Work | undefined {
  const { axes } = kernel;
  const work = (arithmetic: Arithmetic | undefined, factors: readonly Access[]): Work | undefined =>
    arithmetic && { arithmetic, multiplyAdds: extentsOf(axes), weightBytes: weightBytesIn(factors, axes) };
  if (kernel.kind === 'product') {
    const { left, right } = kernel.expression;
    const along = (...roles: Role[]) => roles.flatMap((role) => countersOf(axes.filter((axis) => axis.role === role)));
    const factors = [
      accessAt(left, along('batch', 'row', 'reduce')),
      accessAt(right, along('batch', 'reduce', 'column')),
    ];
    return work(arithmeticOf(kernel.expression), factors);
  }
  if (kernel.kind !== 'reduce' || kernel.expression.combine !== e.addProduct) return undefined;
  const factors = loadsOf(kernel.expression.term);
  return work(factors.length > 0 ? ARITHMETIC[factors[0].dtype] : undefined, factors);
}

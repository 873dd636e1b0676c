// PyTorch fixes the length of a recurrent layer as it exports it, though the operator takes any. The user may open it again.
import { complete, range } from '../../../base/arrays.ts';
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { productOf, sizesOf } from '../../../ops/build/index.ts';
import { extentOf } from '../aten/operands.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { type IValue, intFrom, knownItems, Sym, Tuple } from '../machine/values.ts';
import type { Adjustment } from './graph.ts';

/** A size that the export fixed, and that the user has opened. */
export interface FreedSize {
  readonly symbol: dim.Dim;
  readonly fixed: number;
}

const RESHAPES = ['view', 'reshape', '_unsafe_view', 'unflatten'];
const CUTS = ['select', 'slice', 'narrow'];

/**
 * Most uses of the old size as a number only make a run fail at another. These would give wrong results: a reshape
 * whose -1 makes up the difference, a position that was counted from the end, and a mean written as a quotient.
 */
function bakesIn(
  name: string,
  shape: readonly dim.Dim[],
  [first, ...rest]: readonly IValue[],
  { symbol, fixed }: FreedSize,
): boolean {
  const old = (size: dim.Dim | undefined) =>
    size !== undefined && dim.dependsOn(size, symbol)
      ? dim.substitute(size, (other) => (other === symbol ? fixed : undefined))
      : undefined;
  const lengths = shape.map(old).filter((size) => typeof size === 'number');
  if (RESHAPES.includes(name)) {
    const sizes = (knownItems(rest.at(-1) ?? first ?? null) ?? [])
      .filter((size) => typeof size === 'bigint')
      .map(Number);
    return (
      sizes.includes(-1) &&
      lengths.some((length) => sizes.some((size) => size === length || (length > 1 && size > 0 && size % length === 0)))
    );
  }
  if (CUTS.includes(name)) {
    const length = typeof first === 'bigint' ? old(shape.at(Number(first))) : undefined;
    return (
      typeof length === 'number' &&
      rest.slice(0, 2).some((x) => typeof x === 'bigint' && x > 0 && [length, length - 1].includes(Number(x)))
    );
  }
  return name === 'div' && fixed > 2 && typeof first !== 'object' && Number(first) === fixed;
}

/** A number in a reshape's target that was the product of some neighbouring axes becomes that product again. */
function reopened(b: Builder, x: Value, sizes: readonly IValue[], freed: readonly FreedSize[]): readonly IValue[] {
  const old = x.shape.map((size) => dim.substitute(size, (one) => freed.find(({ symbol }) => symbol === one)?.fixed));
  const target = complete(
    sizes.map((size) =>
      typeof size === 'bigint' ? Number(size) : size instanceof Sym ? extentOf(size.value) : undefined,
    ),
  );
  // A -1 lets the number be meant as it stands, and a size that was 1 could belong to either neighbour.
  if (!target || target.includes(-1) || old.some((size, axis) => size === 1 && x.shape[axis] !== 1)) return sizes;
  const products = range(x.rank + 1).map((count) => dim.product(old.slice(0, count)));
  return sizes.map((size, i) => {
    const [start, end] = [i, i + 1].map((count) => products.indexOf(dim.product(target.slice(0, count))));
    return typeof size === 'bigint' && start >= 0 && end > start
      ? intFrom(b, productOf(b, sizesOf(b, x, range(end - start, start))))
      : size;
  });
}

export const withFreedSizes =
  (freed: readonly FreedSize[]): Adjustment =>
  (b, name, args) => {
    const [self, ...rest] = args;
    if (freed.length === 0 || !(self instanceof TorchTensor)) return args;
    const [x] = partsOf(self.read(b));
    const baked = freed.find((size) => bakesIn(name, x.shape, rest, size));
    if (baked) {
      const reason = `the export fixed the size ${dim.format(baked.symbol)} at ${baked.fixed}, and wrote that number into this operator`;
      fail('unsupported', reason, { hint: 'Export the model again, with that axis in dynamic_shapes.' });
    }
    const sizes = RESHAPES.includes(name) && rest.length === 1 && knownItems(rest[0]);
    return sizes ? [self, new Tuple(reopened(b, x, sizes, freed))] : args;
  };

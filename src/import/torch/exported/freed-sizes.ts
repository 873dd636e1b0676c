// PyTorch fixes the length of a recurrent layer as it exports it, though the operator takes any. The user may open it again.
import { fail } from '../../../base/errors.ts';
import * as dim from '../../../dim/index.ts';
import { partsOf, TorchTensor } from '../machine/tensor.ts';
import { type IValue, knownItems } from '../machine/values.ts';
import type { NodeCheck } from './graph.ts';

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

export const refusingBakedSizes =
  (freed: readonly FreedSize[]): NodeCheck =>
  (b, name, [self, ...args]) => {
    if (freed.length === 0 || !(self instanceof TorchTensor)) return;
    const { shape } = partsOf(self.read(b))[0];
    const baked = freed.find((size) => bakesIn(name, shape, args, size));
    if (!baked) return;
    fail(
      'unsupported',
      `the export fixed the size ${dim.format(baked.symbol)} at ${baked.fixed}, and wrote that number into this operator`,
      {
        hint: 'Export the model again, with that axis in dynamic_shapes.',
      },
    );
  };

// The order in which a result's axes lie in memory: whichever suits the kernel that computes it.
import { range } from '../../base/arrays.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import type { Assembly, AxisOrder } from '../../loop-ir/lowering.ts';
import { naturalOrder, orderOf } from '../memory/view.ts';
import { asLazy, type Lazy, sizeOf } from './lazy.ts';

export function layoutOf(x: Lazy): AxisOrder {
  const { recipe } = x;
  if (recipe.kind === 'view') return orderOf(recipe.view.strides);
  if (recipe.kind === 'assembly') return recipe.order ?? layoutOfLargestPart(recipe);
  const [anchor] = x.anchors();
  if (anchor) return anchor.recipe.order;
  const counters = x.shape.map(counterBelow);
  return naturalOrder(x.at(counters), counters);
}

function layoutOfLargestPart({ shape, parts }: Assembly): AxisOrder {
  const [largest] = parts
    .map(({ operand }) => asLazy(operand))
    .filter((part) => part.view ?? part.cost > 0)
    .sort((a, b) => sizeOf(b.shape) - sizeOf(a.shape));
  // An axis of size 1 says nothing about where it should lie once it is longer.
  const telling = largest?.shape.every((extent, axis) => extent !== 1 || shape[axis] === 1);
  return telling ? layoutOf(largest) : range(shape.length);
}

/**
 * Orders in which an operand and its reshape are the same memory. Each run of axes that the reshape regroups lies
 * row-major, and the runs lie as the operand would have them: channels that are innermost stay so when an image is flattened.
 */
export function layoutsAcrossReshape(x: Lazy, shape: Shape): { before: AxisOrder; after: AxisOrder } {
  const sizesBefore = (extents: Shape) => extents.map((_, axis) => dim.product(extents.slice(0, axis)));
  const starts = sizesBefore(x.shape).filter((size) => sizesBefore(shape).includes(size));
  // A run is known by the size of what comes before it.
  const runsOf = (extents: Shape) =>
    sizesBefore(extents).map(
      (_, axis, sizes) => sizes.slice(0, axis + 1).findLast((size) => starts.includes(size)) ?? 1,
    );
  const runs = runsOf(x.shape);
  const lying = layoutOf(x).flatMap((axis) => (x.shape[axis] === 1 ? [] : runs[axis]));
  const orderFor = (own: readonly Dim[]) =>
    range(own.length).sort((a, b) => lying.lastIndexOf(own[a]) - lying.lastIndexOf(own[b]));
  return { before: orderFor(runs), after: orderFor(runsOf(shape)) };
}

// The order in which a result's axes lie in memory: whichever suits the kernel that computes it.
import { range } from '../../base/arrays.ts';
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

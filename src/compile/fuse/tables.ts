// A causal mask has an element for each query and key, but follows from one vector of each. Storing it would take
// memory that grows with the square of the length, and reading it would be no faster than computing it again.
import * as dim from '../../dim/index.ts';
import { counterBelow } from '../../loop-ir/code.ts';
import type { Expr } from '../../loop-ir/expr.ts';
import { dimsOf, loadsOf, nodesOf } from '../../loop-ir/transform.ts';
import { fitsLanes } from '../../loop-ir/vectorize.ts';
import type { Lazy } from './lazy.ts';

/** A table with a side as short as this is no larger than a few vectors. */
const SHORT_SIDE = 64;
const MAX_OPERATIONS = 12;

/** Whether an operand is large matrices that a few operations on vectors make from their rows' and columns' data. */
export function isCheapTable(x: Lazy): boolean {
  const { shape, recipe } = x;
  const isLarge = shape.length >= 2 && !shape.slice(-2).some((side) => dim.provedAtMost(side, SHORT_SIDE));
  if (!isLarge || recipe.kind !== 'formula' || recipe.cost > MAX_OPERATIONS || x.anchors().length > 0) return false;
  const index = shape.map(counterBelow);
  const [row, column] = index.slice(-2);
  const element = x.at(index);
  const movesWith = (node: Expr, counter: dim.Dim) => dimsOf(node).some((size) => dim.dependsOn(size, counter));
  const nodes = nodesOf(element);
  return (
    [row, column].every((counter) => movesWith(element, counter)) &&
    !loadsOf(element).some((load) => movesWith(load, row) && movesWith(load, column)) &&
    nodes.filter(({ kind }) => kind === 'apply').length <= MAX_OPERATIONS &&
    nodes.every((node) => fitsLanes(node.dtype) || !movesWith(node, column))
  );
}

// The ways to spell `x[..., t, ...] = row`.
import { range, sameItems } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { anyIndex, elementAt, type Index, integerIn, type Scalars } from '../../elements.ts';
import { dimIn } from '../../match.ts';

/** A copy of `base` in which one position of an axis is `row`, which has the size 1 there. */
export interface Write {
  readonly base: Value;
  readonly axis: number;
  readonly position: dim.Dim;
  readonly row: Value;
  /** The nodes that read `base`, and the one that makes the copy. */
  readonly nodes: readonly Node<unknown>[];
}

const isRow = (row: Value, base: Value, axis: number): boolean =>
  sameItems(row.shape, base.shape.with(axis, 1)) && base.shape[axis] !== 1;

function scattered(node: Node<{ reduction: string; axis?: number }>, scalars?: Scalars): Write | undefined {
  const [base, indices, row] = node.operands;
  const axis = range(base.rank).find((own) => isRow(row, base, own));
  if (axis === undefined || node.attrs.reduction !== 'none') return undefined;
  const index = anyIndex(row.shape);
  const read = (at: Index) => integerIn(elementAt(indices, at, scalars));
  let position: dim.Dim | undefined;
  if (node.op === ops.ScatterND) {
    const depth = indices.rank - 1;
    if (axis >= depth || indices.shape[depth] !== depth) return undefined;
    const coordinates = range(depth).map((i) => read([...index.slice(0, depth), i]));
    if (coordinates.every((at, i) => i === axis || at === index[i])) position = coordinates[axis];
  } else if (node.attrs.axis === axis) position = read(index);
  if (position === undefined || index.some((at) => at !== 0 && dim.dependsOn(position, at))) return undefined;
  return { base, axis, position, row, nodes: [node] };
}

/** `Concat(base[:t], row, base[t + 1:])`, where `t` is not fixed. */
function spliced(concat: Node<{ axis: number }>, scalars?: Scalars): Write | undefined {
  if (concat.inputs.length !== 3) return undefined;
  const { axis } = concat.attrs;
  const [head, row, tail] = concat.operands;
  const [before, after] = [head, tail].map((part) => {
    const node = producerOf(part, ops.Slice);
    const [base, start, end, axes, steps] = node?.inputs ?? [];
    if (!node || !base || !start || !end || dimIn(axes) !== axis || (steps && dimIn(steps) !== 1)) return undefined;
    const [from, to] = [start, end].map((bound) => dimIn(bound) ?? integerIn(elementAt(bound, [0], scalars)));
    return from === undefined || to === undefined ? undefined : { node, base, from, to };
  });
  if (!before || before.base !== after?.base || before.from !== 0) return undefined;
  const { base, to: position } = before;
  const resumes = [position, head.shape[axis]].includes(dim.sub(after.from, 1));
  if (!resumes || !dim.provedAtMost(base.shape[axis], after.to) || !isRow(row, base, axis)) return undefined;
  return { base, axis, position, row, nodes: [before.node, after.node, concat] };
}

/** The position may lie outside the axis, or count from its end. */
export function writeOf(value: Value, scalars?: Scalars): Write | undefined {
  const node = value.producer;
  if (!node?.operands.every(({ type }) => type.kind === 'tensor' && type.shape)) return undefined;
  const scatter = producerOf(value, ops.ScatterND) ?? producerOf(value, ops.ScatterElements);
  const concat = producerOf(value, ops.Concat);
  return scatter ? scattered(scatter, scalars) : concat && spliced(concat, scalars);
}

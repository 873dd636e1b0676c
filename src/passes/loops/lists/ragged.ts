// A tensor split by given sizes is a list whose elements differ along one axis. It stays that pair of tensors.
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import { type Node, producerOf, type Value } from '../../../ir/graph.ts';
import { type Op, refuse } from '../../../ir/op.ts';
import { asIndex, sizeOf, sizeValue, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule, type Outcome, type Rule } from '../../../rewrite/rule.ts';

interface Ragged {
  readonly x: Value;
  readonly axis: number;
  readonly sizes: Value;
  /** Where each element starts, and then where the last one ends. */
  readonly offsets: Value;
}

/** The sizes of the parts. Where one size is given for all, the last part has what is left. */
function partSizes(b: Builder, x: Value, axis: number, split: Value): Value {
  const given = ops.castTo(b, split, 'int64');
  if (split.rank > 0) return given;
  if (!given.constant)
    b.node(ops.Assert, [b.op(ops.Less, [0, given])], { message: 'the size of a part must be positive' });
  const length = sizeOf(b, x, axis);
  return b.op(ops.Min, [b.op(ops.Sub, [length, b.op(ops.Range, [0, length, given])]), given]);
}

function raggedRule<A>(name: string, root: Op<A>, apply: (list: Ragged, node: Node<A>, b: Builder) => Outcome): Rule {
  return defineRule(name, root, (node, b) => {
    const split = producerOf(node.input(0), ops.SplitToSequence);
    if (!split?.inputs[1]) return undefined;
    const x = split.input(0);
    const { axis } = split.attrs;
    const sizes = partSizes(b, x, axis, split.input(1));
    const offsets = b.op(ops.CumSum, [b.op(ops.Concat, [[0], sizes], { axis: 0 }), 0]);
    const covers = b.op(ops.Equal, [b.op(ops.Gather, [offsets, -1]), sizeOf(b, x, axis)]);
    b.node(ops.Assert, [covers], { message: 'the sizes of the parts do not add up to that of the axis' });
    return apply({ x, axis, sizes, offsets }, node, b);
  });
}

/** Where an element starts and ends. A Gather checks the position, and counts a negative one from the end. */
function boundsOf(b: Builder, { sizes, offsets }: Ragged, position: Value): [Value, Value] {
  const start = b.op(ops.Gather, [sliceAxis(b, offsets, 0, 0, -1), position]);
  return [start, b.op(ops.Add, [start, b.op(ops.Gather, [sizes, position])])];
}

const spliced = (b: Builder, x: Value, axis: number, [from, to]: readonly Value[], ...added: Value[]): Value =>
  b.op(ops.Concat, [sliceAxis(b, x, axis, 0, from), ...added, sliceAxis(b, x, axis, to, dim.MAX_EXTENT)], { axis });

export const raggedListRules: readonly Rule[] = [
  raggedRule('measure-ragged-list', ops.SequenceLength, ({ sizes }, _, b) => sizeValue(b, sizeOf(b, sizes, 0))),
  raggedRule('read-ragged-list', ops.SequenceAt, (list, node, b) =>
    sliceAxis(b, list.x, list.axis, ...boundsOf(b, list, asIndex(b, node.input(1)))),
  ),
  raggedRule('join-ragged-list', ops.ConcatFromSequence, ({ x, axis }, { attrs }) =>
    !attrs.new_axis && [axis, axis - x.rank].includes(attrs.axis) ? x : undefined,
  ),
  raggedRule('erase-from-ragged-list', ops.SequenceErase, (list, { inputs: [, given] }, b) => {
    const { x, axis, sizes } = list;
    const position = given ? asIndex(b, given) : b.scalar('int64', -1);
    const at = b.op(ops.Mod, [position, sizeOf(b, sizes, 0)]);
    const rest = spliced(b, x, axis, boundsOf(b, list, position));
    return b.op(ops.SplitToSequence, [rest, spliced(b, sizes, 0, [at, b.op(ops.Add, [at, 1])])], { axis });
  }),
  raggedRule('insert-into-ragged-list', ops.SequenceInsert, ({ x, axis, sizes, offsets }, node, b) => {
    const [, item, given] = node.operands;
    if (item.rank !== x.rank || item.shape.some((extent, i) => i !== axis && extent !== x.shape[i]))
      return refuse('its elements may differ along more than one axis');
    const at = given ? asIndex(b, given) : sizeValue(b, sizeOf(b, sizes, 0));
    // There is one offset more than there are elements, which shifts positions that count from the end.
    const start = b.op(ops.Gather, [offsets, b.op(ops.Sub, [at, ops.castTo(b, b.op(ops.Less, [at, 0]), 'int64')])]);
    const size = vectorOf(b, [sizeOf(b, item, axis)]);
    const operands = [spliced(b, x, axis, [start, start], item), spliced(b, sizes, 0, [at, at], size)];
    return b.op(ops.SplitToSequence, operands, { axis });
  }),
];

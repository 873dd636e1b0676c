// Sequences and optionals. Neither can be fed or fetched, so each recipe ends in a tensor.
import { range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { scalar, tabulate } from '../graph/graph.mjs';
import { least, most, sizeFrom } from '../sizes.mjs';
import { partition } from './moves.mjs';
import { body, branches, CARRIED, condition, loop, stepCount, stepsLike } from './regions.mjs';
import { indexType, operandLike } from './steps.mjs';

const lengthOf = (list) => least(sizeFrom((run) => list.data[run].items.length));

/** A position among `count`, from either end. */
function position(g, count, length = count) {
  ensure(count > 0);
  const draw = () => g.between(-length, count - 1);
  return g.numbers([g.chance(0.3) ? sizeFrom(draw) : draw()], indexType(g), []);
}

/** A sequence, and a tensor with the shape of its items. */
function start(g) {
  const x = g.operand(CARRIED, 1, 3);
  const like = (dims) => operandLike(g, x.dtype, dims);
  const axis = g.axis(x.rank);
  ensure(g.opset >= 11 && most(x.dims.at(axis)) <= 9);
  return g.pick([
    () => [g.op('SequenceEmpty', [], { dtype: x.dtype }), x],
    () => [g.op('SequenceConstruct', [x, ...range(g.between(0, 2)).map(() => like(x.dims))]), x],
    () => [g.op('SplitToSequence', [x], { axis, keepdims: 0 }), like(x.dims.toSpliced(axis, 1))],
    () => [g.op('SplitToSequence', [x, g.maybe(scalar('int64', 1))], { axis }), like(x.dims.with(axis, 1))],
  ])();
}

const EDITS = [
  (g, list, item) => g.op('SequenceInsert', [list, item, g.maybe(position(g, lengthOf(list) + 1, lengthOf(list)))]),
  (g, list) => g.op('SequenceErase', [list, g.maybe(position(g, lengthOf(list)))]),
  (g, list, item) =>
    loop(g, stepCount(g), undefined, [list, item], (inner, _, items, latest) => {
      const next = stepsLike(inner, latest);
      return [undefined, inner.op('SequenceInsert', [items, next]), next];
    })[0],
  (g, list, item) =>
    branches(g, condition(g), list, (inner, i, items) => [i ? items : inner.op('SequenceInsert', [items, item])])[0],
  (g, list, item) =>
    g.op('SequenceMap', [list], { body: body(g, [item.data], (inner, each) => [stepsLike(inner, each)]) }),
];

function read(g, list, rank) {
  const new_axis = g.maybe(0, 1, 1);
  return g.pick([
    () => g.op('SequenceAt', [list, position(g, lengthOf(list))]),
    () => g.op('ConcatFromSequence', [list], { new_axis, axis: g.axis(rank + (new_axis ?? 0)) }),
    () => g.op('ConcatFromSequence', [list], { new_axis: 1, axis: 0 }),
    () => g.op('SequenceLength', [list]),
  ])();
}

export const SEQUENCES = {
  sequence(g) {
    const [first, item] = start(g);
    const edits = g.opset >= 17 ? EDITS : EDITS.slice(0, g.opset >= 14 ? 4 : 2);
    const list = range(g.between(0, 3)).reduce((each) => g.pick(edits)(g, each, item), first);
    return range(g.between(1, 2)).map(() => read(g, list, item.rank));
  },
  unequalParts(g) {
    const x = g.operand('SplitToSequence', 1, 3);
    const axis = g.axis(x.rank);
    const sizes = g.chance(0.5)
      ? scalar(indexType(g), g.between(2, 3))
      : g.numbers(partition(g, x.dims.at(axis), g.between(1, 3)));
    const list = g.op('SplitToSequence', [x, sizes], { axis });
    return g.chance(0.5)
      ? g.op('ConcatFromSequence', [list], { axis })
      : g.op('SequenceAt', [list, position(g, lengthOf(list))]);
  },
  loopOverSequence(g) {
    const [list, item] = start(g);
    ensure(lengthOf(list) > 0);
    return loop(g, g.op('SequenceLength', [list]), undefined, [item], (inner, i, total) => [
      undefined,
      stepsLike(inner, total, inner.op('SequenceAt', [list, i])),
    ]);
  },
  optional(g) {
    ensure(g.opset >= 16);
    const x = g.operand(CARRIED);
    const make = (b, isEmpty, content) =>
      b.op('Optional', [isEmpty ? undefined : content], {
        type: isEmpty
          ? tabulate(
              x.dtype,
              x.dims.map(() => 0),
              Number,
            )
          : undefined,
      });
    const optional = g.chance(0.5)
      ? make(g, g.chance(0.3), x)
      : branches(g, condition(g), x, (inner, i, seen) => [make(inner, i, seen)])[0];
    const has = g.op('OptionalHasElement', [optional]);
    if (optional.data.every(({ content }) => !content)) return has;
    return branches(g, has, optional, (inner, i, seen) => [
      i ? x : stepsLike(inner, inner.op('OptionalGetElement', [seen])),
    ]);
  },
};

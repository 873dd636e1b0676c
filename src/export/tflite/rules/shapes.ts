// Shapes as TFLite's kernels take them: each size spelled out, and not too many axes.
import { range } from '../../../base/arrays.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { lengthOf, numbersIn } from '../../../ir/types.ts';
import {
  concat,
  productOf,
  reshape,
  sizeOf,
  sizesOf,
  sizeValue,
  times,
  unsqueeze,
  vectorOf,
} from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { isSingle } from '../../../passes/match.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { MICRO_PARTS } from '../spelling/tensors.ts';

const spellOutZeros = defineRule('spell-out-zeros', ops.Reshape, (node, b) => {
  const [x, shape] = node.operands;
  const length = lengthOf(shape.tensor);
  if (node.attrs.allowzero || length === undefined) return undefined;
  const own = vectorOf(
    b,
    range(length).map((axis) => (axis < x.rank ? sizeOf(b, x, axis) : 0)),
  );
  return b.copy(node, [x, b.op(ops.Where, [b.op(ops.Equal, [shape, 0]), own, shape])], { allowzero: true });
});

const flattenByReshape = defineRule('flatten-by-reshape', ops.Flatten, (node, b) => {
  const x = node.input(0);
  const sizes = sizesOf(b, x);
  const { axis } = node.attrs;
  return reshape(b, x, [productOf(b, sizes.slice(0, axis)), productOf(b, sizes.slice(axis))]);
});

const sizeByProduct = defineRule('size-by-product', ops.Size, ({ operands: [x] }, b) =>
  sizeValue(b, productOf(b, sizesOf(b, x))),
);

const sizeParts = defineRule('size-parts', ops.Split, (node, b) => {
  const [x, given] = node.inputs;
  const { axis, num_outputs: count } = node.attrs;
  if (!x || given) return undefined;
  const length = sizeOf(b, x, axis);
  const part = b.op(ops.Div, [b.op(ops.Add, [length, count - 1]), count]);
  const last = b.op(ops.Sub, [length, b.op(ops.Mul, [part, count - 1])]);
  return b.copy(node, [x, vectorOf(b, [...range(count - 1).map(() => part), last])]);
});

const tileByExpanding = defineRule('tile-by-expanding', ops.Tile, ({ operands: [x, repeats] }, b) =>
  numbersIn(repeats.tensor)?.reduce((data, count, axis) => {
    if (count === 1) return data;
    const sizes = sizesOf(b, data);
    const [outer, inner] = [sizes.slice(0, axis), sizes.slice(axis)].map((part) => productOf(b, part));
    const copies = b.op(ops.Expand, [reshape(b, data, [outer, 1, inner]), [1, count, 1]]);
    return reshape(b, copies, sizes.with(axis, times(b, sizes[axis], count)));
  }, x),
);

const concatInParts = defineRule('concat-in-parts', ops.Concat, ({ operands, attrs: { axis } }, b) => {
  if (operands.length <= MICRO_PARTS) return undefined;
  const starts = range(Math.ceil(operands.length / MICRO_PARTS)).map((i) => i * MICRO_PARTS);
  return concat(
    b,
    starts.map((start) => concat(b, operands.slice(start, start + MICRO_PARTS), axis)),
    axis,
  );
});

export const SHAPE_RULES: readonly Rule[] = [
  spellOutZeros,
  flattenByReshape,
  sizeByProduct,
  sizeParts,
  tileByExpanding,
  concatInParts,
];

function onVectors(node: Node, b: Builder): Value {
  const data = node.operands.filter((x) => !isSingle(x));
  const whole = data.reduce(
    (all, x) => b.op(ops.Expand, [all, b.op(ops.Shape, [x])]),
    unsqueeze(b, node.input(0), range(node.output.rank - node.input(0).rank)),
  );
  const shape = b.op(ops.Shape, [whole]);
  const flat = (x: Value) =>
    isSingle(x) ? reshape(b, x, []) : b.op(ops.Reshape, [b.op(ops.Expand, [x, shape]), [-1]]);
  return reshape(
    b,
    b.copy(
      node,
      node.inputs.map((x) => x && flat(x)),
    )[0],
    shape,
  );
}

/** Axes that stay neighbours are transposed as one. */
function transposeRuns(b: Builder, x: Value, perm: readonly number[]): Value {
  const firsts = perm.filter((axis, i) => perm[i - 1] !== axis - 1);
  const inOrder = firsts.toSorted((p, q) => p - q);
  const sizes = sizesOf(b, x);
  const moved = perm.map((axis) => sizes[axis]);
  if (firsts.length < perm.length) {
    const merged = reshape(
      b,
      x,
      inOrder.map((first, i) => productOf(b, sizes.slice(first, inOrder[i + 1]))),
    );
    return reshape(b, b.op(ops.Transpose, [merged], { perm: firsts.map((first) => inOrder.indexOf(first)) }), moved);
  }
  // Bringing the second axis beside the first moves only four runs, and makes one of those two.
  const rest = range(x.rank).filter((axis) => axis !== perm[1]);
  const paired = rest.toSpliced(rest.indexOf(perm[0]) + 1, 0, perm[1]);
  return b.op(ops.Transpose, [transposeRuns(b, x, paired)], { perm: perm.map((axis) => paired.indexOf(axis)) });
}

/** Work along one axis, with the axes before it and those after it as one each. */
function aroundAxis(
  b: Builder,
  data: readonly Value[],
  axis: number,
  work: (lines: Value[]) => readonly Value[],
): Value[] {
  const sizes = sizesOf(b, data[0]);
  const [outer, inner] = [sizes.slice(0, axis), sizes.slice(axis + 1)].map((part) => productOf(b, part));
  const results = work(data.map((x) => reshape(b, x, [outer, sizeOf(b, x, axis), inner])));
  return results.map((result) => reshape(b, result, sizes.with(axis, sizeOf(b, result, 1))));
}

function padEachAxis(node: Node, b: Builder): Value | undefined {
  const [x, pads] = node.operands;
  if (node.inputs[3]) return undefined;
  return range(x.rank).reduce((data, axis) => {
    const sides = [axis, axis + x.rank];
    if (sides.every((i) => pads.tensor.contents?.[i] === 0)) return data;
    return aroundAxis(b, [data], axis, ([lines]) =>
      b.copy(node, [lines, b.op(ops.Gather, [pads, sides]), node.inputs[2], [1]]),
    )[0];
  }, x);
}

/** For a node whose kernel takes fewer axes than it has. */
export function withFewerAxes(node: Node, b: Builder): Value | Value[] | undefined {
  if (node.op.elementwise) return onVectors(node, b);
  if (node.op === ops.Concat || node.op.alongAxis) {
    const count = node.op === ops.Concat ? node.inputs.length : 1;
    const along = (lines: Value[]) => b.copy(node, [...lines, ...node.inputs.slice(count)], { axis: 1 });
    return aroundAxis(b, node.operands.slice(0, count), Number(node.attrs.axis), along);
  }
  if (node.op === ops.Pad) return padEachAxis(node, b);
  return node.is(ops.Transpose)
    ? transposeRuns(b, node.input(0), node.attrs.perm ?? range(node.output.rank).reverse())
    : undefined;
}

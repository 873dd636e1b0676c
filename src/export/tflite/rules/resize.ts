// The resizings that TFLite's two builtins do exactly. Any other is a weighted sum of gathers.
import { range } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Node } from '../../../ir/graph.ts';
import type { AttrsOfOp } from '../../../ir/op.ts';
import { lengthOf, numbersIn } from '../../../ir/types.ts';
import { Extents, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { Resize2D } from '../operators.ts';
import { withChannelsLast } from './windows.ts';

type ResizeNode = Node<AttrsOfOp<typeof ops.Resize>>;

/** For each axis, what the scales say where they are given, and else the ratio of the sizes where that is fixed. */
function factorsOf(node: ResizeNode): (number | undefined)[] | undefined {
  const [x, , scales, sizes] = node.inputs;
  const from = node.input(0).shape;
  const to = node.output.shape;
  if (!x || (sizes && lengthOf(sizes.tensor) !== 0)) {
    const whole = (axis: number) => range(16, 1).find((factor) => dim.mul(from[axis], factor) === to[axis]);
    return from.map((size, axis) =>
      typeof size === 'number' && typeof to[axis] === 'number' ? to[axis] / size : whole(axis),
    );
  }
  const given = numbersIn(scales?.tensor);
  const listed = (node.attrs.axes ?? range(x.rank)).map((axis) => (axis + x.rank) % x.rank);
  const factors = given && from.map((_, axis) => given[listed.indexOf(axis)] ?? 1);
  // The builtins go by the sizes, so those must not have been rounded.
  const isExact = (factor: number, axis: number) =>
    Number.isInteger(factor) || Number(from[axis]) * factor === to[axis];
  return factors?.every(isExact) ? factors : undefined;
}

function placing(node: ResizeNode, factors: readonly (number | undefined)[]) {
  const { mode, coordinate_transformation_mode: coordinates, nearest_mode: rounding } = node.attrs;
  const isLong = node.output.shape.every(
    (size, axis) => factors[axis] === 1 || dim.provedLess(1, size) || Number(factors[axis]) > 1,
  );
  const isCentred =
    ['half_pixel', 'half_pixel_symmetric'].includes(coordinates) || (coordinates === 'pytorch_half_pixel' && isLong);
  if (mode === 'linear') {
    if (!isCentred && coordinates !== 'align_corners' && coordinates !== 'asymmetric') return undefined;
    return { linear: true, half_pixel_centers: isCentred, align_corners: coordinates === 'align_corners' };
  }
  const repeats = isCentred
    ? rounding.startsWith('round')
    : rounding === 'floor' && /^(asymmetric|tf_half)/.test(coordinates);
  // From the centres, no rounding of the builtin's can take an element for its neighbour.
  return mode === 'nearest' && repeats && factors.every(Number.isInteger) ? { half_pixel_centers: true } : undefined;
}

export const resizeImage = defineRule('resize-image', ops.Resize, (node, b) => {
  const x = node.input(0);
  const { antialias, keep_aspect_ratio_policy } = node.attrs;
  const isPlain = !antialias && keep_aspect_ratio_policy === 'stretch' && (x.rank === 3 || x.rank === 4);
  const factors = isPlain ? factorsOf(node) : undefined;
  const attrs = factors && placing(node, factors);
  if (!factors || !attrs || (attrs.linear && x.dtype !== 'float32') || factors[0] !== 1) return undefined;
  const extents = new Extents(b);
  const given = node.inputs[3];
  const sizeOf = (axis: number) => {
    const size = node.output.shape[axis];
    const factor = factors[axis];
    if (typeof size === 'number') return size;
    if (factor !== undefined) return extents.size(dim.mul(extents.of(x)[axis], factor));
    const listed = node.attrs.axes?.map((each) => (each + x.rank) % x.rank);
    return b.op(ops.Gather, [given, listed?.indexOf(axis) ?? axis]);
  };
  const resize = (axes: readonly number[]) => (data: typeof x) =>
    b.op(Resize2D, [data, vectorOf(b, [...(axes.length < 2 ? [1] : []), ...axes.map(sizeOf)])], attrs);
  if (factors[1] !== 1) return x.rank === 4 && factors[3] === 1 ? resize([1, 2])(x) : undefined;
  if (x.rank === 4) return withChannelsLast(b, x, resize([2, 3]));
  return b.op(ops.Squeeze, [withChannelsLast(b, unsqueeze(b, x, [2]), resize([2])), [2]]);
});

// Which elements of a tensor a cell is reading, and where they lay before an operator moved them.
import { groupBy, invertPermutation, isDefined, permute, product, range } from '../../../base/arrays.ts';
import { offsetOf, stridesOf } from '../../../base/indexing.ts';
import * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { formatShape, numbersIn } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { keepsElementOrder } from '../../axes.ts';
import { reject } from './backtracking.ts';

/** The axes along which a cell does the same to every entry. One is absent where the tensor does not vary along it. */
export interface Layout {
  readonly value: Value;
  readonly time?: number;
  readonly batch?: number;
}

/** Some columns of a tensor: all its other axes count as one, in row-major order. */
export interface Place extends Layout {
  readonly columns: readonly number[];
}

export const rowAxes = ({ time, batch }: Layout): number[] => [time, batch].filter(isDefined);

/** The shape of one row. */
export function rowDims(layout: Layout): number[] {
  const { shape } = layout.value;
  return shape.map((extent, axis) => {
    if (axis === layout.time || axis === layout.batch) return 1;
    return typeof extent === 'number' ? extent : reject(`the width of a ${formatShape(shape)} tensor is not fixed`);
  });
}

export const whole = (layout: Layout): Place => ({ ...layout, columns: range(product(rowDims(layout))) });

/** Thrown where the columns asked for come from different operands of a Concat. */
class SpansOperands {
  /** Positions in the list of columns. */
  readonly groups: readonly number[][];
  constructor(groups: readonly number[][]) {
    this.groups = groups;
  }
}

/** Cuts a place into as few pieces as `read` can take whole. */
export function inPieces<T>(place: Place, read: (piece: Place) => T): { place: Place; reading: T }[] {
  const pieces: { place: Place; reading: T }[] = [];
  const pending = [place];
  for (let piece = pending.shift(); piece; piece = pending.shift()) {
    try {
      pieces.push({ place: piece, reading: read(piece) });
    } catch (error) {
      if (!(error instanceof SpansOperands)) throw error;
      const { columns } = piece;
      pending.unshift(...error.groups.map((group) => ({ ...place, columns: permute(columns, group) })));
    }
  }
  return pieces;
}

export function inOnePiece<T>(place: Place, read: (piece: Place) => T): T {
  const pieces = inPieces(place, read);
  return pieces.length === 1 ? pieces[0].reading : reject('a value is joined from parts that are computed differently');
}

export function indicesOf(place: Place): number[][] {
  const dims = rowDims(place);
  const strides = stridesOf(dims);
  return place.columns.map((column) => dims.map((extent, axis) => Math.floor(column / strides[axis]) % extent));
}

/** The place in `value` whose axes and indices follow from those of `place`. */
function follow(
  place: Place,
  value: Value,
  axisOf: (axis: number) => number | undefined,
  indexOf: (index: number[], dims: readonly number[]) => readonly number[],
): Place {
  const [time, batch] = [place.time, place.batch].map((axis) => (axis === undefined ? undefined : axisOf(axis)));
  const dims = rowDims({ value, time, batch });
  const strides = stridesOf(dims);
  return { value, time, batch, columns: indicesOf(place).map((index) => offsetOf(indexOf(index, dims), strides)) };
}

/** The place in an operand that is broadcast or tiled to `place`. */
export function repeatedFrom(place: Place, operand: Value): Place {
  const added = place.value.rank - operand.rank;
  const isRepeated = (axis: number) =>
    axis < added || (operand.shape[axis - added] === 1 && (place.value.shape[axis] !== 1 || operand.constant));
  return follow(
    place,
    operand,
    (axis) => (isRepeated(axis) ? undefined : axis - added),
    (index, dims) => dims.map((extent, axis) => index[axis + added] % extent),
  );
}

const same = (axis: number) => axis;

function beforeReshape(place: Place, value: Value): Place | undefined {
  const sizesAround = ({ shape }: Value, axis: number) =>
    [shape.slice(0, axis), shape.slice(axis + 1)].map(dim.product);
  const [time, batch] = [place.time, place.batch].map((axis) => {
    if (axis === undefined) return undefined;
    const wanted = sizesAround(place.value, axis);
    return value.shape.findIndex((_, from) => sizesAround(value, from).every((size, i) => dim.equal(size, wanted[i])));
  });
  return time === -1 || batch === -1 ? undefined : { value, time, batch, columns: place.columns };
}

function beforeSlice(place: Place, node: Node): Place | undefined {
  const [x, starts, ends, axes, steps] = [node.input(0), node.input(1), node.input(2), ...node.inputs.slice(3)];
  const slices = ops.resolveSlice(x.shape, [starts.tensor, ends.tensor, axes?.tensor, steps?.tensor]);
  const isPlain = slices?.every(({ start, step, length }, axis) =>
    rowAxes(place).includes(axis)
      ? start === 0 && step === 1 && length === x.shape[axis]
      : typeof start === 'number' && step !== undefined,
  );
  if (!slices || !isPlain) return undefined;
  return follow(place, x, same, (index) => slices.map(({ start, step }, i) => Number(start) + index[i] * Number(step)));
}

function beforeGather(place: Place, [x, indices]: readonly Value[], axis: number): Place | undefined {
  const picks = numbersIn(indices.tensor);
  const end = axis + indices.rank;
  const length = x.shape[axis];
  if (!picks || typeof length !== 'number' || rowAxes(place).some((row) => row >= axis && row < end)) return undefined;
  if (picks.some((pick) => pick < -length || pick >= length)) return undefined;
  const strides = stridesOf(indices.shape as number[]);
  const picked = (index: number[]) => (picks[offsetOf(index.slice(axis, end), strides)] + length) % length;
  return follow(
    place,
    x,
    (row) => (row < axis ? row : row + 1 - indices.rank),
    (index) => index.toSpliced(axis, indices.rank, picked(index)),
  );
}

/** Where each of some tensors starts, once they are joined on an axis. */
function startsOf(parts: readonly Value[], axis: number): number[] {
  const starts = range(parts.length).map((i) => dim.sum(parts.slice(0, i).map(({ shape }) => shape[axis])));
  return starts.map((start) => (typeof start === 'number' ? start : reject('a part of a tensor has no fixed width')));
}

function beforeConcat(place: Place, parts: readonly Value[], axis: number): Place {
  const starts = startsOf(parts, axis);
  const owners = indicesOf(place).map((index) => starts.findLastIndex((start) => start <= index[axis]));
  const groups = groupBy(range(owners.length), (position) => owners[position]);
  if (groups.size > 1) throw new SpansOperands([...groups.values()]);
  return follow(place, parts[owners[0]], same, (index) => index.with(axis, index[axis] - starts[owners[0]]));
}

/** The place that these elements were copied from, if their producer only moves them and keeps rows apart. */
export function beforeMove(place: Place): Place | undefined {
  const node = place.value.producer;
  const x = node?.inputs[0];
  if (!node || !x || x.type.kind !== 'tensor') return undefined;
  const rows = rowAxes(place);
  if (keepsElementOrder(node.op)) return beforeReshape(place, x);
  if (node.op === ops.Slice) return beforeSlice(place, node);
  if (node.op === ops.Expand) return repeatedFrom(place, x);
  if (node.op === ops.Tile) {
    const keepsRows = rows.every((axis) => x.shape[axis] === 1 || x.shape[axis] === place.value.shape[axis]);
    return keepsRows ? repeatedFrom(place, x) : undefined;
  }
  const { operands, outputs } = node;
  const { perm, axis } = node.attrs as { perm: number[]; axis: number };
  if (node.op === ops.Transpose) {
    const inverse = invertPermutation(perm);
    return follow(
      place,
      x,
      (row) => perm[row],
      (index) => permute(index, inverse),
    );
  }
  if (node.op === ops.Gather) return beforeGather(place, operands, axis);
  if (rows.includes(axis)) return undefined;
  if (node.op === ops.Concat) return beforeConcat(place, operands, axis);
  if (node.op !== ops.Split) return undefined;
  const start = startsOf(outputs, axis)[outputs.indexOf(place.value)];
  return follow(place, x, same, (index) => index.with(axis, index[axis] + start));
}

// What can be proved of one element of a tensor, at an index that may be symbolic. It shows what a mask hides, and how
// indices advance, however the model spells them.
import { complete, getOrInsert, range } from '../base/arrays.ts';
import { type DType, isFloat } from '../base/dtype.ts';
import { isError } from '../base/errors.ts';
import { stridesOf } from '../base/indexing.ts';
import { Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Node, Value } from '../ir/graph.ts';
import type { AnyOp } from '../ir/op.ts';
import { evaluatePartially } from '../ir/partial.ts';
import { constantType, type Shape, type TensorType, tensorType } from '../ir/types.ts';
import * as ops from '../ops/index.ts';
import { keepsElementOrder } from './axes.ts';
import { dimIn, takenOf, uniformValue } from './match.ts';

/** A score this low has no weight in a softmax, beside any that comes from data. It is the mildest that models use. */
export const HIDDEN = -1e4;

/** A number, or a symbolic one that is whole. `data` is a float that is computed from data, and is no mask. */
export type Element = Dim | 'data' | undefined;
export type Index = readonly Dim[];

export const isHidden = (element: Element): element is number => typeof element === 'number' && element <= HIDDEN;

/** Whether a float is known to be no mask. */
export const isOrdinary = (element: Element): boolean =>
  element === 'data' || (typeof element === 'number' && Math.abs(element) < -HIDDEN);

export const integerIn = (element: Element): Dim | undefined => (element === 'data' ? undefined : element);

/** An index that stands for every element. */
export const anyIndex = (shape: Shape): Dim[] =>
  shape.map((extent) => (extent === 1 ? 0 : dim.fresh({ max: dim.sub(extent, 1) })));

export const offsetOf = (index: Index, shape: Shape): Dim =>
  index.reduce<Dim>((offset, at, axis) => dim.add(dim.mul(offset, shape[axis]), at), 0);

/** The index before a reshape. Axes are taken in the smallest groups that hold as many elements before as after. */
function unreshaped(index: Index, after: Shape, before: Shape): Index {
  for (let i = 1; i <= after.length; i++) {
    const size = dim.product(after.slice(0, i));
    const k = range(before.length + 1).find((count) => dim.product(before.slice(0, count)) === size);
    if (k === undefined || (i === after.length && k === before.length)) continue;
    return [
      ...unreshaped(index.slice(0, i), after.slice(0, i), before.slice(0, k)),
      ...unreshaped(index.slice(i), after.slice(i), before.slice(k)),
    ];
  }
  let offset = offsetOf(index, after);
  return before.map((extent, axis) => {
    const stride = dim.product(before.slice(axis + 1));
    const at = extent === 1 ? 0 : dim.floorDiv(offset, stride);
    offset = dim.sub(offset, dim.mul(at, stride));
    return at;
  });
}

/** The index into an operand that is broadcast to `shape`. */
function unbroadcast(index: Index, shape: Shape, own: Shape): Index {
  const added = shape.length - own.length;
  return own.map((extent, axis) =>
    extent === shape[axis + added] && extent !== 1 ? index[axis + added] : anyIndex([extent])[0],
  );
}

/** What a matrix holds wherever a row and a column can meet, if that is one number. */
function withinBand(elementOf: (offset: number) => number, rows: Line, columns: Line): number | undefined {
  const [least, most] = dim.intervalOf(dim.sub(columns.at, rows.at));
  let found: number | undefined;
  for (let row = 0; row < rows.count; row++)
    for (let column = Math.max(row + least, 0); column <= Math.min(row + most, columns.count - 1); column++) {
      const value = elementOf(row * rows.stride + column * columns.stride);
      if (value !== (found ?? value)) return undefined;
      found = value;
    }
  return found;
}

/** An axis of a constant, at a position that is not known. */
interface Line {
  readonly at: Dim;
  readonly count: number;
  readonly stride: number;
}

/** What a constant holds, if it counts evenly along each of some axes. */
function withinRamp(elementOf: (offset: number) => number, lines: readonly Line[]): Element {
  const start = elementOf(0);
  const slopes = lines.map(({ count, stride }) =>
    count > 1 && elementOf(stride) !== start ? elementOf(stride) - start : 0,
  );
  const isEven = (k: number, offset: number, expected: number): boolean =>
    k === lines.length
      ? elementOf(offset) === expected
      : range(lines[k].count).every((i) => isEven(k + 1, offset + i * lines[k].stride, expected + i * slopes[k]));
  if (!isEven(0, 0, start)) return undefined;
  if (slopes.every((slope) => slope === 0)) return start;
  const ends = lines.map(({ count }, k) => start + count * slopes[k]);
  return [start, ...slopes, ...ends].every(Number.isSafeInteger)
    ? dim.sum([start, ...lines.map(({ at }, k) => dim.mul(at, slopes[k]))])
    : undefined;
}

/** A constant is understood where it counts evenly, or is the same on some diagonals of two axes. */
function withinConstant(constant: Tensor, index: Index): Element {
  const strides = stridesOf(constant.dims);
  const open = index.flatMap((at, axis) =>
    typeof at === 'number' ? [] : { at, count: constant.dims[axis], stride: strides[axis] },
  );
  if (constant.dtype === 'string') return undefined;
  const first = index.reduce<number>((sum, at, axis) => sum + (typeof at === 'number' ? at * strides[axis] : 0), 0);
  const values = constant.values();
  const elementOf = (offset: number) => Number(values[first + offset]);
  if (open.length === 0)
    return index.every((at, axis) => dim.provedLess(at, constant.dims[axis])) ? elementOf(0) : undefined;
  return (open.length === 2 ? withinBand(elementOf, open[0], open[1]) : undefined) ?? withinRamp(elementOf, open);
}

/** The results that one operand settles, whatever finite number the other is. */
function absorbed({ op, output }: Node, operands: readonly Element[]): Element {
  const [x, y, z] = operands;
  if (op === ops.Where && (x === 1 || y === z)) return y;
  if (op === ops.Where && x === 0) return z;
  if ((op === ops.And || op === ops.Mul) && operands.includes(0)) return 0;
  if (op === ops.Or && operands.includes(1)) return 1;
  if (op === ops.Div && x === 0) return 0;
  if (!isFloat(output.dtype)) return undefined;
  // A hidden score stays hidden, and by how much does not matter.
  if (op === ops.Where) return isHidden(y) && isHidden(z) ? Math.max(y, z) : undefined;
  if (op === ops.Sub && typeof y === 'number' && isHidden(-y)) return -y;
  if (op === ops.Sub) return isHidden(x) ? x : undefined;
  return op === ops.Add || op === ops.Min ? operands.find(isHidden) : undefined;
}

/** On whole numbers, these give the same in floats as in integers. */
const EXACT: readonly AnyOp[] = [
  ...[ops.Cast, ops.Add, ops.Sub, ops.Mul, ops.Neg, ops.Abs, ops.Min, ops.Max],
  ...[ops.Equal, ops.Less, ops.LessOrEqual, ops.Greater, ops.GreaterOrEqual],
];

function evaluated(node: Node, operands: readonly Dim[]): Element {
  const isSymbolic = operands.some((element) => typeof element !== 'number');
  const isExact =
    EXACT.includes(node.op) &&
    operands.every((element) => typeof element !== 'number' || Number.isSafeInteger(element));
  // Only integers have symbolic rules, and float32 holds any position that a mask can have.
  const typeFor = (dtype: DType): DType => (isSymbolic && isExact && /^float(32|64)$/.test(dtype) ? 'int64' : dtype);
  const dtypes = [...node.operands, node.output].map(({ dtype }) => typeFor(dtype));
  if (isSymbolic && dtypes.some(isFloat)) return undefined;
  const types = operands.map(
    (element, i): TensorType =>
      typeof element === 'number'
        ? constantType(Tensor.scalar(dtypes[i], element))
        : { ...tensorType(dtypes[i], []), contents: [element] },
  );
  const inputs = node.inputs.map((input) => input && types[node.operands.indexOf(input)]);
  const [result] = evaluatePartially(node.op, inputs, node.attrs, [
    tensorType(typeFor(node.output.dtype), []),
  ]) as TensorType[];
  return result.constant ? Number(result.constant.item()) : result.contents?.[0];
}

function elementwise(node: Node, operands: readonly Element[]): Element {
  const known = complete(operands.map(integerIn));
  const result = (known && evaluated(node, known)) ?? absorbed(node, operands);
  if (result !== undefined || !isFloat(node.output.dtype)) return result;
  return (node.op === ops.Where ? operands.slice(1) : operands).every(isOrdinary) ? 'data' : undefined;
}

type Read = (value: Value, index: Index) => Element;

function withinConcat(node: Node<{ axis: number }>, index: Index, read: Read): Element {
  const { axis } = node.attrs;
  let at = index[axis];
  for (const [i, part] of node.operands.entries()) {
    const extent = part.shape[axis];
    const isInside = i === node.operands.length - 1 || dim.less(at, extent);
    if (isInside !== false) return isInside && read(part, index.with(axis, at));
    at = dim.sub(at, extent);
  }
  return undefined;
}

/** Only the padding is known. */
function withinPad(node: Node<{ mode: string }>, index: Index): Element {
  const [x, pads, fill, axes] = node.inputs as Value[];
  const isPadding = ops.resolvePads(x.rank, pads.tensor, axes?.tensor)?.some(([before], axis) => {
    const at = before === undefined ? undefined : dim.sub(index[axis], before);
    return at !== undefined && (dim.provedLess(at, 0) || dim.provedAtMost(x.shape[axis], at));
  });
  if (!isPadding || node.attrs.mode !== 'constant') return undefined;
  return fill ? uniformValue(fill) : 0;
}

function withinSlice(node: Node<unknown>, index: Index, read: Read): Element {
  const [x, starts, , axes] = node.inputs as Value[];
  /** A start that the types do not tell may follow from a step's position. */
  const startOn = (axis: number) => {
    const start = dimIn(axes) === axis ? integerIn(read(starts, [0])) : undefined;
    return start !== undefined && dim.provedAtMost(0, start) && dim.provedLess(start, x.shape[axis])
      ? start
      : undefined;
  };
  const moved = index.map((at, axis) => {
    const { start = startOn(axis), step } = takenOf(node, axis) ?? {};
    return start === undefined || step === undefined ? undefined : dim.add(start, dim.mul(at, step));
  });
  return read(x, complete(moved) ?? anyIndex(x.shape));
}

function withinTriangle(node: Node<{ upper: boolean }>, index: Index, read: Read): Element {
  const offset = node.inputs[1] ? dimIn(node.input(1)) : 0;
  if (offset === undefined) return undefined;
  const [row, column] = index.slice(-2);
  const diagonal = dim.add(row, offset);
  const isKept = node.attrs.upper ? dim.atMost(diagonal, column) : dim.atMost(column, diagonal);
  return isKept === undefined ? undefined : isKept ? read(node.input(0), index) : 0;
}

function derived(node: Node<unknown>, index: Index, read: Read): Element {
  const { shape } = node.output;
  const [x, y] = node.operands;
  const broadcast = (operand: Value) => read(operand, unbroadcast(index, shape, operand.shape));
  if (node.op === ops.MatMul) return 'data';
  if (keepsElementOrder(node.op)) return read(x, unreshaped(index, shape, x.shape));
  if (node.op.elementwise) return elementwise(node as Node, node.operands.map(broadcast));
  if (node.op === ops.Expand) return broadcast(x);
  if (node.op === ops.Softmax) return isHidden(read(x, index)) ? 0 : undefined;
  if (node.is(ops.ConstantOfShape)) return Number(node.attrs.value.item());
  if (node.is(ops.Concat)) return withinConcat(node, index, read);
  if (node.is(ops.Pad)) return withinPad(node, index);
  if (node.is(ops.Trilu)) return withinTriangle(node, index, read);
  if (node.is(ops.Transpose)) {
    const { perm = range(index.length).reverse() } = node.attrs;
    return read(
      x,
      index.map((_, axis) => index[perm.indexOf(axis)]),
    );
  }
  if (node.op === ops.Range) {
    const [start, , delta] = node.operands.map(dimIn);
    return start === undefined || delta === undefined ? undefined : dim.add(start, dim.mul(index[0], delta));
  }
  if (node.op === ops.Slice) return withinSlice(node, index, read);
  if (!node.is(ops.Gather)) return undefined;
  const { axis } = node.attrs;
  const picked = integerIn(read(y, index.slice(axis, axis + y.rank)));
  const at = picked !== undefined && dim.provedAtMost(0, picked) ? picked : anyIndex([x.shape[axis]])[0];
  return read(x, index.toSpliced(axis, y.rank, at));
}

/** Masks and indices are shallow, and what lies deeper is data. */
const MAX_DEPTH = 64;

/** What some scalars stand for, such as the position of a step. */
export type Scalars = ReadonlyMap<Value, Dim>;

export function elementAt(value: Value, index: Index, scalars?: Scalars): Element {
  const seen = new Map<Value, Map<string, Element>>();
  const reader =
    (depth: number): Read =>
    (value, index) =>
      getOrInsert(
        getOrInsert(seen, value, () => new Map()),
        index.map(dim.keyOf).join(),
        () => {
          const { constant, producer } = value;
          const known = constant ? withinConstant(constant, index) : (scalars?.get(value) ?? dimIn(value));
          if (known !== undefined || !producer || depth >= MAX_DEPTH) return known;
          return producer.op === ops.Constant ? uniformValue(value) : derived(producer, index, reader(depth + 1));
        },
      );
  try {
    return reader(0)(value, index);
  } catch (error) {
    // Not every index that is tried is one at which the model runs.
    if (isError(error, 'runtime', 'ill-typed', 'limit', 'unknown-rank')) return undefined;
    throw error;
  }
}

/** Indices whose row `i` is `i * stride` and the offsets. */
export interface Ramp {
  readonly stride: number;
  readonly offsets: readonly number[];
}

export function rampOf(rows: Dim, width: number, at: (row: Dim, column: number) => Element): Ramp | undefined {
  const offsets = range(width).map((column) => at(0, column));
  const next = at(1, 0);
  if (!offsets.every((offset) => typeof offset === 'number') || typeof next !== 'number') return undefined;
  const stride = next - offsets[0];
  const [row] = anyIndex([rows]);
  const isEven = (offset: number, column: number) => {
    const follows = (i: Dim) => at(i, column) === dim.add(dim.mul(i, stride), offset);
    return follows(row) || (typeof rows === 'number' && range(rows).every(follows));
  };
  return offsets.every(isEven) ? { stride, offsets } : undefined;
}

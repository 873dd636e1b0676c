// Parts of a tensor: slices, splits, and rows by their positions.
import { complete, range, repeat } from '../../../base/arrays.ts';
import { normalizeAxes } from '../../../base/indexing.ts';
import { Tensor } from '../../../base/tensor.ts';
import * as options from '../../../codec/tflite/options.ts';
import type * as dim from '../../../dim/index.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { type AttrsOfOp, Refusal, refuse } from '../../../ir/op.ts';
import { dimsIn, lengthOf, numbersIn, staticShape, tensorType } from '../../../ir/types.ts';
import * as ops from '../../../ops/index.ts';
import { apply, type Operand, resultsOf, settings } from '../calls.ts';
import { type Runtime, takes } from '../kernels.ts';
import { Take, UpdateSlice } from '../operators.ts';
import { as, cast, INT32_MAX, INT32_MIN, int32, ints, type Row, reshaped, row } from './table.ts';

const maskOf = (flags: readonly boolean[]): number => flags.reduce((mask, flag, i) => mask | (Number(flag) << i), 0);

/** A SLICE or a STRIDED_SLICE, where each axis is taken whole or has its start and its length in numbers. */
function fixedSlice(node: Node<unknown>): Operand | undefined {
  const [x, starts, ends] = node.operands;
  const slices = ops.resolveSlice(x.shape, [
    starts.tensor,
    ends.tensor,
    node.inputs[3]?.tensor,
    node.inputs[4]?.tensor,
  ]);
  const fixed = complete(
    slices?.map(({ start, step, length }, axis) => {
      if (typeof start !== 'number' || step === undefined) return undefined;
      if (typeof length === 'number') return { start, step, length };
      return start === 0 && step === 1 && length === x.shape[axis] ? { start, step, length: -1 } : undefined;
    }),
  );
  if (!fixed) return undefined;
  const begin = ints(fixed.map(({ start }) => start));
  if (fixed.every(({ step }) => step === 1))
    return as(node, 'SLICE', [x, begin, ints(fixed.map(({ length }) => length))]);
  const stops = fixed.map(({ start, step, length }) =>
    length < 0 ? -1 : start + step * (length - 1) + Math.sign(step),
  );
  const given = settings(options.StridedSlice, { end_mask: maskOf(stops.map((stop) => stop < 0)) });
  return as(node, 'STRIDED_SLICE', [x, begin, ints(stops), ints(fixed.map(({ step }) => step))], given);
}

/** Bounds as int32. One that the data decides may stand for the far end of an axis. */
function narrowBounds(bounds: Value): Operand {
  const fits = (bound: dim.Dim) => typeof bound !== 'number' || Math.abs(bound) < INT32_MAX;
  if (bounds.constant || dimsIn(bounds.tensor)?.every(fits)) return int32(bounds);
  const raised = apply('MAXIMUM', [bounds, Tensor.scalar('int64', INT32_MIN)], bounds.tensor);
  return int32(apply('MINIMUM', [raised, Tensor.scalar('int64', INT32_MAX)], bounds.tensor));
}

function slice(node: Node<unknown>) {
  const fixed = fixedSlice(node);
  if (fixed) return fixed;
  const [x, starts, ends] = node.operands;
  const [, , , axes, steps] = node.inputs;
  const count = lengthOf(starts.tensor);
  const listed = axes ? numbersIn(axes.tensor) : count === undefined ? undefined : range(count);
  const strides = steps ? numbersIn(steps.tensor) : listed && repeat(1, listed.length);
  if (!listed || !strides) return refuse('the axes and the steps of a slice must be constants');
  // Going backwards from before the front, ONNX takes the first element and TFLite none.
  if (strides.some((step, i) => step < 0 && (numbersIn(starts.tensor)?.[i] ?? -2) < -1))
    return refuse('a slice may go backwards from before the front');
  const places = range(x.rank).map((axis) => normalizeAxes(listed, x.rank).indexOf(axis));
  const picks = places.map((place) => Math.max(place, 0));
  const spread = (bounds: Value): Operand => {
    const known = numbersIn(bounds.tensor);
    if (known) return ints(places.map((place) => known[place] ?? 0));
    const type = tensorType('int32', [x.rank]);
    const isInOrder = places.every((place, axis) => place === axis);
    return isInOrder ? narrowBounds(bounds) : apply('GATHER', [narrowBounds(bounds), ints(picks)], type);
  };
  const runsOut = (place: number) => (numbersIn(ends.tensor)?.[place] ?? 0) * Math.sign(strides[place]) >= INT32_MAX;
  const masks = settings(options.StridedSlice, {
    begin_mask: maskOf(places.map((place) => place < 0)),
    end_mask: maskOf(places.map((place) => place < 0 || runsOut(place))),
  });
  return as(
    node,
    'STRIDED_SLICE',
    [x, spread(starts), spread(ends), ints(places.map((at) => strides[at] ?? 1))],
    masks,
  );
}

function splitInto(node: Node<AttrsOfOp<typeof ops.Split>>, parts: readonly Value[]) {
  const [x, given] = node.operands;
  const { axis } = node.attrs;
  const num_splits = parts.length;
  const types = parts.map(({ tensor }) => tensor);
  const sizes = parts.map(({ shape }) => shape[axis]);
  if (sizes.every((size) => size === sizes[0])) {
    const operands = [ints([axis], []), x];
    return resultsOf({ builtin: 'SPLIT', operands, types, settings: settings(options.Split, { num_splits }) });
  }
  const fixed = staticShape(sizes);
  if (!fixed && !given) return refuse('the sizes of its parts are open');
  const operands = [x, fixed ? ints(fixed) : int32(given), ints([axis], [])];
  return resultsOf({ builtin: 'SPLIT_V', operands, types, settings: settings(options.SplitV, { num_splits }) });
}

/** TensorFlow Lite Micro takes a result with no elements for one whose size is open, so it is given none of those. */
function split(node: Node<AttrsOfOp<typeof ops.Split>>, { isMicro }: Runtime) {
  const { outputs, attrs } = node;
  const shapes = isMicro ? complete(outputs.map(({ shape }) => staticShape(shape))) : undefined;
  const parts = outputs.filter((_, i) => shapes?.[i][attrs.axis] !== 0);
  const results = splitInto(node, parts);
  if (!shapes || results instanceof Refusal) return results;
  return outputs.map((y, i) => results[parts.indexOf(y)] ?? Tensor.zeros(y.dtype, shapes[i]));
}

/** SLICE reads wherever it is told to. A GATHER from the positions themselves fails at one that is out of range. */
function checkedPosition(index: Value, length: number): Operand {
  const positions = Tensor.vector('float32', range(length));
  return cast(
    apply('GATHER', [positions, int32(index)], tensorType('float32', []), settings(options.Gather, {})),
    'int32',
  );
}

/** TensorFlow Lite Micro slices more types than it gathers. */
function sliceAt(node: Node<AttrsOfOp<typeof Take>>): Operand | undefined {
  const [x, index] = node.operands;
  const { axis, in_range } = node.attrs;
  const sizes = staticShape(x.shape)?.with(axis, 1);
  if (!sizes || index.rank > 0) return undefined;
  const along = (at: number) => ints(repeat(0, x.rank).with(axis, at));
  const position = in_range ? int32(index) : checkedPosition(index, Number(x.shape[axis]));
  const begin = index.constant
    ? along(Number(index.constant.item()))
    : apply('MUL', [position, along(1)], tensorType('int32', [x.rank]), settings(options.Mul, {}));
  return reshaped(apply('SLICE', [x, begin, ints(sizes)], tensorType(x.dtype, sizes)), node.output.shape);
}

function take(node: Node<AttrsOfOp<typeof Take>>, runtime: Runtime) {
  const [x, indices] = node.operands;
  const { axis } = node.attrs;
  // A cast would bring an index that is far out of range back into it.
  const isKept = indices.dtype === 'int64' && !indices.constant && !dimsIn(indices.tensor);
  const gathered = as(node, 'GATHER', [x, isKept ? indices : int32(indices)], settings(options.Gather, { axis }));
  return (runtime.isMicro && !takes('GATHER', x.dtype, runtime) && sliceAt(node)) || gathered;
}

export const SLICES: readonly Row[] = [
  row(ops.Slice, slice),
  row(ops.Split, split),
  row(Take, take),
  row(UpdateSlice, (node) => as(node, 'DYNAMIC_UPDATE_SLICE')),
];

// TensorFlow 1's TensorArrays and TensorFlow 2's TensorLists. Both become lists.
import { fail } from '../../base/errors.ts';
import { elementType } from '../../codec/tensorflow/dtypes.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { dimsIn, type ListType, numberIn, numbersIn } from '../../ir/types.ts';
import { sizeOf, sizeValue, vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { ArrayHandle, type Call, type Converters, realTensor } from './converter.ts';

const wide = (b: Builder, x: Value): Value => ops.castTo(b, x, 'int64');
const lengthOf = (b: Builder, list: Value): Value => b.op(ops.SequenceLength, [list]);
const narrow = (b: Builder, x: Value): Value => ops.castTo(b, x, 'int32');

const typeOf = (list: Value): ListType =>
  list.type.kind === 'list' ? list.type : fail('ill-typed', 'expected a list, and got a tensor');

/** An element shape, if all of it is known, as the list operators ask. */
function wholeShape(b: Builder, shape: Value | undefined): Value | undefined {
  const sizes = shape?.tensor.shape?.length === 1 ? dimsIn(shape.tensor) : undefined;
  return shape && sizes?.every((size) => dim.provedAtMost(0, size)) ? wide(b, shape) : undefined;
}

function declaredShape({ b, attrs }: Call): Value | undefined {
  return attrs.has('element_shape') ? wholeShape(b, b.ints(attrs.ints('element_shape'))) : undefined;
}

/** Where indices are 0, 1, 2 and so on, how many they are. */
function countOf(b: Builder, indices: Value): { value: Value; size?: Dim } | undefined {
  const known = numbersIn(indices.tensor);
  if (known)
    return known.every((index, i) => index === i)
      ? { value: b.scalar('int64', known.length), size: known.length }
      : undefined;
  const range = producerOf(producerOf(indices, ops.Cast)?.input(0) ?? indices, ops.Range);
  if (!range || numberIn(range.input(0).tensor) !== 0 || numberIn(range.input(2).tensor) !== 1) return undefined;
  return { value: wide(b, range.input(1)), size: dimsIn(range.input(1).tensor)?.[0] };
}

function gather(b: Builder, list: Value, indices: Value, shape: Value | undefined): Value {
  const all = b.op(ops.ListStack, [list, shape]);
  const count = countOf(b, indices);
  if (!count) return b.op(ops.Gather, [all, indices]);
  const isAll = count.size !== undefined && dim.equal(count.size, typeOf(list).length);
  return isAll ? all : b.op(ops.Slice, [all, [0], vectorOf(b, [count.value]), [0]]);
}

/** Writes `count` items, one at a time. */
function writeEach(b: Builder, list: Value, count: Value, write: (b: Builder, list: Value, i: Value) => Value): Value {
  const step = (inner: Builder, [state]: readonly Value[], i: Value) => ({
    condition: inner.scalar('bool', true),
    state: [write(inner, state, i)],
  });
  return ops.buildWhile(b, { limit: count, condition: true, state: [list] }, step).state[0];
}

function scatter(b: Builder, list: Value, indices: Value, rows: Value, grow: boolean): Value {
  // Filling a new list from its start is how a tensor is unstacked, and the rows are then all that is ever read.
  const count = producerOf(list, ops.ListReserve) && countOf(b, indices);
  const leavesRoom = count?.size !== undefined && dim.provedLess(count.size, typeOf(list).length);
  if (count && !leavesRoom) return b.op(ops.ListFromTensor, [rows]);
  return writeEach(b, list, sizeValue(b, sizeOf(b, indices, 0)), (inner, state, i) =>
    inner.op(ops.ListSet, [state, inner.op(ops.Gather, [indices, i]), inner.op(ops.Gather, [rows, i])], { grow }),
  );
}

/** The elements joined along their first axis, in which they may differ. */
const concatenated = (b: Builder, list: Value): Value => b.op(ops.ConcatFromSequence, [list], { axis: 0 });

const split = (b: Builder, x: Value, lengths: Value): Value =>
  b.op(ops.SplitToSequence, [x, wide(b, lengths)], { axis: 0 });

/** An operator of a TensorArray, whose first operand is the handle. */
const onArray =
  (convert: (call: Call, operands: readonly Value[], handle: ArrayHandle) => Value) =>
  (call: Call): Value => {
    const [handle, ...operands] = call.edges;
    if (!(handle instanceof ArrayHandle)) fail('unsupported', 'the handle does not come straight from a TensorArrayV3');
    call.attrs.ignore('dtype', 'element_shape_except0');
    return convert(call, operands.map(realTensor), handle);
  };

const ARRAYS: Converters = {
  TensorArrayV3(call) {
    const { b, inputs, attrs } = call;
    attrs.ignore('clear_after_read', 'identical_element_shapes', 'tensor_array_name');
    const dtype = elementType(attrs.string('dtype'));
    const list = b.op(ops.ListReserve, [wide(b, inputs[0]), declaredShape(call)], { dtype });
    return [new ArrayHandle(attrs.bool('dynamic_size', false) ? undefined : inputs[0]), list];
  },
  TensorArrayReadV3: onArray(({ b }, [index, list]) => b.op(ops.SequenceAt, [list, index])),
  TensorArrayWriteV3: onArray(({ b }, [index, item, list], { size }) =>
    b.op(ops.ListSet, [list, index, item], { grow: !size }),
  ),
  TensorArrayCloseV3: () => [],
  TensorArraySizeV3: onArray(({ b }, [list], { size }) => size ?? narrow(b, lengthOf(b, list))),
  TensorArrayGatherV3: onArray((call, [indices, list]) => gather(call.b, list, indices, declaredShape(call))),
  TensorArrayScatterV3: onArray(({ b }, [indices, rows, list], { size }) => scatter(b, list, indices, rows, !size)),
  TensorArrayConcatV3: onArray(({ b }, [list]) => concatenated(b, list)),
  TensorArraySplitV3: onArray(({ b }, [x, lengths]) => split(b, x, lengths)),
};

function reserve({ b, attrs }: Call, length: Value, shape: Value): Value {
  return b.op(ops.ListReserve, [wide(b, length), wholeShape(b, shape)], {
    dtype: elementType(attrs.string('element_dtype')),
  });
}

function scatterIntoNew(call: Call): Value {
  const { b, inputs } = call;
  const [rows, indices, shape, size] = inputs;
  const length = size ? b.op(ops.Max, [size, 0]) : b.scalar('int64', 0);
  return scatter(b, reserve(call, length, shape), indices, rows, true);
}

function concatList({ b, inputs: [list], attrs }: Call): Value {
  attrs.ignore('element_shape');
  return concatenated(b, list);
}

const TENSOR_LISTS: Converters = {
  EmptyTensorList: (call) => reserve(call, call.b.scalar('int64', 0), call.inputs[0]),
  TensorListReserve: (call) => reserve(call, call.inputs[1], call.inputs[0]),
  TensorListFromTensor: ({ b, inputs: [x] }) => b.op(ops.ListFromTensor, [x]),
  TensorListLength: ({ b, inputs: [list] }) => narrow(b, lengthOf(b, list)),
  TensorListGetItem: ({ b, inputs: [list, index] }) => b.op(ops.SequenceAt, [list, index]),
  TensorListSetItem: ({ b, inputs, attrs }) =>
    b.op(ops.ListSet, inputs, { grow: attrs.bool('resize_if_index_out_of_bounds', false) }),
  TensorListPushBack: ({ b, inputs: [list, item] }) =>
    b.op(ops.ListSet, [list, lengthOf(b, list), item], { grow: true }),
  TensorListPopBack: ({ b, inputs: [list] }) => [b.op(ops.SequenceErase, [list]), b.op(ops.SequenceAt, [list, -1])],
  TensorListStack({ b, inputs: [list, shape], attrs }) {
    // TensorFlow only checks the length against it.
    attrs.ignore('num_elements');
    return b.op(ops.ListStack, [list, wholeShape(b, shape)]);
  },
  TensorListGather: ({ b, inputs: [list, indices, shape] }) => gather(b, list, indices, wholeShape(b, shape)),
  TensorListScatter: scatterIntoNew,
  TensorListScatterV2: scatterIntoNew,
  TensorListScatterIntoExistingList: ({ b, inputs: [list, rows, indices] }) => scatter(b, list, indices, rows, true),
  TensorListConcat: concatList,
  TensorListConcatV2: concatList,
  TensorListSplit: ({ b, inputs: [x, , lengths] }) => split(b, x, lengths),
  TensorListResize({ b, inputs: [list, size] }) {
    const length = wide(b, size);
    const { dtype, element } = typeOf(list);
    const known = element !== 'blank' && element?.every((extent) => typeof extent === 'number') ? element : undefined;
    const resized = b.op(ops.ListReserve, [length, known], { dtype });
    return writeEach(b, resized, b.op(ops.Min, [length, lengthOf(b, list)]), (inner, state, i) =>
      inner.op(ops.ListSet, [state, i, inner.op(ops.SequenceAt, [list, i])]),
    );
  },
};

const withTypesImplied = (convert: Converters[string]) => (call: Call) => {
  call.attrs.ignore('element_dtype', 'shape_type');
  return convert(call);
};

export const LISTS: Converters = {
  ...ARRAYS,
  ...Object.fromEntries(Object.entries(TENSOR_LISTS).map(([op, convert]) => [op, withTypesImplied(convert)])),
};

// Lists kept in tensors. Each rule turns a list into a view of a tensor, or moves such a view past its user, so
// that in the end nothing uses it. Sizes of elements that are not known when a list is made are 0 until it is written.

import { complete, repeat } from '../../../base/arrays.ts';
import * as dim from '../../../dim/index.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Node, Value } from '../../../ir/graph.ts';
import { refuse } from '../../../ir/op.ts';
import { joinElements, type ListType, tensorType } from '../../../ir/types.ts';
import { asIndex, filled, moveAxis, sizeOf, sliceAxis, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { defineRule, type Rule } from '../../../rewrite/rule.ts';
import { successors } from '../../match.ts';
import { allOf, bound, whileRule } from '../loop.ts';
import { rebuildIf } from '../tidy.ts';
import { extentBefore } from './sizes.ts';
import { stacked } from './static.ts';
import { joinView, measureList, readView, sinkViewsIntoIf, sinkViewsIntoLoop, viewedBy } from './views.ts';

const NOT_UNIFORM = 'its elements may differ in shape';

const viewOf = (b: Builder, buffer: Value): Value => b.op(ops.ListFromTensor, [buffer]);

const isUniform = (element: ListType['element']): boolean => element !== 'blank' && complete(element) !== undefined;

/** The shape of all that a list comes to hold. */
function eventualElement(list: Value): ListType['element'] {
  let element: ListType['element'] = 'blank';
  let read: ListType['element'];
  const reached = new Set([list]);
  for (const value of reached) {
    if (value.type.kind !== 'list') {
      if (value.producer?.op === ops.ListStack) read ??= value.tensor.shape?.slice(1);
      continue;
    }
    element = joinElements(element, value.type.element);
    for (const user of value.users) for (const next of successors(user, value)) reached.add(next);
  }
  return element === 'blank' ? read : element;
}

function emptyBuffer(b: Builder, node: Node<unknown>, length: Value | number, element: ListType['element']) {
  if (!Array.isArray(element)) return refuse('the rank of its elements is unknown');
  const extents = element.map((extent) => extentBefore(b, node, extent) ?? 0);
  return viewOf(b, filled(b, node.output.dtype, vectorOf(b, [length, ...extents])));
}

const reserveBuffer = defineRule('reserve-list-buffer', ops.ListReserve, (node, b) => {
  const length = asIndex(b, node.input(0));
  const element = node.inputs[1];
  if (!element) return emptyBuffer(b, node, length, eventualElement(node.output));
  return viewOf(b, filled(b, node.attrs.dtype, vectorOf(b, [length, element])));
});

/** A buffer with the sizes that it did not know yet. Any other mismatch is left for its user to fail on. */
function fitted(b: Builder, buffer: Value, element: Value): Value {
  const known = element.tensor.contents ?? [];
  const isSettled = (extent: dim.Dim, axis: number) => extent === known[axis] || dim.provedLess(0, extent);
  if (buffer.shape.slice(1).every(isSettled)) return buffer;
  const amounts = b.op(ops.Where, [b.op(ops.Equal, [b.op(ops.Shape, [buffer], { start: 1 }), 0]), element, 0]);
  return b.op(ops.Pad, [buffer, vectorOf(b, [...repeat(0, buffer.rank + 1), amounts])]);
}

const rowOf = (b: Builder, item: Value): Value => b.op(ops.Unsqueeze, [item, [0]]);

const setInBuffer = defineRule('set-in-list-buffer', ops.ListSet, (node, b) => {
  const [list, position, item] = node.operands;
  const index = asIndex(b, position);
  const element = b.op(ops.Shape, [item]);
  let buffer = fitted(b, viewedBy(list) ?? b.op(ops.ListStack, [list, element]), element);
  if (node.attrs.grow) {
    const missing = b.op(ops.Max, [b.op(ops.Sub, [b.op(ops.Add, [index, 1]), sizeOf(b, buffer, 0)]), 0]);
    buffer = b.op(ops.Pad, [buffer, vectorOf(b, [0, missing]), undefined, [0]]);
  }
  return viewOf(b, b.op(ops.ScatterND, [buffer, b.op(ops.Unsqueeze, [index, [0, 1]]), rowOf(b, item)]));
});

const insertIntoBuffer = defineRule('insert-into-list-buffer', ops.SequenceInsert, (node, b) => {
  const [list, item, position] = node.operands;
  const before = viewedBy(list);
  if (!before) return undefined;
  const differs = (extent: dim.Dim, axis: number) => extent !== 0 && dim.equal(extent, item.shape[axis]) === false;
  if (before.rank !== item.rank + 1 || before.shape.slice(1).some(differs))
    return refuse('its elements differ in shape');
  const buffer = fitted(b, before, b.op(ops.Shape, [item]));
  const at = position && asIndex(b, position);
  const parts = at
    ? [sliceAxis(b, buffer, 0, 0, at), rowOf(b, item), sliceAxis(b, buffer, 0, at, dim.MAX_EXTENT)]
    : [buffer, rowOf(b, item)];
  return viewOf(b, b.op(ops.Concat, parts, { axis: 0 }));
});

const eraseFromBuffer = defineRule('erase-from-list-buffer', ops.SequenceErase, (node, b) => {
  const buffer = viewedBy(node.input(0));
  const position = node.inputs[1];
  if (!buffer) return undefined;
  if (!position) return viewOf(b, sliceAxis(b, buffer, 0, 0, -1));
  const at = asIndex(b, position);
  const parts = [
    sliceAxis(b, buffer, 0, 0, at),
    sliceAxis(b, sliceAxis(b, buffer, 0, at, dim.MAX_EXTENT), 0, 1, dim.MAX_EXTENT),
  ];
  return viewOf(b, b.op(ops.Concat, parts, { axis: 0 }));
});

const stackBuffer = defineRule('stack-list-buffer', ops.ListStack, (node, b) => {
  const buffer = viewedBy(node.input(0));
  const element = node.inputs[1];
  return buffer && element && buffer.tensor.shape ? fitted(b, buffer, element) : buffer;
});

const carryBuffers = whileRule('carry-list-buffers', (loop, b) => {
  const { body, state, collected, tests } = loop;
  // ONNX's sequences may hold tensors of different shapes, and a reserved list has no other form to take.
  const sets = body.allNodes().some(({ op }) => op === ops.ListSet || op === ops.ListStack);
  const buffers = state.map(({ operand, param }) =>
    param.type.kind === 'list' && (sets || isUniform(param.type.element)) ? viewedBy(operand) : undefined,
  );
  if (!buffers.some(Boolean)) return state.some(({ operand }) => viewedBy(operand)) ? refuse(NOT_UNIFORM) : undefined;
  const operands = {
    ...loop,
    state: state.map(({ operand }, i) => buffers[i] ?? operand),
    stateTypes: buffers.map((buffer, i) =>
      buffer
        ? tensorType(
            buffer.dtype,
            buffer.shape.map(() => dim.fresh()),
          )
        : state[i].param.type,
    ),
  };
  const listed = (within: Builder, values: readonly Value[]) =>
    values.map((value, i) => (buffers[i] ? viewOf(within, value) : value));
  const results = ops.buildWhile(b, operands, (inner, params, iteration) => {
    const known = bound(loop.invariants).set(loop.iteration, iteration);
    for (const [i, value] of listed(inner, params).entries()) known.set(state[i].param, value);
    const returned = [...state, ...collected].map(({ result }) => result);
    const copies = inner.transplant(body, known, [...returned, ...tests], { effects: true });
    return {
      state: buffers.map((buffer, i) => (buffer ? inner.op(ops.ListStack, [copies[i]]) : copies[i])),
      collected: copies.slice(state.length, returned.length),
      condition: allOf(inner, copies.slice(returned.length)),
    };
  });
  return [...listed(b, results.state), ...results.collected];
});

const returnBuffers = defineRule('return-list-buffers', ops.If, (node, b) => {
  const branches = node.regions.filter((branch) => !branch.traps);
  const isView = node.outputs.map((_, i) => branches.every(({ results }) => viewedBy(results[i])));
  if (!isView.includes(true)) return undefined;
  const outputs = rebuildIf(b, node, (inner, branch, known) => {
    const wanted = branch.results.map((result, i) => (isView[i] && viewedBy(result)) || result);
    return inner.transplant(branch, known, wanted, { effects: true });
  });
  return outputs.map((output, i) => (isView[i] ? viewOf(b, output) : output));
});

/** Puts reserved lists in tensors, and follows them wherever they go. */
export const listBufferRules: readonly Rule[] = [
  reserveBuffer,
  setInBuffer,
  insertIntoBuffer,
  eraseFromBuffer,
  stackBuffer,
  joinView,
  readView,
  measureList,
  sinkViewsIntoLoop,
  sinkViewsIntoIf,
  carryBuffers,
  returnBuffers,
];

/** Puts ONNX's sequences in tensors too, where their elements provably share a shape. */
export const sequenceBufferRules: readonly Rule[] = [
  defineRule('empty-sequence-buffer', ops.SequenceEmpty, (node, b) => {
    const element = eventualElement(node.output);
    return isUniform(element) ? emptyBuffer(b, node, 0, element) : refuse(NOT_UNIFORM);
  }),
  defineRule('sequence-buffer', ops.SequenceConstruct, (node, b) =>
    isUniform(eventualElement(node.output)) ? viewOf(b, stacked(b, node.operands)) : refuse(NOT_UNIFORM),
  ),
  defineRule('split-to-sequence-buffer', ops.SplitToSequence, (node, b) => {
    const [x, split] = node.operands;
    const { axis } = node.attrs;
    const { element } = node.output.type as ListType;
    if (!split) return undefined;
    const size = Array.isArray(element) ? element[axis] : undefined;
    if (typeof size !== 'number' || size === 0) return refuse(NOT_UNIFORM);
    const sizes: (number | Value)[] = x.shape.map((_, i) => sizeOf(b, x, i));
    const shape = vectorOf(b, sizes.toSpliced(axis, 1, b.op(ops.Div, [sizes[axis], size]), size));
    return viewOf(b, moveAxis(b, b.op(ops.Reshape, [x, shape], { allowzero: true }), axis, 0));
  }),
];

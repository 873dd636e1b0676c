// Layers that join several inputs. Keras 2 keeps a step that every mask keeps, and Keras 3 one that any does.
import { complete, isDefined, range } from '../../../base/arrays.ts';
import { isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { normalizeAxis } from '../../../base/indexing.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import type { AnyOp } from '../../../ir/op.ts';
import { concat, filled, reshape, sizesOf, times, transpose, unsqueeze, vectorOf } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { KerasTensor } from '../arguments.ts';
import type { Call, LayerKind, LayerKinds } from '../call.ts';
import type { Writer } from '../spec.ts';
import { areInt8, contract, floatType, quotientType, resultType } from '../types.ts';
import { unitLength } from './normalizations.ts';
import { tupleOf } from './settings.ts';

type Masks = readonly (Value | undefined)[];

const unitesMasks = (writer: Writer) => writer.since(3, 4);

const fold = (b: Builder, op: AnyOp, operands: readonly Value[]) =>
  operands.reduce((total, operand) => b.node(op, [ops.castTo(b, total, operand.dtype), operand]).output);

function mergedMask({ b, writer }: Call, masks: Masks): Value | undefined {
  if (!masks.some(isDefined) || writer.losesMasksOfLists) return undefined;
  const counted = unitesMasks(writer) ? (complete(masks) ?? []) : masks.filter(isDefined);
  return counted.length > 0 ? fold(b, unitesMasks(writer) ? ops.Or : ops.And, [...new Set(counted)]) : undefined;
}

/** The inputs in the type that they have in common. Joined `inTurn`, each has that of itself and those before it. */
function operandsOf({ b, inputs, writer }: Call, { inTurn = false } = {}): Value[] {
  // To TensorFlow, a product with bools is an error or, in its latest versions, bools.
  if (!writer.since(3) && !writer.isTfjs && new Set(inputs.map((x) => x.dtype === 'bool')).size > 1)
    fail('unsupported', 'a merge of bools with numbers is not supported from Keras 2');
  const types = inputs.map((x) => x.dtype);
  return inputs.map((x, i) =>
    ops.castTo(b, x, resultType(writer, inTurn ? types.slice(0, Math.max(i, 1) + 1) : types)),
  );
}

/** Integers are summed as they are, and then divided as floats. */
function average(b: Builder, operands: Value[]): Value {
  const total = fold(b, ops.Add, operands);
  return b.op(ops.Div, [ops.castTo(b, total, quotientType(total.dtype)), operands.length]);
}

/** `masked` gives what Keras 3 does where some steps are hidden, if that is not just to ignore the masks. */
const elementwise = (
  join: (b: Builder, operands: Value[]) => Value,
  masked?: (b: Builder, operands: Value[], masks: Masks) => Value,
): LayerKind => ({
  call(call) {
    const { b, masks } = call;
    const operands = operandsOf(call, { inTurn: true });
    const rank = Math.max(...operands.map((x) => x.rank));
    // An input of lower rank gains axes after the batch, not before it, and has lost its mask by then.
    const aligned = operands.map((x) => unsqueeze(b, x, range(rank - x.rank, 1)));
    const spread = masks.map((mask, i) => (mask && aligned[i] === operands[i] ? unsqueeze(b, mask, [-1]) : undefined));
    const y =
      masked && spread.some(isDefined) && unitesMasks(call.writer) ? masked(b, aligned, spread) : join(b, aligned);
    return new KerasTensor(y, mergedMask(call, masks));
  },
});

/** A hidden step takes the other operand's value. */
const extreme = (op: AnyOp) =>
  elementwise(
    (b, operands) => fold(b, op, operands),
    (b, [first, ...rest], masks) => {
      let total = first;
      let known = masks[0];
      for (const [i, x] of rest.entries()) {
        const mask = masks[i + 1];
        total = ops.castTo(b, total, x.dtype);
        const operand = mask ? b.op(ops.Where, [mask, x, total]) : x;
        total = b.node(op, [known ? b.op(ops.Where, [known, total, operand]) : total, operand]).output;
        known = known && mask && b.op(ops.Or, [known, mask]);
      }
      return total;
    },
  );

function maskedProduct(b: Builder, operands: Value[], masks: Masks): Value {
  const y = fold(
    b,
    ops.Mul,
    operands.map((x, i) => (masks[i] ? b.op(ops.Where, [masks[i], x, 1]) : x)),
  );
  const all = complete(masks);
  return all ? b.op(ops.Where, [fold(b, ops.Or, all), y, 0]) : y;
}

function concatenate(call: Call): KerasTensor {
  const { b, masks, writer } = call;
  const operands = operandsOf(call);
  const given = call.config.int('axis', -1);
  const y = concat(b, operands, normalizeAxis(given, operands[0].rank));
  if (!masks.some(isDefined) || writer.losesMasksOfLists) return new KerasTensor(y);
  const reduction = unitesMasks(writer) ? ops.ReduceMax : ops.ReduceMin;
  const steps = masks.map((mask) =>
    mask?.rank === y.rank ? b.op(reduction, [mask, [-1]], { keepdims: false }) : mask,
  );
  // Keras 2 counts the axis in the mask with one axis added, which may still be fewer than the inputs have.
  const rank = writer.since(3) ? y.rank : steps.filter(isDefined)[0].rank + 1;
  const axis = given === y.rank - 1 ? rank - 1 : normalizeAxis(given, rank);
  const allOf = (x: Value) => filled(b, 'bool', vectorOf(b, sizesOf(b, x).slice(0, -1)), 1);
  // A mask that keeps every step changes nothing, except the type of an average of integers.
  if (axis === rank - 1)
    return new KerasTensor(y, mergedMask(call, steps) ?? (isFloat(y.dtype) ? undefined : allOf(y)));
  return new KerasTensor(
    y,
    concat(
      b,
      steps.map((mask, i) => mask ?? allOf(operands[i])),
      axis,
    ),
  );
}

function dot(call: Call): Value {
  const { b, config, writer } = call;
  const normalize = config.bool('normalize', false);
  const inputs = operandsOf(call).map((x) => (normalize ? ops.castTo(b, x, floatType(writer, x.dtype)) : x));
  if (inputs.length !== 2) fail('invalid-model', `Dot takes two inputs, and is given ${inputs.length}`);
  const axes = tupleOf(config, 'axes', 2).map((axis, i) => normalizeAxis(axis, inputs[i].rank));
  if (axes.includes(0)) fail('ill-typed', 'Dot cannot sum over the batch');
  const [x, y] = inputs.map((input, i) => {
    const unit = normalize ? unitLength(b, input, [axes[i]], writer.since(3) ? 1e-14 : 1e-12) : input;
    const moved = transpose(b, unit, [...range(input.rank).filter((axis) => axis !== axes[i]), axes[i]]);
    const [batch, ...sizes] = sizesOf(b, moved);
    const free = sizes.slice(0, -1);
    const rows = free.reduce((count, size) => times(b, count, size), 1);
    return { batch, free, matrix: moved.rank === 3 ? moved : reshape(b, moved, [batch, rows, ...sizes.slice(-1)]) };
  });
  const multiply = (operands: readonly Value[]) => b.op(ops.MatMul, operands);
  const matrices = [x.matrix, transpose(b, y.matrix, [0, 2, 1])];
  const widens = areInt8(call.inputs.map(({ dtype }) => dtype));
  const product = writer.since(3) ? contract(b, matrices, widens, multiply) : multiply(matrices);
  const free = [...x.free, ...y.free];
  return reshape(b, product, [x.batch, ...(free.length > 0 ? free : [1])]);
}

export const MERGES: LayerKinds = {
  Add: elementwise((b, operands) => fold(b, ops.Add, operands)),
  Subtract: elementwise((b, operands) => b.op(ops.Sub, operands)),
  Multiply: elementwise((b, operands) => fold(b, ops.Mul, operands), maskedProduct),
  Average: elementwise(average),
  Maximum: extreme(ops.Max),
  Minimum: extreme(ops.Min),
  Concatenate: { call: concatenate },
  Dot: { call: dot },
};

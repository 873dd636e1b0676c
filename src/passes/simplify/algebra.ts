// Identities that are exact, or differ only in rounding and in the sign of a zero. None hides a NaN or an infinity.

import { isFloat, isInteger } from '../../base/dtype.ts';
import type { Tensor } from '../../base/tensor.ts';
import { evaluateConstant } from '../../interp/constants.ts';
import { type Node, producerOf, type Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { filled, square } from '../../ops/build/index.ts';
import { mapElements } from '../../ops/elementwise/define.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import {
  operandOrders,
  SMALL_BYTES,
  sameShape,
  scalarValue,
  soleProducer,
  uniformValue,
  withConstant,
} from '../match.ts';
import { endsGelu } from '../patterns/activations.ts';
import { cancels, isModerate, isSwallowed, lastBitMatters } from '../rounding.ts';

/** A value stands for a node's result only where broadcasting has not enlarged it. */
const ifSameShape = (value: Value | undefined, node: Node<unknown>): Value | undefined =>
  value && sameShape(value, node.output) ? value : undefined;

const NEUTRAL_OPERANDS = new Map([
  [ops.Add, 0],
  [ops.Sub, 0],
  [ops.Mul, 1],
  [ops.Div, 1],
  [ops.Pow, 1],
  [ops.And, 1],
  [ops.Or, 0],
  [ops.Xor, 0],
  [ops.Max, -Infinity],
  [ops.Min, Infinity],
] as [AnyOp, number][]);

const dropNeutralOperand = defineRule('drop-neutral-operand', [...NEUTRAL_OPERANDS.keys()], (node) => {
  const isNeutral = (value: Value) => uniformValue(value) === NEUTRAL_OPERANDS.get(node.op);
  const keepsShape = (x: Value, other: Value) => other.tensor.shape?.length === 0 || sameShape(x, node.output);
  return operandOrders(node).find(([x, other]) => keepsShape(x, other) && isNeutral(other))?.[0];
});

const dropSameOperands = defineRule('drop-same-operands', [ops.Max, ops.Min, ops.And, ops.Or], (node) =>
  new Set(node.inputs).size === 1 ? node.input(0) : undefined,
);

const cancelInvolution = defineRule('cancel-involution', [ops.Neg, ops.Not], (node) => {
  const inner = node.input(0).producer;
  return inner?.op === node.op ? inner.input(0) : undefined;
});

const IDEMPOTENT = [ops.Relu, ops.Abs, ops.Sign, ops.Floor, ops.Ceil, ops.Round];
const dropRepeat = defineRule('drop-repeated-operator', IDEMPOTENT, (node) =>
  node.input(0).producer?.op === node.op ? node.input(0) : undefined,
);

/** `op(x, inverse(y))` is `opposite(x, y)`. */
const INVERSES = [
  { op: ops.Add, inverse: ops.Neg, opposite: ops.Sub },
  { op: ops.Sub, inverse: ops.Neg, opposite: ops.Add },
  { op: ops.Mul, inverse: ops.Reciprocal, opposite: ops.Div },
];

const absorbInverses = INVERSES.map(({ op, inverse, opposite }) =>
  defineRule('absorb-inverse', op, (node, b) => {
    for (const [x, other] of operandOrders(node)) {
      const y = soleProducer(other, inverse)?.input(0);
      if (y && (op !== ops.Mul || !lastBitMatters(node.output))) return b.op(opposite, [x, y]);
    }
    return undefined;
  }),
);

const decideWhere = defineRule('decide-where', ops.Where, (node, b) => {
  const [condition, x, y] = node.operands;
  const negated = producerOf(condition, ops.Not)?.input(0);
  if (negated) return b.op(ops.Where, [negated, y, x]);
  const decided = x === y ? 1 : uniformValue(condition);
  return decided === undefined ? undefined : ifSameShape(decided ? x : y, node);
});

/** Dropout that keeps everything, as TensorFlow has spelt it: `uniform >= 0`, and earlier `floor(1 + uniform)`. */
const decideDropout = defineRule('decide-dropout', [ops.GreaterOrEqual, ops.Floor], (node, b) => {
  const isFloor = node.op === ops.Floor;
  const { x, constant } = withConstant(isFloor ? producerOf(node.input(0), ops.Add) : node) ?? {};
  const draw = producerOf(x, ops.RandomUniformLike) ?? producerOf(x, ops.RandomUniform);
  if (!x || draw?.attrs.low !== 0 || draw.attrs.high !== 1 || !sameShape(x, node.output)) return undefined;
  if (constant?.size !== 1 || constant.item() !== Number(isFloor)) return undefined;
  return filled(b, node.output.dtype, b.op(ops.Shape, [draw.inputs[0] ?? x]), 1);
});

const dropClip = defineRule('drop-clip', ops.Clip, (node) => {
  const [x, min, max] = node.inputs;
  return (!min || scalarValue(min) === -Infinity) && (!max || scalarValue(max) === Infinity) ? x : undefined;
});

/** Whether a rounded combination of two constants still stands for both. */
type Faithful = (first: number, second: number, combined: number) => boolean;

const faithfulSum: Faithful = (first, second, total) =>
  !isSwallowed(first, second, total) && !isSwallowed(second, first, total) && !cancels(first, total);

const faithfulProduct: Faithful = (first, second) => isModerate(first) && isModerate(second);

function holdsEverywhere(faithful: Faithful, first: Tensor, second: Tensor, combined: Tensor): boolean {
  const verdicts = mapElements<number>('bool', combined.dims, [first, second, combined], faithful);
  return verdicts.numbers().every(Boolean);
}

/** Two steps of one group, each with a constant, become one: `(x + a) - b` is `x + (a - b)`. */
function reassociate(direct: typeof ops.Add, inverse: typeof ops.Add, faithful: Faithful): Rule {
  return defineRule('reassociate-constants', [direct, inverse], (node, b) => {
    const outer = withConstant(node);
    const producer = outer && (soleProducer(outer.x, direct) ?? soleProducer(outer.x, inverse));
    const inner = withConstant(producer);
    if (!outer || !producer || !inner) return undefined;
    const { dtype } = node.output;
    const exact = isInteger(dtype) && ![node.op, producer.op].includes(ops.Div);
    if (!exact && ((dtype !== 'float32' && dtype !== 'float64') || lastBitMatters(node.output) || endsGelu(producer)))
      return undefined;
    if (Math.max(inner.constant.byteLength, outer.constant.byteLength) > SMALL_BYTES) return undefined;
    const alike = node.op === producer.op;
    const merged = b.op(alike ? direct : inverse, [inner.constant, outer.constant]);
    const combined = evaluateConstant(merged);
    if (!combined || combined.size > Math.max(inner.constant.size, outer.constant.size)) return undefined;
    const second = alike || direct !== ops.Add ? outer.constant : evaluateConstant(b.op(ops.Neg, [outer.constant]));
    if (isFloat(dtype) && !(second && holdsEverywhere(faithful, inner.constant, second, combined))) return undefined;
    return b.node(producer.op, [inner.x, combined]).output;
  });
}

const rootOfSquare = (node: Node<unknown> | undefined): Value | undefined =>
  node?.op === ops.Mul && node.input(0) === node.input(1) ? node.input(0) : undefined;

/** The sides of a `hypot`, which divides them by their common scale and multiplies its result by that. */
function sidesOfHypot(value: Value | undefined): Value[] | undefined {
  for (const [root, scale] of operandOrders(soleProducer(value, ops.Mul))) {
    const squares = soleProducer(soleProducer(root, ops.Sqrt)?.input(0), ops.Add)?.operands ?? [];
    const quotients = squares.map(({ producer }) => producerOf(rootOfSquare(producer), ops.Div));
    const [total, ...bounds] = producerOf(scale, ops.Clip)?.inputs ?? [];
    const sides = producerOf(total, ops.Add)?.operands.map((size) => producerOf(size, ops.Abs)?.input(0)) ?? [];
    const [low = 0, high = Infinity] = bounds.map(scalarValue);
    const isScaled = (side: Value | undefined, i: number) =>
      side !== undefined && quotients[i]?.input(0) === side && quotients[i].input(1) === scale;
    if (sides.length === 2 && sides.every(isScaled) && low > 0 && high < Infinity) return sides as Value[];
  }
  return undefined;
}

/** The power of a spectrum is mostly written as the square of its magnitude. */
const squareHypot = defineRule('square-hypot', ops.Mul, (node, b) => {
  const squares = sidesOfHypot(rootOfSquare(node))?.map((side) => square(b, side));
  return squares && b.op(ops.Add, squares);
});

export const algebraRules: readonly Rule[] = [
  dropNeutralOperand,
  dropSameOperands,
  cancelInvolution,
  dropRepeat,
  ...absorbInverses,
  decideWhere,
  decideDropout,
  dropClip,
  squareHypot,
  reassociate(ops.Add, ops.Sub, faithfulSum),
  reassociate(ops.Mul, ops.Div, faithfulProduct),
];

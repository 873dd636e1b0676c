// What `precision` allows: products with weights round their operands, where the machine gains by it. One with a dot
// product of bfloat16 rounds both. Any other rounds only the weights, which pays where reading them takes the time.
// Products with whole numbers stay exact, since they count or pick, or stand in for products of integers.
import { decoded } from '../../base/encoded.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import type { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import type { Machine } from '../../loop-ir/machine.ts';
import { withTrailingAxes } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { isLearnt } from '../../passes/rounding.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { encodedWeights, encodingOfHalves, MIN_ENCODED } from './encoded-weights.ts';
import { EncodedWeights, WideningConv, WideningMatMul } from './operators.ts';

const PRECISIONS = ['float32', 'bfloat16', 'float16'] as const;
export type Precision = (typeof PRECISIONS)[number];

/** With fewer columns, or less depth, rounding the input costs what the product saves. */
const MIN_COLUMNS = 8;
const MIN_DEPTH = 16;
/** With more rows, each weight is used so often that reading it does not count. */
const MAX_ROWS = 16;

function weightsIn(value: Value): Tensor | undefined {
  const encoded = producerOf(value, EncodedWeights)?.attrs.encoded;
  if (value.dtype !== 'float32' || encoded?.quantization) return undefined;
  return encoded ? decoded(encoded) : value.constant;
}

const suitsDots = (weights: Tensor | undefined, columns: number, groups = 1): weights is Tensor =>
  weights !== undefined && columns / groups >= MIN_COLUMNS && weights.size / columns >= MIN_DEPTH && isLearnt(weights);

const inBfloat16 = (b: Builder, x: Value, weights: Tensor): [Value, Value] => [
  ops.castTo(b, x, 'bfloat16'),
  b.constant(ops.castTensor(weights, 'bfloat16')),
];

const dotRules: readonly Rule[] = [
  defineRule('matmul-in-bfloat16', ops.MatMul, ({ operands: [x, given] }, b) => {
    const weights = weightsIn(given);
    const suits = given.rank === 2 && suitsDots(weights, Number(given.shape[1]));
    return suits ? b.op(WideningMatMul, inBfloat16(b, x, weights)) : undefined;
  }),
  defineRule('conv-in-bfloat16', ops.Conv, ({ operands: [x, given, bias], attrs }, b) => {
    const weights = weightsIn(given);
    if (!suitsDots(weights, Number(given.shape[0]), attrs.group)) return undefined;
    // Pairs are taken along a row of the window, which is short on a picture's three channels.
    if (weights.dims[1] * weights.dims[weights.rank - 1] < MIN_DEPTH) return undefined;
    const sums = b.op(WideningConv, inBfloat16(b, x, weights), attrs);
    return bias ? b.op(ops.Add, [sums, withTrailingAxes(b, bias, x.rank - 2)]) : sums;
  }),
];

const PRODUCTS: readonly AnyOp[] = [ops.MatMul, ops.Conv];

const weightRule = (precision: Precision): Rule =>
  defineRule('round-weights', 'any', (node, b) => {
    const weights = PRODUCTS.includes(node.op) ? node.input(1).constant : undefined;
    if (weights?.dtype !== 'float32' || weights.size < MIN_ENCODED || !isLearnt(weights)) return undefined;
    const columns = weights.dims[node.op === ops.Conv ? 0 : weights.rank - 1];
    if (dim.provedAtMost((MAX_ROWS + 1) * columns, dim.product(node.outputs[0].shape))) return undefined;
    const encoded = encodingOfHalves(ops.castTensor(weights, precision));
    return encoded && b.copy(node, node.inputs.with(1, encodedWeights(b, encoded)));
  });

/** For a legalised graph. */
export function precisionRules(precision: Precision | undefined, machine: Machine): readonly Rule[] {
  if (precision === undefined || precision === 'float32') return [];
  if (!PRECISIONS.includes(precision)) fail('usage', `${option('precision')} must be one of ${PRECISIONS.join(', ')}`);
  return precision === 'bfloat16' && machine.bfloat16Dots ? dotRules : [weightRule(precision)];
}

// Keeps a quantised model in integers from layer to layer.
import { producerOf } from '../../../ir/graph.ts';
import type { Machine } from '../../../loop-ir/machine.ts';
import * as ops from '../../../ops/index.ts';
import { fastForm, isQuantizedOp } from '../../../ops/quantized/index.ts';
import { withConstant } from '../../../passes/match.ts';
import { canonicalize } from '../../../rewrite/canonicalize.ts';
import type { Pass } from '../../../rewrite/rewriter.ts';
import { defineRule } from '../../../rewrite/rule.ts';
import { integerProductRules } from './products.ts';
import { roundAsFloats, roundToIntegers } from './rounding.ts';
import { pickIntegers } from './selection.ts';
import { signRules } from './signs.ts';

const requantizeAsFloats = defineRule('requantize-as-floats', 'any', (node, b) =>
  isQuantizedOp(node.op) ? fastForm(b, node) : undefined,
);

/** A product's bias joins what makes up for its zero point. For use once both are constants. */
export const mergeOffsets = defineRule('merge-offsets', ops.Add, (node, b) => {
  const { x, constant } = withConstant(node) ?? {};
  const centring = x?.dtype === 'int32' && x.users.size === 1 ? producerOf(x, ops.Sub) : undefined;
  if (!centring?.input(1).constant || centring.input(0).constant) return undefined;
  return b.op(ops.Add, [centring.input(0), b.op(ops.Sub, [constant, centring.input(1)])]);
});

/** Where results need not be `exact`, a quantised operator may round in float32. */
export function integerPasses({ byteActivations }: Machine, { exact }: { readonly exact: boolean }): Pass[] {
  const stages = [
    [pickIntegers, ...integerProductRules],
    [roundAsFloats],
    signRules(byteActivations),
    [roundToIntegers, ...(exact ? [] : [requantizeAsFloats])],
  ];
  return stages.map((rules) => canonicalize(rules));
}

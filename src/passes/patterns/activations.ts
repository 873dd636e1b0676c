// Activations that an exporter wrote out as arithmetic.

import type { Builder } from '../../ir/builder.ts';
import { type Node, producerOf, soleUser, type Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { defineRule } from '../../rewrite/rule.ts';
import { operandOrders, scalarValue, soleProducer, withConstant } from '../match.ts';
import { cancels, isModerate, lastBitMatters } from '../rounding.ts';
import { definePattern, type OperatorPattern } from './pattern.ts';

/** A value, seen as `x * scale + shift`. */
interface Line {
  readonly x: Value;
  readonly scale: number;
  readonly shift: number;
}

const MAX_STEPS = 4;

/** Looks through one node of arithmetic with a scalar. */
function stepBack({ x: value, scale, shift }: Line): Line | undefined {
  const node = value.producer;
  if (node?.op === ops.Neg) return { x: node.input(0), scale: -scale, shift };
  if (node?.inputs.length !== 2) return undefined;
  const [left, right] = node.inputs.map(scalarValue);
  const [x, n] = right === undefined ? [node.inputs[1], left] : [node.inputs[0], right];
  if (!x || n === undefined || !Number.isFinite(n)) return undefined;
  if (node.op === ops.Mul) return { x, scale: scale * n, shift };
  if (node.op === ops.Add) return { x, scale, shift: shift + scale * n };
  if (node.op === ops.Div && right) return { x, scale: scale / n, shift };
  if (node.op !== ops.Sub) return undefined;
  return right === undefined ? { x, scale: -scale, shift: shift + scale * n } : { x, scale, shift: shift - scale * n };
}

/** The ways to see a value as a line, from the nearest on, short of a step that is there to round or to saturate. */
function linesOf(value: Value): Line[] {
  const lines: Line[] = [];
  let line: Line | undefined = { x: value, scale: 1, shift: 0 };
  const isSound = ({ scale, shift }: Line) => isModerate(scale) && !cancels(shift, 0);
  for (; line && isSound(line) && lines.length <= MAX_STEPS; line = stepBack(line)) lines.push(line);
  return lines;
}

/** Equal but for rounding to float32, or to the six or seven digits that people type. */
const near = (a: number | undefined, b: number): boolean => a !== undefined && Math.abs(a - b) <= 2e-6 * Math.abs(b);

/** The factor by which `value` is a multiple of `x`. */
const multipleOf = (value: Value, x: Value): number | undefined =>
  linesOf(value).find((line) => line.x === x && line.shift === 0)?.scale;

const scaled = (b: Builder, value: Value, factor: number): Value =>
  near(factor, 1) ? value : b.op(ops.Mul, [value, factor]);

/** Says what multiple of the wanted gate of `x` a line is, if it is one. */
type Gate = (line: Line, x: Value) => number | undefined;

/** `x * gate(x)`. A factor that is left over may cancel against the next node. */
function gated(node: Node<unknown>, b: Builder, gate: Gate, build: (x: Value) => Value): Value | undefined {
  for (const [left, right] of operandOrders(node)) {
    if (right.users.size > 1) continue;
    for (const { x, scale, shift } of linesOf(left)) {
      const factor =
        shift === 0
          ? linesOf(right)
              .map((line) => gate(line, x))
              .find(Boolean)
          : undefined;
      if (factor) return scaled(b, build(x), scale * factor);
    }
  }
  return undefined;
}

/** `(1 + erf(x / √2)) / 2`, which may be written with `erf(-x)`. */
const erfGate: Gate = ({ x: step, scale, shift }, x) => {
  const argument = soleProducer(step, ops.Erf)?.input(0);
  const slope = argument && multipleOf(argument, x);
  return slope && near(Math.abs(slope), Math.SQRT1_2) && near(scale * Math.sign(slope), shift) ? 2 * shift : undefined;
};

/** The coefficients of `value` as a polynomial in `x`, from the constant up. */
function polynomialOf(value: Value, x: Value, depth = 6): number[] | undefined {
  const node = value.producer;
  const constant = scalarValue(value);
  if (value === x) return [0, 1, 0, 0];
  if (constant !== undefined) return [constant, 0, 0, 0];
  if (depth === 0 || !node || ![ops.Add, ops.Mul, ops.Pow].some((op) => node.op === op)) return undefined;
  const [p, q] = node.operands.map((operand) => polynomialOf(operand, x, depth - 1));
  if (!p || !q) return undefined;
  if (node.op === ops.Add) return p.map((term, i) => term + q[i]);
  if (node.op === ops.Mul) return cubicProduct(p, q);
  const exponent = scalarValue(node.input(1));
  const square = cubicProduct(p, p);
  return exponent === 2 ? square : exponent === 3 && square ? cubicProduct(square, p) : undefined;
}

function cubicProduct(p: readonly number[], q: readonly number[]): number[] | undefined {
  if (p.findLastIndex(Boolean) + q.findLastIndex(Boolean) > 3) return undefined;
  return p.map((_, degree) => p.reduce((total, term, i) => total + term * (q[degree - i] ?? 0), 0));
}

const TANH_ARGUMENT = [0, 1, 0, 0.044715].map((coefficient) => coefficient * Math.sqrt(2 / Math.PI));

const tanhGate: Gate = ({ x: step, scale, shift }, x) => {
  const argument = near(scale, shift) ? soleProducer(step, ops.Tanh)?.input(0) : undefined;
  const polynomial = argument && polynomialOf(argument, x);
  return polynomial?.every((term, i) => near(term, TANH_ARGUMENT[i])) ? 2 * shift : undefined;
};

/** The upper bound of a Clip from 0. */
function ceilingOf(clip: Node<unknown> | undefined): number | undefined {
  const ceiling = scalarValue(clip?.inputs[1]) === 0 ? scalarValue(clip?.inputs[2]) : undefined;
  return ceiling && ceiling > 0 && ceiling < Infinity ? ceiling : undefined;
}

const hardGate: Gate = ({ x: step, scale, shift }, x) => {
  if (shift !== 0) return undefined;
  const sigmoid = soleProducer(step, ops.HardSigmoid);
  if (sigmoid?.input(0) === x)
    return near(sigmoid.attrs.alpha, 1 / 6) && sigmoid.attrs.beta === 0.5 ? scale : undefined;
  const clip = soleProducer(step, ops.Clip);
  const ceiling = ceilingOf(clip);
  const line = clip && linesOf(clip.input(0)).find((each) => each.x === x);
  return ceiling && near(line?.scale, ceiling / 6) && near(line?.shift, ceiling / 2) ? scale * ceiling : undefined;
};

const mishGate: Gate = ({ x: step, scale, shift }, x) =>
  shift === 0 && producerOf(soleProducer(step, ops.Tanh)?.input(0), ops.Softplus)?.input(0) === x ? scale : undefined;

const hardSigmoid = definePattern(ops.HardSigmoid, [ops.Clip, ops.Mul, ops.Div], (node, b) => {
  const outer = node.op === ops.Clip ? linesOf(node.output)[0] : linesOf(node.output).at(1);
  const clip = node.op === ops.Clip ? node : soleProducer(outer?.x, ops.Clip);
  const ceiling = ceilingOf(clip);
  if (!clip || !outer || !ceiling || !near(outer.scale * ceiling, 1)) return undefined;
  const lines = linesOf(clip.input(0));
  const { x, scale, shift } = lines.find((line) => line.x.users.size > 1) ?? lines[lines.length - 1];
  if (clip === node && x === clip.input(0)) return undefined;
  if (cancels(shift / ceiling, 0) || lastBitMatters(node.output)) return undefined;
  return b.op(ops.HardSigmoid, [x], { alpha: scale / ceiling, beta: shift / ceiling });
});

/** The bounds that a node puts on its one variable operand. */
function boundsOf(node: Node<unknown> | undefined): { x: Value; low: number; high: number } | undefined {
  if (node?.op === ops.Relu) return { x: node.input(0), low: 0, high: Infinity };
  if (node?.op === ops.Clip) {
    const [low, high] = [-Infinity, Infinity].map((open, i) =>
      node.inputs[i + 1] ? scalarValue(node.inputs[i + 1]) : open,
    );
    return low === undefined || high === undefined ? undefined : { x: node.input(0), low, high };
  }
  if (node?.op !== ops.Max && node?.op !== ops.Min) return undefined;
  for (const [x, other] of operandOrders(node)) {
    const bound = scalarValue(other);
    if (bound === undefined) continue;
    return node.op === ops.Max ? { x, low: bound, high: Infinity } : { x, low: -Infinity, high: bound };
  }
  return undefined;
}

const clip = definePattern(ops.Clip, [ops.Clip, ops.Relu, ops.Max, ops.Min], (node, b) => {
  const outer = boundsOf(node);
  const inner = outer?.x.users.size === 1 ? boundsOf(outer.x.producer) : undefined;
  if (!outer || !inner) return undefined;
  const low = Math.max(inner.low, outer.low);
  const high = Math.min(inner.high, outer.high);
  // A runtime would take the Relu into the Clip, whose bounds would then cross.
  if (high < 0 && producerOf(inner.x, ops.Relu)) return undefined;
  // A Clip without a bound stops an infinity in some runtimes, so both are always given.
  return low <= high ? b.op(ops.Clip, [inner.x, low, high]) : undefined;
});

/** The softmax that a Div ends, with the values inside it. */
export function spelledSoftmax(node: Node<unknown> | undefined) {
  const [powers, total] = node?.operands ?? [];
  const shifted = producerOf(producerOf(powers, ops.Exp)?.input(0), ops.Sub);
  const sum = producerOf(total, ops.ReduceSum);
  const peak = producerOf(shifted?.input(1), ops.ReduceMax);
  if (!sum || !peak || sum.input(0) !== powers || peak.input(0) !== shifted?.input(0)) return undefined;
  const [axes, same] = [sum, peak].map(({ inputs, attrs }) =>
    attrs.keepdims ? ops.reducedAxes(powers.rank, inputs[1]?.tensor, attrs) : undefined,
  );
  const fits = axes?.length === 1 && same?.length === 1 && axes[0] === same[0];
  return fits ? { x: peak.input(0), axis: axes[0], inner: [peak.output, shifted.output, powers, total] } : undefined;
}

const softmax = definePattern(ops.Softmax, [ops.Div], (node, b) => {
  const found = spelledSoftmax(node);
  return found && b.op(ops.Softmax, [found.x], { axis: found.axis });
});

/** Whether a node is the halving that ends a GELU. Runtimes fuse the whole, but only while that stays as it is. */
export function endsGelu(node: Node<unknown> | undefined): boolean {
  const halved = node && node.outputs.length === 1 ? linesOf(node.output).at(1) : undefined;
  const product = halved?.scale === 0.5 ? producerOf(halved.x, ops.Mul) : undefined;
  return operandOrders(product).some(([x, gate]) =>
    linesOf(gate).some((line) => erfGate(line, x) ?? tanhGate(line, x)),
  );
}

/** A GELU needs none of the tail that makes Erfc dear, and its usual form is the one that is fused. */
export const erfcInGelu = defineRule('erfc-in-gelu', ops.Erfc, (node, b) => {
  const argument = node.input(0);
  const x = linesOf(argument).find(({ scale, shift }) => shift === 0 && near(scale, -Math.SQRT1_2))?.x;
  const user = soleUser(node.output);
  const product = user?.op === ops.Mul && withConstant(user) ? soleUser(user.output) : user;
  const isGated = x && product?.op === ops.Mul && product.operands.some((factor) => multipleOf(factor, x));
  return isGated ? b.op(ops.Sub, [1, b.op(ops.Erf, [argument])]) : undefined;
});

export const activationPatterns: readonly OperatorPattern[] = [
  definePattern(ops.Gelu, [ops.Mul], (node, b) => gated(node, b, erfGate, (x) => b.op(ops.Gelu, [x]))),
  definePattern(ops.Gelu, [ops.Mul], (node, b) =>
    gated(node, b, tanhGate, (x) => b.op(ops.Gelu, [x], { approximate: 'tanh' })),
  ),
  definePattern(ops.HardSwish, [ops.Mul], (node, b) => {
    const fused = gated(node, b, hardGate, (x) => b.op(ops.HardSwish, [x]));
    return fused && !lastBitMatters(node.output) ? fused : undefined;
  }),
  definePattern(ops.Mish, [ops.Mul], (node, b) => gated(node, b, mishGate, (x) => b.op(ops.Mish, [x]))),
  hardSigmoid,
  clip,
  softmax,
];

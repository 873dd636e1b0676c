// Nodes that change nothing, and conversions and broadcasts that something else already does.
import { DTYPES, type DType, isFloat, isInteger, limitsOf } from '../../base/dtype.ts';
import type { Builder } from '../../ir/builder.ts';
import { producerOf, type Value } from '../../ir/graph.ts';
import { dimsIn, type Shape } from '../../ir/types.ts';
import * as ops from '../../ops/index.ts';
import { defineRule, type Rule } from '../../rewrite/rule.ts';
import { sameShape } from '../match.ts';

const dropRepetition = defineRule('drop-repetition', [ops.Expand, ops.Tile], (node) =>
  sameShape(node.input(0), node.output) ? node.input(0) : undefined,
);

const dropPad = defineRule('drop-pad', ops.Pad, (node) =>
  dimsIn(node.input(1).tensor)?.every((amount) => amount === 0) ? node.input(0) : undefined,
);

const SIGNIFICANT_BITS: Partial<Record<DType, number>> = { float16: 11, bfloat16: 8, float32: 24, float64: 53 };

/** Whether every value of one type is a value of the other. */
function holdsAll(wide: DType, narrow: DType): boolean {
  const precision = SIGNIFICANT_BITS[wide];
  if (narrow === 'bool') return isInteger(wide) || precision !== undefined;
  if (isFloat(narrow))
    return precision !== undefined && narrow in SIGNIFICANT_BITS && DTYPES[wide].bits > DTYPES[narrow].bits;
  if (!isInteger(narrow)) return false;
  const [low, high] = limitsOf(narrow);
  const [min, max] = limitsOf(wide);
  return isInteger(wide) ? min <= low && high <= max : DTYPES[narrow].bits <= (precision ?? 0);
}

const dropCast = defineRule('drop-cast', ops.Cast, (node, b) => {
  const { to } = node.attrs;
  const middle = node.input(0);
  if (middle.dtype === to) return middle;
  const x = producerOf(middle, ops.Cast)?.input(0);
  if (!x || !holdsAll(middle.dtype, x.dtype) || to === 'string') return undefined;
  // An integer that is out of range wraps, and a float does not.
  if (isInteger(x.dtype) && isFloat(middle.dtype) && isInteger(to) && to !== x.dtype && !holdsAll(to, x.dtype))
    return undefined;
  return x.dtype === to ? x : b.copy(node, [x]);
});

/** The value that a node only repeats along new or unit axes. */
export function repeatedIn(value: Value): Value | undefined {
  const tile = producerOf(value, ops.Tile);
  const onlyUnits = (shape: Shape) => shape.every((extent, axis) => extent === 1 || extent === value.shape[axis]);
  return tile && onlyUnits(tile.input(0).shape) ? tile.input(0) : producerOf(value, ops.Expand)?.input(0);
}

function unrepeated(b: Builder, value: Value): Value | undefined {
  const fill = producerOf(value, ops.ConstantOfShape)?.attrs.value;
  return fill ? b.constant(fill.reshape([])) : repeatedIn(value);
}

const BROADCASTERS = [
  ops.Add,
  ops.Sub,
  ops.Mul,
  ops.Div,
  ops.Max,
  ops.Min,
  ops.And,
  ops.Or,
  ops.Equal,
  ops.Less,
  ops.Greater,
  ops.Pow,
  ops.Where,
];

/** Leaves the repeating of an operand to an operator that broadcasts anyway. */
const broadcastImplicitly = defineRule('broadcast-implicitly', BROADCASTERS, (node, b) => {
  for (const [i, operand] of node.operands.entries()) {
    const source = unrepeated(b, operand);
    const [result] = source ? b.copy(node, node.inputs.with(i, source)) : [];
    if (result && sameShape(result, node.output)) return result;
  }
  return undefined;
});

/** An optional that is made where it is read. */
const readOptional = defineRule('read-optional', [ops.OptionalHasElement, ops.OptionalGetElement], (node, b) => {
  const maker = producerOf(node.inputs[0], ops.Optional);
  const content = maker?.inputs[0];
  return maker && (node.op === ops.OptionalGetElement ? content : b.scalar('bool', content !== undefined));
});

export const noOpRules: readonly Rule[] = [readOptional, dropRepetition, dropPad, dropCast, broadcastImplicitly];

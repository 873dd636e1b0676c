import * as dim from '../dim/index.ts';
import { sameAttrs } from '../ir/attrs.ts';
import type { Value } from '../ir/graph.ts';
import { dimsIn, MAX_CONTENTS, sameType } from '../ir/types.ts';
import * as ops from '../ops/index.ts';
import { dimIn } from './match.ts';

const MAX_COMPARED_DEPTH = 6;

/** Whether two values are provably equal, given that the two in `assumed` are. */
export function sameValue(a: Value, b: Value, assumed: readonly Value[] = [], depth = MAX_COMPARED_DEPTH): boolean {
  if (a === b || (assumed.includes(a) && assumed.includes(b))) return true;
  if (a.type.kind !== 'tensor' || b.type.kind !== 'tensor') return false;
  if (a.constant && b.constant) return a.constant.equals(b.constant);
  if (dimsIn(a.type) && sameType(a.type, b.type)) return true;
  const x = a.producer;
  const y = b.producer;
  if (!x || !y || depth === 0 || x.op !== y.op || x.op.impure || x.regions.length > 0) return false;
  return (
    x.outputs.indexOf(a) === y.outputs.indexOf(b) &&
    x.inputs.length === y.inputs.length &&
    sameAttrs(x.attrs, y.attrs) &&
    x.inputs.every((input, i) => {
      const other = y.inputs[i];
      return input && other ? sameValue(input, other, assumed, depth - 1) : input === other;
    })
  );
}

/** Whether every element is provably zero. */
export function isZeros(value: Value): boolean {
  let source = value;
  while (
    !source.constant &&
    source.producer?.op.moves &&
    !source.producer.is(ops.Concat) &&
    !source.producer.is(ops.Pad)
  )
    source = source.producer.input(0);
  const node = source.producer;
  const tensor = source.constant ?? (node?.is(ops.ConstantOfShape) ? node.attrs.value : undefined);
  if (!tensor || tensor.dtype === 'string') return false;
  for (const element of tensor.values()) if (Number(element) !== 0) return false;
  return true;
}

/** Whether an integer is provably at most `bound`, even where it depends on data: `min(T, n)`, say. */
export function isAtMost(value: Value, bound: dim.Dim, depth = MAX_CONTENTS): boolean {
  const known = dimIn(value);
  if (known !== undefined) return dim.provedAtMost(known, bound);
  const node = value.producer;
  if (!node || depth === 0) return false;
  const holds = (operand: Value) => isAtMost(operand, bound, depth >> 1);
  if (node.op === ops.Min) return node.operands.some(holds);
  if (node.op === ops.Max) return node.operands.every(holds);
  if (node.op === ops.Where) return node.operands.slice(1).every(holds);
  return node.is(ops.Cast) && node.attrs.to === 'int64' && node.input(0).dtype === 'int32' && holds(node.input(0));
}

/** Whether a tensor's elements are 0, 1, 2 and so on. */
export function countsUp({ constant, producer }: Value): boolean {
  if (constant) return constant.numbers().every((n, i) => n === i);
  return producer?.op === ops.Range && dimIn(producer.input(0)) === 0 && dimIn(producer.input(2)) === 1;
}

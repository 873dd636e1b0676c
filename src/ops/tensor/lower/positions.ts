// Indices that go at even steps, as those that cut a signal into frames do. A gather by them is only a view.
import { offsetOf, stridesOf } from '../../../base/indexing.ts';
import type { Tensor } from '../../../base/tensor.ts';
import type { Dim } from '../../../dim/index.ts';
import * as dim from '../../../dim/index.ts';
import { counterBelow } from '../../../loop-ir/code.ts';
import type { Expr } from '../../../loop-ir/expr.ts';
import { type Index, unflatten } from '../../../loop-ir/indices.ts';
import type { LowerContext, Operand } from '../../../loop-ir/lowering.ts';
import { bind } from '../../../loop-ir/transform.ts';

/** No more than this, so that sums and products of a few are exact. */
const isModest = (size: Dim | undefined): size is Dim => size !== undefined && !dim.mayOverflow(size);

/** The element of a constant at a position, if its elements go at even steps along each axis. */
function elementOf(constant: Tensor, position: Dim): Dim | undefined {
  const { data, dims, size } = constant;
  const first = Number(data[0]);
  const strides = stridesOf(dims);
  const steps = strides.map((stride, axis) => (dims[axis] > 1 ? Number(data[stride]) - first : 0));
  if (size === 0 || ![first, ...steps].every(isModest)) return undefined;
  for (let at = 0; at < size; at++) {
    const index = strides.map((stride, axis) => Math.floor(at / stride) % dims[axis]);
    if (Number(data[at]) !== first + offsetOf(index, steps)) return undefined;
  }
  return dim.add(first, dim.dot(unflatten(position, dims), steps));
}

const ARITHMETIC: Partial<Record<string, (a: Dim, b: Dim) => Dim>> = { add: dim.add, sub: dim.sub, mul: dim.mul };

function asSize(node: Expr): Dim | undefined {
  if (node.dtype !== 'int32' && node.dtype !== 'int64') return undefined;
  if (node.kind === 'literal') return Number(node.value);
  if (node.kind === 'size') return node.dim;
  if (node.kind === 'load')
    return node.buffer.constant && !node.offset ? elementOf(node.buffer.constant, node.index) : undefined;
  if (node.kind !== 'apply' || !(node.op === 'cast' || ARITHMETIC[node.op])) return undefined;
  const operands = node.args.map(asSize);
  if (!operands.every(isModest)) return undefined;
  return ARITHMETIC[node.op]?.(operands[0], operands[1]) ?? operands[0];
}

/** Each index as arithmetic on its own place, where it is that, and is proved to lie below `length`. */
export function evenPositions(indices: Operand, length: Dim, context: LowerContext): ((at: Index) => Dim) | undefined {
  const counters = indices.shape.map(counterBelow);
  const readable = context.map(indices.shape, [indices], (at) => indices.at(at));
  const position = asSize(readable.at(counters));
  if (position === undefined || !dim.provedAtMost(0, position) || !dim.provedLess(position, length)) return undefined;
  return (at) => bind(position, new Map(counters.map((counter, axis) => [counter, at[axis]])));
}

// The element types that can stand in for one which a runtime lacks.
import { DTYPES, type DType, isFloat, isWide, limitsOf } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { Cast, Max, Min, ReduceMax, ReduceMin } from '../../ops/index.ts';

/** The types that hold every value of a type, best first. */
export function widerThan(dtype: DType): DType[] {
  const { kind, bits } = DTYPES[dtype];
  if (kind === 'float') return bits < 64 ? ['float32', 'float64'] : [];
  if (kind === 'bool') return ['uint8', 'int32', 'int64', 'float32'];
  if (kind !== 'int' && kind !== 'uint') return [];
  return bits < 32 ? ['int32', 'int64', 'float32', 'float64'] : bits === 32 ? ['int64', 'float64'] : [];
}

/** The greatest or the least of no integers is a limit of their own type, and not of the wider one that `result` has. */
function withinLimits(b: Builder, node: Node, result: Value): Value {
  const isMax = node.op === ReduceMax;
  if (!isMax && node.op !== ReduceMin) return result;
  const { dtype, shape } = node.input(0).tensor;
  if (isFloat(dtype) || isWide(dtype) || shape?.every((size) => dim.provedLess(0, size))) return result;
  const [least, greatest] = limitsOf(dtype);
  return b.op(isMax ? Max : Min, [result, Tensor.scalar(result.dtype, isMax ? least : greatest)]);
}

/** The node on operands of other types, with its results cast back. */
export const computedFrom = (b: Builder, node: Node, inputs: readonly (Value | undefined)[]): Value[] =>
  b.copy(node, inputs).map((result, i) => {
    const to = node.outputs[i].dtype;
    if (result.dtype === to) return result;
    result.name = undefined;
    // An infinity that was a float8 must be one again.
    return b.op(Cast, [withinLimits(b, node, result)], { to, saturate: false });
  });

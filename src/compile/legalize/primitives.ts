// What the scheduler accepts, as a target for legalisation.

import { DTYPES, type DType } from '../../base/dtype.ts';
import { option } from '../../base/option-names.ts';
import type { Node, Value } from '../../ir/graph.ts';
import { dimsIn, formatType, numbersIn } from '../../ir/types.ts';
import { isHalf } from '../../loop-ir/math/half.ts';
import { BitCast, Cast } from '../../ops/index.ts';
import type { Objection } from '../../rewrite/legalize.ts';
import { CONTROL_FLOW } from '../fuse/control.ts';

const canHold = (dtype: DType): boolean => isHalf(dtype) || (DTYPES[dtype].bits >= 8 && !DTYPES[dtype].format);

export function objectionToValue({ type }: Value): Objection | undefined {
  if (type.kind !== 'tensor' || !canHold(type.dtype))
    return { reason: `compiled code cannot hold ${type.kind === 'tensor' ? type.dtype : formatType(type)}` };
  if (!type.shape)
    return {
      code: 'unknown-rank',
      reason: 'a rank is unknown',
      hint: `Give the shapes of the inputs with ${option('shapes')}, and the values that decide a rank with ${option('pins')}.`,
    };
  return undefined;
}

function objectionToOperands({ op, inputs }: Node): Objection | undefined {
  const fed = op.staticInputs?.find((name) => {
    const operand = inputs[op.inputs.findIndex((spec) => spec.name === name)];
    return operand && !numbersIn(operand.tensor) && !operand.tensor.shape?.includes(0);
  });
  if (fed === undefined) return undefined;
  return {
    code: 'needs-constant',
    reason: `the operand '${fed}' of ${op.name} must be known when compiling`,
    hint: `Give the value of the input that decides it with ${option('pins', { NAME: 'VALUE' })}.`,
  };
}

export function objectionToCompiling(node: Node): Objection | undefined {
  const { op, outputs } = node;
  const known =
    outputs.length > 0 && outputs.every(({ type }) => type.kind === 'tensor' && (type.constant ?? dimsIn(type)));
  if (known || node === node.parent.end) return undefined;
  const values = [
    ...node.operands,
    ...outputs,
    ...node.regions.flatMap((region) => [...region.params, ...region.results]),
  ];
  const objection = objectionToOperands(node) ?? values.map(objectionToValue).find(Boolean);
  if (objection || CONTROL_FLOW.has(op)) return objection;
  if (op.lower && op !== Cast && op !== BitCast && values.some(({ dtype }) => isHalf(dtype)))
    return { reason: 'compiled code computes in float32 at the least' };
  const reason = op.lower
    ? op.cannotLower?.(
        node.inputs.map((input) => input?.type),
        node.attrs,
      )
    : `${op.name} cannot be compiled`;
  return reason === undefined ? undefined : { reason };
}

// Which nodes can be compiled as they are. Legalisation rewrites the others.
import type { DType } from '../../base/dtype.ts';
import { option } from '../../base/option-names.ts';
import type { Node, Value } from '../../ir/graph.ts';
import type { AnyOp } from '../../ir/op.ts';
import { dimsIn, formatType, numbersIn } from '../../ir/types.ts';
import { Concat } from '../../ops/index.ts';
import type { Objection } from '../../rewrite/legalize.ts';
import { CONTROL_FLOW } from '../fuse/control.ts';

/** Whether a target can hold elements of a type; or, given an operator, have them among its operands and results. */
export type Accepts = (dtype: DType, op?: AnyOp) => boolean;

export function objectionToValue({ type }: Value, accepts: Accepts): Objection | undefined {
  if (type.kind === 'tensor' && type.dtype === 'string')
    return { reason: "compiled code cannot hold strings in C, on a GPU, in a stream or in a model's state" };
  if (type.kind !== 'tensor' || !accepts(type.dtype))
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

export function objectionToCompiling(node: Node, accepts: Accepts): Objection | undefined {
  const { op, outputs } = node;
  const known =
    outputs.length > 0 && outputs.every(({ type }) => type.kind === 'tensor' && (type.constant ?? dimsIn(type)));
  if (known || node === node.parent.end) return undefined;
  const values = [
    ...node.operands,
    ...outputs,
    ...node.regions.flatMap((region) => [...region.params, ...region.results]),
  ];
  const acceptsHere = (dtype: DType) => accepts(dtype, op) || accepts(dtype);
  const objection = objectionToOperands(node) ?? values.map((x) => objectionToValue(x, acceptsHere)).find(Boolean);
  if (objection || CONTROL_FLOW.has(op)) return objection;
  // What is joined to an input stays in its type, so that a cache of sixteen bits grows in place too.
  const isCache = op === Concat && !node.input(0).producer;
  const onlyHeld = values.find(({ dtype }) => !isCache && !accepts(dtype, op));
  if (onlyHeld) return { reason: `compiled code cannot compute ${op.name} in ${onlyHeld.dtype}` };
  const reason = op.lower
    ? op.cannotLower?.(
        node.inputs.map((input) => input?.type),
        node.attrs,
      )
    : `${op.name} cannot be compiled`;
  return reason === undefined ? undefined : { reason };
}

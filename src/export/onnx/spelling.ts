// How one node is written at an opset, or why it cannot be. In general it is ONNX's operator of the same name.
import { isFloat } from '../../base/dtype.ts';
import { type FormerAttribute, formerAttributes } from '../../codec/onnx/opsets.ts';
import { type Signature, signatureOf } from '../../codec/onnx/signatures.ts';
import { sameAttr } from '../../ir/attrs.ts';
import { isUsed, type Node, Value } from '../../ir/graph.ts';
import { Refusal, refuse } from '../../ir/op.ts';
import { lengthOf } from '../../ir/types.ts';
import { ADJUSTMENTS, type Spelling, typeAt } from './adjustments.ts';

/** The attributes that say something. An axis always does, since its default has changed between versions. */
export function statedAttrs({ op, attrs }: Node, signature: Pick<Signature, 'attributes'>): Spelling['attrs'] {
  const stated: Spelling['attrs'] = new Map();
  for (const name in op.attrs) {
    const { kind, default: fallback } = op.attrs[name];
    const value = attrs[name];
    const required = signature.attributes.get(name);
    const isDefault = sameAttr(value, kind === 'float' && fallback ? Math.fround(fallback as number) : fallback);
    const isStatedAnyway = required || (required === false && kind === 'axis');
    if (value === undefined || (isDefault && !isStatedAnyway)) continue;
    if (kind === 'padding' && typeof value === 'string')
      stated.set('auto_pad', { kind: 'string', value: value.toUpperCase() });
    else if (name !== 'dilations' || (value as number[]).some((dilation) => dilation !== 1))
      stated.set(name, { kind: kind === 'padding' ? 'ints' : kind, value });
  }
  return stated;
}

function moveToAttribute(
  { type, inputs, attrs }: Spelling,
  [position, name, kind]: FormerAttribute,
): Refusal | undefined {
  const input = inputs[position];
  inputs[position] = undefined;
  if (!input || (input instanceof Value && kind === 'ints' && lengthOf(input.tensor) === 0 && name === 'axes'))
    return undefined;
  const constant = input instanceof Value ? input.constant : input;
  if (!constant) return refuse(`${type} needs a constant for '${name}'`);
  if (kind === 'ints') attrs.set(name, { kind, value: Array.from(constant.values(), BigInt) });
  else attrs.set(name, { kind: kind === 'float' ? kind : 'int', value: Number(constant.item()) });
  const rounds =
    kind === 'float' && isFloat(constant.dtype) && !Object.is(Math.fround(Number(constant.item())), constant.item());
  return rounds ? refuse(`${type} holds '${name}' as a float32`) : undefined;
}

function signatureMismatch(node: Node, { type, signature, inputs, attrs }: Spelling): Refusal | undefined {
  const stray = [...attrs.keys()].find((name) => !signature.attributes.has(name));
  if (stray !== undefined) return refuse(`${type} has no attribute '${stray}'`);
  const nameAt = (position: number) => node.op.inputs[position]?.name ?? position + 1;
  if (inputs.length > signature.inputs.length && !signature.inputs.at(-1)?.variadic)
    return refuse(`${type} has no operand '${nameAt(inputs.length - 1)}'`);
  const missing = signature.inputs.findIndex((port, i) => !port.optional && !port.variadic && !inputs[i]);
  if (missing >= 0) return refuse(`${type} needs its operand '${nameAt(missing)}'`);
  const last = node.outputs.findLastIndex(isUsed);
  if (last >= signature.outputs.length && !signature.outputs.at(-1)?.variadic)
    return refuse(`${type} has no result ${last + 1}`);
  return undefined;
}

/** For a node without regions. It leaves element types to be judged. */
export function spell(node: Node, opset: number): Spelling | Refusal {
  const type = typeAt(node, opset);
  const signature = signatureOf(type, opset);
  if (!signature) return refuse(`there is no ${type}`);
  const spelling: Spelling = { type, signature, inputs: [...node.inputs], attrs: statedAttrs(node, signature) };
  const refusal = ADJUSTMENTS.get(node.op.name)?.(spelling, node, opset);
  if (refusal instanceof Refusal) return refusal;
  for (const former of formerAttributes(type, opset)) {
    const failure = moveToAttribute(spelling, former);
    if (failure) return failure;
  }
  spelling.inputs.length = spelling.inputs.findLastIndex(Boolean) + 1;
  return signatureMismatch(node, spelling) ?? spelling;
}

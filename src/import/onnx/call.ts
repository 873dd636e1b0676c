// One ONNX node on its way in, and the general case: it is the operator of the same name.
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { type FormerAttribute, formerAttributes } from '../../codec/onnx/opsets.ts';
import type { GraphProto } from '../../codec/onnx/schema.ts';
import { signatureOf } from '../../codec/onnx/signatures.ts';
import type { Attrs } from '../../ir/attrs.ts';
import type { Builder, Input } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { type AnyOp, operandSpec, type Replacement } from '../../ir/op.ts';
import { castTo } from '../../ops/index.ts';
import { OPS } from '../../ops/registry.ts';
import type { AttributeRules, Attributes } from '../common/attributes.ts';

export interface Call {
  readonly b: Builder;
  readonly type: string;
  readonly opset: number;
  readonly inputs: readonly (Value | undefined)[];
  readonly attrs: Attributes;
  /** How many results the node names. */
  readonly outputCount: number;
  /** Imports a subgraph through `b`, and gives its results. */
  subgraph(graph: GraphProto, b: Builder, args: readonly Value[]): Value[];
}

export type Converter = (call: Call) => Replacement;
export type Converters = Readonly<Record<string, Converter>>;

export const operand = ({ type, inputs }: Call, position: number): Value =>
  inputs[position] ?? fail('invalid-model', `${type} lacks its operand ${position + 1}`);

/** Our operator that ONNX has under this name. */
export const standardOp = (type: string): AnyOp | undefined =>
  signatureOf(type, Infinity) ? OPS.get(type) : undefined;

/** `ints`, with every digit of the far ends of int64. */
export function exactInts(attrs: Attributes, name: string): Tensor {
  attrs.ints(name);
  return Tensor.vector('int64', attrs.raw(name) as bigint[]);
}

function formerOperand(call: Call, [, name, kind]: FormerAttribute): Tensor {
  const { attrs } = call;
  if (kind === 'ints') return exactInts(attrs, name);
  if (kind === 'float') return Tensor.scalar(operand(call, 0).dtype, attrs.float(name));
  return Tensor.of('int64', kind === 'int' ? [] : [1], [attrs.int(name)]);
}

/** The operands as the newest version has them. */
export function currentOperands(call: Call): (Value | undefined)[] {
  const inputs = [...call.inputs];
  for (const former of formerAttributes(call.type, call.opset))
    if (call.attrs.has(former[1])) inputs[former[0]] = call.b.constant(formerOperand(call, former));
  return Array.from(inputs);
}

const AUTO_PADS = { NOTSET: undefined, '': undefined, VALID: [], SAME_UPPER: 'same_upper', SAME_LOWER: 'same_lower' };

/** A node's attributes as `op` has them. */
export function attributesFor(op: AnyOp, attrs: Attributes, rules?: AttributeRules): Record<string, Attrs[string]> {
  const translated = { ...attrs.translate(op, rules) };
  for (const [name, value] of Object.entries(translated))
    if (value === 'unknown' && op.attrs[name].kind === 'dtype') translated[name] = undefined;
  if (op.attrs.pads?.kind === 'padding')
    translated.pads = attrs.choice('auto_pad', AUTO_PADS, 'NOTSET') ?? translated.pads;
  // Where the operator has no such attribute, the weights give the kernel's size.
  if (op.attrs.pads) attrs.ignore('kernel_shape');
  return translated;
}

export interface Overrides {
  readonly type?: string;
  readonly inputs?: readonly Input[];
  readonly rules?: AttributeRules;
  /** These win over what the node says. */
  readonly attrs?: Attrs;
}

/** Builds the node as the operator of its name, but for the overrides. */
export function standard(call: Call, overrides: Overrides = {}): readonly Value[] {
  const { b, attrs } = call;
  const { type = call.type, inputs = currentOperands(call) } = overrides;
  const op = standardOp(type) ?? fail('unsupported', `the operator ${type} is not supported`);
  const translated = attributesFor(op, attrs, overrides.rules);
  if (op.attrs.num_outputs) translated.num_outputs ??= call.outputCount;
  const operands = inputs.map((input, position) =>
    operandSpec(op, position)?.kind === 'int64' && (input as Value | undefined)?.dtype === 'int32'
      ? castTo(b, input as Value, 'int64')
      : input,
  );
  return b.node(op, operands, { ...translated, ...overrides.attrs }).outputs;
}

// The operators of other domains that we have definitions of.
import { fail } from '../../base/errors.ts';
import { isDefaultDomain } from '../../codec/onnx/opsets.ts';
import type { NodeProto } from '../../codec/onnx/schema.ts';
import type { Builder } from '../../ir/builder.ts';
import { qualifiedName } from '../../ir/extension.ts';
import type { Value } from '../../ir/graph.ts';
import { type AnyOp, operandSpec } from '../../ir/op.ts';
import { OPS } from '../../ops/registry.ts';
import type { Attributes } from '../common/attributes.ts';
import { attributesFor } from './call.ts';

export function extensionOp({ domain = '', op_type: type = '' }: NodeProto): AnyOp | undefined {
  const op = OPS.get(qualifiedName(isDefaultDomain(domain) ? '' : domain, type));
  return op?.extension?.type === type ? op : undefined;
}

/** Runtimes add operands, attributes and results without a new version, so what goes beyond `op` is `unsupported`. */
export function buildExtension(
  b: Builder,
  op: AnyOp,
  node: NodeProto,
  inputs: readonly (Value | undefined)[],
  attributes: Attributes,
): readonly Value[] {
  const stray = inputs.findIndex((input, position) => input && !operandSpec(op, position));
  if (stray >= 0) fail('unsupported', `its operand ${stray + 1} is not supported`);
  if (inputs.some((input) => input?.dtype === 'unknown')) fail('unsupported', 'the type of an operand is unknown');
  // Our attributes are numbers, which would round such a key or label.
  const integers = node.attribute.flatMap(({ i, ints }) => (i === undefined ? ints : [i]));
  if (integers.some((value) => !Number.isSafeInteger(Number(value))))
    fail('unsupported', 'an integer beyond 2^53 is not supported');
  const attrs = attributesFor(op, attributes);
  attributes.finish();
  const { outputs } = b.node(op, inputs, attrs);
  const last = node.output.findLastIndex(Boolean);
  return last < outputs.length ? outputs : fail('unsupported', `its result ${last + 1} is not supported`);
}

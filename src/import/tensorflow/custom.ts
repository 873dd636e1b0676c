// Operators that the user's own runtime implements. They are written out as they came, in a domain of their own.
import { range } from '../../base/arrays.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { ForeignSpelling } from '../../codec/onnx/carried.ts';
import { type AttributeProto, attribute } from '../../codec/onnx/schema.ts';
import { codeOf, encodeTensor } from '../../codec/onnx/tensors.ts';
import { elementType, typeName } from '../../codec/tensorflow/dtypes.ts';
import type { AttrValue } from '../../codec/tensorflow/graph-schema.ts';
import { dimsOf, tensorFrom } from '../../codec/tensorflow/tensor.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import { realTensor } from '../tf-ops/converter.ts';
import { edgeIn } from '../tf-ops/slots.ts';
import { declaredType } from './declared-types.ts';
import { definedResults, withDefaults } from './definitions.ts';
import type { Site } from './scope.ts';

const typeCode = (type: number): bigint => BigInt(codeOf(elementType(typeName(type))));

function encodeAttribute(name: string, { list, s, i, f, b, type, shape, tensor }: AttrValue): AttributeProto {
  const whole = i ?? b ?? (type && typeCode(type));
  const dims = shape && dimsOf(shape);
  const value = tensor && tensorFrom(tensor);
  if (whole !== undefined) return attribute(name, 'i', BigInt(whole));
  if (f !== undefined) return attribute(name, 'f', f);
  if (s) return attribute(name, 's', s);
  if (dims) return attribute(name, 'ints', dims.map(BigInt));
  if (value instanceof Tensor) return attribute(name, 't', encodeTensor(value));
  if (!list || [list.shape, list.tensor, list.func].some((items) => items.length > 0))
    return fail('unsupported', `the attribute '${name}' has no ONNX form`);
  if (list.f.length > 0) return attribute(name, 'floats', list.f);
  if (list.s.length > 0) return attribute(name, 'strings', list.s);
  return attribute(name, 'ints', [...list.i, ...list.b.map(BigInt), ...list.type.map(typeCode)]);
}

export function passThrough({ scope, node, operands, wanted }: Site, domain: string): readonly Value[] {
  const inputs = operands.map((slot) => realTensor(scope.dereference(edgeIn(slot))));
  const declared = definedResults(node) ?? node.attrs.get('_output_shapes')?.list?.shape;
  const results = range(declared?.length ?? Math.max(...wanted) + 1).map((index) => declaredType(node, index));
  // The operands' types say what these do.
  const typeAttributes = node.definition?.input_arg.map(({ type_attr }) => type_attr) ?? ['T'];
  const attributes = [...withDefaults(node)]
    .filter(([name]) => !name.startsWith('_') && !typeAttributes.includes(name))
    .map(([name, value]) => encodeAttribute(name, value));
  const spelling: ForeignSpelling = { domain, version: 1, type: node.op, attributes, named: results.map(() => true) };
  return scope.b.ops(ops.Foreign, inputs, { label: `${domain}.${node.op}`, spelling, results });
}

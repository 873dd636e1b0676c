import { toByteString } from '../../base/byte-strings.ts';
import { fail } from '../../base/errors.ts';
import { typeName } from '../../codec/tensorflow/dtypes.ts';
import type { AttrValue } from '../../codec/tensorflow/graph-schema.ts';
import { dimsOf, tensorFrom } from '../../codec/tensorflow/tensor.ts';
import { Attributes } from '../common/attributes.ts';

/** An attribute in the form that converter.ts describes. */
function plainValue({ list, s, i, f, b, type, shape, tensor, func, placeholder }: AttrValue): unknown {
  if (placeholder !== undefined) fail('unsupported', "an attribute that a function's caller gives is not supported");
  if (list) {
    const converted = [
      list.s.map(toByteString),
      list.type.map(typeName),
      list.shape.map(dimsOf),
      list.tensor.map(tensorFrom),
    ];
    return [list.i, list.f, list.b, list.func, ...converted].find((items) => items.length > 0) ?? [];
  }
  if (s) return toByteString(s);
  if (shape) return dimsOf(shape);
  if (tensor) return tensorFrom(tensor);
  return type === undefined ? (i ?? f ?? b ?? func) : typeName(type);
}

export function attributesOf(attrs: ReadonlyMap<string, AttrValue>): Attributes {
  const visible = [...attrs].filter(([name]) => !name.startsWith('_'));
  return new Attributes(visible.map(([name, value]) => [name, plainValue(value)]));
}

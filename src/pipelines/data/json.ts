// Tensors in JSON: nested lists, or `{ data, dims }` as JavaScript's runtimes have them.
import { product, range } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import { isJsonObject, type Json } from '../../codec/json.ts';
import { elementOf, textsOf } from './elements.ts';

/** Elements that have no type until they meet an input. */
export interface Listed {
  readonly kind: 'listed';
  readonly dims: readonly number[];
  readonly items: readonly (Json | undefined)[];
}

function nestedIn(json: Json | undefined): Listed {
  const dims: number[] = [];
  let items = [json];
  while (Array.isArray(items[0])) {
    const { length } = items[0];
    if (items.some((item) => !Array.isArray(item) || item.length !== length))
      fail('invalid-input', `the lists at depth ${dims.length + 1} differ in length, and a tensor's may not`);
    dims.push(length);
    items = items.flatMap((item) => item as Json[]);
  }
  return { kind: 'listed', dims, items };
}

export function listedIn(json: Json | undefined): Listed {
  if (!isJsonObject(json)) return nestedIn(json);
  const { dims, data } = json;
  const { items } = nestedIn(data);
  if (Array.isArray(dims) && dims.every((n) => Number.isInteger(n) && n >= 0) && product(dims) === items.length)
    return { kind: 'listed', dims, items };
  return fail('invalid-input', "an object is a tensor only if its list 'data' fills its 'dims'");
}

export function tensorOfListed({ dims, items }: Listed, dtype: DType): Tensor {
  return Tensor.generate(dtype, dims, (i) => {
    const item = items[i];
    const place = () => `element ${i + 1}`;
    if (typeof item === 'object') fail('invalid-input', `${place()} is ${JSON.stringify(item)}, which no tensor holds`);
    if (dtype.endsWith('int64') && Number.isInteger(item) && !Number.isSafeInteger(item))
      fail('invalid-input', `${place()} has more digits than JSON keeps`, { hint: 'Write it as a string.' });
    return elementOf(String(item), dtype, place);
  });
}

/** JSON has no NaN and no infinity, so those are strings. */
function nested(tensor: Tensor): string {
  const isQuoted = (text: string) => tensor.dtype === 'string' || /NaN|Infinity/.test(text);
  let level = textsOf(tensor).map((text) => (isQuoted(text) ? JSON.stringify(text) : text));
  for (const [axis, length] of [...tensor.dims.entries()].reverse()) {
    const inner = level;
    level = range(product(tensor.dims.slice(0, axis))).map((i) => `[${inner.slice(i * length, (i + 1) * length)}]`);
  }
  return level[0];
}

export const encodeJson = (tensors: ReadonlyMap<string, Tensor>): string =>
  `{\n${[...tensors].map(([name, tensor]) => `  ${JSON.stringify(name)}: ${nested(tensor)}`).join(',\n')}\n}\n`;

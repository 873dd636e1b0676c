// The weights of a TF.js model, of either kind: a manifest, and shards that may be cut anywhere.

import { product } from '../../base/arrays.ts';
import { toByteString } from '../../base/byte-strings.ts';
import { type ByteSource, concatSources, dataViewOf, sliceSource } from '../../base/bytes.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { type Folder, openRequired } from '../../base/files.ts';
import { Tensor } from '../../base/tensor.ts';
import { fromJson } from '../protobuf/json.ts';
import { type Decoded, message } from '../protobuf/schema.ts';

// It is plain JSON, and the numbers mean nothing: the table serves to check it.
const Weight = message('weight', {
  name: [1, 'string'],
  shape: [2, 'size', 'repeated'],
  dtype: [3, 'string'],
  quantization: [4, message('quantization', { dtype: [1, 'string'], min: [2, 'double'], scale: [3, 'double'] })],
});
type Weight = Decoded<typeof Weight>;
const Group = message('weight group', { paths: [1, 'string', 'repeated'], weights: [2, Weight, 'repeated'] });

const PLAIN: readonly DType[] = ['float32', 'int32', 'bool'];
const QUANTIZED: readonly DType[] = ['uint8', 'uint16', 'float16'];

/** Gives the next bytes of a group. */
type Take = (length: number) => ByteSource;

function readStrings(dims: readonly number[], take: Take): Tensor {
  const next = (length: number) => take(length).read(0, length);
  const strings: string[] = [];
  while (strings.length < product(dims)) strings.push(toByteString(next(dataViewOf(next(4)).getUint32(0, true))));
  return new Tensor('string', dims, strings);
}

function readWeight({ name, shape, dtype = 'float32', quantization }: Weight, take: Take): Tensor {
  const among = (types: readonly DType[], given: string | undefined) =>
    types.find((type) => type === given) ?? fail('unsupported', `the weight '${name}' is stored as ${given}`);
  const read = (type: DType, dims = shape) =>
    Tensor.fromSource(type, dims, take(product(dims) * bytesPerElement(type)));
  if (shape.some((size) => size < 0)) fail('invalid-model', `the weight '${name}' has the shape [${shape}]`);
  if (dtype === 'string') return readStrings(shape, take);
  if (dtype === 'complex64') return read('float32', [...shape, 2]);
  const type = among(PLAIN, dtype);
  if (!quantization) return read(type);
  const stored = read(among(QUANTIZED, quantization.dtype));
  const { min, scale } = stored.dtype === 'float16' ? { min: 0, scale: 1 } : quantization;
  if (min === undefined || scale === undefined) fail('invalid-model', `the weight '${name}' has no min or scale`);
  return new Tensor(type, shape, () => {
    const levels = stored.numbers();
    const valueAt = (i: number) => levels[i] * scale + min;
    return Tensor.generate(type, shape, type === 'float32' ? valueAt : (i) => Math.round(valueAt(i))).data;
  });
}

/**
 * The weights that a model's `weightsManifest` lists, by name and in its order. They are read, and dequantised, when
 * they are needed. A complex one is float32, with a last axis of 2.
 */
export async function readTfjsWeights(manifest: unknown, folder: Folder): Promise<Map<string, Tensor>> {
  if (!Array.isArray(manifest)) fail('invalid-model', 'the model has no weightsManifest');
  const tensors = new Map<string, Tensor>();
  for (const { paths, weights } of manifest.map((group) => fromJson(Group, group))) {
    const bytes = concatSources(await Promise.all(paths.map((path) => openRequired(folder, path))));
    let end = 0;
    const take: Take = (length) => {
      end += length;
      return sliceSource(bytes, end - length, length);
    };
    for (const weight of weights) tensors.set(weight.name ?? '', readWeight(weight, take));
    if (end < bytes.size) {
      const hint = 'The weight files may belong to another model.';
      fail('invalid-model', `the manifest accounts for ${end} bytes of weights, and the files hold ${bytes.size}`, {
        hint,
      });
    }
  }
  return tensors;
}

// A checkpoint is a tensor bundle, or in the first format one table that holds the tensors too.
import { readAll } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { Folder } from '../../base/files.ts';
import { Tensor } from '../../base/tensor.ts';
import { decode } from '../protobuf/decode.ts';
import { create, type Decoded, message } from '../protobuf/schema.ts';
import { assemble, Bundle, Slice, sliceKey } from './bundle.ts';
import { DataType, elementType, typeName } from './dtypes.ts';
import { TensorProto, TensorShapeProto } from './graph-schema.ts';
import { readSortedTable } from './sorted-table.ts';
import { isSortedTable } from './table-signature.ts';
import { fixedDims, tensorFrom } from './tensor.ts';

export type Checkpoint = Pick<Bundle, 'tensor' | 'strings'>;

const Saved = message('SavedSliceMeta', {
  name: [1, 'string'],
  shape: [2, TensorShapeProto],
  type: [3, DataType],
  slice: [4, Slice, 'repeated'],
});
const SavedSlices = message('SavedTensorSlices', {
  meta: [1, message('SavedTensorSliceMeta', { tensor: [1, Saved, 'repeated'] })],
  data: [2, message('SavedSlice', { data: [3, 'bytes'] })],
});
/** Packed floats are a tensor's bytes as they lie. */
const PackedFloats = message('TensorProto', { float_val: [5, 'blob'] });

/** A part is a TensorProto that has only its elements. */
function partFrom(bytes: Uint8Array, { type }: Decoded<typeof Saved>, dims: readonly number[]): Tensor {
  const { float_val: floats } = decode(PackedFloats, bytes);
  if (floats) return Tensor.fromSource('float32', dims, floats);
  const tensor_shape = create(TensorShapeProto, { dim: dims.map((size) => ({ size })) });
  return tensorFrom({ ...decode(TensorProto, bytes), dtype: type, tensor_shape }) as Tensor;
}

function singleFile(table: ReadonlyMap<string, Uint8Array>): Checkpoint {
  const recordAt = (key: string) => decode(SavedSlices, table.get(key) ?? new Uint8Array());
  const { tensor: listed } = recordAt('').meta ?? fail('invalid-model', 'the checkpoint lists no tensors');
  const byName = new Map(listed.map((saved) => [saved.name, saved]));
  return {
    strings: () => undefined,
    tensor(name) {
      const saved = byName.get(name);
      if (!saved) return undefined;
      const layout = { dtype: elementType(typeName(saved.type)), dims: fixedDims(saved.shape) };
      return assemble(name, layout, saved.slice, (extents, dims) => {
        const bytes = recordAt(sliceKey(name, extents)).data?.data;
        return bytes && partFrom(bytes, saved, dims);
      });
    },
  };
}

export async function openCheckpoint(folder: Folder, prefix: string): Promise<Checkpoint> {
  const file = (await folder.open(`${prefix}.index`)) ? undefined : await folder.open(prefix);
  return file && isSortedTable(file) ? singleFile(readSortedTable(readAll(file))) : Bundle.open(folder, prefix);
}

// Element types, shapes and storage: what turns a dataset or an attribute into a tensor.
import { product, range } from '../../base/arrays.ts';
import { type ByteSource, sliceSource, sourceOf } from '../../base/bytes.ts';
import { type DType, isDType } from '../../base/dtype.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Dataspace } from './chunk-indexes.ts';
import { type Filter, joinChunks } from './chunks.ts';
import { Cursor, damaged, textBeforeNull, unsupported } from './cursor.ts';
import { heapString } from './heaps.ts';

export interface Datatype {
  readonly dtype: DType;
  /** Of one element, in bytes. */
  readonly size: number;
  /** Set for strings that lie in a heap. */
  readonly inHeap?: boolean;
}

const CLASS = { integer: 0, float: 1, string: 3, opaque: 5, enumeration: 8, variable: 9 };
const BITS = { bigEndian: 1, signed: 8 };
const VARIABLE_STRING = 1;
const NULL_SPACE = 2;

/** IV.A.2.d */
export function readDatatype(message: Cursor): Datatype {
  const { versionAndClass, bits, size } = message.fields({ versionAndClass: 1, bits: 3, size: 4 });
  const kind = versionAndClass & 15;
  if (size === 0) damaged('a type has no size');
  if (kind === CLASS.string) return { dtype: 'string', size };
  if (kind === CLASS.variable && (bits & 15) === VARIABLE_STRING) return { dtype: 'string', size, inHeap: true };
  // These are how h5py writes NumPy's bool and ml_dtypes' bfloat16.
  if (kind === CLASS.enumeration && size === 1) return { dtype: 'bool', size };
  if (kind === CLASS.opaque && size === 2) return { dtype: 'bfloat16', size };
  const dtype = `${kind === CLASS.float ? 'float' : bits & BITS.signed ? 'int' : 'uint'}${8 * size}`;
  if (kind > CLASS.float || !isDType(dtype)) return unsupported(`elements of class ${kind} and ${size} bytes`);
  return bits & BITS.bigEndian ? unsupported('big-endian numbers') : { dtype, size };
}

const HAS_LIMITS = 1;

/** IV.A.2.b */
export function readDataspace(message: Cursor): Dataspace {
  const { version, rank, flags, kind } = message.fields({ version: 1, rank: 1, flags: 1, kind: 1 });
  if (version > 1 && kind === NULL_SPACE) return { dims: [0], limits: [0] };
  if (version === 1) message.fields({ reserved: 4 });
  const dims = range(rank).map(() => message.length());
  if (![...dims, product(dims)].every(Number.isSafeInteger)) damaged(`an array has the shape [${dims}]`);
  const limitOf = (limit: number) => (limit >= 256 ** message.space.lengthSize - 1 ? Infinity : limit);
  return { dims, limits: flags & HAS_LIMITS ? dims.map(() => limitOf(message.length())) : dims };
}

export function toTensor({ dtype, size, inHeap }: Datatype, dims: number[], data: ByteSource, file: Cursor): Tensor {
  const source = sliceSource(data, 0, product(dims) * size);
  if (dtype !== 'string') return Tensor.fromSource(dtype, dims, source);
  const elements = new Cursor({ ...file.space, source }, 0);
  const next = () => (inHeap ? heapString(elements.split(size), file) : textBeforeNull(elements.bytes(size)));
  return Tensor.generate(dtype, dims, next);
}

const STORAGE = { compact: 0, contiguous: 1, chunked: 2 };

/** IV.A.2.i: where a dataset's elements lie. Those in one piece, as Keras writes them, are not read. */
export function readLayout(layout: Cursor, space: Dataspace, size: number, filters: readonly Filter[]): ByteSource {
  const { dims } = space;
  const { version, storage } = layout.fields({ version: 1, storage: 1 });
  if (product(dims) === 0) return sourceOf(new Uint8Array());
  if (version < 3) return unsupported(`a data layout of version ${version}`);
  if (storage === STORAGE.compact) return sourceOf(layout.bytes(layout.uint(2)));
  if (storage === STORAGE.contiguous) {
    const { start = unsupported('a dataset that was never written'), length } = layout.fields({
      start: 'address',
      length: 'length',
    });
    return sliceSource(layout.space.source, start, length);
  }
  if (storage === STORAGE.chunked && version <= 5 && dims.length > 0)
    return sourceOf(joinChunks(layout, version, space, size, filters));
  return unsupported(`storage of class ${storage} and version ${version}`);
}

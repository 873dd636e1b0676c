// The model's initializers: each distinct tensor once, with the large ones in a file of their own where asked.
import { getOrInsert, sameItems } from '../../base/arrays.ts';
import { type ByteSource, concatSources, sameBytes, sourceOf } from '../../base/bytes.ts';
import type { Tensor } from '../../base/tensor.ts';
import { EXTERNAL_LOCATION, type TensorProto } from '../../codec/onnx/schema.ts';
import { encodeTensor } from '../../codec/onnx/tensors.ts';

const SAMPLE_BYTES = 1024;
const CHUNK_BYTES = 2 ** 22;
/** Smaller tensors stay in the model, where shape inference can read them. */
const MIN_EXTERNAL_BYTES = 1024;

/** Equal for equal tensors, at the cost of reading only their start, middle and end. */
function fingerprint({ data_type, dims, raw_data: raw, string_data }: TensorProto): string {
  let hash = 0x811c9dc5;
  const starts = !raw ? [] : raw.size <= SAMPLE_BYTES ? [0] : [0, 0.5, 1].map((at) => at * (raw.size - SAMPLE_BYTES));
  const samples = raw ? starts.map((at) => raw.read(Math.floor(at), Math.min(raw.size, SAMPLE_BYTES))) : string_data;
  for (const sample of samples) for (const byte of sample) hash = Math.imul(hash ^ byte, 0x01000193);
  return `${data_type}[${dims}]${hash}`;
}

function sameContent(a: TensorProto, b: TensorProto): boolean {
  const x = a.raw_data;
  const y = b.raw_data;
  if (!x || !y) return sameItems(a.string_data.map(String), b.string_data.map(String));
  for (let at = 0; at < x.size; at += CHUNK_BYTES) {
    const length = Math.min(CHUNK_BYTES, x.size - at);
    if (!sameBytes(x.read(at, length), y.read(at, length))) return false;
  }
  return true;
}

export class ConstantPool {
  readonly initializers: TensorProto[] = [];
  readonly #names = new Map<Tensor, string>();
  readonly #byFingerprint = new Map<string, TensorProto[]>();

  /** The name of the initializer that holds a tensor. `claimName` is called only for a new one. */
  nameOf(tensor: Tensor, claimName: () => string): string {
    return getOrInsert(this.#names, tensor, () => {
      const proto = encodeTensor(tensor);
      const similar = getOrInsert(this.#byFingerprint, fingerprint(proto), () => []);
      const equal = similar.find((other) => sameContent(proto, other));
      if (equal?.name) return equal.name;
      proto.name = claimName();
      similar.push(proto);
      this.initializers.push(proto);
      return proto.name;
    });
  }
}

/** Points the larger initializers at a file of that name, and gives its content. */
export function moveOutside(initializers: readonly TensorProto[], location: string): ByteSource | undefined {
  const pieces: ByteSource[] = [];
  let end = 0;
  for (const proto of initializers) {
    const raw = proto.raw_data;
    if (!raw || raw.size < MIN_EXTERNAL_BYTES) continue;
    // A runtime can map a tensor into memory only from the start of a page.
    const alignment = raw.size >= 2 ** 20 ? 4096 : 64;
    const offset = Math.ceil(end / alignment) * alignment;
    pieces.push(sourceOf(new Uint8Array(offset - end)), raw);
    end = offset + raw.size;
    const entries = Object.entries({ location, offset, length: raw.size });
    proto.external_data = entries.map(([key, value]) => ({ key, value: String(value) }));
    proto.data_location = EXTERNAL_LOCATION;
    proto.raw_data = undefined;
  }
  return pieces.length > 0 ? concatSources(pieces) : undefined;
}

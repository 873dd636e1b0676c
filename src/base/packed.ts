// Tensors of types narrower than a byte, as files hold them: packed, with the first element in the low bits.
import { product } from './arrays.ts';
import { type ByteSource, readAll, sourceOf } from './bytes.ts';
import { DTYPES, type DType } from './dtype.ts';
import { fail } from './errors.ts';
import { allocate, Tensor } from './tensor.ts';

export const packedSize = (dtype: DType, size: number): number => Math.ceil((size * DTYPES[dtype].bits) / 8);

/** Lets narrow weights be passed on without being unpacked. */
const packedForms = new WeakMap<Tensor, ByteSource>();

/** The elements are unpacked only when they are needed. */
export function fromPacked(dtype: DType, dims: readonly number[], source: ByteSource): Tensor {
  const { bits, kind } = DTYPES[dtype];
  if (bits >= 8) return Tensor.fromSource(dtype, dims, source);
  const size = product(dims);
  if (source.size !== packedSize(dtype, size))
    fail('invalid-model', `a ${dtype}[${dims}] needs ${packedSize(dtype, size)} bytes and has ${source.size}`);
  const tensor = new Tensor(dtype, dims, () => {
    const bytes = readAll(source);
    const data = allocate(dtype, size) as Int8Array | Uint8Array;
    for (let i = 0, perByte = 8 / bits; i < size; i++) {
      const top = bytes[Math.floor(i / perByte)] << (32 - bits * (1 + (i % perByte)));
      data[i] = kind === 'int' ? top >> (32 - bits) : top >>> (32 - bits);
    }
    return data;
  });
  packedForms.set(tensor, source);
  return tensor;
}

function pack({ dtype, size, data }: Tensor): Uint8Array {
  const { bits } = DTYPES[dtype];
  const bytes = new Uint8Array(packedSize(dtype, size));
  for (let i = 0, perByte = 8 / bits; i < size; i++)
    bytes[Math.floor(i / perByte)] |= (Number(data[i]) & (2 ** bits - 1)) << (bits * (i % perByte));
  return bytes;
}

/** The bytes of a tensor of any numeric type, with no bit to spare. Weights that lie in a file stay there. */
export function packedSource(tensor: Tensor): ByteSource {
  if (DTYPES[tensor.dtype].bits < 8) return packedForms.get(tensor) ?? sourceOf(pack(tensor));
  return tensor.source ?? sourceOf(tensor.bytes());
}

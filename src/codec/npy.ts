// NumPy's .npy and .npz files.
import { zipSync } from 'fflate';
import { product, range } from '../base/arrays.ts';
import { fromText, toByteString, toText } from '../base/byte-strings.ts';
import {
  bytesOf,
  concatBytes,
  dataViewOf,
  decodeText,
  encodeText,
  readAll,
  sliceSource,
  sourceOf,
} from '../base/bytes.ts';
import { bytesPerElement, type DType } from '../base/dtype.ts';
import { fail, isError, locate } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import { zipMembers } from './zip.ts';

const MAGIC = [0x93, ...encodeText('NUMPY')];
const CODES: Readonly<Record<string, DType>> = {
  b1: 'bool',
  f2: 'float16',
  f4: 'float32',
  f8: 'float64',
  i1: 'int8',
  i2: 'int16',
  i4: 'int32',
  i8: 'int64',
  u1: 'uint8',
  u2: 'uint16',
  u4: 'uint32',
  u8: 'uint64',
};

function swapBytes(bytes: Uint8Array, width: number): Uint8Array {
  return bytes.map((_, i) => bytes[i + width - 1 - 2 * (i % width)]);
}

const decodeUtf32 = ({ buffer }: Uint8Array): string =>
  Array.from(new Uint32Array(buffer), (point) => String.fromCodePoint(Math.min(point, 0x10ffff))).join('');

/** Strings are stored at one width, and padded with zeros: as UTF-32 for kind U, and as bytes for kind S. */
function decodeStrings(bytes: Uint8Array, kind: string, width: number, dims: readonly number[]): Tensor {
  return Tensor.generate('string', dims, (i) => {
    const cell = new Uint8Array(bytes.subarray(i * width, (i + 1) * width));
    return (kind === 'S' ? toByteString(cell) : fromText(decodeUtf32(cell))).replace(/\0+$/, '');
  });
}

export const isNpy = (head: Uint8Array): boolean => MAGIC.every((byte, i) => head[i] === byte);

export function decodeNpy(bytes: Uint8Array): Tensor {
  if (bytes.length < 12 || !isNpy(bytes)) {
    fail('invalid-input', 'this is not a .npy file', { hint: 'Write one with numpy.save.' });
  }
  const [headerAt, headerSize] =
    bytes[6] === 1 ? [10, dataViewOf(bytes).getUint16(8, true)] : [12, dataViewOf(bytes).getUint32(8, true)];
  const header = decodeText(bytes.subarray(headerAt, headerAt + headerSize));
  const [, order, kind, count] = /'descr':\s*'([<>|=])(\w)(\d*)'/.exec(header) ?? [];
  const shape = /'shape':\s*\(([\d,\sL]*)\)/.exec(header)?.[1];
  if (shape === undefined) fail('invalid-input', 'the header of this .npy file is damaged');
  const dtype = kind === 'U' || kind === 'S' ? 'string' : CODES[kind + count];
  if (!dtype) fail('invalid-input', `this .npy file holds an unsupported type: ${header.trim()}`);

  const dims = (shape.match(/\d+/g) ?? []).map(Number);
  const width = Number(count) * (kind === 'U' ? 4 : 1);
  const size = product(dims) * width;
  if (headerAt + headerSize + size > bytes.length)
    fail('invalid-input', `this .npy file is cut off: shape [${dims}] needs ${size} bytes`);
  let data = sliceSource(sourceOf(bytes), headerAt + headerSize, size).read(0, size);
  if (order === '>') data = swapBytes(data, kind === 'U' ? 4 : width);
  const columnMajor = /'fortran_order':\s*True/.test(header);
  const stored = columnMajor ? dims.toReversed() : dims;
  const tensor =
    dtype === 'string' ? decodeStrings(data, kind, width, stored) : Tensor.fromSource(dtype, stored, sourceOf(data));
  return columnMajor ? tensor.transpose(range(dims.length).reverse()) : tensor;
}

function encodeElements(tensor: Tensor): [descr: string, bytes: Uint8Array] {
  if (tensor.dtype === 'string') {
    const points = Array.from(tensor.values(), (item) =>
      Array.from(toText(String(item)), (mark) => mark.codePointAt(0) ?? 0),
    );
    const width = points.reduce((most, { length }) => Math.max(most, length), 1);
    const cells = new Uint32Array(width * points.length);
    for (const [i, cell] of points.entries()) cells.set(cell, i * width);
    return [`<U${width}`, bytesOf(cells)];
  }
  const code =
    Object.keys(CODES).find((key) => CODES[key] === tensor.dtype) ??
    fail('unsupported', `a .npy file cannot hold ${tensor.dtype}`);
  return [(bytesPerElement(tensor.dtype) === 1 ? '|' : '<') + code, tensor.bytes()];
}

export function encodeNpy(tensor: Tensor): Uint8Array {
  const [descr, elements] = encodeElements(tensor);
  const fields = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${tensor.dims.map((n) => `${n},`).join(' ')}), }`;
  // The elements start at a multiple of 64 bytes.
  const header = `${fields.padEnd(Math.ceil((fields.length + 11) / 64) * 64 - 11)}\n`;
  return concatBytes([
    Uint8Array.of(...MAGIC, 1, 0, header.length % 256, header.length >> 8),
    encodeText(header),
    elements,
  ]);
}

function decodeMember(name: string, bytes: Uint8Array): [string, Tensor] {
  try {
    return [name.replace(/\.npy$/, ''), decodeNpy(bytes)];
  } catch (error) {
    throw locate(error, { file: name });
  }
}

export function decodeNpz(bytes: Uint8Array): Map<string, Tensor> {
  try {
    return new Map([...zipMembers(sourceOf(bytes))].map(([name, member]) => decodeMember(name, readAll(member))));
  } catch (cause) {
    if (!isError(cause, 'invalid-model')) throw cause;
    const hint = 'Write one with numpy.savez.';
    return fail('invalid-input', `this is not a whole .npz file: ${cause.reason}`, { hint, cause });
  }
}

export function encodeNpz(tensors: ReadonlyMap<string, Tensor>): Uint8Array {
  const entries = Object.fromEntries([...tensors].map(([name, tensor]) => [`${name}.npy`, encodeNpy(tensor)]));
  // A fixed date makes the bytes the same on every run.
  return zipSync(entries, { level: 0, mtime: new Date(2000, 0, 1) });
}

import { fail } from './errors.ts';

/** Bytes that are read only when asked for, so that weights can stay in their file. */
export interface ByteSource {
  readonly size: number;
  /**
   * The result may be a view of shared memory, at any alignment: never write to it. A source that would
   * allocate it may use the start of `room` instead.
   */
  read(offset: number, length: number, room?: Uint8Array): Uint8Array;
  /** The first bytes, where `read` would first go through them all for a checksum. */
  peek?(length: number): Uint8Array;
}

export function checkRange(size: number, offset: number, length: number): void {
  if (offset >= 0 && length >= 0 && offset + length <= size) return;
  fail('invalid-model', `the data ends early: ${length} bytes are needed at offset ${offset} of ${size}`, {
    hint: 'The file may have been cut off. Download or save it again.',
  });
}

export function sourceOf(bytes: Uint8Array): ByteSource {
  return {
    size: bytes.length,
    read(offset, length) {
      checkRange(bytes.length, offset, length);
      return bytes.subarray(offset, offset + length);
    },
  };
}

export function sliceSource(source: ByteSource, start: number, size: number): ByteSource {
  checkRange(source.size, start, size);
  return {
    size,
    read(offset, length, room) {
      checkRange(size, offset, length);
      return source.read(start + offset, length, room);
    },
  };
}

export function concatSources(sources: readonly ByteSource[]): ByteSource {
  const starts = [0];
  for (const [i, source] of sources.entries()) starts.push(starts[i] + source.size);
  const size = starts[sources.length];
  return {
    size,
    read(offset, length) {
      checkRange(size, offset, length);
      const pieces = sources.flatMap((source, i) => {
        const from = Math.max(offset, starts[i]);
        const to = Math.min(offset + length, starts[i + 1]);
        return from < to ? [source.read(from - starts[i], to - from)] : [];
      });
      return pieces.length === 1 ? pieces[0] : concatBytes(pieces);
    },
  };
}

export const readAll = (source: ByteSource): Uint8Array => source.read(0, source.size);

/** The first bytes, or as many as there are. They serve only to tell a format, since no checksum has vouched for them. */
export function headOf(source: ByteSource, most: number): Uint8Array {
  const length = Math.min(source.size, most);
  return source.peek?.(length) ?? source.read(0, length);
}

/** All the bytes, in pieces of `length` but for the last. */
export function* piecesOf(source: ByteSource, length: number): Generator<Uint8Array> {
  for (let at = 0; at < source.size; at += length) yield source.read(at, Math.min(length, source.size - at));
}

export function concatBytes(pieces: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(pieces.reduce((total, piece) => total + piece.length, 0));
  let offset = 0;
  for (const piece of pieces) {
    joined.set(piece, offset);
    offset += piece.length;
  }
  return joined;
}

export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

export const dataViewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const sameBytes = (a: Uint8Array, b: Uint8Array): boolean => {
  if (a.length !== b.length) return false;
  const [x, y] = [a, b].map(dataViewOf);
  let at = 0;
  for (; at + 4 <= a.length; at += 4) if (x.getInt32(at, true) !== y.getInt32(at, true)) return false;
  for (; at < a.length; at++) if (a[at] !== b[at]) return false;
  return true;
};

const encoder = new TextEncoder();
const decoder = new TextDecoder();
export const encodeText = (text: string): Uint8Array<ArrayBuffer> => encoder.encode(text);
/** Decodes UTF-8, dropping a byte-order mark. */
export const decodeText = (bytes: Uint8Array): string => decoder.decode(bytes);

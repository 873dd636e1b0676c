// How model.mjs gets its files.
import { fail } from '../../base/errors.ts';

export type FileSource = string | URL | ArrayBuffer | ArrayBufferView;

export const STAMP_BYTES = 4;

export const unstamped = (file: Uint8Array): Uint8Array => file.subarray(0, -STAMP_BYTES);

/** `stamp` is the file's last bytes, joined by commas. */
export type OwnFile = readonly [name: string, size: number, stamp: string];

/** The bytes of a file, if they are the module's own. `place` says where they came from. */
export function bytesIn([name, size, stamp]: OwnFile, source: FileSource | undefined, place = ''): Uint8Array {
  const view = Object.prototype.toString.call(source).endsWith('ArrayBuffer]')
    ? new Uint8Array(source as ArrayBuffer)
    : source;
  if (!ArrayBuffer.isView(view)) fail('usage', `the bytes of ${name} are missing from 'files'`);
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  if (bytes.length === size && bytes.subarray(-STAMP_BYTES).join() === stamp) return bytes;
  const isPage = /^(\xef\xbb\xbf)?\s*<(!|\w+[\s>])/.test(String.fromCharCode(...bytes.subarray(0, 99)));
  return fail('io', `${name}${place} is ${isPage ? 'an HTML page' : "another module's, or is cut off"}`);
}

export const isPlace = (source: FileSource): source is string | URL =>
  typeof source === 'string' || source instanceof URL;

export function isOnDisk(source: string | URL): boolean {
  const place = String(source);
  const isPath = !globalThis.location && !/^(https?|data|blob):/.test(place);
  return !!globalThis.process?.versions?.node && (isPath || place.startsWith('file:'));
}

export async function fetchFile(file: OwnFile, source: FileSource): Promise<Uint8Array> {
  if (!isPlace(source)) return bytesIn(file, source);
  const place = String(source);
  const onDisk = isOnDisk(place);
  // A URL's password or query may be a secret.
  const shown = onDisk ? place : place.replace(/(\/\/)[^/?#]*@|[?#].*|(^data:).*/gs, '$1$2');
  let bytes: FileSource;
  try {
    if (onDisk) {
      // Bundlers must not see an `import()`. Vite would add its client, which cannot start in an AudioWorklet.
      const { readFile } = globalThis.process.getBuiltinModule('node:fs/promises');
      bytes = await readFile(place.startsWith('file:') ? new URL(place) : place);
    } else {
      const response = await fetch(source);
      if (!response.ok) throw new Error(`status ${response.status}`);
      bytes = await response.arrayBuffer();
    }
  } catch (error) {
    return fail('io', `cannot load ${file[0]} from ${shown}: ${(error as Error).message.replaceAll(place, shown)}`);
  }
  return bytesIn(file, bytes, ` from ${shown}`);
}

/** Without `atob`, which an AudioWorklet lacks. */
export function fromBase64(text: string, size: number): Uint8Array {
  const alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
  const values = new Uint8Array(128);
  for (let i = 0; i < 64; i++) values[alphabet.charCodeAt(i)] = i;
  const bytes = new Uint8Array(size);
  for (let i = 0, at = 0; at < size; i += 4) {
    let word = 0;
    for (let j = 0; j < 4; j++) word = (word << 6) | values[text.charCodeAt(i + j)];
    for (let shift = 16; shift >= 0; shift -= 8) bytes[at++] = word >> shift;
  }
  return bytes;
}

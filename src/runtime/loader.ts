// How model.mjs gets its files. These functions are written into it as their own source text, so each must
// use nothing from outside itself.
import type { Raise } from './runner.ts';

export type FileSource = string | URL | ArrayBuffer | ArrayBufferView;

/** `stamp` is the file's last four bytes, joined by commas. */
export type OwnFile = readonly [name: string, size: number, stamp: string];

/** The bytes of a file, if they are the module's own. `place` says where they came from. */
export function bytesIn(
  [name, size, stamp]: OwnFile,
  source: FileSource | undefined,
  raise: Raise,
  place = '',
): Uint8Array {
  const view = Object.prototype.toString.call(source).endsWith('ArrayBuffer]')
    ? new Uint8Array(source as ArrayBuffer)
    : source;
  if (!ArrayBuffer.isView(view)) raise('usage', `the bytes of ${name} are missing from 'files'`);
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  if (bytes.length === size && bytes.subarray(-4).join() === stamp) return bytes;
  const isPage = /^(\xef\xbb\xbf)?\s*<(!|\w+[\s>])/.test(String.fromCharCode(...bytes.subarray(0, 99)));
  return raise('io', `${name}${place} is ${isPage ? 'an HTML page' : "another module's, or is cut off"}`);
}

export async function fetchFile(
  file: OwnFile,
  source: FileSource,
  check: typeof bytesIn,
  raise: Raise,
): Promise<Uint8Array> {
  if (typeof source !== 'string' && !(source instanceof URL)) return check(file, source, raise);
  const place = String(source);
  const isUrl = place.startsWith('file:');
  const onDisk =
    globalThis.process?.versions?.node && (isUrl || (!globalThis.location && !/^(https?|data|blob):/.test(place)));
  // A URL's password or query may be a secret.
  const shown = onDisk ? place : place.replace(/(\/\/)[^/?#]*@|[?#].*|(^data:).*/gs, '$1$2');
  let bytes: FileSource;
  try {
    if (onDisk) {
      // Bundlers must not see an `import()`. Vite would add its client, which cannot start in an AudioWorklet.
      bytes = await globalThis.process.getBuiltinModule('node:fs/promises').readFile(isUrl ? new URL(place) : place);
    } else {
      const response = await fetch(source);
      if (!response.ok) throw new Error(`status ${response.status}`);
      bytes = await response.arrayBuffer();
    }
  } catch (error) {
    return raise('io', `cannot load ${file[0]} from ${shown}: ${(error as Error).message.replaceAll(place, shown)}`);
  }
  return check(file, bytes, raise, ` from ${shown}`);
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

// How model.mjs gets its files. These functions are written into it as their own source text, so each must
// use nothing from outside itself.
import type { Raise } from './runtime.ts';

export type FileSource = string | URL | ArrayBuffer | ArrayBufferView;

export function bytesIn(name: string, source: FileSource | undefined, size: number, raise: Raise): Uint8Array {
  const isBuffer = Object.prototype.toString.call(source).endsWith('ArrayBuffer]');
  if (!isBuffer && !ArrayBuffer.isView(source)) raise('usage', `the bytes of ${name} are missing from 'files'`);
  const bytes = ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source as ArrayBuffer);
  return bytes.length === size ? bytes : raise('io', `${name} has ${bytes.length} bytes, and this model's has ${size}`);
}

interface Builtins {
  'node:fs/promises': typeof import('node:fs/promises');
  'node:worker_threads': typeof import('node:worker_threads');
}

export type ImportBuiltin = <Name extends keyof Builtins>(name: Name) => Promise<Builtins[Name]>;

/**
 * Bundlers must not see an `import()`. Vite's development server would add its own client to the module, and that
 * cannot start in an AudioWorklet. Only Node before 20.16 needs the second way.
 */
export const importBuiltin: ImportBuiltin = async (name) =>
  globalThis.process.getBuiltinModule?.(name) ?? Function('name', 'return import(name)')(name);

export async function fetchFile(source: FileSource, importBuiltin: ImportBuiltin, raise: Raise): Promise<FileSource> {
  if (typeof source !== 'string' && !(source instanceof URL)) return source;
  const place = String(source);
  try {
    const onDisk = place.startsWith('file:') || (!globalThis.location && !/^(https?|data|blob):/.test(place));
    if (onDisk && globalThis.process?.versions?.node) {
      const { readFile } = await importBuiltin('node:fs/promises');
      return await readFile(place.startsWith('file:') ? new URL(place) : place);
    }
    const response = await fetch(source);
    if (!response.ok) throw new Error(`status ${response.status}`);
    return await response.arrayBuffer();
  } catch (error) {
    return raise('io', `cannot load ${place}: ${(error as Error).message}`);
  }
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

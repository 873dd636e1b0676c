// How model.mjs gets its files.
import { fail } from '../../base/errors.ts';

export type FileSource = string | URL | ArrayBuffer | ArrayBufferView;

export const STAMP_BYTES = 4;

export const unstamped = (file: Uint8Array): Uint8Array => file.subarray(0, -STAMP_BYTES);

/** `stamp` is the file's last bytes, joined by commas. */
export type OwnFile = readonly [name: string, size: number, stamp: string];

/** Is told how many of the weights' bytes have arrived. */
export type OnProgress = (progress: { loaded: number; total: number }) => void;

/** `head` is how the file starts, and `place` says where it came from. */
function refuseFile([name]: OwnFile, head: Uint8Array, place: string): never {
  const isPage = /^(\xef\xbb\xbf)?\s*<(!|\w+[\s>])/.test(String.fromCharCode(...head.subarray(0, 99)));
  fail('io', `${name}${place} is ${isPage ? 'an HTML page' : "another module's, or is cut off"}`);
}

/** The bytes of a file, if they are the module's own. */
export function bytesIn(file: OwnFile, source: FileSource | undefined, place = ''): Uint8Array {
  const [name, size, stamp] = file;
  const view = Object.prototype.toString.call(source).endsWith('ArrayBuffer]')
    ? new Uint8Array(source as ArrayBuffer)
    : source;
  if (!ArrayBuffer.isView(view)) fail('usage', `the bytes of ${name} are missing from 'files'`);
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  return bytes.length === size && bytes.subarray(-STAMP_BYTES).join() === stamp
    ? bytes
    : refuseFile(file, bytes, place);
}

export const isPlace = (source: FileSource): source is string | URL =>
  typeof source === 'string' || source instanceof URL;

function isOnDisk(source: string | URL): boolean {
  const place = String(source);
  const isPath = !globalThis.location && !/^(https?|data|blob):/.test(place);
  return !!globalThis.process?.versions?.node && (isPath || place.startsWith('file:'));
}

/** A piece is good only until the next is asked for. */
async function* piecesOnDisk(place: string): AsyncGenerator<Uint8Array> {
  // Bundlers must not see an `import()`. Vite would add its client, which cannot start in an AudioWorklet.
  const { open } = globalThis.process.getBuiltinModule('node:fs/promises');
  const handle = await open(place.startsWith('file:') ? new URL(place) : place);
  const buffer = new Uint8Array(2 ** 20);
  try {
    for (;;) {
      const { bytesRead } = await handle.read(buffer, 0, buffer.length);
      if (bytesRead === 0) return;
      yield buffer.subarray(0, bytesRead);
    }
  } finally {
    await handle.close();
  }
}

async function* piecesFetched(place: string): AsyncGenerator<Uint8Array> {
  const { ok, status, body } = await fetch(place);
  if (!ok || !body) throw new Error(`status ${status}`);
  // Safari cannot iterate over a stream.
  const reader = body.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel();
  }
}

async function* piecesFrom(name: string, place: string, shown: string): AsyncGenerator<Uint8Array> {
  try {
    yield* (isOnDisk(place) ? piecesOnDisk : piecesFetched)(place);
  } catch (error) {
    fail('io', `cannot load ${name} from ${shown}: ${(error as Error).message.replaceAll(place, shown)}`);
  }
}

/** Writes a file, less its stamp, to the start of `target` as it arrives. So it is never held anywhere else. */
export async function streamInto(
  target: Uint8Array,
  file: OwnFile,
  source: FileSource,
  onProgress?: OnProgress,
): Promise<void> {
  const [name, total, stamp] = file;
  if (!isPlace(source)) {
    target.set(unstamped(bytesIn(file, source)));
    return onProgress?.({ loaded: total, total });
  }
  const place = String(source);
  // A URL's password or query may be a secret.
  const shown = isOnDisk(place) ? place : place.replace(/(\/\/)[^/?#]*@|[?#].*|(^data:).*/gs, '$1$2');
  const end: number[] = [];
  let head: Uint8Array | undefined;
  let loaded = 0;
  for await (const piece of piecesFrom(name, place, shown)) {
    const content = piece.subarray(0, Math.max(total - STAMP_BYTES - loaded, 0));
    head ??= piece.slice(0, 99);
    if (content.length > 0) target.set(content, loaded);
    loaded += piece.length;
    if (loaded > total) break;
    end.push(...piece.subarray(content.length));
    onProgress?.({ loaded, total });
  }
  if (loaded !== total || end.join() !== stamp) refuseFile(file, head ?? new Uint8Array(), ` from ${shown}`);
}

export async function fetchFile(file: OwnFile, source: FileSource): Promise<Uint8Array> {
  const [, size, stamp] = file;
  const bytes = new Uint8Array(size);
  await streamInto(bytes, file, source);
  bytes.set(stamp.split(',').map(Number), size - STAMP_BYTES);
  return bytes;
}

/** Writes to the start of `bytes`. It does without `atob`, which an AudioWorklet lacks. */
export function fromBase64(text: string, size: number, bytes: Uint8Array): Uint8Array {
  const alphabet = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
  const values = new Uint8Array(128);
  for (let i = 0; i < 64; i++) values[alphabet.charCodeAt(i)] = i;
  for (let i = 0, at = 0; at < size; i += 4) {
    let word = 0;
    for (let j = 0; j < 4; j++) word = (word << 6) | values[text.charCodeAt(i + j)];
    for (let shift = 16; shift >= 0 && at < size; shift -= 8) bytes[at++] = word >> shift;
  }
  return bytes;
}

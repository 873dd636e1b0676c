// Large files are hashed, read and written in pieces, so that no step holds the thread for long.
import { type ByteSource, encodeText } from '../../base/bytes.ts';

export const PIECE_BYTES = 2 ** 22;

/** Enough to keep a few cores busy, and few enough to take little memory. */
const AT_ONCE = 4;

/** Lets the page paint and answer. A timer would be slowed to one a second in a hidden tab. */
function nextTask(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(undefined);
  });
}

/** After a failure it starts no more, and it settles only when none is running. */
export async function mapPieces<T>(size: number, action: (start: number, end: number) => T | Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (let first = 0; first < size; first += AT_ONCE * PIECE_BYTES) {
    // Awaiting is not enough, since Chromium computes a digest in the thread that asks for it.
    if (first > 0) await nextTask();
    const length = Math.min(AT_ONCE, Math.ceil((size - first) / PIECE_BYTES));
    const starts = Array.from({ length }, (_, i) => first + i * PIECE_BYTES);
    const running = starts.map(async (start) => action(start, Math.min(start + PIECE_BYTES, size)));
    await Promise.allSettled(running);
    results.push(...(await Promise.all(running)));
  }
  return results;
}

/** A Blob would lie outside a page's memory, but browsers make one that cannot be read when they are short of room. */
export async function copyOfFile(file: ByteSource): Promise<Uint8Array<ArrayBuffer>> {
  const copy = new Uint8Array(file.size);
  await mapPieces(file.size, (start, end) => copy.set(file.read(start, end - start), start));
  return copy;
}

async function sha256(bytes: Uint8Array): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', bytes as Uint8Array<ArrayBuffer>));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

export const digestOfJson = (value: unknown): Promise<string> => sha256(encodeText(JSON.stringify(value)));

/** The digest of its pieces' digests, which Node computes side by side. */
export const digestOfFile = async (file: ByteSource): Promise<string> =>
  digestOfJson(await mapPieces(file.size, (start, end) => sha256(file.read(start, end - start))));

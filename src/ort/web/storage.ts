// The cache's files, in the browser's Cache Storage. A file is a mark, which has its size, and numbered chunks: one
// large response would take twice as long to store. Entries are listed in the order in which they were put, so each
// use of a file puts its mark again.
import { range } from '../../base/arrays.ts';
import { concatSources, sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { Storage } from '../cache/cache.ts';
import { checksumOf } from './checksum.ts';

/** Entries need URLs. Nothing is ever fetched from these. */
const ORIGIN = 'https://unspool.invalid';
const CHUNK_BYTES = 2 ** 22;

const markUrl = (name: string): string => `${ORIGIN}/${name}`;
const chunkUrl = (name: string, chunk: number): string => `${ORIGIN}/${name}/${chunk}`;
const sizeIn = (mark: Request): number => Number(mark.headers.get('x-size'));
const chunksOf = (size: number): number[] => range(Math.ceil(size / CHUNK_BYTES));
const endsEarly = (): never => fail('io', 'the file ends early');

/** A response takes no view of shared memory. */
const unshared = (bytes: Uint8Array): Uint8Array<ArrayBuffer> =>
  bytes.buffer instanceof ArrayBuffer ? (bytes as Uint8Array<ArrayBuffer>) : bytes.slice();

/** Gives how many bytes there were. A stream reuses its memory, and so is twice as fast as `arrayBuffer`. */
async function readBlob(blob: Blob, target: Uint8Array): Promise<number> {
  const reader = blob.stream().getReader();
  for (let at = 0; at < blob.size; ) {
    const { value = endsEarly() } = await reader.read();
    target.set(value, at);
    at += value.length;
  }
  return blob.size;
}

async function readAt(
  blobOf: (chunk: number) => Blob | Promise<Blob>,
  offset: number,
  target: Uint8Array,
): Promise<void> {
  for (let done = 0; done < target.length; ) {
    const chunk = await blobOf(Math.floor((offset + done) / CHUNK_BYTES));
    const start = (offset + done) % CHUNK_BYTES;
    done += (await readBlob(chunk.slice(start, start + target.length - done), target.subarray(done))) || endsEarly();
  }
}

export async function browserStorage(): Promise<Storage> {
  const storage = globalThis.caches ?? fail('io', 'a page that is not served securely has no storage');
  const cache = await storage.open('unspool');
  const findMark = async (name: string): Promise<Request | undefined> => (await cache.keys(markUrl(name)))[0];
  const putMark = (name: string, size: number) =>
    cache.put(new Request(markUrl(name), { headers: { 'x-size': `${size}` } }), new Response());

  const findChunk = async (name: string, chunk: number): Promise<Blob> =>
    ((await cache.match(chunkUrl(name, chunk))) ?? endsEarly()).blob();

  async function remove(name: string): Promise<void> {
    const mark = await findMark(name);
    for (const chunk of chunksOf(mark ? sizeIn(mark) : 0)) await cache.delete(chunkUrl(name, chunk));
    await cache.delete(markUrl(name));
  }

  return {
    async open(name, pins) {
      const mark = await findMark(name);
      if (!mark) return undefined;
      // A cache that cannot be written still serves.
      putMark(name, sizeIn(mark)).catch(() => {});
      // A response's blob lies on disk, and outlives its entry.
      const pinned: Blob[] = [];
      if (pins) for (const chunk of chunksOf(sizeIn(mark))) pinned.push(await findChunk(name, chunk));
      const blobOf = (chunk: number) => pinned[chunk] ?? findChunk(name, chunk);
      return { size: sizeIn(mark), read: (offset, target) => readAt(blobOf, offset, target) };
    },
    async write(name, parts) {
      const file = concatSources(parts.map(sourceOf));
      try {
        // The mark comes first, so that a page which is closed meanwhile leaves nothing unlisted.
        await putMark(name, file.size);
        for (const chunk of chunksOf(file.size)) {
          const start = chunk * CHUNK_BYTES;
          const bytes = file.read(start, Math.min(CHUNK_BYTES, file.size - start));
          await cache.put(chunkUrl(name, chunk), new Response(unshared(bytes)));
        }
      } catch (error) {
        await remove(name);
        throw error;
      }
    },
    async list() {
      const marks = (await cache.keys()).filter(sizeIn).reverse();
      return marks.map((mark) => ({ name: new URL(mark.url).pathname.slice(1), size: sizeIn(mark) }));
    },
    remove,
    checksum: checksumOf,
  };
}

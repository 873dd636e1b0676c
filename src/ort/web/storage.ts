// The cache's files, in the browser's Cache Storage. That lists its entries in the order in which they were put, and
// tells no more of them. So each use of a file puts an empty mark, whose URL has the file's name and size.
import { sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import type { Storage } from '../cache/cache.ts';
import { blobOf } from './blobs.ts';

/** Entries need URLs. Nothing is ever fetched from these. */
const ORIGIN = 'https://unspool.invalid';

/** A stream reuses its memory, and so is twice as fast as `arrayBuffer`. */
async function readInto(target: Uint8Array, blob: Blob): Promise<void> {
  const reader = blob.stream().getReader();
  for (let at = 0; at < target.length; ) {
    const { value = fail('io', 'the file ends early') } = await reader.read();
    target.set(value, at);
    at += value.length;
  }
}

export async function browserStorage(): Promise<Storage> {
  const storage = globalThis.caches ?? fail('io', 'a page that is not served securely has no storage');
  const cache = await storage.open('unspool');
  const urlOf = (name: string) => `${ORIGIN}/${name}`;
  const mark = (name: string, size: number) => cache.put(`${urlOf(name)}?${size}`, new Response());
  return {
    async open(name) {
      const blob = await (await cache.match(urlOf(name)))?.blob();
      if (!blob) return undefined;
      // A cache that cannot be written still serves.
      mark(name, blob.size).catch(() => {});
      return {
        size: blob.size,
        read: (offset, target) => readInto(target, blob.slice(offset, offset + target.length)),
      };
    },
    async write(name, parts) {
      const blobs: Blob[] = [];
      for (const part of parts) blobs.push(await blobOf(sourceOf(part)));
      const blob = new Blob(blobs);
      // The mark comes first, so that a page which is closed meanwhile leaves no file unlisted.
      await mark(name, blob.size);
      await cache.put(urlOf(name), new Response(blob));
    },
    async list() {
      const marks = (await cache.keys()).map(({ url }) => new URL(url)).filter(({ search }) => search);
      const files = marks.map(({ pathname, search }) => ({ name: pathname.slice(1), size: Number(search.slice(1)) }));
      return files.reverse();
    },
    async remove(name) {
      await cache.delete(urlOf(name), { ignoreSearch: true });
    },
  };
}

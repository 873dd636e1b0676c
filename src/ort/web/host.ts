import type { ByteSource } from '../../base/bytes.ts';
import { openSource } from '../../pipelines/read/sources.ts';
import type { Cache } from '../cache/cache.ts';
import { digestOfFile, unshared } from '../cache/pieces.ts';
import type { HeldFile, Host } from '../platform.ts';
import { blobOf } from './blobs.ts';
import { browserStorage } from './storage.ts';

/** Only a page that is cross-origin isolated has shared memory. */
const cores = (globalThis.crossOriginIsolated && navigator.hardwareConcurrency) || 1;

/** A Blob lies outside the page's memory, and goes to a worker uncopied. */
async function hold(file: ByteSource, cache: Cache | undefined): Promise<HeldFile> {
  if (!cache) return { content: await blobOf(file) };
  // Each piece is copied as it is hashed, so that the two agree whatever the caller does to its bytes meanwhile.
  const blobs: Blob[] = [];
  const digest = await digestOfFile(file, (piece) => blobs.push(new Blob([unshared(piece)])));
  return { content: new Blob(blobs), digest };
}

export const webHost: Host = {
  open: openSource,
  hold,
  openStorage: browserStorage,
  // As onnxruntime-web chooses.
  threads: { most: cores, usual: Math.min(Math.ceil(cores / 2), 4) },
};

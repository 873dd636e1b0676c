import type { ByteSource } from '../../base/bytes.ts';
import { openSource } from '../../pipelines/read/sources.ts';
import { hostCores } from '../../runtime/load/cores.ts';
import type { Cache } from '../cache/cache.ts';
import { digestOfFile, unshared } from '../cache/pieces.ts';
import type { HeldFile, Host } from '../platform.ts';
import { blobOf } from './blobs.ts';
import { browserStorage } from './storage.ts';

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
  cores: globalThis.crossOriginIsolated ? hostCores() : 1,
};

// A large file stays on disk, and is hashed only when it has changed.
import { type BigIntStats, closeSync, fstatSync, openSync } from 'node:fs';
import type { ByteSource } from '../../base/bytes.ts';
import { onFile } from '../../node/io-error.ts';
import { descriptorSource, isOnDisk } from '../../node/read.ts';
import type { Cache } from '../cache/cache.ts';
import { digestOfFile, PIECE_BYTES } from '../cache/pieces.ts';
import { holdBytes } from '../files.ts';
import type { HeldFile } from '../platform.ts';

const SECOND_NS = 1_000_000_000n;

const closer = new FinalizationRegistry<number>(closeSync);

/** Whether another change would get another time. Some file systems count in steps of two seconds. */
function hasSettled({ ctimeNs, ctimeMs }: BigIntStats): boolean {
  const stepMs = ctimeNs % SECOND_NS === 0n ? 2000 : 50;
  return Date.now() > Number(ctimeMs) + stepMs;
}

/** It stays open, so that it may be removed or replaced. */
async function holdOpen(path: string, cache: Cache | undefined): Promise<HeldFile> {
  const descriptor = onFile(path, 'read', () => openSync(path, 'r'));
  const content = descriptorSource(path, descriptor);
  closer.register(content, descriptor, content);
  function close(): void {
    if (closer.unregister(content)) closeSync(descriptor);
  }
  const stats = fstatSync(descriptor, { bigint: true });
  const version = ['digest', path, `${[stats.dev, stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs]}`];
  const hash = () => digestOfFile(content);
  return { content, close, digest: cache && (await (hasSettled(stats) ? cache.remember(version, hash) : hash())) };
}

export const holdFile = (file: ByteSource, cache: Cache | undefined): Promise<HeldFile> =>
  isOnDisk(file) && file.size > PIECE_BYTES ? holdOpen(file.path, cache) : holdBytes(file, cache);

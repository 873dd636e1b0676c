// A large file stays on disk, and is hashed only when it has changed.
import { type BigIntStats, fstatSync } from 'node:fs';
import type { ByteSource } from '../../base/bytes.ts';
import { descriptorSource, isOnDisk } from '../../node/read.ts';
import type { Cache } from '../cache/cache.ts';
import { digestOfFile, PIECE_BYTES } from '../cache/pieces.ts';
import { heldAsItIs, holdBytes } from '../in-memory.ts';
import type { HeldFile } from '../platform.ts';
import { OpenFile } from './open-file.ts';

const SECOND_NS = 1_000_000_000n;

/** Whether another change would get another time. Some file systems count in steps of two seconds. */
function hasSettled({ ctimeNs, ctimeMs }: BigIntStats): boolean {
  const stepMs = ctimeNs % SECOND_NS === 0n ? 2000 : 50;
  return Date.now() > Number(ctimeMs) + stepMs;
}

async function holdOpen(path: string, cache: Cache | undefined): Promise<HeldFile> {
  const file = new OpenFile(path);
  const content = descriptorSource(path, file.descriptor);
  const stats = fstatSync(file.descriptor, { bigint: true });
  const version = ['digest', path, `${[stats.dev, stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs]}`];
  const hash = () => digestOfFile(content);
  const digest = cache && (await (hasSettled(stats) ? cache.remember(version, hash) : hash()));
  return { ...heldAsItIs(content, digest), close: () => file.close() };
}

export const holdFile = (file: ByteSource, cache: Cache | undefined): Promise<HeldFile> =>
  isOnDisk(file) && file.size > PIECE_BYTES ? holdOpen(file.path, cache) : holdBytes(file, cache);

// The cache's files, in the user's cache folder.
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  openSync,
  read,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { piecesOf, sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { crc32 } from '../../codec/checksums.ts';
import { cacheFolder } from '../../node/cache-folder.ts';
import type { Storage } from '../cache/cache.ts';
import { PIECE_BYTES } from '../cache/pieces.ts';
import { OpenFile } from './open-file.ts';

/** The folder may hold the user's files too. What a killed process left half written ages like any entry. */
const OUR_NAME = /^[\da-f]{64}(\.[\da-f-]{36})?$/;

async function readAt(file: OpenFile, offset: number, target: Uint8Array): Promise<void> {
  const { bytesRead } = await promisify(read)(file.descriptor, target, 0, target.length, offset);
  if (bytesRead < target.length) fail('io', 'the file ends early');
}

async function readOnce(path: string, offset: number, target: Uint8Array): Promise<void> {
  const file = new OpenFile(path);
  await readAt(file, offset, target).finally(() => file.close());
}

function writeParts(path: string, parts: readonly Uint8Array[]): void {
  const descriptor = openSync(path, 'wx', 0o600);
  try {
    for (const part of parts)
      for (const piece of piecesOf(sourceOf(part), PIECE_BYTES)) writeFileSync(descriptor, piece);
  } finally {
    closeSync(descriptor);
  }
}

function markUsed(path: string): void {
  try {
    utimesSync(path, new Date(), new Date());
  } catch {
    // A cache that cannot be written still serves.
  }
}

export function folderStorage(): Storage {
  const folder = cacheFolder('ort');
  return {
    async open(name, pins) {
      const path = join(folder, name);
      const stats = statSync(path, { throwIfNoEntry: false });
      if (!stats?.isFile()) return undefined;
      markUsed(path);
      if (!pins) return { size: stats.size, read: (offset, target) => readOnce(path, offset, target) };
      const file = new OpenFile(path);
      return { size: stats.size, read: (offset, target) => readAt(file, offset, target), close: () => file.close() };
    },
    async write(name, parts) {
      const unfinished = join(folder, `${name}.${randomUUID()}`);
      try {
        writeParts(unfinished, parts);
        renameSync(unfinished, join(folder, name));
      } finally {
        rmSync(unfinished, { force: true });
      }
    },
    list: async () =>
      readdirSync(folder)
        .filter((name) => OUR_NAME.test(name))
        .flatMap((name) => {
          const stats = statSync(join(folder, name), { throwIfNoEntry: false });
          return stats?.isFile() ? { name, size: stats.size, usedAt: stats.mtimeMs } : [];
        })
        .sort((a, b) => b.usedAt - a.usedAt),
    remove: async (name) => rmSync(join(folder, name), { force: true }),
    checksum: (bytes) => `${crc32(bytes)}`,
  };
}

// Downloaded files in the user's cache folder: a folder for each address, which holds one file, named for its version.
import { createHash, randomUUID } from 'node:crypto';
import {
  createWriteStream,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { DownloadCache } from '../pipelines/read/downloads.ts';
import { writableCacheFolder } from './cache-folder.ts';
import { ioError, onFile } from './io-error.ts';
import { openFile } from './read.ts';

const KEPT_DAYS = 30;
/** An address's folder, or a draft. */
const OUR_NAME = /^[\da-f]{64}(\.[\da-f-]{36})?$/;

const remove = (path: string): void => rmSync(path, { recursive: true, force: true });

/** That includes what a download that was killed has left. The folder may hold the user's files too. */
function removeUnused(root: string): void {
  const limit = Date.now() - KEPT_DAYS * 24 * 3600e3;
  for (const name of readdirSync(root).filter((each) => OUR_NAME.test(each))) {
    const path = join(root, name);
    if ((statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < limit) remove(path);
  }
}

export function downloadCache(): DownloadCache {
  const root = writableCacheFolder('downloads');
  const folderOf = (address: string) => join(root, createHash('sha256').update(address).digest('hex'));
  return {
    find(address) {
      const folder = folderOf(address);
      const [name] = existsSync(folder) ? onFile(folder, 'read', () => readdirSync(folder)) : [];
      if (name === undefined) return undefined;
      return {
        version: Buffer.from(name, 'base64url').toString(),
        open() {
          onFile(folder, 'write', () => utimesSync(folder, new Date(), new Date()));
          return openFile(join(folder, name));
        },
      };
    },
    async store(address, version, pieces) {
      const folder = folderOf(address);
      const name = Buffer.from(version).toString('base64url');
      const path = join(folder, name);
      const draft = `${folder}.${randomUUID()}`;
      try {
        removeUnused(root);
        await pipeline(pieces, createWriteStream(draft, { flags: 'wx', mode: 0o600 }));
        mkdirSync(folder, { recursive: true });
        // Another process may have got there first, and be reading its copy.
        if (!existsSync(path)) renameSync(draft, path);
        for (const other of readdirSync(folder)) if (other !== name) remove(join(folder, other));
      } catch (error) {
        throw ioError(root, 'write', error);
      } finally {
        remove(draft);
      }
      return openFile(path);
    },
  };
}

import { closeSync, openSync, readdirSync, readSync, realpathSync, type Stats, statSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { type ByteSource, checkRange, readAll } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { containedPath, type Folder, type ModelFiles } from '../base/files.ts';
import { onFile } from './io-error.ts';

const MAX_READ = 2 ** 30;

const statOf = (path: string): Stats | undefined =>
  onFile(path, 'read', () => statSync(path, { throwIfNoEntry: false }));

/** Opens the file for each read, so that a model holds no descriptor and needs no closing. */
function fileSource(path: string, { size, mtimeMs }: Stats): ByteSource {
  const read = (offset: number, length: number) => {
    checkRange(size, offset, length);
    const now = statSync(path);
    if (now.size !== size || now.mtimeMs !== mtimeMs)
      fail('io', 'the file has changed since the model was loaded', { file: path });
    const bytes = new Uint8Array(length);
    const descriptor = openSync(path, 'r');
    try {
      for (let done = 0; done < length; ) {
        done +=
          readSync(descriptor, bytes.subarray(done, done + MAX_READ), { position: offset + done }) ||
          fail('io', 'the file ends early', { file: path });
      }
    } finally {
      closeSync(descriptor);
    }
    return bytes;
  };
  return { size, read: (offset, length) => onFile(path, 'read', () => read(offset, length)) };
}

/** Is told of each file that is opened. */
export type Witness = (path: string) => void;

function diskFolder(root: string, witness?: Witness): Folder {
  return {
    async open(name) {
      const path = join(root, containedPath(name));
      const stats = statOf(path);
      if (!stats?.isFile()) return undefined;
      witness?.(path);
      return fileSource(path, stats);
    },
    async list(name) {
      const path = join(root, containedPath(name));
      return statOf(path)?.isDirectory() ? onFile(path, 'read', () => readdirSync(path).sort()) : [];
    },
    linksAway(name, anchor) {
      const real = (path: string) => onFile(path, 'read', () => realpathSync(path));
      const homes = [real(root), dirname(real(join(root, anchor)))];
      return !homes.some((home) => real(join(root, containedPath(name))).startsWith(join(home, sep)));
    },
  };
}

/** A path that names nothing is not yet an error: it may be the prefix of a checkpoint's files. */
export function openPath(path: string, witness?: Witness): ModelFiles {
  const stats = statOf(path);
  if (stats?.isDirectory()) return { label: path, folder: diskFolder(path, witness) };
  witness?.(path);
  return {
    label: path,
    folder: diskFolder(dirname(path), witness),
    name: basename(path),
    file: stats && fileSource(path, stats),
  };
}

export const readFile = (path: string): Uint8Array =>
  readAll(
    fileSource(
      path,
      onFile(path, 'read', () => statSync(path)),
    ),
  );

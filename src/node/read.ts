import { closeSync, fstatSync, openSync, readdirSync, readSync, realpathSync, type Stats, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, sep } from 'node:path';
import { type ByteSource, checkRange, readAll } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { containedPath, type Folder, type ModelFiles } from '../base/files.ts';
import { onFile } from './io-error.ts';
import { followingWithin } from './links.ts';

const MAX_READ = 2 ** 30;

const statOf = (path: string): Stats | undefined =>
  onFile(path, 'read', () => statSync(path, { throwIfNoEntry: false }));

export const isFolder = (path: string): boolean => statOf(path)?.isDirectory() ?? false;

export const namesIn = (folder: string): string[] => onFile(folder, 'read', () => readdirSync(folder).sort());

/** A file that stays where it is. */
interface DiskFile extends ByteSource {
  readonly path: string;
}

export const isOnDisk = (file: ByteSource): file is DiskFile => 'path' in file;

/** `loaded` is how the file was when the model was loaded. */
function readRange(
  path: string,
  descriptor: number,
  loaded: Stats,
  offset: number,
  length: number,
  room?: Uint8Array,
): Uint8Array {
  checkRange(loaded.size, offset, length);
  const now = fstatSync(descriptor);
  // Archives and images give all their files one time, so that alone does not tell two versions apart.
  if (now.size !== loaded.size || now.mtimeMs !== loaded.mtimeMs || now.ino !== loaded.ino)
    fail('io', 'the file has changed since the model was loaded', { file: path });
  const bytes = room?.subarray(0, length) ?? new Uint8Array(length);
  for (let done = 0; done < length; ) {
    done +=
      readSync(descriptor, bytes.subarray(done, done + MAX_READ), { position: offset + done }) ||
      fail('io', 'the file ends early', { file: path });
  }
  return bytes;
}

/** Opens the file for each read, so that a model holds no descriptor and needs no closing. */
function fileSource(path: string, stats: Stats): DiskFile {
  // The working directory may change before it is read.
  const absolute = isAbsolute(path) ? path : onFile(path, 'read', () => realpathSync.native(path));
  const read: ByteSource['read'] = (...range) => {
    const descriptor = openSync(absolute, 'r');
    try {
      return readRange(path, descriptor, stats, ...range);
    } finally {
      closeSync(descriptor);
    }
  };
  return { path, size: stats.size, read: (...range) => onFile(path, 'read', () => read(...range)) };
}

/** Reads a file that the caller keeps open. */
export function descriptorSource(path: string, descriptor: number): ByteSource {
  const stats = fstatSync(descriptor);
  return {
    size: stats.size,
    read: (...range) => onFile(path, 'read', () => readRange(path, descriptor, stats, ...range)),
  };
}

/** Is told of each file that is opened. */
export type Witness = (path: string) => void;

/** `given` is the file in it that the user named. */
function diskFolder(root: string, witness?: Witness, given?: string): Folder {
  const follow = followingWithin(root, given);
  /** The path with no links in it, so that a lazy read cannot be led elsewhere by one that changes. */
  const find = (name: string, isWanted: (stats: Stats) => boolean) => {
    const inside = containedPath(name);
    // Not `join`, which would cancel a link in the root against a `..` after it.
    const path = `${root}${sep}${inside}`;
    const stats = statOf(path);
    return stats && isWanted(stats) ? { stats, path: onFile(path, 'read', () => follow(inside)) } : undefined;
  };
  return {
    async open(name) {
      const found = find(name, (stats) => stats.isFile());
      if (found) witness?.(found.path);
      return found && fileSource(found.path, found.stats);
    },
    async list(name) {
      const found = find(name, (stats) => stats.isDirectory());
      return found ? namesIn(found.path) : [];
    },
  };
}

/** A path that names nothing is not yet an error: it may be the prefix of a checkpoint's files. */
export function openPath(path: string, witness?: Witness): ModelFiles {
  const stats = statOf(path);
  if (stats?.isDirectory()) return { label: path, folder: diskFolder(path, witness) };
  witness?.(path);
  const name = basename(path);
  const folder = diskFolder(dirname(path), witness, stats && name);
  return { label: path, folder, name, file: stats && fileSource(path, stats) };
}

/** A file that the user names, or one of unspool's own. */
export function openFile(path: string): ByteSource {
  const stats = onFile(path, 'read', () => statSync(path));
  return fileSource(path, stats);
}

export const readFile = (path: string): Uint8Array => readAll(openFile(path));

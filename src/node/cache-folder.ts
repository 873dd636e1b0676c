// Where unspool keeps what it has compiled. That is run, so the folder must be the user's own.
import { accessSync, constants, mkdirSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { fail, isError, locate } from '../base/errors.ts';
import { onFile } from './io-error.ts';

const CACHE_HINT = 'Compiled code is kept there. Set XDG_CACHE_HOME to a folder of your own.';
const WRITABLE_BY_OTHERS = 0o022;
/** In such a folder, only its owner can rename a file. */
const STICKY = 0o1000;
/** Under the user's home folder. */
const USUAL: Partial<Record<NodeJS.Platform, string>> = { darwin: 'Library/Caches', win32: 'AppData/Local' };

/** Windows has neither these owners nor these modes. */
const HAS_MODES = process.platform !== 'win32';

export const isPrivate = ({ uid, mode }: Stats): boolean =>
  !HAS_MODES || (uid === process.geteuid?.() && !(mode & WRITABLE_BY_OTHERS));

/** Whether someone else could put another folder in its place. */
function canBeReplaced(folder: string): boolean {
  const parent = dirname(folder);
  if (!HAS_MODES || parent === folder) return false;
  const { uid, mode } = statSync(parent);
  const isOthers = uid !== 0 && uid !== process.geteuid?.();
  return isOthers || (!!(mode & WRITABLE_BY_OTHERS) && !(mode & STICKY)) || canBeReplaced(parent);
}

/** Gives its path without links, which might lead elsewhere later. */
function privateFolder(path: string, access: number): string {
  try {
    return onFile(path, 'write', () => {
      mkdirSync(path, { recursive: true, mode: 0o700 });
      const folder = realpathSync(path);
      accessSync(folder, access);
      return isPrivate(statSync(folder)) ? folder : fail('io', 'others can write to it');
    });
  } catch (error) {
    throw locate(error, { file: path, hint: CACHE_HINT });
  }
}

function folderFor(kind: string, access: number): string {
  const given = process.env.XDG_CACHE_HOME ?? '';
  const root = isAbsolute(given) ? given : join(homedir(), USUAL[process.platform] ?? '.cache');
  const path = join(root, 'unspool', kind);
  try {
    const preferred = privateFolder(path, access);
    if (!canBeReplaced(preferred)) return preferred;
  } catch (error) {
    const isSystems = isError(error, 'io') && error.cause;
    if (!isSystems) throw error;
  }
  // In a container, the home folder is often another user's, or cannot be written.
  const spare = privateFolder(join(tmpdir(), `unspool-${kind}-${process.geteuid?.()}`), access);
  if (!canBeReplaced(spare)) return spare;
  return fail('io', 'others can write to a folder above it', { file: path, hint: CACHE_HINT });
}

/** It may be one that was filled earlier and can now only be read. */
export const cacheFolder = (kind: string): string => folderFor(kind, constants.R_OK);

export const writableCacheFolder = (kind: string): string => folderFor(kind, constants.W_OK);

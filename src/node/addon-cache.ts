// The cache of built addons. What lies in it is run, so it must be the user's own, and whole.
import { createHash } from 'node:crypto';
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  utimesSync,
} from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import { fail, locate } from '../base/errors.ts';
import type { Addon } from '../runtime/load/addon.ts';
import { tidyOnInterrupt } from './interrupts.ts';
import { onFile } from './io-error.ts';
import { compileAddon, type Toolchain } from './toolchain.ts';

const CACHE_HINT = 'Addons are built there. Set XDG_CACHE_HOME to a folder of your own.';
const UNUSED_DAYS = 30;
const WRITABLE_BY_OTHERS = 0o022;
/** In such a folder, only its owner can rename a file. */
const STICKY = 0o1000;

/** An entry is named for what it was built from, and then for its own bytes. */
const ENTRY_NAME = /^[\da-f]{32}(-[\da-f]{32})?\.node$/;
const SCRATCH_NAME = /^build-[\da-f]{32}-\w{6}$/;

const digestOf = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex').slice(0, 32);
const entryName = (key: string, path: string): string => `${key}-${digestOf(readFileSync(path))}.node`;

const isPrivate = ({ uid, mode }: Stats): boolean => uid === process.geteuid?.() && !(mode & WRITABLE_BY_OTHERS);

/** Whether someone else could put another folder in its place. */
function canBeReplaced(folder: string): boolean {
  const parent = dirname(folder);
  if (parent === folder) return false;
  const { uid, mode } = statSync(parent);
  const isOthers = uid !== 0 && uid !== process.geteuid?.();
  return isOthers || (!!(mode & WRITABLE_BY_OTHERS) && !(mode & STICKY)) || canBeReplaced(parent);
}

/** Gives its path without links, which might lead elsewhere later. */
function privateFolder(path: string): string {
  try {
    return onFile(path, 'write', () => {
      mkdirSync(path, { recursive: true, mode: 0o700 });
      const folder = realpathSync(path);
      return isPrivate(statSync(folder)) ? folder : fail('io', 'others can write to it');
    });
  } catch (error) {
    throw locate(error, { file: path, hint: CACHE_HINT });
  }
}

function cacheFolder(): string {
  const given = process.env.XDG_CACHE_HOME ?? '';
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  const preferred = privateFolder(join(isAbsolute(given) ? given : usual, 'unspool', 'addons'));
  if (!canBeReplaced(preferred)) return preferred;
  // In a container, the home folder is often another user's.
  const spare = privateFolder(join(tmpdir(), `unspool-addons-${process.geteuid?.()}`));
  if (!canBeReplaced(spare)) return spare;
  return fail('io', 'others can write to a folder above it', { file: preferred, hint: CACHE_HINT });
}

function findEntry(folder: string, key: string): string | undefined {
  return readdirSync(folder).find((name) => {
    const path = join(folder, name);
    const stats = name.startsWith(key) ? lstatSync(path, { throwIfNoEntry: false }) : undefined;
    return stats?.isFile() && isPrivate(stats) && name === entryName(key, path);
  });
}

/** The folder may hold the user's files too, so only what has one of our names goes. */
function removeUnused(folder: string): void {
  const limit = Date.now() - UNUSED_DAYS * 24 * 3600 * 1000;
  for (const item of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, item.name);
    const isOurs = item.isFile() ? ENTRY_NAME.test(item.name) : item.isDirectory() && SCRATCH_NAME.test(item.name);
    if (isOurs && (lstatSync(path, { throwIfNoEntry: false })?.mtimeMs ?? limit) < limit)
      rmSync(path, { recursive: true, force: true });
  }
}

/** Builds it in the cache, unless it is there. It arrives by a rename, so processes may race. */
export async function buildAddon(source: string, toolchain: Toolchain, signal?: AbortSignal): Promise<Addon> {
  const folder = cacheFolder();
  const entry = digestOf(source);
  const key = digestOf([...toolchain.command, toolchain.macros, entry].join('\0'));
  const cached = onFile(folder, 'read', () => findEntry(folder, key));
  if (cached) {
    const path = join(folder, cached);
    onFile(path, 'write', () => utimesSync(path, new Date(), new Date()));
    return { path, entry };
  }
  onFile(folder, 'write', () => removeUnused(folder));
  return tidyOnInterrupt(async (interrupt) => {
    const scratch = onFile(folder, 'write', () => mkdtempSync(join(folder, `build-${key}-`)));
    try {
      const either = signal ? AbortSignal.any([signal, interrupt]) : interrupt;
      const built = await compileAddon(toolchain, { source, entry }, scratch, either);
      return onFile(built, 'write', () => {
        const path = join(folder, entryName(key, built));
        chmodSync(built, 0o700);
        renameSync(built, path);
        return { path, entry };
      });
    } finally {
      rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
    }
  });
}

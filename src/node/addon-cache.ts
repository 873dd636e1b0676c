// The cache of built addons. What lies in it is run, so it must be the user's own, and whole.
import { createHash } from 'node:crypto';
import {
  chmodSync,
  lstatSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Addon } from '../runtime/load/addon.ts';
import { isPrivate, writableCacheFolder } from './cache-folder.ts';
import { tidyOnInterrupt } from './interrupts.ts';
import { onFile } from './io-error.ts';
import { compileAddon, type Toolchain } from './toolchain.ts';

const UNUSED_DAYS = 30;

/** An entry is named for what it was built from, and then for its own bytes. */
const ENTRY_NAME = /^[\da-f]{32}(-[\da-f]{32})?\.node$/;
const SCRATCH_NAME = /^build-[\da-f]{32}-\w{6}$/;

const digestOf = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex').slice(0, 32);
const entryName = (key: string, path: string): string => `${key}-${digestOf(readFileSync(path))}.node`;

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

/** The path of an entry, which then counts as used. Where there is none, room is made for one. */
function lookUp(folder: string, key: string): string | undefined {
  const cached = onFile(folder, 'read', () => findEntry(folder, key));
  const path = cached && join(folder, cached);
  if (path) onFile(path, 'write', () => utimesSync(path, new Date(), new Date()));
  else onFile(folder, 'write', () => removeUnused(folder));
  return path;
}

/** `make` gives the path of an addon in an empty folder. That arrives by a rename, so processes may race. */
async function addEntry(folder: string, key: string, make: (scratch: string) => Promise<string>): Promise<string> {
  const scratch = onFile(folder, 'write', () => mkdtempSync(join(folder, `build-${key}-`)));
  try {
    const made = await make(scratch);
    return onFile(made, 'write', () => {
      const path = join(folder, entryName(key, made));
      chmodSync(made, 0o700);
      renameSync(made, path);
      return path;
    });
  } finally {
    rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Builds it in the cache, unless it is there. */
export async function buildAddon(source: string, toolchain: Toolchain, signal?: AbortSignal): Promise<Addon> {
  const folder = writableCacheFolder('addons');
  const entry = digestOf(source);
  const key = digestOf([...toolchain.command, toolchain.macros, entry].join('\0'));
  const build = (interrupt: AbortSignal) => {
    const either = signal ? AbortSignal.any([signal, interrupt]) : interrupt;
    return addEntry(folder, key, (scratch) => compileAddon(toolchain, { source, entry }, scratch, either));
  };
  return { path: lookUp(folder, key) ?? (await tidyOnInterrupt(build)), entry };
}

/** Gives a path for an addon that has been built, since the system loads only files. */
export async function pathForAddon(bytes: Uint8Array): Promise<string> {
  const folder = writableCacheFolder('addons');
  const key = digestOf(bytes);
  async function write(scratch: string): Promise<string> {
    const path = join(scratch, 'model.node');
    onFile(path, 'write', () => writeFileSync(path, bytes));
    return path;
  }
  return lookUp(folder, key) ?? addEntry(folder, key, write);
}

// Every file is written beside its path first, so that a failure leaves the earlier files whole and adds none.
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  realpathSync,
  renameSync,
  rmdirSync,
  statSync,
  unlinkSync,
  writeSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type ByteSource, encodeText, sourceOf } from '../base/bytes.ts';
import { checkAborted, fail } from '../base/errors.ts';
import { onFile } from './io-error.ts';

type FileContent = string | Uint8Array | ByteSource;
export type Files = ReadonlyMap<string, FileContent>;

const CHUNK_BYTES = 16 * 2 ** 20;

const spareNameBeside = (path: string): string =>
  join(dirname(path), `.unspool-${process.pid}-${Math.random().toString(36).slice(2)}.part`);

/** Tidying up must not hide the error that led to it, nor stop at a folder that someone else has put a file in. */
function attemptAll(steps: readonly (() => void)[]): void {
  for (const step of steps) {
    try {
      step();
    } catch {}
  }
}

/** Changes to files that take effect together or not at all. Each step leaves the one that undoes it, and no more. */
class Transaction {
  readonly #drafts: { path: string; draft: string; target: string }[] = [];
  #undo: (() => void)[] = [];

  /** The descriptor to write the new content of `path` to. */
  open(path: string): number {
    const earlier = statSync(path, { throwIfNoEntry: false });
    if (earlier?.isDirectory()) fail('io', 'cannot write it: it is a folder', { file: path });
    // A device or a pipe is written to, and never replaced.
    if (earlier && !earlier.isFile()) return openSync(path, 'w');
    const target = earlier ? realpathSync.native(path) : path;
    this.#makeFolder(dirname(target));
    const draft = spareNameBeside(target);
    const descriptor = openSync(draft, 'wx', earlier?.mode);
    this.#undo.push(() => unlinkSync(draft));
    this.#drafts.push({ path, draft, target });
    return descriptor;
  }

  /** Earlier files are moved aside until the last rename, since any rename may fail. */
  commit(obsolete: readonly string[]): void {
    const spares: string[] = [];
    const moveAside = (path: string) => {
      if (!existsSync(path)) return;
      const spare = spareNameBeside(path);
      this.#rename(path, spare);
      spares.push(spare);
    };
    for (const path of obsolete) onFile(path, 'write', () => moveAside(path));
    for (const [i, { path, draft, target }] of this.#drafts.entries()) {
      if (i < this.#drafts.length - 1) onFile(path, 'write', () => moveAside(target));
      onFile(path, 'write', () => this.#rename(draft, target));
    }
    this.#undo = [];
    attemptAll(spares.map((spare) => () => unlinkSync(spare)));
  }

  rollBack(): void {
    attemptAll(this.#undo.toReversed());
  }

  #rename(from: string, to: string): void {
    renameSync(from, to);
    this.#undo.push(() => renameSync(to, from));
  }

  #makeFolder(path: string): void {
    if (existsSync(path) || dirname(path) === path) return;
    this.#makeFolder(dirname(path));
    // It gives nothing where another command has just made the folder.
    if (mkdirSync(path, { recursive: true }) !== undefined) this.#undo.push(() => rmdirSync(path));
  }
}

function* fill(path: string, descriptor: number, content: FileContent): Generator<void> {
  try {
    const bytes = typeof content === 'string' ? encodeText(content) : content;
    const source = bytes instanceof Uint8Array ? sourceOf(bytes) : bytes;
    for (let done = 0; done < source.size; yield) {
      const chunk = source.read(done, Math.min(CHUNK_BYTES, source.size - done));
      done += onFile(path, 'write', () => writeSync(descriptor, chunk));
    }
  } finally {
    onFile(path, 'write', () => closeSync(descriptor));
  }
}

/** Pauses after each chunk, where it may be abandoned. */
function* writing(files: Files, obsolete: readonly string[]): Generator<void> {
  const transaction = new Transaction();
  try {
    for (const [path, content] of files) {
      const descriptor = onFile(path, 'write', () => transaction.open(path));
      yield* fill(path, descriptor, content);
    }
    transaction.commit(obsolete);
  } finally {
    transaction.rollBack();
  }
}

export function writeFiles(files: Files): void {
  for (const _ of writing(files, []));
}

/** The `obsolete` files go as the new ones come. */
export async function writeFilesUnless(signal: AbortSignal, files: Files, obsolete: readonly string[]): Promise<void> {
  for (const _ of writing(files, obsolete)) {
    await setImmediate();
    checkAborted(signal);
  }
}

// Every file is written beside its path first, so that a failure leaves the earlier files whole and adds none.
import { closeSync, mkdirSync, openSync, realpathSync, renameSync, rmSync, statSync, writeSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { type ByteSource, encodeText, sourceOf } from '../base/bytes.ts';
import { checkAborted, fail } from '../base/errors.ts';
import { onFile } from './io-error.ts';

export type FileContent = string | Uint8Array | ByteSource;
export type Files = ReadonlyMap<string, FileContent>;

const CHUNK_BYTES = 16 * 2 ** 20;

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

let drafts = 0;

/** Pauses after each chunk, where it may be abandoned. */
function* writing(files: Files): Generator<void> {
  const litter: string[] = [];
  const renames: [path: string, draft: string, target: string][] = [];
  const open = (path: string): number => {
    const earlier = statSync(path, { throwIfNoEntry: false });
    if (earlier?.isDirectory()) fail('io', 'cannot write it: it is a folder', { file: path });
    // A device or a pipe is written to, and never replaced.
    if (earlier && !earlier.isFile()) return openSync(path, 'w');
    const target = earlier ? realpathSync(path) : path;
    const created = mkdirSync(dirname(target), { recursive: true });
    if (created) litter.push(created);
    const draft = join(dirname(target), `.unspool-${process.pid}-${drafts++}.part`);
    const descriptor = openSync(draft, 'wx', earlier?.mode);
    litter.push(draft);
    renames.push([path, draft, target]);
    return descriptor;
  };
  try {
    for (const [path, content] of files)
      yield* fill(
        path,
        onFile(path, 'write', () => open(path)),
        content,
      );
    for (const [path, draft, target] of renames) onFile(path, 'write', () => renameSync(draft, target));
    litter.length = 0;
  } finally {
    for (const path of litter) rmSync(path, { recursive: true, force: true });
  }
}

export function writeFiles(files: Files): void {
  for (const _ of writing(files));
}

export async function writeFilesUnless(signal: AbortSignal, files: Files): Promise<void> {
  for (const _ of writing(files)) {
    await setImmediate();
    checkAborted(signal);
  }
}

import { closeSync, mkdirSync, openSync, renameSync, rmSync, statSync, writeSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { type ByteSource, encodeText, sourceOf } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';
import { onFile } from './io-error.ts';

export type FileContent = string | Uint8Array | ByteSource;

const CHUNK_BYTES = 16 * 2 ** 20;

function writeWhole(path: string, content: FileContent): void {
  const bytes = typeof content === 'string' ? encodeText(content) : content;
  const source = bytes instanceof Uint8Array ? sourceOf(bytes) : bytes;
  const descriptor = openSync(path, 'wx');
  try {
    for (let done = 0; done < source.size; ) {
      done += writeSync(descriptor, source.read(done, Math.min(CHUNK_BYTES, source.size - done)));
    }
  } finally {
    closeSync(descriptor);
  }
}

/** Writes every file beside its path first, so that a failure leaves the earlier files whole and adds none. */
export function writeFiles(files: ReadonlyMap<string, FileContent>): void {
  const draftOf = (path: string) => join(dirname(path), `.${basename(path)}.${process.pid}.part`);
  const litter: string[] = [];
  try {
    for (const [path, content] of files) {
      onFile(path, 'write', () => {
        if (statSync(path, { throwIfNoEntry: false })?.isDirectory())
          fail('io', 'cannot write it: it is a folder', { file: path });
        const created = mkdirSync(dirname(path), { recursive: true });
        litter.push(draftOf(path), ...(created ? [created] : []));
        writeWhole(draftOf(path), content);
      });
    }
    for (const path of files.keys()) onFile(path, 'write', () => renameSync(draftOf(path), path));
  } catch (error) {
    for (const path of litter) rmSync(path, { recursive: true, force: true });
    throw error;
  }
}

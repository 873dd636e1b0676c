// A module's main file ends with a line that lists the module's files and their checksums. So a later `compile` into
// the same folder can tell which files unspool made and no one has changed since, and removes only those.
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import type { ModuleFiles } from '../backend/module/script.ts';
import { type ByteSource, concatBytes, decodeText, encodeText, sliceSource, sourceOf } from '../base/bytes.ts';
import { crc32, crcOf } from '../codec/checksums.ts';
import { onFile } from '../node/io-error.ts';
import { openFile } from '../node/read.ts';

const MAIN_FILES = ['model.mjs', 'model.c'];
const LIST = /\/\* Files made by unspool: ([^*]*) \*\/\n$/;
const LONGEST_LIST = 1024;

const markOf = (file: ByteSource): string => `${file.size}:${crcOf(file, crc32).toString(16)}`;

/** The files as they are written. */
export function withListOfFiles(module: ModuleFiles): Map<string, Uint8Array> {
  const files = new Map(
    [...module].map(([name, content]) => [name, typeof content === 'string' ? encodeText(content) : content]),
  );
  const list = [...files].map(([name, bytes]) => `${name}=${markOf(sourceOf(bytes))}`).join(' ');
  const line = encodeText(`/* Files made by unspool: ${list} */\n`);
  return new Map(
    [...files].map(([name, bytes]) => [name, MAIN_FILES.includes(name) ? concatBytes([bytes, line]) : bytes]),
  );
}

/** A link is never one of ours. */
function plainFile(path: string): ByteSource | undefined {
  return onFile(path, 'write', () => lstatSync(path, { throwIfNoEntry: false }))?.isFile() ? openFile(path) : undefined;
}

function unchangedFilesListedIn(folder: string, mainName: string, isKept: (name: string) => boolean): string[] {
  const main = plainFile(join(folder, mainName));
  if (!main) return [];
  const length = Math.min(main.size, LONGEST_LIST);
  const [line = '', list = ''] = LIST.exec(decodeText(main.read(main.size - length, length))) ?? [];
  return [...list.matchAll(/(?<=^| )(model\.[a-z.]+)=(\S+)/g)].flatMap(([, name, mark]) => {
    if (isKept(name)) return [];
    const file = name === mainName ? sliceSource(main, 0, main.size - line.length) : plainFile(join(folder, name));
    return file && markOf(file) === mark ? join(folder, name) : [];
  });
}

/** The paths of what an earlier module has in the folder, and the new one does not replace. */
export const obsoleteFiles = (folder: string, module: ModuleFiles): string[] =>
  MAIN_FILES.flatMap((main) => unchangedFilesListedIn(folder, main, (name) => module.has(name)));

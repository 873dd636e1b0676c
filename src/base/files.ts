import type { ByteSource } from './bytes.ts';
import { fail } from './errors.ts';

/**
 * A read-only folder: on disk, at a URL, in an archive or in memory. Paths are relative and use `/`.
 * It refuses a path or a link that leads out of it, so its users need not ask.
 */
export interface Folder {
  open(path: string): Promise<ByteSource | undefined>;
  /** The names in a subfolder (`''` for the top). Empty where it is absent or cannot be listed. */
  list(path: string): Promise<string[]>;
}

/** What the user pointed at. */
export interface ModelFiles {
  /** How messages name it. */
  readonly label: string;
  /** The folder that was given, or the one that holds the file that was given. */
  readonly folder: Folder;
  /** The name given within `folder`, unless that was the folder itself. It may be a prefix that names no file. */
  readonly name?: string;
  /** The file of that name. */
  readonly file?: ByteSource;
}

/** Normalises a path that a model gives, refusing one that leaves the model's folder. */
export function containedPath(path: string): string {
  const parts: string[] = [];
  let escapes = /^([/\\]|[a-z]:)/i.test(path) || path.includes('\0');
  for (const part of path.split(/[/\\]/)) {
    if (part === '..') escapes ||= parts.pop() === undefined;
    else if (part !== '' && part !== '.') parts.push(part);
  }
  if (escapes) fail('invalid-model', `the path '${path}' leaves the model's folder`);
  return parts.join('/');
}

export async function openRequired(folder: Folder, path: string): Promise<ByteSource> {
  const hint = 'Keep the files of a model together, under their own names.';
  return (await folder.open(path)) ?? fail('io', `'${path}' belongs to the model and is missing`, { hint });
}

export function subfolder(folder: Folder, path: string): Folder {
  const inside = (name: string) => containedPath(`./${path}/${containedPath(name)}`);
  return {
    open: (name) => folder.open(inside(name)),
    list: (name) => folder.list(inside(name)),
  };
}

export function memoryFolder(files: ReadonlyMap<string, ByteSource>): Folder {
  return {
    open: async (path) => files.get(containedPath(path)),
    async list(path) {
      const prefix = path === '' ? '' : `${containedPath(path)}/`;
      const inside = [...files.keys()].filter((name) => name.startsWith(prefix));
      return [...new Set(inside.map((name) => name.slice(prefix.length).split('/')[0]))];
    },
  };
}

export const archiveFolder = (members: ReadonlyMap<string, ByteSource>): Folder =>
  memoryFolder(new Map([...members].map(([name, content]) => [containedPath(name), content])));

/** A link in an archive is not followed. Nor is it left out, since a model may do without a file that is absent. */
export const linkInArchive = (name: string): ByteSource => ({
  size: 0,
  read: () =>
    fail('io', `'${name}' is a link, and the links in an archive are not followed`, {
      hint: 'Pack the file itself, as tar does with --dereference --hard-dereference.',
    }),
});

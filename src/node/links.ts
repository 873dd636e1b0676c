// Where the links in a model's folder may lead. Every file and subfolder of a model on disk passes through here.
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { getOrInsert } from '../base/arrays.ts';
import { fail } from '../base/errors.ts';
import { option } from '../base/option-names.ts';

const realPathOf = (path: string): string => realpathSync.native(path);

const isWithin = (folder: string, path: string): boolean => join(path, sep).startsWith(join(folder, sep));

/**
 * Hugging Face's cache, where every file of a snapshot is a link to a blob:
 *
 *     CACHE/models--OWNER--NAME/snapshots/REVISION/…
 *     CACHE/models--OWNER--NAME/blobs/HASH             the repository's own
 *     CACHE/blobs/HA/HASH                              shared among repositories
 */
function isBlobOfSnapshot(root: string, folder: string): boolean {
  if (basename(folder) === 'blobs') return isWithin(join(dirname(folder), 'snapshots'), root);
  if (basename(dirname(folder)) !== 'blobs') return false;
  const cache = dirname(dirname(folder));
  const [repository, part] = root.slice(join(cache, sep).length).split(sep);
  return isWithin(cache, root) && /^[a-z]+--./.test(repository) && part === 'snapshots';
}

/** A cache of that kind under other names. The model itself lies among the blobs, so no stranger's links chose them. */
function linksOnlyInto(root: string, folder: string, given: string | undefined): boolean {
  if (basename(folder) !== 'blobs' || !isWithin(dirname(folder), root)) return false;
  const isFile = (path: string) => statSync(path, { throwIfNoEntry: false })?.isFile();
  const files = (given === undefined ? readdirSync(root) : [given]).map((name) => join(root, name)).filter(isFile);
  return files.every((path) => dirname(realPathOf(path)) === folder);
}

/**
 * Gives the function that follows the links of a path that exists in `folder`, and refuses one that leads out.
 * `given` is the file there that the user named. Where that is a link, the files beside its target are the model's too.
 */
export function followingWithin(folder: string, given?: string): (path: string) => string {
  const caches = new Map<string, boolean>();
  return (path) => {
    const root = realPathOf(folder);
    const target = realPathOf(join(root, path));
    if (isWithin(root, target)) return target;
    if (given !== undefined && target === join(dirname(realPathOf(join(root, given))), path)) return target;
    const blobs = dirname(target);
    if (getOrInsert(caches, blobs, () => isBlobOfSnapshot(root, blobs) || linksOnlyInto(root, blobs, given)))
      return target;
    return fail('invalid-model', `the path '${path}' leaves the model's folder, through a link`, {
      hint: `If you trust the link, put a copy in its place. Weights that lie elsewhere can be named with ${option('weights')}.`,
    });
  };
}

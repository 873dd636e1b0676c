// Finds the models among the files that the page was given, and opens them.
import { type ModelFiles, subfolder } from '../../base/files.ts';
import { modelsBelow } from '../../pipelines/read/discover.ts';
import { recognize } from '../../pipelines/read/formats.ts';
import { openSource } from '../../pipelines/read/sources.ts';
import type { Files } from './files.ts';
import type { Choice } from './request.ts';

/** What is recognised as a model, and is only a part of one that lies beside it. */
const PART = /\.(params|weights\.h5)$|(^|\/)metadata\.json$/;
/** The formats whose model is a whole folder. */
const FOLDERS = ['savedmodel', 'checkpoint'];
/** The names that a format gives to every model. */
const GENERIC = /^(model|saved_model|config|\d+)$/;

const stemOf = (name: string): string => name.replace(/(-symbol\.json|(\.ckpt(-\d+)?|\.tar)?\.[a-z]\w*)$/i, '');

/** The last name on a path that says something. */
function nameFor(path: string, isFile: boolean): string {
  const names = path.split('/').filter(Boolean);
  return (
    names
      .map((name, i) => (isFile && i === names.length - 1 ? stemOf(name) : name))
      .findLast((name) => name && !GENERIC.test(name)) ?? 'model'
  );
}

/** All the files, under the paths that the page knows them by. */
export async function openAll(files: Files): Promise<ModelFiles> {
  const entries = Object.entries(files).map(([path, file]) => [`top/${path}`, file]);
  return { ...(await openSource(Object.fromEntries(entries))), label: 'the files given' };
}

/** Opens a path as Node would: a file comes with the others of its folder. */
export async function openAmong(all: ModelFiles, path: string): Promise<ModelFiles> {
  if (path === '') return all;
  const name = path.slice(path.lastIndexOf('/') + 1);
  const file = await all.folder.open(path);
  const folder = subfolder(all.folder, file ? path.slice(0, -name.length) : path);
  return file ? { label: name, folder, name, file } : { label: name, folder };
}

/** There is always one. Where nothing is recognised it is all that was given, and loading that says what is wrong. */
export async function modelsAmong(all: ModelFiles, paths: readonly string[]): Promise<Choice[]> {
  const tops = await all.folder.list('');
  const top = tops.length === 1 ? tops[0] : '';
  const given = await openAmong(all, top);
  const whole = {
    path: top,
    name: nameFor(
      given.file ? top : (paths.find((path) => /^[^/]*\.index$/.test(path)) ?? top),
      given.file !== undefined || top === '',
    ),
  };
  if (given.file) return [whole];
  const format = await recognize(given).catch(() => undefined);
  const isOneModel = FOLDERS.includes(format?.name ?? '');
  const below = [...(await modelsBelow(given, false).catch(() => []))];
  const found = below
    .filter(([path, model]) => !PART.test(path) && !(isOneModel && FOLDERS.includes(model.format.name)))
    .sort(([, a], [, b]) => Number(b.format === format) - Number(a.format === format))
    .map(([inner, { files }]) => {
      const path = top ? `${top}/${inner}` : inner;
      return { path, name: nameFor(path, files.file !== undefined) };
    });
  return isOneModel || found.length === 0 ? [whole, ...found] : found;
}

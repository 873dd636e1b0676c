// The files of one model.
import { fail } from '../base/errors.ts';
import { containedPath, type Folder, type ModelFiles } from '../base/files.ts';
import type { HeldFile, Host } from './platform.ts';

export type FileSource = string | URL | Blob | ArrayBufferLike | ArrayBufferView;
export type ExternalData = readonly (string | { readonly path: string; readonly data: FileSource })[];

export const isBuffer = (source: unknown): source is ArrayBufferLike =>
  Object.prototype.toString.call(source).endsWith('ArrayBuffer]');

const openAny = ({ open }: Host, source: FileSource) => open(isBuffer(source) ? new Uint8Array(source) : source);

function requireFile(files: ModelFiles): Required<ModelFiles> {
  const { label, name, file } = files;
  return name !== undefined && file ? { ...files, name, file } : fail('io', 'there is no such file', { file: label });
}

/** A compiled module is code, which must not run just because a path names it. */
export async function openModel(host: Host, source: FileSource): Promise<Required<ModelFiles>> {
  const files = await openAny(host, source);
  const { label, name, folder } = files;
  if (name === undefined ? (await folder.list('')).includes('model.mjs') : name.endsWith('.mjs'))
    fail('usage', 'to open a compiled module, import its model.mjs and give what that exports', { file: label });
  return requireFile(files);
}

export interface HeldModel {
  readonly label: string;
  readonly file: HeldFile;
  /** By path. It is empty until the model has been described. */
  readonly external: Map<string, HeldFile>;
}

/** A model's folder, in which the files that the caller gives come first. */
export function withExternalData(host: Host, folder: Folder, externalData: ExternalData): Folder {
  const given = new Map(
    externalData.map((entry) => {
      const { path, data } = typeof entry === 'string' ? { path: entry, data: entry } : entry;
      return [containedPath(path), data];
    }),
  );
  return {
    list: folder.list,
    async open(path) {
      const data = given.get(containedPath(path));
      return data === undefined ? folder.open(path) : requireFile(await openAny(host, data)).file;
    },
  };
}

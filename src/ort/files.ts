// The files of one model.
import { fail } from '../base/errors.ts';
import { containedPath, type Folder, type ModelFiles } from '../base/files.ts';
import type { HeldFile, Host } from './platform.ts';

export type FileSource = string | URL | Blob | ArrayBufferLike | ArrayBufferView;
export type ExternalData = readonly (string | { readonly path: string; readonly data: FileSource })[];

export const isBuffer = (source: unknown): source is ArrayBufferLike =>
  Object.prototype.toString.call(source).endsWith('ArrayBuffer]');

export async function openFile({ open }: Host, source: FileSource): Promise<Required<ModelFiles>> {
  const files = await open(isBuffer(source) ? new Uint8Array(source) : source);
  const { label, name, file } = files;
  return name !== undefined && file ? { ...files, name, file } : fail('io', 'there is no such file', { file: label });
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
      return data === undefined ? folder.open(path) : (await openFile(host, data)).file;
    },
  };
}

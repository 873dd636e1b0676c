import type { ModelFiles } from '../../base/files.ts';
import type { Model } from '../../ir/model.ts';
import type { ImportSession } from './session.ts';

/** Each format's folder has one, which is loaded on demand. `Own` are its options. It ends with `session.finish`. */
export type Importer<Own = unknown> = (files: ModelFiles, session: ImportSession<Own>) => Promise<Model>;

/** What a format's recogniser is shown. It stays small, since all of them are loaded for every model. */
export interface Sample {
  /** The first bytes of the file that was given. Empty where it was a folder or a prefix. */
  readonly head: Uint8Array;
  /** The names in the folder that was given, or beside the file. */
  readonly listing: readonly string[];
  readonly files: ModelFiles;
}

// PyTorch saves everything as a zip archive with one top folder. What that holds tells which kind it is.
import { type ByteSource, decodeText, headOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { type Folder, type ModelFiles, subfolder } from '../../base/files.ts';
import { openZip } from '../zip.ts';

/** Where the program of a `.pt2` lay before PyTorch 2.8. */
export const OLD_PROGRAM = 'serialized_exported_program.json';

export type ArchiveKind = 'pt2' | 'torchscript' | 'checkpoint';

export function kindOfListing(names: readonly string[]): ArchiveKind | undefined {
  if (names.includes('archive_format') || names.includes(OLD_PROGRAM)) return 'pt2';
  if (!names.includes('data.pkl')) return undefined;
  return names.includes('constants.pkl') || names.includes('bytecode.pkl') ? 'torchscript' : 'checkpoint';
}

async function topFolder(zip: Folder): Promise<Folder> {
  const names = await zip.list('');
  return names.length === 1 ? subfolder(zip, names[0]) : zip;
}

export const kindOfZip = async (zip: Folder): Promise<ArchiveKind | undefined> =>
  kindOfListing(await (await topFolder(zip)).list(''));

/** The text of a member that holds one word, if it is there. */
export async function wordIn(archive: Folder, path: string): Promise<string | undefined> {
  const file = await archive.open(path);
  return file && decodeText(headOf(file, 64)).trim();
}

export const openArchiveFile = (file: ByteSource): Promise<Folder> => topFolder(openZip(file));

/** The archive, or the folder that it was unpacked into. */
export async function openArchive({ file, folder }: ModelFiles): Promise<Folder> {
  const archive = file ? await openArchiveFile(file) : folder;
  if ((await wordIn(archive, 'byteorder')) === 'big') fail('unsupported', 'a big-endian archive is not supported');
  return archive;
}

import { decodeText } from '../../base/bytes.ts';
import { isHdf5 } from '../../codec/hdf5/signature.ts';
import { jsonTextOf } from '../../codec/json-signature.ts';
import { isZip, openZip } from '../../codec/zip.ts';
import type { Sample } from '../common/importer.ts';

const ARCHIVE_PARTS = ['config.json', 'metadata.json'];

/** The one model among a folder's files. */
export function kerasFileIn(listing: readonly string[], ending: RegExp): string | undefined {
  const models = listing.filter((name) => ending.test(name));
  return models.length === 1 ? models[0] : undefined;
}

export const H5_ENDING = /\.(h5|hdf5)$/;
export const ARCHIVE_ENDING = /\.keras$/;

export const isKerasH5 = ({ head, listing, files }: Sample): boolean =>
  files.name === undefined ? kerasFileIn(listing, H5_ENDING) !== undefined : isHdf5(head);

const holdsParts = (listing: readonly string[]) => ARCHIVE_PARTS.every((part) => listing.includes(part));

export async function isKerasArchive({ head, listing, files }: Sample): Promise<boolean> {
  // The head tells even of an archive that is cut off, and so has no list of members.
  if (isZip(head) && /(metadata|config)\.json|\.weights\.h5|assets\//.test(decodeText(head))) return true;
  if (isZip(head) && files.file) return holdsParts(await openZip(files.file).list(''));
  const unzipped = holdsParts(listing);
  if (files.name !== undefined) return unzipped && ARCHIVE_PARTS.includes(files.name);
  return unzipped || kerasFileIn(listing, ARCHIVE_ENDING) !== undefined;
}

async function jsonHolds({ files }: Sample, ...keys: string[]): Promise<boolean> {
  const text = jsonTextOf(files.name === undefined ? await files.folder.open('model.json') : files.file);
  return keys.every((key) => text.includes(`"${key}"`));
}

export const isTfjsLayers = (sample: Sample): Promise<boolean> => jsonHolds(sample, 'modelTopology', 'class_name');

export const isKerasJson = (sample: Sample): Promise<boolean> => jsonHolds(sample, 'class_name', 'config');

import { type ArchiveKind, kindOfListing, kindOfZip } from '../../codec/torch/archive.ts';
import { isZip, openZip } from '../../codec/zip.ts';
import type { Sample } from '../common/importer.ts';

/** The archive, or the folder that it was unpacked into. */
async function kindOf({ head, listing, files }: Sample): Promise<ArchiveKind | undefined> {
  if (files.file) return isZip(head) ? kindOfZip(openZip(files.file)) : undefined;
  return files.name === undefined ? kindOfListing(listing) : undefined;
}

export const isPt2 = async (sample: Sample): Promise<boolean> => (await kindOf(sample)) === 'pt2';

export const isTorchScript = async (sample: Sample): Promise<boolean> => (await kindOf(sample)) === 'torchscript';

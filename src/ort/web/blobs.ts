import type { ByteSource } from '../../base/bytes.ts';
import { mapPieces, unshared } from '../cache/pieces.ts';

/** Copies without holding the page's thread. */
export const blobOf = async (source: ByteSource): Promise<Blob> =>
  new Blob(await mapPieces(source.size, (start, end) => new Blob([unshared(source.read(start, end - start))])));

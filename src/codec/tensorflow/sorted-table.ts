// LevelDB's table format, which holds the index of a tensor bundle, or all of an older checkpoint.
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { dataViewOf, sourceOf } from '../../base/bytes.ts';
import { fail, UnspoolError } from '../../base/errors.ts';
import { checkSum, crc32c } from '../checksums.ts';
import { masked } from './crc-mask.ts';
import { uncompress } from './snappy.ts';
import { FOOTER_BYTES, isSortedTable } from './table-signature.ts';

const COMPRESSION = { none: 0, snappy: 1 };
const INDEX = "the checkpoint's index";
const hint = 'The file is cut off or damaged. Download or save it again.';

/** Keys are bytes, held one to a character. */
export const keyFrom = (bytes: Iterable<number>): string =>
  Array.from(bytes, (byte) => String.fromCharCode(byte)).join('');

/** A block is followed by the byte that names its compression, and by the checksum of both. */
function blockAt(file: Uint8Array, handle: BinaryReader): Uint8Array {
  const offset = handle.uint32();
  const size = handle.uint32();
  const stored = sourceOf(file).read(offset, size + 5);
  checkSum(dataViewOf(stored).getUint32(size + 1, true), masked(crc32c(stored.subarray(0, size + 1))), INDEX);
  const content = stored.subarray(0, size);
  if (stored[size] === COMPRESSION.none) return content;
  if (stored[size] === COMPRESSION.snappy) return uncompress(content, INDEX);
  return fail('unsupported', `${INDEX} has the compression ${stored[size]}, which is not supported`);
}

function readBlock(file: Uint8Array, handle: BinaryReader): [key: string, value: Uint8Array][] {
  const block = blockAt(file, handle);
  const restarts = dataViewOf(block).getUint32(block.length - 4, true);
  const source = sourceOf(block.subarray(0, block.length - 4 * (restarts + 1)));
  const reader = new BinaryReader(block);
  const take = (length: number) => {
    reader.pos += length;
    return source.read(reader.pos - length, length);
  };
  const entries: [string, Uint8Array][] = [];
  for (let key = ''; reader.pos < source.size; ) {
    const shared = reader.uint32();
    const added = reader.uint32();
    const length = reader.uint32();
    key = key.slice(0, shared) + keyFrom(take(added));
    entries.push([key, take(length)]);
  }
  return entries;
}

export function readSortedTable(file: Uint8Array): Map<string, Uint8Array> {
  if (!isSortedTable(sourceOf(file))) fail('invalid-model', `${INDEX} is not whole`, { hint });
  try {
    const footer = new BinaryReader(file.subarray(-FOOTER_BYTES));
    // The meta index comes first. A bundle leaves it empty, so it is read only for its checksum.
    readBlock(file, footer);
    return new Map(readBlock(file, footer).flatMap(([, handle]) => readBlock(file, new BinaryReader(handle))));
  } catch (cause) {
    if (cause instanceof UnspoolError) throw cause;
    return fail('invalid-model', `${INDEX} is damaged`, { hint, cause });
  }
}

import { type ByteSource, dataViewOf } from '../../base/bytes.ts';

export const FOOTER_BYTES = 48;
const MAGIC = 0xdb4775248b80fb57n;

/** Whether a file ends as LevelDB's tables do. */
export const isSortedTable = (file: ByteSource): boolean =>
  file.size >= FOOTER_BYTES && dataViewOf(file.read(file.size - 8, 8)).getBigUint64(0, true) === MAGIC;

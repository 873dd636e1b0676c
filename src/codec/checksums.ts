import { dataViewOf } from '../../base/bytes.ts';

const CASTAGNOLI = 0x82f63b78;
const MASK_DELTA = 0xa282ead8;

/** Eight tables of 256, so that a step takes eight bytes: every weight passes through here. */
const TABLES = new Int32Array(8 * 256);
for (let i = 0; i < TABLES.length; i++) {
  let crc = i < 256 ? i : TABLES[i - 256];
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? CASTAGNOLI : 0);
  TABLES[i] = crc;
}

const mix = (word: number, table: number): number =>
  TABLES[table + 768 + (word & 255)] ^
  TABLES[table + 512 + ((word >>> 8) & 255)] ^
  TABLES[table + 256 + ((word >>> 16) & 255)] ^
  TABLES[table + (word >>> 24)];

/** CRC-32C, masked as TensorFlow stores it. */
export function maskedCrc32c(bytes: Uint8Array): number {
  const view = dataViewOf(bytes);
  let [crc, at] = [-1, 0];
  for (const last = bytes.length - 8; at <= last; at += 8)
    crc = mix(crc ^ view.getInt32(at, true), 1024) ^ mix(view.getInt32(at + 4, true), 0);
  for (; at < bytes.length; at++) crc = (crc >>> 8) ^ TABLES[(crc ^ bytes[at]) & 255];
  return (((~crc >>> 15) | (~crc << 17)) + MASK_DELTA) >>> 0;
}

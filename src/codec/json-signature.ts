import { type ByteSource, decodeText, headOf } from '../base/bytes.ts';

const OPENING_BYTES = 256;
const MOST_SEARCHED = 2 ** 24;

/** The text of a file that opens as a JSON object, and otherwise none. Its keys tell its format, and may come in any order. */
export const jsonTextOf = (file: ByteSource | undefined): string =>
  file && /^\s*\{/.test(decodeText(headOf(file, OPENING_BYTES))) ? decodeText(headOf(file, MOST_SEARCHED)) : '';

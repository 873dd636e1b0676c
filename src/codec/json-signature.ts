import { type ByteSource, decodeText, headOf } from '../base/bytes.ts';

const OPENING_BYTES = 256;
const MOST_SEARCHED = 2 ** 24;

/**
 * The text of a file that opens as a JSON object, or as one within a string, and otherwise none.
 * Its keys tell its format, and may come in any order.
 */
export function jsonTextOf(file: ByteSource | undefined): string {
  const opening = file && /^\s*"?\{/.exec(decodeText(headOf(file, OPENING_BYTES)))?.[0];
  const text = opening ? decodeText(headOf(file, MOST_SEARCHED)) : '';
  return opening?.includes('"') ? text.replaceAll('\\"', '"') : text;
}

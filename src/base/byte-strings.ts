// The elements of string tensors, and string attributes, are bytes in every format, and need not be UTF-8.
// They are held as byte strings: JavaScript strings with one character, below U+0100, for each byte.
import { strFromU8, strToU8 } from 'fflate';
import { encodeText } from './bytes.ts';
import { fail } from './errors.ts';

export const toByteString = (bytes: Uint8Array): string => strFromU8(bytes, true);

export const fromByteString = (string: string): Uint8Array => strToU8(string, true);

/** The byte string of a text's UTF-8. */
export const fromText = (text: string): string => toByteString(encodeText(text));

const strict = new TextDecoder('utf-8', { ignoreBOM: true, fatal: true });
const lenient = new TextDecoder('utf-8', { ignoreBOM: true });

/** For people to read: what is not UTF-8 shows as U+FFFD. */
export const legible = (string: string): string => lenient.decode(fromByteString(string));

/** Undoes `fromText`. */
export function toText(string: string): string {
  try {
    return strict.decode(fromByteString(string));
  } catch (cause) {
    return fail('runtime', `the string ${JSON.stringify(legible(string))} is needed as text, and is not UTF-8`, {
      cause,
    });
  }
}

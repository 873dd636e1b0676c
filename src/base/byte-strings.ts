// The elements of string tensors, and string attributes, are bytes in every format, and need not be UTF-8.
// They are held as byte strings: JavaScript strings with one character, below U+0100, for each byte.
import { strFromU8, strToU8 } from 'fflate';

export { fromText, toText } from './strings/utf8.ts';

export const toByteString = (bytes: Uint8Array): string => strFromU8(bytes, true);

export const fromByteString = (string: string): Uint8Array => strToU8(string, true);

const lenient = new TextDecoder('utf-8', { ignoreBOM: true });

/** For people to read: what is not UTF-8 shows as U+FFFD. */
export const legible = (string: string): string => lenient.decode(fromByteString(string));

// Between text and the byte string of its UTF-8. A compiled module holds these, and may run where there is no TextEncoder.
import { fail } from '../errors.ts';

export const fromText = (text: string): string => unescape(encodeURIComponent(text.replace(/\p{Cs}/gu, '\ufffd')));

export function toText(string: string): string {
  try {
    return decodeURIComponent(escape(string));
  } catch {
    return fail('runtime', `the string "${escape(string)}" is needed as text, and is not UTF-8`);
  }
}

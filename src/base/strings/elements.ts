// Functions of byte strings, one element at a time.
import { fail } from '../errors.ts';
import { formatNumeral, parseNumeral } from '../numerals.ts';
import { fromText, toText } from './utf8.ts';

export const concatenate = () => (first: string, second: string) => first + second;

/** Under the locale `C`, only ASCII's letters change. A letter stays one letter, as in C: 'ß' does not become 'SS'. */
export function changeCase(isUpper: boolean, locale: string) {
  const language = /^[a-z]{2}(?![a-z])/.exec(locale)?.[0] ?? 'en';
  const capital = (letter: string) => {
    const upper = letter.toLocaleUpperCase(language);
    return upper.length === letter.length ? upper : letter;
  };
  const change = (text: string) => (isUpper ? text.replace(/./gsu, capital) : text.toLocaleLowerCase(language));
  return (string: string) =>
    locale === 'C'
      ? string.replace(/[a-z]+/gi, (run) => (isUpper ? run.toUpperCase() : run.toLowerCase()))
      : fromText(change(toText(string)));
}

/** Every byte starts a character, but those that continue one. */
export const countUnits = (isUtf8: boolean) => (string: string) =>
  (isUtf8 ? string.replace(/[\x80-\xbf]/g, '') : string).length;

/** A negative start counts from the end. */
export const takeUnits = (isUtf8: boolean) => (string: string, start: number, length: number) => {
  const units = isUtf8 ? (string.match(/.[\x80-\xbf]*/gs) ?? []) : string;
  if (Math.abs(start) > units.length) fail('runtime', `a string of length ${units.length} has no position ${start}`);
  const first = start < 0 ? units.length + start : start;
  const taken = units.slice(first, length < 0 ? undefined : first + length);
  return typeof taken === 'string' ? taken : taken.join('');
};

/** Of the first character, or 0. */
export const toCodePoint = () => (string: string) => toText(string).codePointAt(0) ?? 0;

/** The number must be that of a character. */
export const fromCodePoint = () => (point: number) => fromText(String.fromCodePoint(point));

export const formatInteger = () => (value: bigint) => String(value);
export const formatFloat = () => formatNumeral;
export const parseFloating = () => (string: string) => Number(parseNumeral(string));
export const parseInteger = () => (string: string) => {
  const value = parseNumeral(string);
  return typeof value === 'bigint' ? value : BigInt(Number.isFinite(value) ? Math.trunc(value) : 0);
};

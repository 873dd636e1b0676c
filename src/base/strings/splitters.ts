// Ways to cut a byte string into parts.
import { afterCharacter, type Pattern, searchFor } from './patterns.ts';
import { fromText, toText } from './utf8.ts';

/** At most `limit` times, unless that is negative. Without a delimiter, at runs of white space. */
export const splitAt = (delimiter: string, limit: number) => (string: string) => {
  if (delimiter) {
    const parts = string ? string.split(delimiter) : [];
    return limit >= 0 && parts.length > limit ? [...parts.slice(0, limit), parts.slice(limit).join(delimiter)] : parts;
  }
  if (limit < 0) return string.match(/[^\t-\r ]+/g) ?? [];
  const words = [...string.matchAll(/[^\t-\r ]+/g)];
  const parts = words.slice(0, limit).map(([word]) => word);
  const last = words[words.length - 1];
  return words.length > limit ? [...parts, string.slice(words[limit].index, last.index + last[0].length)] : parts;
};

export const splitCharacters = (isUtf8: boolean) => (string: string) =>
  isUtf8 ? Array.from(toText(string), fromText) : [...string];

/** The matches that have `shortest` characters or more. */
export function splitMatches(pattern: Pattern, shortest: number) {
  const searchIn = searchFor(pattern, true);
  return (string: string) => {
    const text = toText(string);
    const search = searchIn(text);
    const parts: string[] = [];
    for (let found = search(0); found; ) {
      const part = text.slice(found[0], found[1]);
      const isKept = [...part].length >= shortest;
      if (isKept) parts.push(fromText(part));
      found = search(isKept ? found[1] : afterCharacter(text, found[0]));
    }
    return parts;
  };
}

/** What lies between the matches of each pattern in turn, and has `shortest` characters or more. */
export function splitBetween(patterns: readonly Pattern[], shortest: number) {
  const searches = patterns.map((pattern) => searchFor(pattern, true));
  const cut = (text: string, searchIn: ReturnType<typeof searchFor>) => {
    const search = searchIn(text);
    const parts: string[] = [];
    let from = 0;
    for (let found = search(0); found; found = search(from)) {
      parts.push(text.slice(from, found[0]));
      from = found[1] > found[0] ? found[1] : afterCharacter(text, found[0]);
    }
    return [...parts, text.slice(from)].filter((part) => [...part].length >= shortest);
  };
  return (string: string) =>
    searches.reduce((parts, searchIn) => parts.flatMap((part) => cut(part, searchIn)), [toText(string)]).map(fromText);
}

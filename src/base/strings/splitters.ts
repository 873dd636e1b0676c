// Ways to cut a byte string into parts.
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

/** A regular expression of JavaScript's, and whether its first match at a place is sure to be its longest there. */
export type Pattern = readonly [source: string, flags: string, isGreedy: boolean];

/** Gives the ends of the leftmost match from some place on, and of those the longest. */
function longestMatcher([source, flags, isGreedy]: Pattern) {
  const first = new RegExp(source, `g${flags}`);
  return (text: string, from: number) => {
    first.lastIndex = from;
    const start = first.exec(text)?.index;
    if (start === undefined) return undefined;
    let end = first.lastIndex;
    while (!isGreedy && end < text.length) {
      const longer = new RegExp(`(?:${source})(?![^]{${[...text.slice(end)].length}})`, `y${flags}`);
      longer.lastIndex = start;
      if (!longer.test(text)) break;
      end = longer.lastIndex;
    }
    return [start, end];
  };
}

const afterCharacter = (text: string, at: number): number => at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);

/** The matches that have `shortest` characters or more. */
export function splitMatches(pattern: Pattern, shortest: number) {
  const find = longestMatcher(pattern);
  return (string: string) => {
    const text = toText(string);
    const parts: string[] = [];
    for (let found = find(text, 0); found; ) {
      const part = text.slice(...found);
      const isKept = [...part].length >= shortest;
      if (isKept) parts.push(fromText(part));
      found = find(text, isKept ? found[1] : afterCharacter(text, found[0]));
    }
    return parts;
  };
}

/** What lies between the matches of each pattern in turn, and has `shortest` characters or more. */
export function splitBetween(patterns: readonly Pattern[], shortest: number) {
  const finders = patterns.map(longestMatcher);
  const cut = (text: string, find: (typeof finders)[number]) => {
    const parts: string[] = [];
    let from = 0;
    for (let found = find(text, 0); found; found = find(text, from)) {
      parts.push(text.slice(from, found[0]));
      from = found[1] > found[0] ? found[1] : afterCharacter(text, found[0]);
    }
    return [...parts, text.slice(from)].filter((part) => [...part].length >= shortest);
  };
  return (string: string) =>
    finders.reduce((parts, find) => parts.flatMap((part) => cut(part, find)), [toText(string)]).map(fromText);
}

/**
 * Shows line breaks, and control and direction-changing characters, as escapes. So text from a model can neither start a
 * line that passes for one of ours, nor drive a terminal. Compiled modules hold a copy, so it may call nothing of ours.
 */
export const oneLine = (text: string): string =>
  text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (mark) =>
    mark === '\n' ? '\\n' : `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** The same for a page, which may show several lines. */
export const printable = (text: string): string => text.split('\n').map(oneLine).join('\n');

/** Text for the user. Only a list makes several lines: a line break inside a string is shown as an escape. */
export type Lines = string | readonly string[];

export const linesOf = (lines: Lines = []): string[] => [lines].flat().map(oneLine);

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const quoteAll = (names: readonly string[]): string => names.map((name) => `'${oneLine(name)}'`).join(', ');

/** `x` and `x:0` are one name. */
export const sameName = (a: string, b: string): boolean => a === b || `${a}:0` === b || a === `${b}:0`;

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const next = [i];
    for (let j = 1; j <= b.length; j++) {
      next[j] = Math.min(row[j] + 1, next[j - 1] + 1, row[j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1));
    }
    row = next;
  }
  return row[b.length];
}

const SUGGESTIONS = 5;

/** The hint for a mistyped name: all the names where they are few, or else the nearest. */
export function suggestNames(typed: string, known: Iterable<string>): string {
  const names = [...known];
  if (names.length === 0) return 'There are none.';
  if (names.length <= SUGGESTIONS) return `Choose from ${quoteAll(names)}.`;
  const wanted = typed.toLowerCase();
  const distance = (name: string) => (name.includes(wanted) ? name.length / 1000 : editDistance(wanted, name));
  const ranked = names.map((name) => ({ name, cost: distance(name.toLowerCase()) })).sort((a, b) => a.cost - b.cost);
  return `The nearest names are ${quoteAll(ranked.slice(0, SUGGESTIONS).map(({ name }) => name))}.`;
}

export function formatBytes(bytes: number): string {
  const scale = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3);
  return `${Number((bytes / 1000 ** scale).toPrecision(3))} ${['B', 'kB', 'MB', 'GB'][scale]}`;
}

export const formatCount = (count: number): string => count.toLocaleString('en-US');

export function formatDuration(milliseconds: number): string {
  const [scale, unit] = milliseconds < 1 ? [1000, 'µs'] : milliseconds < 1000 ? [1, 'ms'] : [0.001, 's'];
  return `${Number((milliseconds * scale).toPrecision(3))} ${unit}`;
}

export const formatShapes = (dims: Readonly<Record<string, readonly number[]>>): string =>
  Object.entries(dims)
    .map(([name, shape]) => `${name} [${shape.join(', ')}]`)
    .join(', ');

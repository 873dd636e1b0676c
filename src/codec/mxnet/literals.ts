// Every attribute is saved as text, in the spelling of whichever language built the model.

export type Literal = null | boolean | number | string | readonly Literal[];

const WORDS: ReadonlyMap<string, Literal> = new Map<string, Literal>([
  ['none', null],
  ['true', true],
  ['false', false],
  ['inf', Infinity],
  ['infinity', Infinity],
  ['-inf', -Infinity],
  ['-infinity', -Infinity],
  ['nan', Number.NaN],
]);

/** Python 2 ends a long integer with an L. */
const NUMBER = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)l?$/;

function parseItem(text: string): Literal {
  const word = text.toLowerCase();
  const digits = NUMBER.exec(word)?.[1];
  return digits ? Number(digits) : WORDS.has(word) ? (WORDS.get(word) as Literal) : text;
}

/** Reads `3`, `1e-05`, `True`, `None`, `(3, 3)`, `[3,3]`, `(3L,)` and `(None, 2)`. Anything else stays text. */
export function parseLiteral(given: string): Literal {
  const text = given.trim();
  if (!['()', '[]'].includes(`${text.at(0)}${text.at(-1)}`)) return parseItem(text);
  const items = text
    .slice(1, -1)
    .split(',')
    .map((item) => item.trim());
  return (items.at(-1) === '' ? items.slice(0, -1) : items).map(parseItem);
}

// How a message names an option. It is written as the library's caller types it, and a front end respells it:
//
//   option('shapes', { x: [1, 'T'] })    library   `shapes: { x: [1, 'T'] }`
//                                        command   its flag, then x=1,T
//                                        page      the label of its field
//
// So a message stays a plain string wherever it goes, and is right where nothing respells it.

/** The options that messages name. */
export const OPTION_NAMES = [
  ...(['format', 'weights', 'signature', 'tag', 'concreteFunction', 'kerasVersion', 'inputs', 'outputs'] as const),
  ...(['shapes', 'dims', 'pins', 'lengths', 'assumeRightPadded', 'resetState', 'stream', 'timeAxes'] as const),
  ...(['states', 'legacyState', 'capacity', 'layers', 'member'] as const),
  ...(['frames', 'stft', 'spectralOutput', 'worklet', 'sampleRate', 'int32'] as const),
  ...(['opset', 'rnn', 'target', 'cpu', 'threads', 'relaxedSimd', 'precision', 'prefix'] as const),
  ...(['singleFile', 'storeWeights', 'externalWeights', 'feeds', 'expected'] as const),
  ...(['quantize', 'calibrate', 'maxError'] as const),
  ...(['accept', 'limits', 'rewrites.stopAfter'] as const),
];

/** Those that say how files become tensors, which only the command and the page do. */
const DATA_OPTION_NAMES = [
  'layout',
  'colors',
  'resize',
  'pixelRange',
  'pixelMean',
  'pixelStd',
  'outputRange',
  'outputRate',
] as const;

const NAMES = [...OPTION_NAMES, ...DATA_OPTION_NAMES];

export type OptionName = (typeof NAMES)[number];

type Item = string | number;
/** In a record, a string that is in no list is a blank for the reader to fill: `N`, `AXIS`. */
type OptionValue = Item | readonly Item[] | Readonly<Record<string, Item | readonly Item[]>>;

const ELLIPSIS = '…';

/** A name from a model may hold any mark, and must end neither the literal nor the mention. */
export const quote = (text: string): string =>
  `'${text.replace(/['`\\]/g, (mark) => `\\x${mark.charCodeAt(0).toString(16)}`)}'`;

const unquote = (token: string): string =>
  token.replace(/^'|'$/g, '').replace(/\\x(27|60|5c)/g, (_, code) => String.fromCharCode(Number.parseInt(code, 16)));

function literalOf(value: OptionValue): string {
  if (typeof value === 'number' || value === ELLIPSIS) return String(value);
  if (typeof value === 'string') return quote(value);
  if (Array.isArray(value)) return `[${value.map(literalOf).join(', ')}]`;
  const entries = Object.entries(value).map(
    ([key, item]) => `${/^[a-z_]\w*$/i.test(key) ? key : quote(key)}: ${Array.isArray(item) ? literalOf(item) : item}`,
  );
  return `{ ${entries.join(', ')} }`;
}

/** An option as a message names it, with the value to give it if there is one. */
export const option = (name: OptionName, value?: OptionValue): string =>
  `\`${name}${value === undefined ? '' : `: ${literalOf(value)}`}\``;

/** Another spelling of an option. `settings` has one string for a value or a list, and one for each entry of a record. */
export type Spelling = (name: OptionName, settings: readonly string[]) => string | undefined;

/** Messages quote a model's names. A name may itself hold a quotation mark, so it ends at one that ends a word. */
const QUOTED = /(?<!\w)'.*?(?:'(?!\w)|$)/;
const MENTION = new RegExp(`(?<![^\\s(])\`(${NAMES.join('|')})(?:: ([^\`]*))?\``);
const QUOTED_OR_MENTION = new RegExp(`${QUOTED.source}|${MENTION.source}`, 'gm');
const TOKEN = /'[^']*'|:|[^\s,:{}[\]']+/g;

/** From `{ x: [1, 'T'], y: 2 }`, `x=1,T` and `y=2`. */
function settingsIn(literal: string): string[] {
  const tokens = literal.match(TOKEN) ?? [];
  const settings: { key: string; items: string[] }[] = [];
  for (const [i, token] of tokens.entries()) {
    if (token === ':') continue;
    const isKey = tokens[i + 1] === ':';
    if (isKey || i === 0) settings.push({ key: isKey ? `${unquote(token)}=` : '', items: [] });
    if (!isKey) settings.at(-1)?.items.push(unquote(token));
  }
  return settings.map(({ key, items }) => key + items.join(','));
}

/** For a sentence of our own, and only once: what comes out holds names as they are. */
export const respell = (text: string, spelling: Spelling): string =>
  text.replace(QUOTED_OR_MENTION, (found, word, literal = '') => {
    const name = NAMES.find((known) => known === word);
    return (name && spelling(name, settingsIn(literal))) ?? found;
  });

/** The fields of reports that hold our own sentences. Any other string may be a model's, and stays as it is. */
const SENTENCES = new Set(['message', 'reason', 'hint', 'detail', 'obstacles', 'whyNoOutputs']);
const FROM_THE_MODEL = 'metadata';

/** A copy of a report or a diagram, with the options in its sentences respelt. */
export function respellReport<Report>(report: Report, spelling: Spelling): Report {
  function copy(data: unknown, field: string): unknown {
    if (typeof data === 'string') return SENTENCES.has(field) ? respell(data, spelling) : data;
    if (Array.isArray(data)) return data.map((item) => copy(item, field));
    if (!data || Object.getPrototypeOf(data) !== Object.prototype || field === FROM_THE_MODEL) return data;
    return Object.fromEntries(Object.entries(data).map(([key, item]) => [key, copy(item, key)]));
  }
  return copy(report, '') as Report;
}

import { fail } from '../base/errors.ts';
import { checkSyntaxDepth } from '../base/limits.ts';

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export const isJsonObject = (item: unknown): item is JsonObject =>
  typeof item === 'object' && item !== null && Object.getPrototypeOf(item) === Object.prototype;

const NOT_A_NUMBER = '\0NaN';
const PYTHON_NUMBERS: Readonly<Record<string, string>> = { Infinity: '1e999', NaN: JSON.stringify(NOT_A_NUMBER) };
const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|Infinity|NaN|-?\d[\d.e+-]*|[[\]{},]/gi;

const NUMERAL = '\0numeral';

/** The text of a number that `parseJson` kept as it was written. */
export const numeralIn = (item: Json | undefined): string | undefined =>
  isJsonObject(item) && typeof item[NUMERAL] === 'string' ? item[NUMERAL] : undefined;

/** The object as `parseJson` gives it with no `exactKeys`. */
export function withPlainNumbers(object: JsonObject): JsonObject {
  const plain = (item: Json | undefined): unknown => {
    if (Array.isArray(item)) return item.map(plain);
    if (!isJsonObject(item)) return item;
    return NUMERAL in item ? Number(numeralIn(item)) : withPlainNumbers(item);
  };
  return Object.fromEntries(Object.entries(object).map(([key, item]) => [key, plain(item) as Json]));
}

/** Whether a JavaScript number would lose something: that 128.0 is a float, or the last digits of an integer. */
function losesMeaning(token: string): boolean {
  const number = Number(token);
  return Number.isInteger(number) && (/[.e]/i.test(token) || !Number.isSafeInteger(number));
}

/** Rewrites Python's numbers as JSON that keeps them. */
function respelled(text: string, exactKeys: readonly string[]): string {
  const keys = exactKeys.map((key) => JSON.stringify(key));
  let previous = '';
  // How many brackets are open since one of the keys.
  let depth = 0;
  return text.replace(TOKENS, (token) => {
    if ('[{'.includes(token) && (depth > 0 || keys.includes(previous))) depth++;
    else if (']}'.includes(token) && depth > 0) depth--;
    previous = token;
    return depth > 0 && losesMeaning(token) ? JSON.stringify({ [NUMERAL]: token }) : (PYTHON_NUMBERS[token] ?? token);
  });
}

const [QUOTE, BACKSLASH, ...BRACKETS] = [...'"\\[{]}'].map((mark) => mark.charCodeAt(0));

/** The engine parses any depth, but all that walks the result recurses. */
function checkDepth(text: string): void {
  let depth = 0;
  let deepest = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === BACKSLASH) at++;
    else if (code === QUOTE) inString = !inString;
    else if (inString) continue;
    else if (code === BRACKETS[0] || code === BRACKETS[1]) deepest = Math.max(deepest, ++depth);
    else if (code === BRACKETS[2] || code === BRACKETS[3]) depth--;
  }
  checkSyntaxDepth(deepest);
}

function textOf(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch (cause) {
    if (!(cause instanceof TypeError)) throw cause;
    return fail('invalid-model', 'the JSON is not valid UTF-8', { hint: 'Save it as UTF-8.', cause });
  }
}

/**
 * Reads JSON, with a byte-order mark or without, and with the `NaN` and `Infinity` that Python writes. Within the
 * lists and objects under `exactKeys`, a number that would lose its meaning is left for `numeralIn` to read.
 */
export function parseJson(source: string | Uint8Array, exactKeys: readonly string[] = []): Json {
  const text = typeof source === 'string' ? source : textOf(source);
  checkDepth(text);
  const strict = exactKeys.length === 0 && !/Infinity|NaN/.test(text) ? text : respelled(text, exactKeys);
  const revive = (_: string, value: Json) => (value === NOT_A_NUMBER ? Number.NaN : value);
  try {
    return JSON.parse(strict, text.includes('NaN') ? revive : undefined);
  } catch (cause) {
    // Respelling moves the positions, and keeps the lines.
    const lineAt = (_: string, position: string) => ` at line ${strict.slice(0, Number(position)).split('\n').length}`;
    const fault = (cause as Error).message.replace(/(?: in JSON)? at position (\d+).*/, lineAt);
    return fail('invalid-model', `the JSON is cut off or damaged: ${fault}`, { cause });
  }
}

/** The object may lie within a string, as it does after `json.dump(model.to_json(), file)`. */
export function parseJsonObject(bytes: Uint8Array, exactKeys?: readonly string[]): JsonObject {
  const outer = parseJson(bytes, exactKeys);
  const json = typeof outer === 'string' && outer.startsWith('{') ? parseJson(outer, exactKeys) : outer;
  return isJsonObject(json) ? json : fail('invalid-model', 'the JSON holds no object');
}

import { decodeText } from '../base/bytes.ts';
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

const [QUOTE, BACKSLASH, ...BRACKETS] = [...'"\\[{]}'].map((mark) => mark.charCodeAt(0));

/** The engine parses any depth, but all that walks the result recurses. */
function checkDepth(text: string): void {
  let [depth, deepest, inString] = [0, 0, false];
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

/** Reads JSON, with a byte-order mark or without, and with the `NaN` and `Infinity` that Python writes. */
export function parseJson(source: string | Uint8Array): Json {
  const isWide = typeof source !== 'string' && source[0] === 0xff && source[1] === 0xfe;
  const text =
    typeof source === 'string' ? source : isWide ? new TextDecoder('utf-16le').decode(source) : decodeText(source);
  checkDepth(text);
  try {
    if (!/Infinity|NaN/.test(text)) return JSON.parse(text);
    const strict = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|Infinity|NaN/g, (token) => PYTHON_NUMBERS[token] ?? token);
    return JSON.parse(strict, (_, value) => (value === NOT_A_NUMBER ? Number.NaN : value));
  } catch (cause) {
    return fail('invalid-model', 'the JSON is cut off or damaged', { cause });
  }
}

export function parseJsonObject(bytes: Uint8Array): JsonObject {
  const json = parseJson(bytes);
  return isJsonObject(json) ? json : fail('invalid-model', 'the JSON holds no object');
}

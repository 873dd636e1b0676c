import { decodeText } from '../base/bytes.ts';
import { fail } from '../base/errors.ts';

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

export const isJsonObject = (item: unknown): item is JsonObject =>
  typeof item === 'object' && item !== null && Object.getPrototypeOf(item) === Object.prototype;

const NOT_A_NUMBER = '\0NaN';
const PYTHON_NUMBERS: Readonly<Record<string, string>> = { Infinity: '1e999', NaN: JSON.stringify(NOT_A_NUMBER) };

/** Reads JSON, with a byte-order mark or without, and with the `NaN` and `Infinity` that Python writes. */
export function parseJson(source: string | Uint8Array): Json {
  const isWide = typeof source !== 'string' && source[0] === 0xff && source[1] === 0xfe;
  const text =
    typeof source === 'string' ? source : isWide ? new TextDecoder('utf-16le').decode(source) : decodeText(source);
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

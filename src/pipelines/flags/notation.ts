// How the values of flags are typed, on the command line and on the page.
import { fail } from '../../base/errors.ts';
import type { PinValue, ShapeSpec } from '../../import/options.ts';
import type { Stft } from '../../passes/spectral/windows.ts';
import type { Frame } from '../../passes/streaming/index.ts';

export function wholeNumber(text: string): number {
  return /^\d+$/.test(text) ? Number(text) : fail('usage', `'${text}' is not a whole number.`);
}

export function amount(text: string): number {
  return text.trim() !== '' && Number(text) >= 0 ? Number(text) : fail('usage', `'${text}' is not a number from 0 up.`);
}

export const commaList = (text: string): string[] => text.split(',');

/** `NAME=VALUE`, as an object of one entry. */
export const pair =
  <T>(parse: (value: string) => T) =>
  (text: string): Record<string, T> => {
    const at = text.indexOf('=');
    return at > 0 ? { [text.slice(0, at)]: parse(text.slice(at + 1)) } : fail('usage', 'It takes the form NAME=VALUE.');
  };

export function parseShape(text: string): ShapeSpec {
  const inner = text.trim().replace(/^[[(](.*?),?[\])]$/, '$1');
  // A lone x may be a word, so it parts only numbers.
  const separator = /^\d+( *x *\d+)+$/.test(inner) ? 'x' : /[,×]/;
  return (inner === '' ? [] : inner.split(separator)).map((given) => {
    const entry = given.trim();
    if (/^\d+$/.test(entry)) return Number(entry);
    if (/^(-1|\?|None)$/.test(entry)) return '?';
    if (/^[\p{L}_][\p{L}\p{N}_.]*$/u.test(entry)) return entry;
    return fail('usage', `'${entry}' is neither a size nor a word.`);
  });
}

export function parsePin(text: string): PinValue {
  if (!text.startsWith('[')) return /^[-+\d.e]+(,[-+\d.e]+)+$/.test(text) ? text.split(',') : text;
  try {
    // Numbers stay text, so that an int64 keeps every digit.
    return JSON.parse(
      text.replace(/"(?:[^"\\]|\\.)*"|[^[\],\s]+/g, (item) => (item.startsWith('"') ? item : `"${item}"`)),
    );
  } catch {
    return fail('usage', `'${text}' is not a list such as [1,2,3].`);
  }
}

/** Splits `a,b:0[1,2]` into names and the shapes that some of them give. */
export function parseNames(text: string | undefined): { names?: string[]; shapes: Record<string, ShapeSpec> } {
  const entries = text?.match(/(?:[^,[]|\[[^\]]*\]?)+/g)?.map((entry) => /^(.*?)(\[.*\])?$/s.exec(entry.trim()) ?? []);
  const shapes = entries?.flatMap(([, name, shape]) => (shape ? [[name, parseShape(shape)]] : []));
  return { names: entries?.map(([, name]) => name), shapes: Object.fromEntries(shapes ?? []) };
}

/** `SIZE:HOP[:WINDOW]`. The window's name is checked where it is used. */
export function parseStft(text: string): Stft {
  const [, size, hop, window] = /^(\d+):(\d+)(?::(.+))?$/.exec(text.trim()) ?? [];
  if (!hop) fail('usage', 'It takes the form SIZE:HOP, or SIZE:HOP:WINDOW.');
  return {
    size: Number(size),
    hop: Number(hop),
    window: window?.toLowerCase().replace(/^sqrt_?(?=h)/, 'sqrt-') as Stft['window'],
  };
}

export function parseAxis(text: string): number {
  return /^-?\d+$/.test(text) ? Number(text) : fail('usage', `'${text}' is not an axis.`);
}

export function parseFrame(text: string): Frame {
  const [, size, hop] = /^(\d+):(\d+)$/.exec(text) ?? [];
  return hop ? { size: Number(size), hop: Number(hop) } : fail('usage', 'It takes the form NAME=SIZE:HOP.');
}

export function parseNumbers(text: string): number[] {
  const numbers = text.split(/[,:]/).map((item) => (item.trim() === '' ? Number.NaN : Number(item)));
  return numbers.every(Number.isFinite) ? numbers : fail('usage', `'${text}' is not a list of numbers.`);
}

export function parseRange(text: string): [black: number, white: number] {
  const [black, white = black, ...more] = parseNumbers(text);
  if (black === white || more.length > 0) fail('usage', 'It takes the form BLACK:WHITE, as in 0:1.');
  return [black, white];
}

export function parseLayout(text: string): string {
  if (/^[NTCHW]+$/i.test(text) && new Set(text.toUpperCase()).size === text.length) return text.toUpperCase();
  return fail('usage', 'It takes one of the letters N, T, C, H and W for each axis, as in NCHW.');
}

const DEFAULT_DOMAIN = 'ai.onnx.converters.tensorflow';

/** `OP:DOMAIN,…`, as tf2onnx reads it. */
export const parseDomains = (text: string): Record<string, string> =>
  Object.fromEntries(
    commaList(text)
      .map((entry) => entry.split(':'))
      .map(([op, domain]) => [op, domain || DEFAULT_DOMAIN]),
  );

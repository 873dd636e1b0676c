// How shapes, values and lists of names are typed, on the command line and on the page.
import { fail } from '../base/errors.ts';
import type { PinValue, ShapeSpec } from '../import/options.ts';
import type { Stft } from '../passes/spectral/windows.ts';

export function parseShape(text: string): ShapeSpec {
  const inner = text.trim().replace(/^[[(](.*?),?[\])]$/, '$1');
  return (inner === '' ? [] : inner.split(',')).map((given) => {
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

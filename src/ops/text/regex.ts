// RE2's regular expressions, which ONNX and TensorFlow specify, as JavaScript's.
import { toText } from '../../base/byte-strings.ts';
import { fail } from '../../base/errors.ts';
import type { Pattern } from '../../base/strings/splitters.ts';

const SPACE = '\\t\\n\\f\\r ';
const NOT_SPACE = '\\0-\\x08\\v\\x0e-\\x1f!-\\u{10ffff}';
const TOKEN = /\\[pP](?:\{\w+\}|\w)|\\x(?:\{\w+\}|\w\w)|\\.|\(\?P<|\(\?<?[=!]|\[:\^?[a-z]+:\]|\{\d+(?:,\d*)?\}|./gsu;

const WITHIN_CLASS: Readonly<Record<string, string>> = {
  '\\s': SPACE,
  '\\S': NOT_SPACE,
  '[:alnum:]': '\\dA-Za-z',
  '[:alpha:]': 'A-Za-z',
  '[:ascii:]': '\\0-\\x7f',
  '[:blank:]': '\\t ',
  '[:cntrl:]': '\\0-\\x1f\\x7f',
  '[:digit:]': '\\d',
  '[:graph:]': '!-~',
  '[:lower:]': 'a-z',
  '[:print:]': ' -~',
  '[:punct:]': '!-\\/:-@\\[-`\\{-~',
  '[:space:]': '\\t-\\r ',
  '[:upper:]': 'A-Z',
  '[:word:]': '\\w',
  '[:xdigit:]': '\\dA-Fa-f',
};

const OUTSIDE_CLASS: Readonly<Record<string, string>> = {
  '\\s': `[${SPACE}]`,
  '\\S': `[^${SPACE}]`,
  '\\A': '^',
  '\\z': '$',
  '(?P<': '(?<',
  '{': '\\{',
  '}': '\\}',
  ']': '\\]',
};

/** Only a line feed ends a line in RE2. */
const UNDER_FLAG: Readonly<Record<string, readonly [flag: string, set: string, unset: string]>> = {
  '.': ['s', '[^]', '[^\\n]'],
  '^': ['m', '(?<![^\\n])', '^'],
  $: ['m', '(?![^\\n])', '$'],
};

/** Gives nothing where JavaScript would read a token otherwise. */
function translateToken(token: string, inClass: boolean, flags: string): string | undefined {
  const listed = (inClass ? WITHIN_CLASS : OUTSIDE_CLASS)[token];
  if (listed) return listed;
  if (/^\\[pP]/.test(token)) {
    const name = token.slice(2).replace(/[{}]/g, '');
    return `${token.slice(0, 2)}{${name.length > 2 && name !== 'Any' ? 'Script=' : ''}${name}}`;
  }
  if (token.startsWith('\\x{')) return `\\u${token.slice(2)}`;
  if (/^\\[^a-z\d]/i.test(token)) return `\\u{${token.codePointAt(1)?.toString(16)}}`;
  if (/^(\\[1-9cku]|\(\?<?[=!]|\[:)/.test(token)) return undefined;
  const [flag, set, unset] = (!inClass && UNDER_FLAG[token]) || ['', token, token];
  return flags.includes(flag) ? set : unset;
}

/** The members of a class. A dash beside a set such as `\w` makes no range. */
function translateClass(tokens: readonly string[], flags: string): (string | undefined)[] {
  const isSet = (token = '') => /^(\\[dswp]|\[:)/i.test(token);
  return tokens.map((token, i) =>
    token === ']' || (token === '-' && (isSet(tokens[i - 1]) || isSet(tokens[i + 1])))
      ? `\\${token}`
      : translateToken(token, true, flags),
  );
}

/** The pieces of a pattern, in which a class is one. */
function translate(pattern: string, flags: string): (string | undefined)[] {
  const tokens: string[] = pattern.match(TOKEN) ?? [];
  const pieces: (string | undefined)[] = [];
  for (let i = 0; i < tokens.length; i++) {
    if (tokens[i] !== '[') {
      pieces.push(translateToken(tokens[i], false, flags));
      continue;
    }
    const first = tokens[i + 1] === '^' ? i + 2 : i + 1;
    // A bracket that comes first is a member.
    const end = tokens.indexOf(']', first + 1);
    const members = translateClass(tokens.slice(first, end), flags);
    if (end < 0 || members.includes(undefined)) return [undefined];
    pieces.push(`${tokens.slice(i, first).join('')}${members.join('')}]`);
    i = end;
  }
  return pieces;
}

/** With no choice but how often one character repeats, the first match is the longest. */
const isGreedy = (pieces: readonly (string | undefined)[]): boolean =>
  !pieces.includes('|') && !pieces.includes('(') && pieces.filter((piece = '') => /^[*+?{]/.test(piece)).length <= 1;

export function patternOf(bytes: string): Pattern {
  const pattern = toText(bytes);
  const refuse = (cause?: unknown) => fail('unsupported', `the pattern '${pattern}' is not supported`, { cause });
  const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const pieces = translate(pattern.slice(prefix.length), flags);
  if (pieces.includes(undefined)) refuse();
  try {
    const regex = new RegExp(pieces.join(''), flags.includes('i') ? 'iu' : 'u');
    return [regex.source, regex.flags, isGreedy(pieces)];
  } catch (error) {
    return refuse(error);
  }
}

/** The pieces of a replacement, in which `\1` stands for the first group. */
export function rewriteOf(bytes: string, [source, flags]: Pattern): (string | number)[] {
  const rewrite = toText(bytes);
  const groups = new RegExp(`${source}|`, flags).exec('')?.length ?? 0;
  return (rewrite.match(/\\.?|[^\\]+/gs) ?? []).map((piece) => {
    if (!piece.startsWith('\\')) return piece;
    if (piece === '\\\\') return '\\';
    const isGroup = /\d/.test(piece) && Number(piece[1]) < groups;
    return isGroup ? Number(piece[1]) : fail('invalid-model', `the replacement '${rewrite}' does not fit its pattern`);
  });
}

/** All that a pattern matches, where it is one plain string or one class of ASCII's characters. */
export function literalsOf(bytes: string): string[] | undefined {
  const tokens: string[] = bytes.match(TOKEN) ?? [];
  if (tokens.length > 0 && tokens.every((token) => /^(\\[^a-z\d]|[^\\.[(){|*+?^$])$/is.test(token)))
    return [tokens.map((token) => token.at(-1)).join('')];
  const isAsciiClass =
    /^\[[^^]/.test(bytes) && !/\\[DSWpP]|\\x[{89a-f]|[\x80-\xff]/i.test(bytes.replace(/\\[dsw]/g, ''));
  if (!isAsciiClass || translate(bytes, '').length !== 1) return undefined;
  const regex = new RegExp(patternOf(bytes)[0], 'u');
  return Array.from({ length: 128 }, (_, code) => String.fromCharCode(code)).filter((letter) => regex.test(letter));
}

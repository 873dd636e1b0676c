// Compiles RE2's regular expressions, which ONNX and TensorFlow specify. Each character's test is one of JavaScript's.
import { repeat } from '../../base/arrays.ts';
import { toText } from '../../base/byte-strings.ts';
import { fail } from '../../base/errors.ts';
import { checkCount } from '../../base/limits.ts';
import { type Instruction, matchWhole, type Pattern } from '../../base/strings/patterns.ts';

/** RE2's own limit on a count. */
const MAX_REPEATS = 1000;
const MAX_INSTRUCTIONS = 2 ** 14;

const SPACE = '\\t\\n\\f\\r ';
const NOT_SPACE = '\\0-\\x08\\v\\x0e-\\x1f!-\\u{10ffff}';
const ESCAPE = /\\[pP](?:\{\w+\}|\w)|\\x(?:\{\w+\}|\w\w)|\\(?:0[0-7]{0,2}|[1-7][0-7]{1,2})|\\./.source;
const MEMBER = new RegExp(`${ESCAPE}|\\[:\\^?[a-z]+:\\]|.`, 'gsu');
/** A bracket that comes first is a member. */
const CLASS = /\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*(?:\]|$)/.source;
const OPENING = /\((?:\?(?:P?<\w+>|[imsU]*(?:-[imsU]+)?[:)]))?/.source;
const COUNT = /[*+?]\??|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\}\??/.source;
const TOKEN = new RegExp(`${ESCAPE}|${CLASS}|${OPENING}|${COUNT}|.`, 'gsu');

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

const spelled = (point = 0): string => `\\u{${point.toString(16)}}`;

/** Gives nothing where JavaScript would read a token otherwise. */
function translateToken(token: string, inClass: boolean, flags: string): string | undefined {
  const listed = (inClass ? WITHIN_CLASS : OUTSIDE_CLASS)[token];
  if (listed) return listed;
  if (/^\\[pP]/.test(token)) {
    if (token[1] === 'P' && flags.includes('i')) return undefined;
    const name = token.slice(2).replace(/[{}]/g, '');
    return `${token.slice(0, 2)}{${name.length > 2 && name !== 'Any' ? 'Script=' : ''}${name}}`;
  }
  if (token.startsWith('\\x{')) return `\\u${token.slice(2)}`;
  if (/^\\(0|[1-7][0-7])/.test(token)) return spelled(Number.parseInt(token.slice(1), 8));
  if (/^\\[^a-z\d]/i.test(token)) return spelled(token.codePointAt(1));
  if (/^(\\[1-9cku]|\[:)/.test(token)) return undefined;
  const [flag, set, unset] = (!inClass && UNDER_FLAG[token]) || ['', token, token];
  return flags.includes(flag) ? set : unset;
}

/** A dash beside a set such as `\w` makes no range. */
function translateClass(token: string, flags: string): string | undefined {
  const [, opening, inside] = /^(\[\^?)(.+)\]$/s.exec(token) ?? [];
  const members = inside?.match(MEMBER) ?? [];
  const isSet = (member = '') => /^(\\[dswp]|\[:)/i.test(member);
  const pieces = members.map((member, i) =>
    member === ']' || (member === '-' && (isSet(members[i - 1]) || isSet(members[i + 1])))
      ? `\\${member}`
      : translateToken(member, true, flags),
  );
  return pieces.length === 0 || pieces.includes(undefined) ? undefined : `${opening}${pieces.join('')}]`;
}

/** Between `\Q` and `\E`, each character stands for itself. */
const tokensIn = (pattern: string): string[] =>
  pattern
    .replace(/\\Q(.*?)(?:\\E|$)|\\./gs, (all, quoted?: string) => quoted?.replace(/[^a-z\d]/giu, '\\$&') ?? all)
    .match(TOKEN) ?? [];

/** `(?i-s)` sets one flag, and clears another. */
function flagsAfter(opening: string, flags: string): string {
  const [, set = '', cleared = ''] = /^\(\?([imsU]*)-?([imsU]*)[:)]/.exec(opening) ?? [];
  return [...flags, ...set].filter((flag) => !cleared.includes(flag)).join('');
}

/** The least and the most times, if the token is a count. */
function boundsOf(token = ''): [number, number] | undefined {
  if (/^[*+?]/.test(token)) return [Number(token[0] === '+'), token[0] === '?' ? 1 : Infinity];
  const [, least, comma, most] = /^\{(\d+)(,?)(\d*)/.exec(token) ?? [];
  return least ? [Number(least), comma ? Number(most || Infinity) : Number(least)] : undefined;
}

/** As in RE2, `x*` is `(x+)?`, and `x{1,3}` is `x(xx?)?`. */
function repeated(body: Pattern, [least, most]: [number, number], isLazy: boolean): Pattern {
  const fork = (more: number, fewer: number): Instruction => (isLazy ? ['fork', fewer, more] : ['fork', more, fewer]);
  if (most === Infinity) {
    const loop = [...body, fork(-body.length, 1)];
    return least === 0 ? [fork(1, loop.length + 1), ...loop] : [...repeat(body, least - 1).flat(), ...loop];
  }
  const optional = repeat(body, most - least).flatMap((copy, i, { length }) => [
    fork(1, (length - i) * (body.length + 1)),
    ...copy,
  ]);
  return [...repeat(body, least).flat(), ...optional];
}

const either = (first: Pattern, second: Pattern): Pattern => [
  ['fork', 1, first.length + 2],
  ...first,
  ['fork', second.length + 1],
  ...second,
];

/** Tests that follow each other become one. */
function inSequence(pieces: readonly Pattern[]): Pattern {
  const joined: Pattern[] = [];
  for (const piece of pieces) {
    const [last, next] = [joined.at(-1), piece].map((one) => (one?.length === 1 ? one[0] : undefined));
    if (last?.[0] === 'test' && next?.[0] === 'test' && last[2] === next[2])
      joined[joined.length - 1] = [['test', last[1] + next[1], last[2]]];
    else joined.push(piece);
  }
  return joined.flat();
}

export function patternOf(bytes: string): Pattern {
  const text = toText(bytes);
  const refuse = (cause?: unknown) => fail('unsupported', `the pattern '${text}' is not supported`, { cause });
  const tokens = tokensIn(text).reverse();
  let groups = 0;

  function testFor(token: string, flags: string): Pattern {
    const source =
      (token.startsWith('[') ? translateClass(token, flags) : translateToken(token, false, flags)) ?? refuse();
    // JavaScript would count the Kelvin sign as a part of a word.
    const own = flags.includes('i') && !/^\\b/i.test(token) ? 'iu' : 'u';
    try {
      return [['test', new RegExp(source, own).source, own]];
    } catch (error) {
      return refuse(error);
    }
  }

  function group(opening: string, flags: string, depth: number): Pattern {
    const slot = opening.endsWith(':') ? undefined : 2 * ++groups;
    const body = alternatives(flagsAfter(opening, flags), depth + 1);
    if (tokens.pop() !== ')') refuse();
    return slot ? [['save', slot], ...body, ['save', slot + 1]] : body;
  }

  function counted(body: Pattern, flags: string): Pattern {
    const bounds = boundsOf(tokens.at(-1));
    if (!bounds) return body;
    const copies = bounds[1] === Infinity ? bounds[0] : bounds[1];
    if (bounds[0] > copies || copies > MAX_REPEATS || copies * body.length > MAX_INSTRUCTIONS) refuse();
    return repeated(body, bounds, /.\?$/.test(tokens.pop() ?? '') !== flags.includes('U'));
  }

  function alternatives(outer: string, depth: number): Pattern {
    checkCount('nesting', depth, "a pattern's groups are nested");
    const branches: Pattern[][] = [[]];
    let flags = outer;
    while (tokens.length > 0 && tokens.at(-1) !== ')') {
      const token = tokens.pop() ?? '';
      if (token === '|') branches.push([]);
      else if (/^\(.*\)$/.test(token)) flags = flagsAfter(token, flags);
      else branches.at(-1)?.push(counted(token[0] === '(' ? group(token, flags, depth) : testFor(token, flags), flags));
    }
    return branches.map(inSequence).reduceRight((later, branch) => either(branch, later));
  }

  const pattern = alternatives('', 0);
  return tokens.length > 0 ? refuse() : pattern;
}

/**
 * Whether a loop may prefer a turn that matches nothing, as in `(a*?b*)+`. Where such a pattern's first match ends
 * depends on how RE2 lays its program out.
 */
export function mayLoopIdly(pattern: Pattern): boolean {
  const offsetsOf = ([kind, ...offsets]: Instruction) => (kind === 'fork' ? offsets.map(Number) : []);
  // Those of alternatives and of lazy counts.
  const isChoice = ([first, second = 0]: number[]) => first > 0 && second <= 1;
  return pattern.some((instruction, end) => {
    const body = pattern.slice(end + Math.min(0, ...offsetsOf(instruction)), end);
    return body.map(offsetsOf).some(isChoice) && matchWhole(body)('');
  });
}

/** The pieces of a replacement, in which `\1` stands for the first group. */
export function rewriteOf(bytes: string, pattern: Pattern): (string | number)[] {
  const rewrite = toText(bytes);
  const hasGroup = (i: number) => i === 0 || pattern.some(([kind, slot]) => kind === 'save' && slot >= 2 * i);
  return (rewrite.match(/\\.?|[^\\]+/gs) ?? []).map((piece) => {
    if (!piece.startsWith('\\')) return piece;
    if (piece === '\\\\') return '\\';
    const isGroup = /\d/.test(piece) && hasGroup(Number(piece[1]));
    return isGroup ? Number(piece[1]) : fail('invalid-model', `the replacement '${rewrite}' does not fit its pattern`);
  });
}

/** All that a pattern matches, where it is one plain string or one class of ASCII's characters. */
export function literalsOf(bytes: string): string[] | undefined {
  const tokens = tokensIn(bytes);
  if (tokens.length > 0 && tokens.every((token) => /^(\\[^a-z\d]|[^\\.[(){|*+?^$])$/is.test(token)))
    return [tokens.map((token) => token.at(-1)).join('')];
  const isBeyondAscii = (member: string) => /^\\[DSWpP2-7]|^\\x[{89a-fA-F]|[\x80-\xff]/.test(member);
  if (tokens.length !== 1 || !/^\[[^^]/.test(bytes) || bytes.match(MEMBER)?.some(isBeyondAscii)) return undefined;
  const matches = matchWhole(patternOf(bytes));
  return Array.from({ length: 128 }, (_, code) => String.fromCharCode(code)).filter(matches);
}

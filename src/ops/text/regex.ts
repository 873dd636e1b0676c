// RE2's regular expressions, which ONNX specifies, as JavaScript's.
import { fail } from '../../base/errors.ts';

const SPACE = '\\t\\n\\f\\r ';
const TOKEN = /\\[pP](?:\{\w+\}|\w)|\\.|\(\?P<|\(\?<?[=!]|\[:\^?[a-z]+:\]|./gsu;

/** Spells one token so that it means the same. Gives nothing where JavaScript would read it otherwise. */
function translate(token: string, inClass: boolean, dotAll: boolean): string | undefined {
  if (/^\\[pP]/.test(token)) {
    const name = token.slice(2).replace(/[{}]/g, '');
    return `${token.slice(0, 2)}{${name.length > 2 && name !== 'Any' ? 'Script=' : ''}${name}}`;
  }
  if (/^\\[^a-z\d]/i.test(token)) return `\\u{${token.codePointAt(1)?.toString(16)}}`;
  if (token === '\\s') return inClass ? SPACE : `[${SPACE}]`;
  if (token === '\\S') return inClass ? undefined : `[^${SPACE}]`;
  if (/^(\\[1-9k]|\(\?<?[=!]|\[:)/.test(token)) return undefined;
  if (inClass) return token;
  return token === '(?P<' ? '(?<' : token === '.' && !dotAll ? '[^\\n]' : token;
}

/** Matches whole strings only. */
export function fullMatcher(pattern: string): RegExp {
  const refuse = (cause?: unknown) => fail('unsupported', `the pattern '${pattern}' is not supported`, { cause });
  const [prefix = '', flags = ''] = /^\(\?([is]+)\)/.exec(pattern) ?? [];
  let inClass = false;
  const source = pattern.slice(prefix.length).replace(TOKEN, (token) => {
    if (token === '[' || token === ']') inClass = token === '[';
    return translate(token, inClass, flags.includes('s')) ?? refuse();
  });
  // A bracket that opens a class is a member of it in RE2, and closes it in JavaScript.
  if (/\[\^?\]/.test(source)) refuse();
  try {
    return new RegExp(`^(?:${new RegExp(source, 'u').source})$`, `u${flags}`);
  } catch (error) {
    return refuse(error);
  }
}

// The words of the Python that PyTorch prints: TorchScript's code, and the sizes and guards of a `.pt2`.
import { fail } from '../../base/errors.ts';

export interface Token {
  readonly kind: 'name' | 'number' | 'string' | 'mark' | 'newline' | 'indent' | 'dedent' | 'end';
  readonly text: string;
  readonly line: number;
}

const KINDS = ['name', 'number', 'string', 'mark'] as const;

/** A group for each of `KINDS`, and then one for the indentation of a new line. */
const WORD =
  /([\p{L}_][\p{L}\p{N}_]*)|((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?j?)|(["'])|(->|\*\*|\/\/|[<>=!]=|[-+*/%<>=()[\]{},.:])|\r?\n( *)|[ \t]+|#.*/uy;

export const syntaxError = (what: string, source: string, line: number): never =>
  fail('invalid-model', `${source} cannot be read at line ${line}: ${what}`);

const ESCAPES: Readonly<Record<string, string | undefined>> = { n: '\n', t: '\t', r: '\r' };

const unescaped = (text: string): string =>
  text.replace(/\\(?:([0-7]{3})|(.))/gs, (_, octal, mark) =>
    octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[mark] ?? mark),
  );

/** `source` names the text in errors. */
export function tokenize(text: string, source: string): Token[] {
  const tokens: Token[] = [];
  const pattern = new RegExp(WORD);
  const indents = [0];
  let line = 1;
  let brackets = 0;
  /** The indentation of a line that has no token yet. */
  let pending: number | undefined;
  const add = (kind: Token['kind'], word = '') => tokens.push({ kind, text: word, line });
  const startLine = (indent: number) => {
    if (tokens.length > 0) add('newline');
    if (indent > indents[indents.length - 1]) {
      indents.push(indent);
      add('indent');
    }
    for (; indent < indents[indents.length - 1]; indents.pop()) add('dedent');
  };
  const stringUpTo = (quote: string) => {
    const start = pattern.lastIndex;
    let end = start;
    while (end < text.length && text[end] !== quote) end += text[end] === '\\' ? 2 : 1;
    if (end >= text.length) syntaxError('a string has no end', source, line);
    pattern.lastIndex = end + 1;
    return unescaped(text.slice(start, end));
  };
  while (pattern.lastIndex < text.length) {
    const [word, ...groups] = pattern.exec(text) ?? syntaxError('it has a character that is not Python', source, line);
    const indentation = groups[KINDS.length];
    if (indentation !== undefined) {
      line++;
      if (brackets === 0) pending = indentation.length;
    }
    const kind = KINDS.find((_, i) => groups[i] !== undefined);
    if (!kind) continue;
    if (pending !== undefined) startLine(pending);
    pending = undefined;
    if (kind === 'mark') brackets += Number('([{'.includes(word)) - Number(')]}'.includes(word));
    add(kind, kind === 'string' ? stringUpTo(word) : word);
  }
  startLine(0);
  add('end');
  return tokens;
}

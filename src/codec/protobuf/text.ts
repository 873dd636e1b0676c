// Protobuf's text format, read with the same tables as the binary one.

import { concatBytes, decodeText, encodeText, sourceOf } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { checkSyntaxDepth } from '../../base/limits.ts';
import { scalarFromText } from './scalars.ts';
import { create, type Enumeration, type Message, message, resolveType, type ScalarKind } from './schema.ts';

const code = (character: string): number => character.charCodeAt(0);
const [HASH, NEWLINE, SPACE, BACKSLASH] = [...'#\n \\'].map(code);
const ESCAPES: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };
const IS_WORD = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[\w.+\-/]/.test(String.fromCharCode(byte))));
const CLOSERS: Readonly<Record<string, string>> = { '{': '}', '<': '>' };
/** Stands for the message of a field that the table leaves out. */
const SKIPPED = message('message', {});

class Parser {
  readonly #bytes: Uint8Array;
  #at = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
    if (bytes[0] === 0xef && bytes[1] === 0xbb) this.#at = 3;
  }

  /** Reads fields up to `closer`, which is empty for the end of the text. */
  message(schema: Message<unknown>, closer: string, depth: number): unknown {
    checkSyntaxDepth(depth);
    const record = create(schema) as Record<string, unknown>;
    while (!this.#take(closer)) {
      const isExtension = this.#take('[');
      const name = this.#word();
      if (isExtension) this.#expect(']');
      const field = Object.hasOwn(schema.fields, name) ? schema.fields[name] : undefined;
      const type = field && resolveType(field[1]);
      this.#take(':');
      const values = this.#take('[') ? this.#list(type, depth) : [this.#value(type, depth)];
      if (field?.[2]) for (const value of values) (record[name] as unknown[]).push(value);
      else if (field) record[name] = values.at(-1);
      if (!this.#take(',')) this.#take(';');
    }
    return schema.isDeferred ? () => record : record;
  }

  #list(type: ReturnType<typeof resolveType> | undefined, depth: number): unknown[] {
    const values = [];
    while (!this.#take(']')) {
      if (values.length > 0) this.#expect(',');
      values.push(this.#value(type, depth));
    }
    return values;
  }

  #value(type: ReturnType<typeof resolveType> | undefined, depth: number): unknown {
    const next = this.#peek();
    const isText = next === '"' || next === "'";
    if (type === undefined && !CLOSERS[next]) return isText ? this.#string() : this.#word();
    if (typeof type === 'string' || (type && 'values' in type)) return this.#scalar(type, isText);
    if (!CLOSERS[next]) this.#fail("'{'");
    this.#at++;
    return this.message(type ?? SKIPPED, CLOSERS[next], depth + 1);
  }

  #scalar(type: ScalarKind | Enumeration, isText: boolean): unknown {
    if (type !== 'string' && type !== 'bytes' && type !== 'blob') {
      return scalarFromText(type, this.#word()) ?? this.#fail(typeof type === 'string' ? `a ${type}` : 'a known name');
    }
    if (!isText) this.#fail('a string');
    const bytes = this.#string();
    return type === 'string' ? decodeText(bytes) : type === 'blob' ? sourceOf(bytes) : bytes;
  }

  /** Strings that follow one another are one. */
  #string(): Uint8Array {
    const pieces = [];
    while (this.#peek() === '"' || this.#peek() === "'") {
      const quote = this.#bytes[this.#at++];
      let end = this.#at;
      while (end < this.#bytes.length && this.#bytes[end] !== quote) end += this.#bytes[end] === BACKSLASH ? 2 : 1;
      if (end >= this.#bytes.length) this.#fail('the end of the string');
      pieces.push(unescaped(this.#bytes.subarray(this.#at, end)));
      this.#at = end + 1;
    }
    return concatBytes(pieces);
  }

  #word(): string {
    this.#peek();
    let word = '';
    while (IS_WORD[this.#bytes[this.#at]]) word += String.fromCharCode(this.#bytes[this.#at++]);
    return word || this.#fail('a name or a number');
  }

  #peek(): string {
    for (let inComment = false; this.#at < this.#bytes.length; this.#at++) {
      const byte = this.#bytes[this.#at];
      inComment = byte === HASH || (inComment && byte !== NEWLINE);
      if (!inComment && byte > SPACE) return String.fromCharCode(byte);
    }
    return '';
  }

  #take(mark: string): boolean {
    const found = this.#peek() === mark;
    if (found) this.#at++;
    return found;
  }

  #expect(mark: string): void {
    if (!this.#take(mark)) this.#fail(`'${mark}'`);
  }

  #fail(expected: string): never {
    const line = this.#bytes.subarray(0, this.#at).reduce((count, byte) => count + Number(byte === NEWLINE), 1);
    return fail('invalid-model', `line ${line}: expected ${expected}`, {
      hint: 'The file is cut off or damaged. Download or save it again.',
    });
  }
}

function unescaped(text: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(text.length);
  let at = 0;
  let length = 0;
  const digits = (radix: number, most: number) => {
    let value = 0;
    for (const end = Math.min(at + most, text.length); at < end; at++) {
      const digit = Number.parseInt(String.fromCharCode(text[at]), radix);
      if (Number.isNaN(digit)) break;
      value = value * radix + digit;
    }
    return value;
  };
  while (at < text.length) {
    if (text[at++] !== BACKSLASH) {
      bytes[length++] = text[at - 1];
    } else if (text[at] >= code('0') && text[at] <= code('7')) {
      bytes[length++] = digits(8, 3);
    } else {
      const mark = String.fromCharCode(text[at++]);
      if (mark === 'u') for (const byte of encodeText(String.fromCharCode(digits(16, 4)))) bytes[length++] = byte;
      else bytes[length++] = mark === 'x' ? digits(16, 2) : (ESCAPES[mark] ?? code(mark));
    }
  }
  return bytes.subarray(0, length);
}

export const parseText = <T>(schema: Message<T>, text: Uint8Array): T => new Parser(text).message(schema, '', 0) as T;

// A function's code object, as Python's `marshal` writes it. Nothing in it says which Python that was.
import { range } from '../../base/arrays.ts';
import { checkRange, dataViewOf, decodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { checkCount } from '../../base/limits.ts';

/** An int is a bigint, a float a number and a tuple an array. */
export type Constant =
  | null
  | boolean
  | bigint
  | number
  | string
  | Uint8Array
  | readonly Constant[]
  | { readonly type: 'slice'; readonly bounds: readonly Constant[] }
  | { readonly type: 'ellipsis' | 'complex' | 'set' }
  | Code;

export interface Code {
  readonly type: 'code';
  readonly bytecode: Uint8Array;
  readonly constants: readonly Constant[];
  /** Of globals, attributes and modules. */
  readonly names: readonly string[];
  /** The parameters come first. */
  readonly locals: readonly string[];
  /** What LOAD_DEREF indexes. */
  readonly cells: readonly string[];
  /** The variables of the closure, in its order. */
  readonly free: readonly string[];
  readonly positional: number;
  readonly keywordOnly: number;
}

const IS_REMEMBERED = 0x80;
const IS_FREE = 0x80;
/** An int is stored in digits of 15 bits. No tensor holds one of more than these. */
const MAX_DIGITS = 70;

export const damaged = (): never => fail('invalid-model', 'the bytecode is damaged');

const bytesIn = (item: Constant) => (item instanceof Uint8Array ? item : damaged());
const tupleIn = (item: Constant): readonly Constant[] => (Array.isArray(item) ? item : damaged());
const namesIn = (item: Constant) => tupleIn(item).map((name) => (typeof name === 'string' ? name : damaged()));

class Reader {
  readonly #bytes: Uint8Array;
  readonly #minor: number;
  /** An object that is still being read has a place and no value. */
  readonly #remembered: (Constant | undefined)[] = [];
  #at = 0;

  constructor(bytes: Uint8Array, minor: number) {
    this.#bytes = bytes;
    this.#minor = minor;
  }

  get isDone(): boolean {
    return this.#at === this.#bytes.length;
  }

  #take(length: number): Uint8Array {
    checkRange(this.#bytes.length, this.#at, length);
    this.#at += length;
    return this.#bytes.subarray(this.#at - length, this.#at);
  }

  #byte = () => this.#take(1)[0];
  #int = () => dataViewOf(this.#take(4)).getInt32(0, true);

  #long(): bigint {
    const count = this.#int();
    if (Math.abs(count) > MAX_DIGITS) damaged();
    const digits = range(Math.abs(count)).map(() => BigInt(dataViewOf(this.#take(2)).getUint16(0, true)));
    return BigInt(Math.sign(count)) * digits.reduceRight((high, digit) => (high << 15n) + digit, 0n);
  }

  #code(next: () => Constant): Code {
    const hasOneListOfLocals = this.#minor >= 11;
    const positional = this.#int();
    if (this.#minor >= 8) this.#int();
    const keywordOnly = this.#int();
    // The stack's size and the flags, and at first the number of locals.
    this.#take(hasOneListOfLocals ? 8 : 12);
    const bytecode = bytesIn(next());
    const constants = tupleIn(next());
    const names = namesIn(next());
    const locals = namesIn(next());
    const kinds = hasOneListOfLocals ? bytesIn(next()) : undefined;
    const free = kinds ? locals.filter((_, i) => kinds[i] & IS_FREE) : namesIn(next());
    const cells = kinds ? locals : [...namesIn(next()), ...free];
    // What follows serves tracebacks and exception handlers.
    namesIn(range(hasOneListOfLocals ? 3 : 2).map(next));
    this.#int();
    range(hasOneListOfLocals ? 2 : 1).forEach(next);
    if (positional < 0 || keywordOnly < 0 || positional + keywordOnly > locals.length) damaged();
    return { type: 'code', bytecode, constants, names, locals, cells, free, positional, keywordOnly };
  }

  #contents(type: string, next: () => Constant): Constant {
    const items = (count: number) => {
      checkRange(this.#bytes.length, this.#at, count);
      return range(count).map(next);
    };
    switch (type) {
      case 'N':
        return null;
      case 'T':
      case 'F':
        return type === 'T';
      case '.':
        return { type: 'ellipsis' };
      case 'i':
        return BigInt(this.#int());
      case 'l':
        return this.#long();
      case 'g':
        return dataViewOf(this.#take(8)).getFloat64(0, true);
      case 'y':
        this.#take(16);
        return { type: 'complex' };
      case 's':
        return this.#take(this.#int());
      case 'u':
      case 't':
      case 'a':
      case 'A':
        return decodeText(this.#take(this.#int()));
      case 'z':
      case 'Z':
        return decodeText(this.#take(this.#byte()));
      case '(':
        return items(this.#int());
      case ')':
        return items(this.#byte());
      case '>':
        items(this.#int());
        return { type: 'set' };
      case ':':
        return { type: 'slice', bounds: items(3) };
      case 'c':
        return this.#code(next);
      case 'r': {
        const item = this.#remembered[this.#int()];
        return item === undefined ? damaged() : item;
      }
      default:
        return damaged();
    }
  }

  object(depth: number): Constant {
    checkCount('nesting', depth, "a function's constants are nested");
    const tag = this.#byte();
    const place = tag & IS_REMEMBERED ? this.#remembered.push(undefined) - 1 : undefined;
    const item = this.#contents(String.fromCharCode(tag & ~IS_REMEMBERED), () => this.object(depth + 1));
    if (place !== undefined) this.#remembered[place] = item;
    return item;
  }
}

/** Reads the bytes as Python 3.`minor` would have written them. */
export function unmarshalCode(bytes: Uint8Array, minor: number): Code {
  const reader = new Reader(bytes, minor);
  const item = reader.object(0);
  return reader.isDone && typeof item === 'object' && item && 'bytecode' in item ? item : damaged();
}

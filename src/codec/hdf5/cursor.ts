// Reading the fields of an HDF5 file, whose small structures lie scattered among its arrays.
import { getOrInsert } from '../../base/arrays.ts';
import { type ByteSource, checkRange, decodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { checkSum } from '../checksums.ts';
import { lookup3 } from './checksums.ts';

export const damaged = (what: string): never =>
  fail('invalid-model', `the HDF5 file is damaged: ${what}`, { hint: 'Download or save it again.' });

export const unsupported = (what: string): never =>
  fail('unsupported', `the HDF5 file has ${what}, which is not supported`, {
    hint: 'Load the model in Keras and save it again.',
  });

/** A file, with the widths in bytes that its superblock gives to addresses and lengths. */
export interface Space {
  readonly source: ByteSource;
  readonly addressSize: number;
  readonly lengthSize: number;
  /** Where the structures start whose checksums have held. Most are visited many times. */
  readonly verified: Set<number>;
}

/** The fields of a structure, in order, each with its width in bytes. */
type Layout = Readonly<Record<string, number | 'length' | 'address'>>;
type Fields<L extends Layout> = { [Name in keyof L]: L[Name] extends 'address' ? number | undefined : number };

export const CHECKSUM_BYTES = 4;

const PAGE = 4096;

/** Serves small reads from pages that it keeps, and passes large ones on. */
export function paged(source: ByteSource): ByteSource {
  const pages = new Map<number, Uint8Array>();
  const read = (offset: number, length: number) => {
    checkRange(source.size, offset, length);
    const start = offset - (offset % PAGE);
    if (offset + length > start + PAGE) return source.read(offset, length);
    const page = getOrInsert(pages, start, () => source.read(start, Math.min(PAGE, source.size - start)));
    return page.subarray(offset - start, offset - start + length);
  };
  return { size: source.size, read };
}

export const textBeforeNull = (bytes: Uint8Array): string =>
  decodeText(bytes.includes(0) ? bytes.subarray(0, bytes.indexOf(0)) : bytes);

export const paddedTo8 = (size: number): number => Math.ceil(size / 8) * 8;

function uintIn(bytes: Uint8Array, start: number, size: number): number {
  let value = 0;
  for (let at = start + size - 1; at >= start; at--) value = value * 256 + bytes[at];
  return value;
}

export class Cursor {
  readonly space: Space;
  position: number;

  constructor(space: Space, position: number | undefined) {
    this.space = space;
    this.position = position ?? damaged('an address is missing');
  }

  /** Another cursor in the same file. */
  at(position: number | undefined): Cursor {
    return new Cursor(this.space, position);
  }

  skip(length: number): this {
    this.position += length;
    return this;
  }

  /** A cursor for the next `length` bytes, which this one passes over. */
  split(length: number): Cursor {
    return this.at(this.skip(length).position - length);
  }

  bytes(length: number): Uint8Array {
    return this.space.source.read(this.skip(length).position - length, length);
  }

  uint(size: number): number {
    return uintIn(this.bytes(size), 0, size);
  }

  length(): number {
    return this.uint(this.space.lengthSize);
  }

  address(): number | undefined {
    return this.#asAddress(this.uint(this.space.addressSize));
  }

  /** All ones stand for no address. */
  #asAddress(value: number): number | undefined {
    return value >= 256 ** this.space.addressSize - 1 ? undefined : value;
  }

  #sizeOf(width: Layout[string]): number {
    return width === 'address' ? this.space.addressSize : width === 'length' ? this.space.lengthSize : width;
  }

  fields<const L extends Layout>(layout: L): Fields<L> {
    let total = 0;
    for (const name in layout) total += this.#sizeOf(layout[name]);
    const bytes = this.bytes(total);
    const fields: Record<string, number | undefined> = {};
    let at = 0;
    for (const name in layout) {
      const size = this.#sizeOf(layout[name]);
      const value = uintIn(bytes, at, size);
      fields[name] = layout[name] === 'address' ? this.#asAddress(value) : value;
      at += size;
    }
    return fields as Fields<L>;
  }

  /** Verifies the structure that begins at `start`, whose checksum is here. One that goes on to `end` has it inside. */
  verify(start: number, end = this.position): void {
    const { source, verified } = this.space;
    if (verified.has(start)) return;
    const bytes = new Uint8Array(source.read(start, end - start));
    bytes.fill(0, this.position - start, this.position - start + CHECKSUM_BYTES);
    checkSum(this.at(this.position).uint(CHECKSUM_BYTES), lookup3(bytes), `the HDF5 file's structure at ${start}`);
    verified.add(start);
  }

  startsWith(signature: string): boolean {
    return decodeText(this.space.source.read(this.position, signature.length)) === signature;
  }

  expect(signature: string): this {
    return this.startsWith(signature) ? this.skip(signature.length) : damaged(`no ${signature} at ${this.position}`);
  }
}

/** Guards a walk against a structure that leads back into itself. */
export function visitOnce(seen: Set<number>, { position }: Cursor): void {
  if (seen.has(position)) damaged(`the structure at ${position} is reached twice`);
  seen.add(position);
}

// Keeps what has been compiled. An entry that is absent, damaged or cannot be written costs time and nothing else.
//
//     | the index's length | index | the value, as JSON | further parts |
import { BUILD_ID } from '#build-id';
import { sum } from '../../base/arrays.ts';
import { bytesOf, decodeText, encodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { digestOfJson, mapPieces } from './pieces.ts';

interface StoredFile {
  readonly size: number;
  /** Fills `target` from an offset, or fails. */
  read(offset: number, target: Uint8Array): Promise<void>;
  close?(): void;
}

/** Named files. Other processes or pages may be writing and removing them, so a read may fail or give other bytes. */
export interface Storage {
  /** This counts as a use. With `pins`, the file can be read until it is closed, though it is removed. */
  open(name: string, pins?: boolean): Promise<StoredFile | undefined>;
  write(name: string, parts: readonly Uint8Array[]): Promise<void>;
  /** The most recently used comes first. */
  list(): Promise<{ readonly name: string; readonly size: number }[]>;
  remove(name: string): Promise<void>;
  /** The quickest that the host has. */
  checksum(bytes: Uint8Array): string;
}

interface Index {
  readonly name: string;
  /** A part has a checksum for each of its pieces. */
  readonly parts: readonly { readonly size: number; readonly sums: readonly string[] }[];
}

export interface Part {
  readonly size: number;
  /** Reads it to the start of `target`, and fails if it is damaged. */
  copyTo(target: Uint8Array): Promise<void>;
}

export interface Entry<T> {
  readonly value: T;
  readonly parts: readonly Part[];
}

/** A part that can be read until it is closed, whatever is removed from the cache. */
export interface Pinned extends Part {
  close(): void;
}

/** A file may take this share of the cache, so that it never pushes out the code that was compiled from it. */
const PINNED_SHARE = 1 / 4;
const LENGTH_BYTES = 4;
/** What even the smallest file takes. */
const BLOCK_BYTES = 4096;

const damaged = (): never => fail('io', 'an entry of the cache is damaged');

export async function bytesOfPart({ size, copyTo }: Part): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = new Uint8Array(size);
  await copyTo(bytes);
  return bytes;
}

async function readEntry<T>(storage: Storage, name: string, file: StoredFile): Promise<Entry<T>> {
  const length = new Uint32Array(1);
  await file.read(0, bytesOf(length));
  let offset = LENGTH_BYTES + length[0];
  if (offset > file.size) damaged();
  const text = new Uint8Array(length[0]);
  await file.read(LENGTH_BYTES, text);
  const index: Index = JSON.parse(decodeText(text));
  const [value, ...parts] = index.parts.map(({ size, sums }): Part => {
    const first = offset;
    offset += size;
    async function copyTo(target: Uint8Array): Promise<void> {
      const found = await mapPieces(size, async (start, end) => {
        await file.read(first + start, target.subarray(start, end));
        return storage.checksum(target.subarray(start, end));
      });
      if (found.join() !== sums.join()) damaged();
    }
    return { size, copyTo };
  });
  if (index.name !== name || offset !== file.size) damaged();
  return { value: JSON.parse(decodeText(await bytesOfPart(value))), parts };
}

async function writeEntry(storage: Storage, name: string, contents: readonly Uint8Array[]): Promise<void> {
  const parts: Index['parts'][number][] = [];
  for (const bytes of contents) {
    const sums = await mapPieces(bytes.length, (start, end) => storage.checksum(bytes.subarray(start, end)));
    parts.push({ size: bytes.length, sums });
  }
  const index = encodeText(JSON.stringify({ name, parts } satisfies Index));
  await storage.write(name, [bytesOf(Uint32Array.of(index.length)), index, ...contents]);
}

/** Removes the entries that have lain unused the longest. */
async function shrinkTo(storage: Storage, room: number): Promise<void> {
  let total = 0;
  for (const { name, size } of await storage.list()) {
    total += Math.max(size, BLOCK_BYTES);
    if (total > room) await storage.remove(name);
  }
}

/** A key is any JSON. What another build of unspool has kept is never found. */
const nameOf = (key: unknown): Promise<string> => digestOfJson([BUILD_ID, key]);

export class Cache {
  readonly #storage: Storage;
  readonly #maxBytes: number;
  readonly #complain: (error: unknown) => void;

  constructor(storage: Storage, maxBytes: number, complain: (error: unknown) => void) {
    this.#storage = storage;
    this.#maxBytes = maxBytes;
    this.#complain = complain;
  }

  async get<T>(key: unknown): Promise<Entry<T> | undefined> {
    const name = await nameOf(key);
    try {
      const file = await this.#storage.open(name);
      return file && (await readEntry<T>(this.#storage, name, file));
    } catch {
      return undefined;
    }
  }

  /** Keeps some bytes, which it asks for unless it has them. It gives nothing where they cannot be kept. */
  async pin(key: unknown, size: number, bytes: () => Promise<Uint8Array>): Promise<Pinned | undefined> {
    if (size > this.#maxBytes * PINNED_SHARE) return undefined;
    try {
      const kept = await this.#findPinned(key);
      if (kept) return kept;
      await this.#write(key, null, [await bytes()]);
      return await this.#findPinned(key);
    } catch {
      return undefined;
    }
  }

  /** The parts must stay as they are until this settles. */
  put(key: unknown, value: unknown, parts: readonly Uint8Array[] = []): Promise<void> {
    return this.#write(key, value, parts).catch(this.#complain);
  }

  /** For what is too quickly computed for its loss to be worth a warning. */
  async remember<T>(key: unknown, compute: () => Promise<T>): Promise<T> {
    const kept = await this.get<T>(key);
    if (kept) return kept.value;
    const value = await compute();
    await this.#write(key, value, []).catch(() => {});
    return value;
  }

  async #findPinned(key: unknown): Promise<Pinned | undefined> {
    const name = await nameOf(key);
    const file = await this.#storage.open(name, true).catch(() => undefined);
    const entry = file && (await readEntry(this.#storage, name, file).catch(() => file.close?.()));
    if (!entry) return undefined;
    const [{ size, copyTo }] = entry.parts;
    const discard = async (cause: unknown): Promise<never> => {
      await this.#storage.remove(name);
      return fail('io', "the cache's copy of the model is damaged", { hint: 'Create the session again.', cause });
    };
    return { size, copyTo: (target) => copyTo(target).catch(discard), close: () => file.close?.() };
  }

  async #write(key: unknown, value: unknown, parts: readonly Uint8Array[]): Promise<void> {
    const contents = [encodeText(JSON.stringify(value)), ...parts];
    const room = this.#maxBytes - BLOCK_BYTES - sum(contents.map(({ length }) => length));
    if (room < 0) fail('limit', 'it is larger than env.cache.maxBytes');
    const name = await nameOf(key);
    // A damaged one may be there.
    await this.#storage.remove(name);
    await shrinkTo(this.#storage, room);
    await writeEntry(this.#storage, name, contents);
    // Others may have been writing too.
    await shrinkTo(this.#storage, this.#maxBytes);
  }
}

// Keeps what has been compiled. An entry that is absent, damaged or cannot be written costs time and nothing else.
//
//     | the index's length | index | the value, as JSON | further parts |
import { BUILD_ID } from '#build-id';
import { sum } from '../../base/arrays.ts';
import { bytesOf, decodeText, encodeText } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { digestOfJson, mapPieces } from './pieces.ts';

/** Fills `target` from an offset, or fails. */
type ReadAt = (offset: number, target: Uint8Array) => Promise<void>;

/** Named files. Other processes or pages may be writing and removing them, so a read may fail or give other bytes. */
export interface Storage {
  /** This counts as a use. */
  open(name: string): Promise<{ readonly size: number; readonly read: ReadAt } | undefined>;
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

const LENGTH_BYTES = 4;
/** What even the smallest file takes. */
const BLOCK_BYTES = 4096;

const damaged = (): never => fail('io', 'an entry of the cache is damaged');

export async function bytesOfPart({ size, copyTo }: Part): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = new Uint8Array(size);
  await copyTo(bytes);
  return bytes;
}

async function readEntry<T>(storage: Storage, name: string): Promise<Entry<T> | undefined> {
  const file = await storage.open(name);
  if (!file) return undefined;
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
        await file?.read(first + start, target.subarray(start, end));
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
    return readEntry<T>(this.#storage, await nameOf(key)).catch(() => undefined);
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

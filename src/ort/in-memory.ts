// A model's file that came as bytes. A session seldom has to compile again, so it leaves a large one in the cache, and
// holds its weights only once.
import { type ByteSource, sourceOf } from '../base/bytes.ts';
import { fail, isError } from '../base/errors.ts';
import { bytesOfPart, type Cache, type Pinned } from './cache/cache.ts';
import { copyOfFile, digestOfFile, PIECE_BYTES } from './cache/pieces.ts';
import type { HeldFile } from './platform.ts';

const changed = (): never =>
  fail('usage', 'these feeds need the model to be compiled again, but the bytes that it was given as have changed', {
    hint: 'Give InferenceSession.create a copy of its own.',
  });

class LargeBytes implements HeldFile {
  readonly size: number;
  readonly digest: string;
  readonly #cache: Cache;
  /** It is in one of these: the caller's bytes, a copy of them, or the cache. */
  #borrowed: ByteSource | undefined;
  #own: ByteSource | undefined;
  #pinned: Pinned | undefined;

  constructor(bytes: ByteSource, isOwn: boolean, digest: string, cache: Cache) {
    this.size = bytes.size;
    this.digest = digest;
    this.#cache = cache;
    if (isOwn) this.#own = bytes;
    else this.#borrowed = bytes;
  }

  async read(): Promise<ByteSource> {
    if (this.#pinned) return sourceOf(await bytesOfPart(this.#pinned));
    this.#own ??= await this.#copyBorrowed();
    this.#borrowed = undefined;
    return this.#own;
  }

  async putAway(): Promise<void> {
    const bytes = async () => (await this.read()).read(0, this.size);
    this.#pinned ??= await this.#cache.pin(['file', this.digest], this.size, bytes);
    if (this.#pinned) this.#borrowed = this.#own = undefined;
  }

  close(): void {
    this.#pinned?.close();
  }

  async #copyBorrowed(): Promise<ByteSource> {
    // Bytes that have been transferred are no longer there to read.
    const copy = await copyOfFile(this.#borrowed as ByteSource).then(sourceOf, (error) =>
      isError(error, 'invalid-model') ? changed() : Promise.reject(error),
    );
    return (await digestOfFile(copy)) === this.digest ? copy : changed();
  }
}

export const heldAsItIs = (content: ByteSource, digest: string | undefined): HeldFile => ({
  size: content.size,
  digest,
  read: async () => content,
});

/** Large bytes are copied only once they are needed. Shared memory cannot be hashed where it lies. */
export async function holdBytes(file: ByteSource, cache: Cache | undefined): Promise<HeldFile> {
  const isLarge = cache !== undefined && file.size > PIECE_BYTES;
  const isOwn = !isLarge || !(file.read(0, 0).buffer instanceof ArrayBuffer);
  const bytes = isOwn ? sourceOf(await copyOfFile(file)) : file;
  if (isLarge) return new LargeBytes(bytes, isOwn, await digestOfFile(bytes), cache);
  return heldAsItIs(bytes, cache && (await digestOfFile(bytes)));
}

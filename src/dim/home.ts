// Where dims are interned. Each lies in the home of its newest symbol, and holds that symbol in turn. So an equal dim
// finds it for as long as either is in use, and it is collected with the symbol, without a weak reference for each.

/** Mixes a number into a hash, which stays a small integer. */
export const mix = (hash: number, next: number): number => {
  const mixed = Math.imul(hash ^ next, 0x9e3779b1);
  return (mixed ^ (mixed >>> 15)) & 0x3fffffff;
};

export const NONE: readonly never[] = [];

let homeCount = 0;

export class Home {
  readonly serial = homeCount++;
  /** Most symbols are only addresses, and never need it. */
  #byHash?: Map<number, readonly unknown[]>;

  /** What has been put here under a hash. Things of several kinds may share one. */
  bucket(hash: number): readonly unknown[] {
    return this.#byHash?.get(hash) ?? NONE;
  }

  /** A bucket is replaced, since one that was pushed to would keep room for sixteen more. */
  add<T>(hash: number, item: T): T {
    this.#byHash ??= new Map();
    const bucket = this.#byHash.get(hash);
    this.#byHash.set(hash, bucket ? [...bucket, item] : [item]);
    return item;
  }
}

export const newer = (a: Home | undefined, b: Home): Home => (a && a.serial > b.serial ? a : b);

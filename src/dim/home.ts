// Where dims are interned. Each lies in the home of its newest symbol, and holds that symbol in turn. So an equal dim
// finds it for as long as either is in use, and it is collected with the symbol, without a weak reference for each.

/** Mixes a number into a hash, which stays a small integer. */
export const mix = (hash: number, next: number): number => {
  const mixed = Math.imul(hash ^ next, 0x9e3779b1);
  return (mixed ^ (mixed >>> 15)) & 0x3fffffff;
};

let homeCount = 0;

export class Home {
  readonly serial = homeCount++;
  /** Most symbols are only addresses, and never need it. */
  #byHash?: Map<number, unknown[]>;

  /** What has been put here under a hash. Things of several kinds may share one. */
  bucket(hash: number): unknown[] {
    this.#byHash ??= new Map();
    let bucket = this.#byHash.get(hash);
    if (!bucket) {
      bucket = [];
      this.#byHash.set(hash, bucket);
    }
    return bucket;
  }
}

export const newer = (a: Home | undefined, b: Home): Home => (a && a.serial > b.serial ? a : b);

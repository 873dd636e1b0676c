import { seededStream } from '../../src/base/random.ts';

/** Seeded choices. */
export class Random {
  /** `next` gives numbers in [0, 1). */
  constructor(next) {
    this.next = next;
  }

  /** Seeds are whole numbers below 2²⁴. */
  static seeded(seed) {
    return new Random(seededStream(seededStream(seed)() * 2 ** 24 + seed));
  }

  chance(probability) {
    return this.next() < probability;
  }

  /** Both ends are included. */
  between(low, high) {
    return low + Math.floor(this.next() * (high - low + 1));
  }

  uniform(low, high) {
    return low + this.next() * (high - low);
  }

  pick(items) {
    return items[this.between(0, items.length - 1)];
  }

  /** One of the items, or as often nothing: for an attribute or an operand that may be left out. */
  maybe(...items) {
    return this.chance(0.5) ? this.pick(items) : undefined;
  }

  /** From pairs of an item and its weight. */
  weighted(pairs) {
    let left = this.next() * pairs.reduce((total, [, weight]) => total + weight, 0);
    for (const [item, weight] of pairs) {
      left -= weight;
      if (left < 0) return item;
    }
  }

  shuffled(items) {
    return items
      .map((item) => ({ item, key: this.next() }))
      .sort((a, b) => a.key - b.key)
      .map(({ item }) => item);
  }

  /** At least one of the items, in any order. */
  some(items) {
    return this.shuffled(items).slice(0, this.between(1, this.between(1, items.length)));
  }
}

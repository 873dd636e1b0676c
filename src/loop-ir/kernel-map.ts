// The layers of a network repeat, so most kernels differ from an earlier one only in their names: their buffers, symbols
// and variables. Finding that one takes far less time than printing them.
import { getOrInsert } from '../base/arrays.ts';
import * as dim from '../dim/index.ts';
import type { Kernel } from './code.ts';
import { parametersOf } from './parameters.ts';

/** Kernels of one size are seldom more, and comparing with all would take quadratic time. */
const MOST_CANDIDATES = 16;

/** A size may be bounded by another, and that by the next, through a whole model. Kernels with such are printed anew. */
const MAX_ATOM_DEPTH = 32;

type Fields = Readonly<Record<string, unknown>>;

/** Compares two pieces of the loop IR. It reads whatever fields they have, so that a new one cannot be overlooked. */
class Matcher {
  readonly #partners = new Map<Fields, Fields>();
  readonly #taken = new Set<Fields>();
  #atomDepth = 0;

  match(a: unknown, b: unknown): boolean {
    if (typeof a !== 'object' || typeof b !== 'object') return Object.is(a, b);
    if (Array.isArray(a))
      return Array.isArray(b) && a.length === b.length && a.every((item, i) => this.match(item, b[i]));
    if (a instanceof dim.Polynomial) return b instanceof dim.Polynomial && this.match(a.terms, b.terms);
    return this.#matchNodes(a as Fields, b as Fields);
  }

  #matchNodes(a: Fields, b: Fields): boolean {
    if (a.kind !== b.kind) return false;
    const isBuffer = 'address' in a;
    const isAtom = 'home' in a;
    // Names must correspond one to one. So must what may be shared, which is then compared only once.
    if (isBuffer || isAtom || a.kind === 'variable' || a.kind === 'apply') {
      if (this.#partners.has(a) || this.#taken.has(b)) return this.#partners.get(a) === b;
      this.#partners.set(a, b);
      this.#taken.add(b);
    }
    if (isBuffer) return a.dtype === b.dtype && !a.constant === !b.constant;
    if (isAtom) return this.#matchAtoms(a, b);
    for (const key in a) if (!this.match(a[key], b[key])) return false;
    for (const key in b) if (!(key in a)) return false;
    return true;
  }

  /** Code may rely on a symbol's bounds. */
  #matchAtoms(a: Fields, b: Fields): boolean {
    if (this.#atomDepth === MAX_ATOM_DEPTH) return false;
    this.#atomDepth++;
    const isAlike = this.match([a.interval, a.max, a.operands], [b.interval, b.max, b.operands]);
    this.#atomDepth--;
    return isAlike;
  }
}

const contentOf = (kernel: Kernel) => [parametersOf(kernel), kernel.parts, kernel.body];

/** A map in which kernels are the same key if one function would serve for both. It may forget. */
export class KernelMap<T> {
  readonly #bySize = new Map<number, { readonly kernel: Kernel; readonly value: T }[]>();

  getOrInsert(kernel: Kernel, make: () => T): T {
    const candidates = getOrInsert(this.#bySize, parametersOf(kernel).nodeCount, () => []);
    const found = candidates.find((other) => new Matcher().match(contentOf(other.kernel), contentOf(kernel)));
    if (found) return found.value;
    const value = make();
    if (candidates.push({ kernel, value }) > MOST_CANDIDATES) candidates.shift();
    return value;
  }
}

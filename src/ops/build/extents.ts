import { getOrInsert, range } from '../../base/arrays.ts';
import { assert } from '../../base/errors.ts';
import type { Atom, Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { Mod } from '../elementwise/arithmetic.ts';
import { castTo } from '../elementwise/cast.ts';
import { Gather } from '../tensor/slice.ts';
import { arithmetic } from './arithmetic.ts';
import { countTo } from './coordinates.ts';
import { reshape } from './shapes.ts';
import type { Size } from './sizes.ts';
import { sizeOf, sizeValue, vectorOf } from './sizes.ts';

/**
 * Lets a decomposition work out sizes with the same code as its shape rule. It hands out a stand-in symbol for each
 * size that is not fixed, and builds the nodes that compute any expression of those.
 */
export class Extents {
  readonly #b: Builder;
  readonly #sources = new Map<Dim, () => Size>();
  readonly #built = new Map<Dim, Size>();

  constructor(b: Builder) {
    this.#b = b;
  }

  /** The shape of a tensor. */
  of(x: Value): Dim[] {
    return x.shape.map((extent, axis) => this.#standIn(extent, () => sizeOf(this.#b, x, axis)));
  }

  /** The elements of a vector of sizes. */
  within(vector: Value, length: number): Dim[] {
    return range(length).map((i) => this.#standIn(vector.tensor.contents?.[i], () => this.#b.op(Gather, [vector, i])));
  }

  size(extent: Dim): Size {
    if (typeof extent === 'number') return extent;
    return getOrInsert(this.#built, extent, () => this.#sources.get(extent)?.() ?? this.#polynomial(extent));
  }

  scalar(extent: Dim): Value {
    return sizeValue(this.#b, this.size(extent));
  }

  float(extent: Dim, dtype: Value['dtype'] = 'float32'): Value {
    return castTo(this.#b, this.size(extent), dtype);
  }

  vector(extents: readonly Dim[]): Value {
    const entries = extents.map((extent) => this.size(extent));
    return vectorOf(this.#b, entries);
  }

  /** 0, 1, 2 and so on. */
  positions(length: Dim, dtype: Value['dtype'] = 'int64'): Value {
    return castTo(this.#b, countTo(this.#b, this.size(length)), dtype);
  }

  reshape(x: Value, shape: readonly Dim[]): Value {
    const entries = shape.map((extent) => this.size(extent));
    return reshape(this.#b, x, entries);
  }

  #standIn(extent: Dim | undefined, build: () => Size): Dim {
    if (typeof extent === 'number') return extent;
    const symbol = extent && dim.asSymbol(extent) && !dim.asSymbol(extent)?.max ? extent : dim.fresh();
    if (!this.#sources.has(symbol)) this.#sources.set(symbol, build);
    return symbol;
  }

  #polynomial(extent: Dim): Value {
    const { add, mul } = arithmetic(this.#b);
    const atom = dim.asAtom(extent);
    if (atom) return this.#call(atom);
    const terms = dim.termsOf(extent).map(({ coefficient, factors }) => {
      const parts = [...factors.map(dim.fromAtom), ...(coefficient !== 1 || factors.length === 0 ? [coefficient] : [])];
      return parts.map((part) => this.scalar(part)).reduce(mul);
    });
    return terms.reduce(add);
  }

  #call(atom: Atom): Value {
    assert(atom.kind !== 'symbol' && atom.kind !== 'broadcast', 'a size is not made of stand-ins');
    const math = arithmetic(this.#b);
    const [x, y] = atom.operands.map((operand) => this.scalar(operand));
    if (atom.kind !== 'floorDiv') return math[atom.kind](x, y);
    // Div rounds towards zero.
    return math.div(dim.provedAtMost(0, atom.operands[0]) ? x : math.sub(x, this.#b.op(Mod, [x, y])), y);
  }
}

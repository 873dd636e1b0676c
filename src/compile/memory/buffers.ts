// Hands out buffers while a graph is scheduled. Where each one lies is settled afterwards, in plan.ts.

import { getOrInsert } from '../../base/arrays.ts';
import { bytesPerElement, type DType } from '../../base/dtype.ts';
import { decoded, type Encoded } from '../../base/encoded.ts';
import type { Tensor } from '../../base/tensor.ts';
import { TensorPool } from '../../base/tensor-pool.ts';
import type { Dim } from '../../dim/index.ts';
import * as dim from '../../dim/index.ts';
import type { Shape } from '../../ir/types.ts';
import type { Code } from '../../loop-ir/code.ts';
import type { Buffer, Expr } from '../../loop-ir/expr.ts';
import * as e from '../../loop-ir/expr.ts';
import { ALIGNMENT } from '../../runtime/header.ts';
import type { Packing } from '../weights/packing.ts';

/** Addresses are int32. */
export const MAX_ARENA_BYTES = 2 ** 31 - 2 ** 16;
export const OUT_OF_MEMORY = 'there is not enough memory';
export const TOO_LARGE = 'the tensors do not fit in 2 GiB of memory';

/** For elements of `unit` bytes. It is in float64, which no product of sizes overflows, and a whole number of alignments. */
export function bytesFor(unit: number, shape: Shape): Expr {
  const extents = shape.map((extent) => e.cast(e.size(dim.max(extent, 0)), 'float64'));
  const units = extents.reduce(e.mul, e.literal('float64', unit / ALIGNMENT));
  return e.mul(e.ceil(units), ALIGNMENT);
}

/** A byte count from `bytesFor` as an int32, with a trap where it is too large. */
export const asAddress = (bytes: Expr): Expr =>
  e.cast(e.check(e.le(bytes, MAX_ARENA_BYTES), bytes, TOO_LARGE), 'int32');

export const newBuffer = (dtype: DType, constant?: Tensor): Buffer => ({ dtype, address: dim.fresh(), constant });

/**
 * Moves some memory to the arena's end, `top`, unless it has the bytes that are needed. Memory is not given back until
 * the call ends, but each move at least doubles it, so a loop wastes no more than it uses.
 */
export function growIfShort(
  code: Code,
  top: Dim,
  { address, capacity }: { readonly address: Dim; readonly capacity: Dim },
  bytes: Expr,
  onMove?: (oldAddress: Dim) => void,
): void {
  const wide = (size: Dim) => e.cast(e.size(size), 'float64');
  const needed = code.variable(bytes);
  code.if(e.lt(wide(capacity), needed), () => {
    const old = onMove ? code.symbol(e.size(address)) : 0;
    code.bind(address, e.size(top));
    code.bind(top, asAddress(e.add(wide(top), e.max(needed, e.mul(wide(capacity), 2)))));
    code.bind(capacity, e.size(dim.sub(top, address)));
    code.extend(e.size(top));
    onMove?.(old);
  });
}

export class Memory {
  /** The buffers whose sizes follow from the inputs' shapes, so that the plan can place them. */
  readonly planned = new Map<Buffer, Shape>();
  /** Those whose sizes depend on the data. */
  readonly late = new Map<Buffer, Shape>();
  /** For a buffer that is a moving pointer, the planned buffers that it may point to. */
  readonly backing = new Map<Buffer, readonly Buffer[]>();
  /** The panels that have been made of each buffer of weights. */
  readonly packings = new Map<Buffer, Map<string, Packing>>();
  /** The end of the arena's used part. Buffers that grow take their memory from there. */
  readonly top = dim.fresh();
  readonly #code: Code;
  readonly #inputSymbols: ReadonlySet<Dim>;
  readonly #weights = new Map<Tensor | Encoded, Buffer>();
  readonly #sources = new TensorPool();
  readonly #derived = new Map<Tensor, Map<string, Buffer>>();
  readonly #capacities = new Map<Buffer, Dim>();

  constructor(code: Code, inputSymbols: ReadonlySet<Dim>) {
    this.#code = code;
    this.#inputSymbols = inputSymbols;
  }

  followsFromInputs(sizes: Shape): boolean {
    return sizes.flatMap(dim.symbolsOf).every((symbol) => this.#inputSymbols.has(symbol));
  }

  weights(tensor: Tensor): Buffer {
    return getOrInsert(this.#weights, tensor, () => newBuffer(tensor.dtype, tensor));
  }

  /** Weights that are made from `source` in a way that `how` names. Those of equal sources are one, without being made. */
  derivedWeights(source: Tensor, how: string, tensor: Tensor): Buffer {
    const known = getOrInsert(this.#derived, this.#sources.first(source), () => new Map<string, Buffer>());
    return getOrInsert(known, how, () => this.weights(tensor));
  }

  encoded(encoded: Encoded): Buffer {
    return getOrInsert(this.#weights, encoded, () => ({ ...newBuffer('float32', decoded(encoded)), encoded }));
  }

  allocate(dtype: DType, shape: Shape): Buffer {
    const buffer = newBuffer(dtype);
    if (this.followsFromInputs(shape)) {
      this.planned.set(buffer, shape);
    } else {
      this.late.set(buffer, shape);
      this.#code.allocate(buffer);
    }
    return buffer;
  }

  /** A buffer with no memory until it is reserved. */
  growable(dtype: DType): Buffer {
    const buffer = newBuffer(dtype);
    this.#capacities.set(buffer, dim.fresh());
    return buffer;
  }

  /** Makes a growable buffer large enough. `onMove` is given the buffer as it was. */
  reserve(buffer: Buffer, shape: Shape, onMove?: (old: Buffer) => void): Buffer {
    const capacity = this.#capacities.get(buffer);
    if (capacity === undefined) return buffer;
    const moved = onMove && ((address: Dim) => onMove({ ...buffer, address }));
    growIfShort(
      this.#code,
      this.top,
      { address: buffer.address, capacity },
      bytesFor(bytesPerElement(buffer.dtype), shape),
      moved,
    );
    return buffer;
  }

  /** Two buffers that a loop exchanges after each step. Without a shape, they are growable. */
  pair(dtype: DType, shape: Shape | undefined): [Buffer, Buffer] {
    if (!shape || !this.followsFromInputs(shape)) {
      const pair: [Buffer, Buffer] = [this.growable(dtype), this.growable(dtype)];
      if (shape) for (const buffer of pair) this.reserve(buffer, shape);
      return pair;
    }
    const allocations = [this.allocate(dtype, shape), this.allocate(dtype, shape)];
    const [first, second] = allocations.map(({ address }) => ({ dtype, address: this.#code.symbol(e.size(address)) }));
    this.backing.set(first, allocations).set(second, allocations);
    return [first, second];
  }

  swap(a: Buffer, b: Buffer): void {
    for (const [x, y] of [
      [a.address, b.address],
      [this.#capacities.get(a), this.#capacities.get(b)],
    ]) {
      if (x === undefined || y === undefined) continue;
      const held = this.#code.variable(e.size(x));
      this.#code.bind(x, e.size(y));
      this.#code.bind(y, held);
    }
  }
}

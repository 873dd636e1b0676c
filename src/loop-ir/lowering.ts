// What an operator's `lower` works with. It describes results; the fuser decides what is fused and stored.
import type { DType } from '../base/dtype.ts';
import type { Encoded } from '../base/encoded.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';
import type { Code } from './code.ts';
import type { Access, Buffer, Expr } from './expr.ts';
import type { Index } from './indices.ts';
import type { Machine } from './machine.ts';

/** A tensor of a compiled program, which may never exist in memory. It is also a `TensorType`. */
export interface Operand {
  readonly kind: 'tensor';
  readonly dtype: DType;
  readonly shape: readonly Dim[];
  readonly contents?: readonly (Dim | undefined)[];
  readonly constant?: Tensor;
  /** One element. Only for an operand that was named in `sources`, or is `Stored`. */
  at(index: Index): Expr;
}

/** An operand that lies in memory, so that its indices may depend on data. They are int32, and not checked. */
export interface Stored extends Operand {
  access(index: readonly (Dim | Expr)[]): Access;
}

/** Axes from the outermost in memory to the innermost. */
export type AxisOrder = readonly number[];

export interface Reduction {
  readonly shape: readonly Dim[];
  readonly sources: readonly Operand[];
  /** What each element of the result is folded over. */
  readonly extents: readonly Dim[];
  readonly initial: Expr;
  /** Taken to be associative and commutative. */
  combine(total: Expr, term: Expr): Expr;
  term(index: Index, inner: Index): Expr;
}

/**
 * Sums of products, on register tiles where those suit: matrix products, and convolutions as their windows. Bytes are
 * summed in int32, and bfloat16 in float32.
 */
export interface Product {
  readonly shape: readonly Dim[];
  /** Of shape [...batch, ...rows, ...depth]. */
  readonly left: Operand;
  /** Of shape [...batch, ...depth, columns]. */
  readonly right: Operand;
  /**
   * Set where `left` holds signed bytes that are scaled in the same blocks as `right`, which is then encoded in unsigned
   * levels. Both have the shape [...batch, ...rows, blocks], and `sums` are those of each block's bytes.
   */
  readonly leftBlocks?: { readonly scales: Operand; readonly sums: Operand };
  readonly batchRank: number;
  /** Where a sum lies in the result. */
  place(batch: Index, row: Index, column: Dim): Index;
  /** The inverse of `place`. */
  locate(index: Index): readonly [batch: Index, row: Index, column: Dim];
}

export interface Assembly {
  readonly shape: readonly Dim[];
  /** They do not overlap. */
  readonly parts: readonly { readonly operand: Operand; readonly origin: Index }[];
  readonly order?: AxisOrder;
}

export interface LowerContext {
  /** For choices that affect only speed. */
  readonly machine: Machine;
  /** The shape of the first result. */
  readonly shape: readonly Dim[];
  readonly results: readonly { readonly dtype: DType; readonly shape: readonly Dim[]; readonly used: boolean }[];

  /** Combines elements of operands that broadcast to `shape`, which by default is the result's. */
  elementwise(operands: readonly Operand[], combine: (...elements: Expr[]) => Expr, shape?: readonly Dim[]): Operand;
  /** Any function of the index. One that only picks elements at even steps costs nothing. */
  map(shape: readonly Dim[], sources: readonly Operand[], element: (index: Index) => Expr): Operand;
  /** Weights, as float32. They stay encoded where products and lookups alone read them. */
  encoded(weights: Encoded): Operand;
  reshape(x: Operand, shape: readonly Dim[]): Operand;
  assemble(assembly: Assembly): Operand;
  reduce(reduction: Reduction): Operand;
  product(product: Product): Operand;
  /** Along the last axis of matrices of float32. */
  softmax(scores: Operand): Operand;
  /** The matrix product of the two, if `weights` follow from a `softmax` that has yet to run. They are never stored. */
  attend(weights: Operand, values: Operand): Operand | undefined;
  /** Puts an operand in memory, in that order if one is given. It must not be written to. */
  stored(x: Operand, order?: AxisOrder): Stored;

  /** Row-major memory for a `routine` to write: a copy of `initial`, or its own if nothing else reads it. */
  allocate(dtype: DType, shape: readonly Dim[], initial?: Operand): Stored;
  /** Computes `value` into `target`, which is what `allocate` gave, or a `map` that picks from it at even steps. */
  write(value: Operand, target: Operand): void;
  /** A function's values at each int32 below `length`, worked out once for each name, if the target has memory that lasts. */
  table(name: string, dtype: DType, length: number, entry: (i: Expr) => Expr): Buffer | undefined;
  /** A uint32 that differs each time that the node runs. With a seed, it does so alike after every start. */
  draw(seed: number | undefined): Expr;
  /** Any loops at all, for what the above cannot say. They may use only operands that are stored. */
  routine(build: (code: Code) => void): void;

  /** The integers of an operand of fixed size, as dims. Those that are fed are clamped to 30 bits and a sign. */
  entries(x: Operand): Dim[];
  /** The sizes that `shapeFrom` took from this operand in inference. Those that were fresh get their values. */
  shapeFrom(vector: Operand): Dim[];
  /** Says what a size that inference left to the data is. Does nothing for a size that is known. */
  measure(size: Dim, value: () => Dim | Expr): void;
  /** An index taken from data, as an int32 within `length`. A negative one counts from the end, if it `wraps`. */
  checkedIndex(index: Expr, length: Dim, wraps?: boolean): Expr;
  /** The same for an operand of one element. It costs nothing where it can be proved. */
  checkedEntry(x: Operand, length: Dim): Dim;
  /** Stops the program unless this holds. It costs nothing where it can be proved. */
  requireAtMost(a: Dim, b: Dim, complaint: string): void;
}

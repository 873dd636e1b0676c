// Turns a row of scalar functions into an operator that broadcasts.

import { complete } from '../../base/arrays.ts';
import { type DType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { broadcastOffsets } from '../../base/indexing.ts';
import { type Scalar, Tensor } from '../../base/tensor.ts';
import type { Dim } from '../../dim/index.ts';
import { defineOp } from '../../ir/op.ts';
import { type Contents, staticShape, type TensorType, tensorType } from '../../ir/types.ts';
import type { Expr } from '../../loop-ir/expr.ts';

/** Which of the functions a row has says which element types it takes. */
export interface Row {
  readonly float?: (...args: number[]) => number | boolean;
  /** Integers of every width, and bools, are computed exactly and then wrapped. */
  readonly int?: (...args: bigint[]) => bigint | boolean;
  readonly string?: (...args: string[]) => boolean;
  readonly symbolic?: (...args: Dim[]) => Dim | boolean | undefined;
  /** For compiled code. */
  readonly lower?: (...args: Expr[]) => Expr;
  /** In its place on a GPU, which has no float64 of its own. */
  readonly lowerOnGpu?: (...args: Expr[]) => Expr;
  /** The result is bool. */
  readonly test?: boolean;
  readonly commutative?: boolean;
}

/** Applies `compute` to the broadcast operands. */
export function mapElements<T extends Scalar>(
  dtype: DType,
  dims: readonly number[],
  operands: readonly Tensor[],
  compute: (...args: T[]) => Scalar | boolean,
): Tensor {
  const readers = operands.map((operand) => {
    const values = operand.values() as ArrayLike<Scalar> as ArrayLike<T>;
    if (operand.size === 1) return () => values[0];
    const offsets = broadcastOffsets(operand.dims, dims);
    return (i: number) => values[offsets[i]];
  });
  const [a, b] = readers;
  if (readers.length > 2) return Tensor.generate(dtype, dims, (i) => compute(...readers.map((read) => read(i))));
  return Tensor.generate(dtype, dims, b ? (i) => compute(a(i), b(i)) : (i) => compute(a(i)));
}

/** The same for symbolic contents, any of which may be unknown. */
export function mapContents(
  result: TensorType,
  operands: readonly TensorType[],
  compute: (args: readonly (Dim | undefined)[]) => Dim | boolean | undefined,
): Contents | undefined {
  const dims = staticShape(result.shape);
  const shapes = complete(operands.map((operand) => staticShape(operand.shape)));
  if (!dims || !shapes) return undefined;
  const offsets = shapes.map((shape) => broadcastOffsets(shape, dims));
  return Array.from(offsets[0], (_, i) => {
    const entry = compute(operands.map((operand, k) => operand.contents?.[offsets[k][i]]));
    return typeof entry === 'boolean' ? Number(entry) : entry;
  });
}

function functionFor(name: string, row: Row, dtype: DType): (...args: Scalar[]) => Scalar | boolean {
  const { float, int, string } = row;
  const exact = int && ((...args: Scalar[]) => int(...args.map(BigInt)));
  const chosen = dtype === 'string' ? string : isFloat(dtype) ? float : exact;
  return (chosen as (...args: Scalar[]) => Scalar | boolean) ?? fail('ill-typed', `${name} does not take ${dtype}`);
}

function defineRow(name: string, inputs: readonly string[], row: Row) {
  const { symbolic, lower, lowerOnGpu, commutative } = row;
  return defineOp({
    name,
    inputs: inputs as readonly ['...operands'],
    elementwise: true,
    commutative,
    infer(operands, _, context) {
      if (operands.length === 0) fail('ill-typed', `${name} needs an operand`);
      const dtype = operands.find((operand) => operand.dtype !== 'unknown')?.dtype ?? 'unknown';
      if (dtype !== 'unknown') functionFor(name, row, dtype);
      return tensorType(row.test ? 'bool' : dtype, context.broadcast(...operands.map((operand) => operand.shape)));
    },
    contents: (operands, _, result) =>
      symbolic &&
      mapContents(result, operands, (args) => {
        const known = complete(args);
        return known && symbolic(...known);
      }),
    evaluate: (operands, _, { dims, types }) =>
      mapElements(types[0].dtype, dims(), operands, functionFor(name, row, operands[0].dtype)),
    lower:
      lower &&
      ((operands, _, context) => context.elementwise(operands, (context.machine.workgroups && lowerOnGpu) || lower)),
  });
}

export const unary = (name: string, row: Row) => defineRow(name, ['x'], row);
export const binary = (name: string, row: Row) => defineRow(name, ['a', 'b'], row);
export const variadic = (name: string, row: Row) => defineRow(name, ['...operands'], row);

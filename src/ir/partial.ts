// Partial evaluation, as part of inference: small results are computed as far as their operands are known.

import { range } from '../base/arrays.ts';
import { DTYPES, type DType, isInteger, limitsOf } from '../base/dtype.ts';
import { assert, fail, isError } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import type { Dim } from '../dim/index.ts';
import * as dim from '../dim/index.ts';
import type { Attrs } from './attrs.ts';
import { type AnyOp, asList, type EvalContext, operandSpec } from './schema.ts';
import {
  type Contents,
  constantType,
  staticShape,
  type TensorType,
  type Type,
  tensorType,
  trackedSize,
} from './types.ts';

/** Inference evaluates tensors up to this size. Larger ones are left to the folding rule and its budget. */
const MAX_EAGER_ELEMENTS = 256;

type Inputs = readonly (Type | undefined)[];

/** Known integers that a shape rule cannot see. */
const isUntracked = (type: Type | undefined): boolean =>
  type?.kind === 'tensor' && type.constant !== undefined && isInteger(type.dtype) && !staticShape(type.contents);

export function plainEvalContext(types: readonly Type[], operands: Inputs = []): EvalContext {
  const noRegions = () => fail('internal', 'the operator has no regions');
  return {
    types,
    dims(result = 0) {
      const type = types[result];
      const dims = type.kind === 'tensor' && staticShape(type.shape);
      if (!dims && operands.some(isUntracked)) fail('limit', 'a size is too large, or a shape has too many axes');
      assert(dims, 'a shape rule left a size open for known operands');
      return dims;
    },
    random: () => fail('internal', 'only a run draws random numbers'),
    call: noRegions,
    resultTypes: noRegions,
  };
}

function isSmall(type: Type): boolean {
  const size = type.kind === 'tensor' && type.shape && dim.product(type.shape);
  return (
    typeof size === 'number' && size <= MAX_EAGER_ELEMENTS && staticShape((type as TensorType).shape) !== undefined
  );
}

function evaluateEagerly(op: AnyOp, inputs: Inputs, attrs: Attrs, types: readonly Type[]): readonly Type[] | undefined {
  const known = inputs.every((type) => !type || (type.kind === 'tensor' && type.constant && isSmall(type)));
  if (!known || !op.evaluate || !types.every(isSmall)) return undefined;
  // The other sizes of an empty result may be of any length, and need not be gone through.
  const shapes = types.map((type) => staticShape((type as TensorType).shape) ?? []);
  if (shapes.every((dims) => dims.includes(0)))
    return types.map(({ dtype }, i) => constantType(Tensor.zeros(dtype, shapes[i])));
  const constants = inputs.map((type) => (type as TensorType | undefined)?.constant);
  return asList(op.evaluate(constants, attrs, plainEvalContext(types))).map((result) => constantType(result as Tensor));
}

/** Runs an operator that only moves elements on their serial numbers, and so finds where each ends up. */
function movedContents(op: AnyOp, inputs: Inputs, attrs: Attrs, types: readonly TensorType[]): Contents[] | undefined {
  const pool: (Dim | undefined)[] = [0];
  const operands: (Tensor | undefined)[] = [];
  for (const [position, type] of inputs.entries()) {
    if (type && type.kind !== 'tensor') return undefined;
    if (!type || operandSpec(op, position)?.kind !== 'same') {
      if (type && !type.constant) return undefined;
      operands.push(type?.constant);
      continue;
    }
    const size = trackedSize(type);
    const dims = staticShape(type.shape);
    if (size === undefined || !dims) return undefined;
    operands.push(Tensor.of('int32', dims, range(size, pool.length)));
    pool.push(...range(size).map((i) => type.contents?.[i]));
  }
  const context = plainEvalContext(types.map((type) => tensorType('int32', type.shape)));
  const results = asList(op.evaluate?.(operands, attrs, context) ?? []);
  return results.map((result) => Array.from((result as Tensor).numbers(), (serial) => pool[serial]));
}

function fits(entry: Dim, dtype: DType): boolean {
  if (typeof entry === 'number' && !Number.isSafeInteger(entry)) return false;
  const [min, max] = dim.intervalOf(entry);
  const [low, high] = limitsOf(dtype);
  return min >= low && max <= high;
}

/** The largest factor, and the highest power of one size, in arithmetic that counts elements in each type. */
const COUNTING: Partial<Record<DType, { factor: number; repeats: number }>> = {
  int32: { factor: 2 ** 16, repeats: 1 },
  int64: { factor: 2 ** 31, repeats: 2 },
};

/** Arithmetic that counts elements cannot overflow, since they would not fit in memory. A hash of a size can. */
function countsElements(entry: Dim, dtype: DType): boolean {
  const most = COUNTING[dtype];
  if (!most || typeof entry === 'number') return false;
  return entry.terms.every(
    ({ coefficient, factors }) =>
      Math.abs(coefficient) <= most.factor && factors.every(({ key }, i) => key !== factors[i + most.repeats]?.key),
  );
}

/** An operator's symbolic elements, without those that may have wrapped round. */
function exactContents(op: AnyOp, inputs: Inputs, attrs: Attrs, result: TensorType): Contents | undefined {
  const { dtype } = result;
  const isHandedOn = (entry: Dim) =>
    inputs.some(
      (type) =>
        type?.kind === 'tensor' && DTYPES[type.dtype].bits <= DTYPES[dtype].bits && type.contents?.includes(entry),
    );
  const isSize = (entry: Dim) =>
    typeof entry !== 'number' && dtype in COUNTING && (!op.elementwise || isHandedOn(entry));
  const isExact = (entry: Dim) => fits(entry, dtype) || countsElements(entry, dtype) || isSize(entry);
  try {
    return op
      .contents?.(inputs, attrs, result)
      ?.map((entry) => (entry !== undefined && isExact(entry) ? entry : undefined));
  } catch (error) {
    if (isError(error, 'limit')) return undefined;
    throw error;
  }
}

function withContents(type: TensorType, contents: Contents | undefined): TensorType {
  if (!contents || (contents.length > 0 && contents.every((entry) => entry === undefined))) return type;
  const numbers = staticShape(contents);
  const dims = staticShape(type.shape);
  return numbers && dims ? constantType(Tensor.of(type.dtype, dims, numbers)) : { ...type, contents };
}

export function evaluatePartially(op: AnyOp, inputs: Inputs, attrs: Attrs, types: readonly Type[]): readonly Type[] {
  if (op.impure || op.effectful || types.every((type) => type.kind !== 'tensor' || type.constant)) return types;
  const evaluated = evaluateEagerly(op, inputs, attrs, types);
  if (evaluated) return evaluated;
  const tracked = (type: Type): type is TensorType => type.kind === 'tensor' && trackedSize(type) !== undefined;
  if (!types.every(tracked)) return types;
  const contents = op.moves ? movedContents(op, inputs, attrs, types) : [exactContents(op, inputs, attrs, types[0])];
  return types.map((type, i) => withContents(type, contents?.[i]));
}

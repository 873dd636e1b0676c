// The constants among a call's arguments, as tensors.
import { product } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { stack } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';
import { showValue } from '../common/attributes.ts';
import { KerasTensor, Literal, leavesOf, plain } from './arguments.ts';
import { type OperandType, strongType } from './types.ts';

const itemsOf = (given: unknown): unknown[] => [given].flat(Infinity);

const isNumber = (item: unknown): item is number | bigint | boolean =>
  ['number', 'bigint', 'boolean'].includes(typeof item);

/** A tensor of this type, from a tensor, a number, or nested lists of them. */
export function literal(b: Builder, given: unknown, dtype: DType): Value {
  if (given instanceof KerasTensor) return ops.castTo(b, given.value, dtype);
  if (Array.isArray(given) && leavesOf(given, KerasTensor).length > 0)
    return stack(
      b,
      given.map((item) => literal(b, item, dtype)),
      0,
    );
  const numbers = plain(given);
  const items = itemsOf(numbers);
  const dims: number[] = [];
  for (let level = numbers; Array.isArray(level); [level] = level) dims.push(level.length);
  if (items.length !== product(dims) || !items.every(isNumber))
    fail('invalid-model', `${showValue(numbers)} is not an array of numbers`);
  return b.constant(Tensor.of(dtype, dims, items));
}

const fitsInt32 = (item: unknown) => Number(item) >= -(2 ** 31) && Number(item) < 2 ** 31;

/** The type of an operand, which is weak for one of Python's numbers. */
export function operandType(given: unknown): OperandType {
  if (given instanceof KerasTensor) return given.value.dtype;
  if (given instanceof Literal) return given.type ?? operandType(given.value);
  if (Array.isArray(given)) return ownType(given);
  if (typeof given === 'boolean') return 'bool';
  return typeof given === 'bigint' || Number.isInteger(given) ? 'int' : 'float';
}

/** The type that TensorFlow gives an operand by itself. In a list, a tensor decides. */
export function ownType(given: unknown): DType {
  const [tensor] = leavesOf(given, KerasTensor);
  if (tensor) return tensor.value.dtype;
  const types = new Set(itemsOf(given).map(operandType));
  const type = [...types].find((each) => each !== 'int' && each !== 'bool') ?? (types.has('bool') ? 'bool' : 'int');
  return type === 'int' && !itemsOf(plain(given)).every(fitsInt32) ? 'int64' : strongType(type);
}

// Element types: a layer's policy, and the type that Keras gives a result whose operands differ.
import { DTYPES, type DType, isDType, isFloat } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import { isJsonObject } from '../../codec/json.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import type { LayerSpec, Writer } from './spec.ts';

export const namedType = (name: string): DType =>
  isDType(name) ? name : fail('unsupported', `the type '${name}' is not supported`);

/** A quantised layer's policy is named as `int8_from_float32`. */
function fullPolicyName({ config: { dtype } }: LayerSpec): string | undefined {
  const { name, mode, source_name } = isJsonObject(dtype) && isJsonObject(dtype.config) ? dtype.config : {};
  const policy = mode ? `${mode}_from_${source_name}` : (name ?? dtype);
  return typeof policy === 'string' ? policy : undefined;
}

const policyName = (spec: LayerSpec) => fullPolicyName(spec)?.replace(/.*_from_/, '');

/** The mode that `quantize` was called with, if it was. */
export const quantisationOf = (spec: LayerSpec): string | undefined =>
  /^(.*)_from_/.exec(fullPolicyName(spec) ?? '')?.[1];

/** The type that a layer's policy computes in, if the file gives one. */
export function policyOf(spec: LayerSpec): DType | undefined {
  const name = policyName(spec);
  return name === undefined ? undefined : namedType(name.replace(/^mixed_/, ''));
}

/** A layer's `dtype`, which is that of its weights. */
export const storedTypeOf = (spec: LayerSpec): DType =>
  namedType(policyName(spec)?.replace(/^mixed_.*/, 'float32') ?? 'float32');

export const isHalf = (dtype: DType): dtype is 'float16' | 'bfloat16' => dtype === 'float16' || dtype === 'bfloat16';

/** A formula over 16-bit floats is worked out in float32, and rounded once. */
export const widenHalf = (b: Builder, x: Value): Value => (isHalf(x.dtype) ? ops.castTo(b, x, 'float32') : x);

/** Python's own numbers are weak: they take the type of a tensor of their kind. */
export type OperandType = DType | 'int' | 'float';

/** The types into which each can be promoted directly. Each comes after all that lead to it. */
const PROMOTIONS: ReadonlyMap<OperandType, readonly OperandType[]> = new Map([
  ['bool', ['int']],
  ['int', ['uint8', 'int8']],
  ['uint8', ['uint16', 'int16']],
  ['int8', ['int16']],
  ['uint16', ['uint32', 'int32']],
  ['int16', ['int32']],
  ['uint32', ['uint64', 'int64']],
  ['int32', ['int64']],
  ['uint64', ['float']],
  ['int64', ['float']],
  ['float', ['float16', 'bfloat16']],
  ['float16', ['float32']],
  ['bfloat16', ['float32']],
  ['float32', ['float64']],
  ['float64', []],
]);

const promotes = (from: OperandType, to: OperandType): boolean =>
  from === to || (PROMOTIONS.get(from) ?? []).some((next) => promotes(next, to));

/** What a number becomes where no tensor decides. */
export const strongType = (type: OperandType): DType =>
  type === 'int' ? 'int32' : type === 'float' ? 'float32' : type;

/** Keras 3's `result_type`, on TensorFlow. */
export function resultType(writer: Writer, types: readonly OperandType[]): DType {
  if (types.length > 0 && types.every((type) => type === types[0]) && types[0] !== 'uint64')
    return strongType(types[0]);
  const least =
    [...PROMOTIONS.keys()].find((bound) => types.every((type) => promotes(type, bound))) ??
    fail('unsupported', `Keras has no type in common for ${types.join(' and ')}`);
  if (least === 'uint64' && writer.since(3, 12) && !writer.since(3, 16)) return 'uint32';
  const isWidened = least === 'int64' && !types.includes('int64');
  return isWidened && writer.since(3, 16) ? 'int32' : strongType(least);
}

/** The type in which a function of real numbers takes its operand. */
export function floatType(writer: Writer, dtype: DType): DType {
  if (isFloat(dtype)) return dtype;
  return DTYPES[dtype].bits === 64 && writer.since(3, 16) ? 'float64' : 'float32';
}

/** The type of TensorFlow's `/`, which holds every value of an integer type. */
export const quotientType = (dtype: DType): DType =>
  isFloat(dtype) ? dtype : DTYPES[dtype].bits > 16 ? 'float64' : 'float32';

/** The type in which Keras 3 sums and multiplies along an axis. */
export function accumulatorType(dtype: DType): DType {
  const { kind, bits } = DTYPES[dtype];
  if (kind === 'float' || bits >= 32) return dtype;
  return kind === 'uint' ? 'uint32' : 'int32';
}

/** In Keras 3, products of int8 give int32. Other integers are multiplied as floats, and cast back. */
export function contract(
  b: Builder,
  operands: readonly Value[],
  widens: boolean,
  build: (operands: Value[]) => Value,
): Value {
  const [{ dtype }] = operands;
  if (isFloat(dtype)) return build([...operands]);
  const inType = (to: DType) => build(operands.map((x) => ops.castTo(b, x, to)));
  return widens ? inType('int32') : ops.castTo(b, inType('float32'), dtype);
}

export const areInt8 = (types: readonly DType[]) => types.every((dtype) => dtype === 'int8');

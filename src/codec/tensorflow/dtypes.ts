import { type DType, isDType } from '../../base/dtype.ts';
import { fail } from '../../base/errors.ts';
import type { Enumeration } from '../protobuf/schema.ts';

/** Each of TensorFlow's types, in the order of their numbers, with our name for it where that differs. */
const TYPES = (
  'INVALID FLOAT=float32 DOUBLE=float64 INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32 ' +
  'BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF=float16 RESOURCE VARIANT UINT32 UINT64 FLOAT8_E5M2=float8e5m2 ' +
  'FLOAT8_E4M3FN=float8e4m3fn FLOAT8_E4M3FNUZ=float8e4m3fnuz FLOAT8_E4M3B11FNUZ FLOAT8_E5M2FNUZ=float8e5m2fnuz ' +
  'INT4 UINT4 INT2 UINT2 FLOAT4_E2M1FN=float4e2m1'
)
  .split(' ')
  .map((entry) => entry.split('='));

/** What a type's number grows by where it is a reference to a variable. */
const REFERENCE = 100;

export const DataType: Enumeration = {
  values: Object.fromEntries(
    TYPES.flatMap(([name], number) => [
      [`DT_${name}`, number],
      [`DT_${name}_REF`, number + REFERENCE],
    ]),
  ),
};

/** A DType, or else TensorFlow's own name in lower case: 'complex64', 'resource', 'quint8'. */
export function typeName(number = 0): string {
  const [name, ours] = TYPES[number % REFERENCE] ?? [`type ${number}`];
  return ours ?? name.toLowerCase();
}

/** A quantised type is held as its integers. */
export const unquantized = (name: string): string => name.replace(/^q/, '');

/** The type of a tensor's elements. */
export function elementType(name: string): DType {
  const plain = unquantized(name);
  return isDType(plain) ? plain : fail('unsupported', `tensors of type ${name} are not supported here`);
}

/** The type of the real and imaginary parts, where the type is complex. */
export const partType = (name: string): DType | undefined =>
  name === 'complex64' ? 'float32' : name === 'complex128' ? 'float64' : undefined;

export const holdsElements = (name: string): boolean => isDType(partType(name) ?? unquantized(name));

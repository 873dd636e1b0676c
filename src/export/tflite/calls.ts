// A use of a builtin, as plain data. A node is spelled as a small tree of these, whose leaves are values and constants.
import { isDefined } from '../../base/arrays.ts';
import type { DType } from '../../base/dtype.ts';
import type { Quantization } from '../../base/quantization.ts';
import { Tensor } from '../../base/tensor.ts';
import type { Given } from '../../codec/flatbuffer/encode.ts';
import type { Options } from '../../codec/tflite/options.ts';
import { type Region, Value } from '../../ir/graph.ts';
import { type TensorType, tensorType } from '../../ir/types.ts';

export type Operand = Value | Tensor | Result | Quantized;

export interface Settings {
  readonly schema: Options<unknown>;
  readonly value: Readonly<Record<string, unknown>>;
}

export const settings = <T>(schema: Options<T>, value: Given<T> & object): Settings => ({ schema, value }) as Settings;

export interface Subgraph {
  /** The option that holds its number. */
  readonly field: string;
  readonly params: readonly Value[];
  readonly results: readonly Value[];
  /** Absent where the results are among the parameters. */
  readonly region?: Region;
}

export interface Call {
  readonly builtin: string;
  readonly operands: readonly (Operand | undefined)[];
  readonly types: readonly TensorType[];
  readonly settings?: Settings;
  readonly subgraphs?: readonly Subgraph[];
  /** Its results are variable tensors, which a later call updates in place. */
  readonly makesVariables?: boolean;
  /** It picks elements, but its operands keep quantisations of their own. */
  readonly rescales?: boolean;
}

export class Result {
  readonly call: Call;
  readonly index: number;

  constructor(call: Call, index = 0) {
    this.call = call;
    this.index = index;
  }

  get dtype(): DType {
    return this.call.types[this.index].dtype;
  }
}

/** Integers, and what a kernel is to take them for. */
export class Quantized {
  readonly stored: Operand;
  readonly quantization: Quantization;

  constructor(stored: Operand, quantization: Quantization) {
    this.stored = stored;
    this.quantization = quantization;
  }

  get dtype(): DType {
    return this.stored.dtype;
  }
}

export const resultsOf = (call: Call): Result[] => call.types.map((_, index) => new Result(call, index));

export const apply = (builtin: string, operands: Call['operands'], type: TensorType, settings?: Settings): Result =>
  new Result({ builtin, operands, types: [type], settings });

export function typeOf(x: Operand): TensorType {
  if (x instanceof Value) return x.tensor;
  if (x instanceof Tensor) return tensorType(x.dtype, x.dims);
  return x instanceof Result ? x.call.types[x.index] : typeOf(x.stored);
}

/** The type of an operand, with other elements. */
export const typeLike = (x: Operand, dtype: DType): TensorType => tensorType(dtype, typeOf(x).shape);

export const constantOf = (x: Operand | undefined): Tensor | undefined =>
  x instanceof Value ? x.constant : x instanceof Tensor ? x : undefined;

/** The calls of some trees, and the values that they read. */
export function partsOf(roots: readonly Operand[]): { calls: Set<Call>; values: Set<Value> } {
  const calls = new Set<Call>();
  const values = new Set<Value>();
  const visit = (x: Operand): void => {
    if (x instanceof Value) values.add(x);
    else if (x instanceof Quantized) visit(x.stored);
    else if (x instanceof Result && !calls.has(x.call)) {
      calls.add(x.call);
      x.call.operands.filter(isDefined).forEach(visit);
    }
  };
  roots.forEach(visit);
  return { calls, values };
}

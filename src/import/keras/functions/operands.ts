// The arguments of a function that a model calls on its tensors: tensors, Python's numbers and lists of either.
import { product } from '../../../base/arrays.ts';
import { DTYPES, type DType, isDType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import { Tensor } from '../../../base/tensor.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import * as ops from '../../../ops/index.ts';
import { Attributes, showValue } from '../../kit/attributes.ts';
import { int64, stack } from '../../kit/indices.ts';
import { requireNumbers } from '../../kit/values.ts';
import { checkOperandCount, type Edge, invoke, realTensor } from '../../tensorflow/converter.ts';
import { OPERATORS } from '../../tensorflow/operators/index.ts';
import { Flow, leavesOf } from '../arguments.ts';
import type { Call } from '../call.ts';
import type { LayerKind, Result } from '../layer.ts';

const itemsOf = (given: unknown): unknown[] => [given].flat(Infinity);

/** A tensor of this type, from a tensor, a number, or nested lists of them. */
export function literal(b: Builder, given: unknown, dtype: DType): Value {
  if (given instanceof Flow) return ops.castTo(b, given.value, dtype);
  if (Array.isArray(given) && leavesOf(given, Flow).length > 0)
    return stack(
      b,
      given.map((item) => literal(b, item, dtype)),
      0,
    );
  const [dims, items] = [[] as number[], itemsOf(given)];
  for (let level = given; Array.isArray(level); [level] = level) dims.push(level.length);
  if (items.length !== product(dims) || !items.every((item) => typeof item === 'number' || typeof item === 'boolean'))
    fail('invalid-model', `${showValue(given)} is not an array of numbers`);
  return b.constant(Tensor.of(dtype, dims, items));
}

const rankOf = (dtype: DType) => (isFloat(dtype) ? 200 : dtype === 'bool' ? 0 : 100) + DTYPES[dtype].bits;

/** Floats win over integers, and wide types over narrow. A Python number counts only by its kind. */
export function commonType(given: readonly unknown[]): DType {
  const [widest] = leavesOf(given, Flow)
    .map(({ value }) => value.dtype)
    .sort((a, b) => rankOf(b) - rankOf(a));
  const numbers = itemsOf(given).filter((item) => typeof item === 'number');
  if (widest && isFloat(widest)) return widest;
  if (!numbers.every(Number.isInteger)) return 'float32';
  return numbers.length > 0 && (widest ?? 'bool') === 'bool' ? 'int32' : (widest ?? 'bool');
}

/** One call of a function, whose arguments go by our names for them. */
export class Operands {
  readonly b: Builder;
  readonly call: Call;
  /** The arguments that are not tensors. */
  readonly settings: Attributes;

  constructor(call: Call, parameters: readonly (readonly [ours: string, theirs: readonly string[]])[]) {
    [this.b, this.call] = [call.b, call];
    call.config.ignore('function');
    // The `dtype` of a keras.ops node is an argument, and that of a TFOpLambda is the layer's.
    const { config } = call.layer.spec;
    const own = typeof config.dtype === 'string' && !('function' in config) ? config.dtype : undefined;
    const setting = (name: string) => (name === 'dtype' ? own : call.config.raw(name));
    const find = (names: readonly string[]) =>
      names.flatMap((name) => [call.keywords.raw(name), setting(name)]).find((item) => item !== undefined);
    this.settings = new Attributes(
      parameters.map(([ours, theirs], i) => [ours, (i === 0 ? call.arguments.args[0] : undefined) ?? find(theirs)]),
    );
  }

  has(name: string): boolean {
    return this.settings.has(name);
  }

  get x(): Value {
    return this.tensor('x');
  }

  /** `x`, with integers made floats. */
  get real(): Value {
    return isFloat(this.x.dtype) ? this.x : ops.castTo(this.b, this.x, 'float32');
  }

  tensor(name: string, dtype?: DType, fallback?: number): Value {
    const given = this.settings.raw(name) ?? fallback ?? fail('invalid-model', `the argument '${name}' is missing`);
    return literal(this.b, given, dtype ?? commonType([given]));
  }

  /** Several arguments, in the type that they have in common. */
  promoted(...names: string[]): Value[] {
    const dtype = commonType(names.map((name) => this.settings.raw(name)));
    return names.map((name) => this.tensor(name, dtype));
  }

  /** The tensors of an argument that is a list of them. */
  list(name: string): Value[] {
    const given = [this.settings.raw(name)].flat();
    return given.map((item) => literal(this.b, item, commonType(given)));
  }

  /** A shape, whose entries may be tensors. `None` becomes `blank`. */
  shape(name: string, blank = -1): Value {
    const given = this.settings.raw(name);
    if (given instanceof Flow) return int64(this.b, given.value);
    return literal(
      this.b,
      [given].flat().map((size) => size ?? blank),
      'int64',
    );
  }

  /** Integers that are known ahead of time, from one or from a list. */
  ints(name: string, fallback?: readonly number[]): readonly number[] {
    return fallback && !this.has(name) ? fallback : requireNumbers(this.tensor(name, 'int64'), `'${name}'`);
  }

  dtype(name: string, fallback?: DType): DType {
    const given = this.settings.string(name, fallback);
    return isDType(given) ? given : fail('unsupported', `the type '${given}' is not supported`);
  }

  /** Applies one of TensorFlow's operators. */
  tf(op: string, edges: readonly Value[], attrs: Readonly<Record<string, unknown>> = {}): Value[] {
    return applyTensorFlow(this.call, op, edges, attrs);
  }
}

export function applyTensorFlow(
  call: Call,
  op: string,
  edges: readonly Edge[],
  given: Readonly<Record<string, unknown>>,
): Value[] {
  const converter = OPERATORS.get(op) ?? fail('unsupported', `the operator ${op} is not supported`);
  checkOperandCount(op, edges.length);
  const [{ b }, { notify }] = [call, call.context.session];
  return invoke(converter, { op, b, edges, attrs: new Attributes(Object.entries(given)), notify }).map(realTensor);
}

export type Implementation = (f: Operands) => Result;

/**
 * `signature` lists the parameters in order. One that the source calls otherwise is `ours:theirs`, with `|` between
 * several spellings. An argument that is not listed, or that the implementation leaves unread, fails the call.
 */
export function define(signature: string, implementation: Implementation): LayerKind {
  const parameters = signature.split(' ').map((parameter) => {
    const [ours, theirs = ours] = parameter.split(':');
    return [ours, theirs.split('|')] as const;
  });
  return {
    hasNoPolicy: true,
    parameters: parameters.slice(1).map(([, [name]]) => name),
    call(call) {
      const operands = new Operands(call, parameters);
      const result = implementation(operands);
      operands.settings.finish();
      return result;
    },
  };
}

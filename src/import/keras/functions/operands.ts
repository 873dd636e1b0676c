// The arguments of a function that a model calls on its tensors: tensors, Python's numbers and lists of either.
import { type DType, isFloat } from '../../../base/dtype.ts';
import { fail } from '../../../base/errors.ts';
import type { Builder } from '../../../ir/builder.ts';
import type { Value } from '../../../ir/graph.ts';
import { int64 } from '../../../ops/build/index.ts';
import * as ops from '../../../ops/index.ts';
import { Attributes } from '../../common/attributes.ts';
import { requireNumbers } from '../../common/values.ts';
import { checkOperandCount, type Edge, invoke, realTensor } from '../../tf-ops/converter.ts';
import { OPERATORS } from '../../tf-ops/operators/index.ts';
import { KerasTensor, leavesOf, plain } from '../arguments.ts';
import type { Call, LayerKind, Result } from '../call.ts';
import { literal, operandType, ownType } from '../constants.ts';
import { floatType, namedType, quotientType, resultType, widenHalf } from '../types.ts';

/**
 * A function's parameters, in order. Where its keyword is not our name for it, an object leads from the name to the
 * keyword, or to all that it has had: `['x', { low: 'x_min' }, { axis: ['axis', 'dim'] }]`.
 */
export type Signature = readonly (string | Readonly<Record<string, string | readonly string[]>>)[];

export const PAIR: Signature = [{ x: ['x1', 'x'] }, { y: ['x2', 'y'] }];
export const REDUCING: Signature = ['x', 'axis', 'keepdims'];

interface Parameter {
  readonly name: string;
  readonly keywords: readonly string[];
}

/** One call of a function, whose arguments go by our names for them. */
export class Operands {
  readonly b: Builder;
  readonly call: Call;
  /** The arguments that are not tensors. */
  readonly settings: Attributes;
  /** The arguments as the file has them, with their types and with `None`. */
  readonly #given: ReadonlyMap<string, unknown>;
  /** The floats that a function of real numbers gives, once it has read its operands. */
  #floats?: DType;

  constructor(call: Call, parameters: readonly Parameter[]) {
    this.b = call.b;
    this.call = call;
    call.config.ignore('function');
    // The `dtype` of a keras.ops node is an argument, and that of a TFOpLambda is the layer's.
    const { config } = call.layer.spec;
    const own = typeof config.dtype === 'string' && !('function' in config) ? config.dtype : undefined;
    const setting = (name: string) => (name === 'dtype' ? own : (call.config.raw(name) ?? config[name]));
    const { args, kwargs } = call.arguments;
    const find = (names: readonly string[], position: number) => {
      call.keywords.ignore(...names);
      const places = [args[position], ...names.flatMap((name) => [kwargs[name], setting(name)])];
      return places.find((item) => item !== undefined && item !== null) ?? places.find((item) => item === null);
    };
    this.#given = new Map(parameters.map(({ name, keywords }, i) => [name, find(keywords, i)]));
    this.settings = new Attributes([...this.#given].map(([name, given]) => [name, plain(given)]));
  }

  has(name: string): boolean {
    return this.settings.has(name);
  }

  get x(): Value {
    return this.tensor('x');
  }

  /** Whether the call says `None`, which for some functions is not their default. */
  isNone(name: string): boolean {
    return this.#given.get(name) === null;
  }

  #operand(name: string, fallback?: number): unknown {
    this.settings.ignore(name);
    return this.#given.get(name) ?? fallback ?? fail('invalid-model', `the argument '${name}' is missing`);
  }

  tensor(name: string, dtype?: DType, fallback?: number): Value {
    const given = this.#operand(name, fallback);
    return literal(this.b, given, dtype ?? ownType(given));
  }

  /**
   * The type in which operands meet. In TensorFlow it is that of a tensor, or else of the first. Keras 3 promotes,
   * and most of its functions let one of Python's numbers count only by its kind.
   */
  commonType(operands: readonly unknown[], { weak = true } = {}): DType {
    const { writer } = this.call;
    if (!writer.since(3)) return ownType(leavesOf(operands, KerasTensor).at(0) ?? operands[0]);
    return resultType(writer, operands.map(weak ? operandType : ownType));
  }

  /** Several arguments, in the type that they have in common. */
  promoted(names: readonly string[], options?: { weak: boolean }): Value[] {
    const operands = names.map((name) => this.#operand(name));
    const dtype = this.commonType(operands, options);
    return operands.map((given) => literal(this.b, given, dtype));
  }

  /** The tensors of an argument that is a list of them. */
  list(name: string, options?: { weak: boolean }): Value[] {
    const items = [this.#operand(name)].flat();
    const dtype = this.commonType(items, options);
    return items.map((item) => literal(this.b, item, dtype));
  }

  /** Operands as the floats of a function of real numbers. Its results are rounded to `dtype`. */
  reals(operands: readonly Value[], dtype = floatType(this.call.writer, operands[0].dtype)): Value[] {
    this.#floats = dtype;
    return operands.map((x) => widenHalf(this.b, ops.castTo(this.b, x, dtype)));
  }

  get real(): Value {
    return this.reals([this.x])[0];
  }

  /** `x` and `y` as the floats of a true division. */
  get ratio(): Value[] {
    const { writer } = this.call;
    const common = this.commonType([this.#operand('x'), this.#operand('y')]);
    // Keras 3 makes floats of the operands as they are, so a number need not fit the integers beside it.
    const dtype = writer.since(3) ? floatType(writer, common) : common;
    const operands = [this.tensor('x', dtype), this.tensor('y', dtype)];
    return this.reals(operands, quotientType(dtype));
  }

  /** The very tensor that the function was given, which so keeps its mask. */
  get unchanged(): KerasTensor | Value {
    const given = this.#operand('x');
    return leavesOf(given, KerasTensor).find((tensor) => tensor === given) ?? this.x;
  }

  /** Gives the results of a function of real numbers their type. */
  rounded(result: Result): Result {
    const dtype = this.#floats;
    if (!dtype) return result;
    return [result]
      .flat()
      .map((y) => (y instanceof KerasTensor || !isFloat(y.dtype) ? y : ops.castTo(this.b, y, dtype)));
  }

  /** A shape, whose entries may be tensors. `None` becomes `blank`. */
  shape(name: string, blank = -1): Value {
    const given = this.settings.raw(name);
    if (given instanceof KerasTensor) return int64(this.b, given.value);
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
    return namedType(this.settings.string(name, fallback));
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
  const { b, notify } = call.context.session;
  return invoke(converter, { op, b, edges, attrs: new Attributes(Object.entries(given)), notify }).map(realTensor);
}

export type Implementation = (f: Operands) => Result;

/** An argument that is not listed, or that the implementation leaves unread, fails the call. */
export function define(signature: Signature, implementation: Implementation): LayerKind {
  const parameters = signature.flatMap((entry): Parameter[] =>
    typeof entry === 'string'
      ? [{ name: entry, keywords: [entry] }]
      : Object.entries(entry).map(([name, keywords]) => ({ name, keywords: [keywords].flat() })),
  );
  return {
    isFunction: true,
    parameters: parameters.slice(1).map(({ keywords }) => keywords[0]),
    call(call) {
      const operands = new Operands(call, parameters);
      const result = implementation(operands);
      operands.settings.finish();
      return operands.rounded(result);
    },
  };
}

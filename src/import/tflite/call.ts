// What the converter of one TFLite operator is given.
import { fail } from '../../base/errors.ts';
import { type Options, optionsOf } from '../../codec/tflite/options.ts';
import type { Operator, TensorInfo } from '../../codec/tflite/schema.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import { type Edge, realTensor } from '../tf-ops/converter.ts';
import type { Form, Scope } from './scope.ts';

export type Converter = (call: Call) => Edge | readonly Edge[];
export type Converters = Readonly<Record<string, Converter>>;

const ABSENT = -1;

export class Call {
  readonly b: Builder;
  readonly scope: Scope;
  readonly operator: Operator;
  readonly form: Form;

  constructor(scope: Scope, operator: Operator, form: Form) {
    this.b = scope.b;
    this.scope = scope;
    this.operator = operator;
    this.form = form;
  }

  options<T>(schema: Options<T>): T {
    return optionsOf(this.operator, schema);
  }

  has(position: number): boolean {
    return (this.operator.inputs[position] ?? ABSENT) !== ABSENT;
  }

  edge(position: number, form = this.form): Edge {
    return this.scope.read(this.#indexOf(position), form);
  }

  /** All the operands. */
  edges(): Edge[] {
    return this.operator.inputs.map((_, position) => this.edge(position));
  }

  input(position: number, form?: Form): Value {
    return realTensor(this.edge(position, form));
  }

  optional(position: number): Value | undefined {
    return this.has(position) ? this.input(position) : undefined;
  }

  inputInfo(position: number): TensorInfo {
    return this.scope.info(this.#indexOf(position));
  }

  outputInfo(position = 0): TensorInfo {
    return this.scope.info(this.operator.outputs[position] ?? fail('invalid-model', `result ${position} is missing`));
  }

  /** Gives an operand that is a variable tensor its next value. */
  update(position: number, value: Value): void {
    if (this.inputInfo(position).is_variable) this.scope.write(this.#indexOf(position), value, this.form);
  }

  #indexOf(position: number): number {
    return this.has(position)
      ? this.operator.inputs[position]
      : fail('invalid-model', `operand ${position} is missing`);
  }
}

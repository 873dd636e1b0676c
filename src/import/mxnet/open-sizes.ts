// A recurrence starts from `zeros((0, 128))`, and MXNet works the 0 out from what the tensor meets later. Here such an
// open size is 1 until it meets the real one, and only operators for which that makes no difference may see it.
import { fail } from '../../base/errors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import type { Size } from '../../ops/build/index.ts';
import { vectorOf } from '../../ops/build/index.ts';
import * as ops from '../../ops/index.ts';

/** They treat each row of their first operand alike. */
const ROW_WISE = ['FullyConnected', 'SliceChannel'];
/** They call `resolve`. */
const RESOLVING = ['RNN', 'Concat', '_foreach'];

/** The values of one import that have an open size. */
export class OpenSizes {
  readonly #values = new Set<Value>();

  readonly has = (value: Value): boolean => this.#values.has(value);

  readonly mark = (value: Value): Value => {
    this.#values.add(value);
    return value;
  };

  /** Gives a value its real sizes, if it lacks them. */
  resolve(b: Builder, value: Value, sizes: readonly Size[]): Value {
    return this.has(value) ? b.op(ops.Expand, [value, vectorOf(b, sizes)]) : value;
  }

  readonly requireSized = (value: Value): Value =>
    this.has(value)
      ? fail('unsupported', 'a size that was saved as 0, for MXNet to infer, cannot be inferred here', {
          hint: 'Save the model with its states as inputs, or with their sizes spelt out.',
        })
      : value;

  /** Converts an operator, and marks its results where they inherit an open size. */
  passOn(
    { op, isElementwise }: { readonly op: string; readonly isElementwise: boolean },
    inputs: readonly Value[],
    convert: () => readonly Value[],
  ): readonly Value[] {
    if (!inputs.some(this.has) || RESOLVING.includes(op)) return convert();
    const count = isElementwise ? inputs.length : ROW_WISE.includes(op) ? 1 : 0;
    inputs.slice(count).forEach(this.requireSized);
    const results = convert();
    return inputs.slice(0, count).every(this.has) ? results.map(this.mark) : results;
  }
}

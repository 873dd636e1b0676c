// A recurrence starts from `zeros((0, 128))`, and MXNet works the 0 out from what the tensor meets later. Here such an
// open size is 1 until it meets the real one, and only operators for which that makes no difference may see it.
import { fail } from '../../base/errors.ts';
import type { Builder } from '../../ir/builder.ts';
import type { Value } from '../../ir/graph.ts';
import * as ops from '../../ops/index.ts';
import type { Entry } from '../common/indices.ts';

const open = new WeakSet<Value>();

/** They treat each row of their first operand alike. */
const ROW_WISE = ['FullyConnected', 'SliceChannel'];
/** They call `sizedAs`. */
const SETTLING = ['RNN', 'Concat', '_foreach'];

export const isOpen = (value: Value): boolean => open.has(value);

export function markOpen(value: Value): Value {
  open.add(value);
  return value;
}

export const sizedAs = (b: Builder, value: Value, sizes: readonly Entry[]): Value =>
  isOpen(value) ? b.op(ops.Expand, [value, ops.vectorOf(b, sizes)]) : value;

export const checkSized = (value: Value): Value =>
  isOpen(value)
    ? fail('unsupported', 'a size that was saved as 0, for MXNet to infer, cannot be inferred here', {
        hint: 'Save the model with its states as inputs, or with their sizes spelt out.',
      })
    : value;

export function passOnOpenSizes(
  { op, isElementwise }: { readonly op: string; readonly isElementwise: boolean },
  inputs: readonly Value[],
  convert: () => readonly Value[],
): readonly Value[] {
  if (!inputs.some(isOpen) || SETTLING.includes(op)) return convert();
  const count = isElementwise ? inputs.length : ROW_WISE.includes(op) ? 1 : 0;
  inputs.slice(count).forEach(checkSized);
  const results = convert();
  return inputs.slice(0, count).every(isOpen) ? results.map(markOpen) : results;
}

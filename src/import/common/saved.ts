// Weights that lie apart from their graph, and so may be another model's.
import { fail } from '../../base/errors.ts';
import type { Tensor } from '../../base/tensor.ts';
import { formatShape } from '../../ir/types.ts';

/** What a graph says of a variable. A size of -1 is open. */
export interface Declared {
  readonly dtype?: string;
  readonly dims?: readonly number[];
}

export function checkSaved(name: string, saved: Tensor, { dtype = saved.dtype, dims = saved.dims }: Declared): void {
  const fits = dims.length === saved.rank && dims.every((size, axis) => size < 0 || size === saved.dims[axis]);
  if (fits && dtype === saved.dtype) return;
  const declared = `${dtype}[${dims.map((size) => (size < 0 ? '?' : size)).join(', ')}]`;
  const stored = saved.dtype + formatShape(saved.dims);
  fail('invalid-model', `the variable '${name}' is ${declared} in the graph, and ${stored} in the weights`, {
    hint: 'The weights may belong to another model.',
  });
}

// What the lists of exclusions ask about a node's operands.
//
// An entry has `types`, a pattern for the operators, and a `reason`. Its `when` is given the node, with its
// `operands` and `opset`, before it runs. Its `gives` is given the results too, afterwards.
import { product, sum } from '../../../src/base/arrays.ts';
import { holdsFloats } from '../graph/graph.mjs';

export const someFloat = (tensors, test) => tensors.some((x) => holdsFloats(x) && x.values.some(test));

export const hasNaN = ({ operands }) => someFloat(operands, Number.isNaN);
export const hasNonFinite = ({ operands }) => someFloat(operands, (n) => !Number.isFinite(n));
export const hasEmpty = ({ operands }) => operands.some((x) => x?.values?.length === 0);
export const isBeyond = (x, bound) => x.values.some((n) => n > bound || n < -bound);

/** An operand's numbers, which older opsets have as an attribute. */
export const listed = ({ operands, attrs }, position, name) => (operands[position]?.values ?? attrs[name])?.map(Number);

/** How far a window reaches along each spatial axis. */
export function spansOf({ type, operands, attrs: { kernel_shape, dilations } }) {
  const kernel = kernel_shape ?? operands[type === 'QLinearConv' ? 3 : 1].dims.slice(2);
  return kernel.map((size, axis) => (size - 1) * (dilations?.[axis] ?? 1) + 1);
}

/** No less than any total that a reduction of `x` comes to. */
export function boundOfTotal(type, x) {
  const sizes = x.values.map((n) => Math.abs(Number(n)));
  if (type === 'ReduceProd') return product(sizes.filter(Boolean));
  return sum(/L2|Square/.test(type) ? sizes.map((n) => n * n) : sizes);
}

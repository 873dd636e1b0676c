// Where unspool itself departs from the standard, as docs/simplifier.md says. These graphs are judged like any other,
// and a failure that is one of these is counted apart.
import { meets } from './oracle/stepwise.mjs';

const copiesAxisOfEmpty = ({ type, inputs, operands: [x, shape], attrs }) =>
  type === 'Reshape' &&
  !attrs.allowzero &&
  typeof inputs[1] === 'string' &&
  x.values.length === 0 &&
  shape.values.some((size, axis) => size === 0n && x.dims[axis] !== 0);

const EMPTY_RESHAPE = `opset 13 (x: float32[N, T]) {
  sizes = Shape(x)
  t = Gather(sizes, int64[1]{1})
  target = Concat(t, t, axis=0)
  y = Reshape(x, target)
  return y
}
run x=float32[2, 0]{}`;

/** The `example` shows it in one `form`. `when` is given the `source` graph, the `form`, and the verdict's fields. */
export const DEPARTURES = [
  {
    reason: 'compiled code refuses a computed 0 that copies an axis of an empty tensor',
    example: EMPTY_RESHAPE,
    form: { kind: 'compiled', target: 'wasm' },
    when: ({ source, form, detail }) =>
      form.kind === 'compiled' && /would copy an axis/.test(detail) && meets(source, copiesAxisOfEmpty),
  },
  {
    reason: 'a computed 0 stays a 0 in the Reshape of an empty tensor',
    example: EMPTY_RESHAPE,
    form: { kind: 'imported' },
    when: ({ source, form, outcome, detail }) =>
      (form.kind === 'imported' ? /Reshape is inferred/.test(detail) : /wrong|threw/.test(outcome)) &&
      meets(source, copiesAxisOfEmpty),
  },
];

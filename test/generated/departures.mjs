// Where unspool itself departs from the standard, as docs/simplifier.md says. These graphs are judged like any other,
// and a failure that is one of these is counted apart.
import { allNodes } from './graph/graph.mjs';
import { hasNonFinite } from './oracle/cases.mjs';
import { named } from './oracle/kinds.mjs';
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

const isCell = named('RNN GRU LSTM');
const gainsNaN = ({ outcome, detail }) => outcome === 'wrong' && /has NaN/.test(detail);

/**
 * The `example` shows it in one `form`.
 * `when` is given the `source` graph, the `form`, and the verdict's fields. `readBack` converts the source, and gives
 * the verdict on interpreting that file, with the `recurrences` that were reported.
 */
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
  {
    reason: 'a cell that is raised gains weights of 0, which spread a NaN, or make one of an infinity',
    example: `opset 13 (x: float32[1, 1, 2], first: float32[1, 2]) {
      y = Scan(first, x, num_scan_inputs=1, body=(h, row) {
        product = MatMul(h, float32[2, 2]{1, 2, 3, 4})
        sum = Add(product, row)
        next = Tanh(sum)
        return next: float32[1, 2]
      })
      return y
    }
    run x=float32[1, 1, 2]{Infinity, 0}, first=float32[1, 2]{0, 0}`,
    form: { kind: 'simplified' },
    async when({ source, form, readBack, ...verdict }) {
      // onnxruntime's own cells take that NaN for a number.
      const isSuspect = form.kind === 'written' ? verdict.outcome === 'wrong' : gainsNaN(verdict);
      if (form.kind === 'imported' || !isSuspect || !meets(source, hasNonFinite)) return false;
      const { recurrences, ...interpreted } = await readBack();
      const cells = recurrences.filter(({ form }) => isCell.test(form));
      return gainsNaN(interpreted) && cells.length > allNodes(source).filter(({ type }) => isCell.test(type)).length;
    },
  },
];

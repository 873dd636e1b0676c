// Recurrent cells written out by hand, in each of the forms that unspool raises to RNN, GRU and LSTM.
import { range } from '../../../src/base/arrays.ts';
import { ensure } from '../builder.mjs';
import { scalar } from '../graph/graph.mjs';
import { isFixed, least } from '../sizes.mjs';
import { loop, scan, steppable } from './regions.mjs';
import { arithmetic, sizeOf } from './steps.mjs';

/** Each takes a builder, a function that gives the nth gate before its activation, and the state. */
const CELLS = [
  { states: 1, step: (b, { squash }, gate, [h]) => [b.op(squash, [gate(0, h)])] },
  {
    states: 1,
    step(b, { squash, isOdd }, gate, [h]) {
      const { add, sub, mul } = arithmetic(b);
      const [update, reset] = [0, 1].map((i) => b.op('Sigmoid', [gate(i, h)]));
      const fresh = b.op(squash, [gate(2, mul(reset, h))]);
      return [add(mul(update, h), mul(sub(1, isOdd ? reset : update), fresh))];
    },
  },
  {
    states: 2,
    step(b, { squash, isOdd }, gate, [h, c]) {
      const { add, mul } = arithmetic(b);
      const [input, forget, output] = [0, 1, 2].map((i) => b.op('Sigmoid', [gate(i, h)]));
      const cell = add(mul(forget, c), mul(input, b.op(squash, [gate(3, h)])));
      return [mul(output, b.op('Tanh', [isOdd ? c : cell])), cell];
    },
  },
];

/** The inputs of a recurrence, its first state, and a function for one step. */
function recurrence(g) {
  const x = steppable(g, ['float32'], 3, 3);
  const [, batch, width] = x.dims;
  const hidden = g.between(1, 4);
  const cell = g.pick(CELLS);
  const quirks = { squash: g.pick(['Tanh', 'Tanh', 'Relu', 'Softsign', 'Sin']), isOdd: g.chance(0.15) };
  const weights = (...dims) => g.constant(g.weights('float32', dims, () => g.uniform(-0.7, 0.7)));
  const isJoined = g.chance(0.3) && isFixed(width);
  const gates = range(4).map(() => [
    isJoined ? weights(width + hidden, hidden) : weights(width, hidden),
    weights(hidden, hidden),
    g.maybe(weights(hidden)),
  ]);
  const step = (b, row, state) => {
    const { add } = arithmetic(b);
    const gate = (i, h) => {
      const [forInput, forState, bias] = gates[i];
      const sum = isJoined
        ? b.op('MatMul', [b.op('Concat', [row, h], { axis: 1 }), forInput])
        : add(b.op('MatMul', [row, forInput]), b.op('MatMul', [h, forState]));
      return bias ? add(sum, bias) : sum;
    };
    return cell.step(b, quirks, gate, state);
  };
  const first = g.maybe(() => 0);
  return { x, step, state: range(cell.states).map(() => g.constant(g.weights('float32', [batch, hidden], first))) };
}

export const HAND_WRITTEN = {
  scannedCell(g) {
    const { x, state, step } = recurrence(g);
    const mask = g.chance(0.3) ? [g.input('bool', [x.dims[0], x.dims[1], 1])] : [];
    const direction = g.maybe(0, 1);
    const attrs =
      direction === undefined
        ? {}
        : { scan_input_directions: [x, ...mask].map(() => direction), scan_output_directions: [g.between(0, 1)] };
    return scan(g, state, [x, ...mask], attrs, (inner, ...params) => {
      const [row, kept] = params.slice(state.length);
      const next = step(inner, row, params).map((value, i) =>
        kept ? inner.op('Where', [kept, value, params[i]]) : value,
      );
      return [...next, next[0]];
    });
  },
  loopedCell(g) {
    const { x, state, step } = recurrence(g);
    return loop(g, sizeOf(g, x, 0, 0), g.maybe(scalar('bool', 1)), state, (inner, i, ...values) => {
      const next = step(inner, inner.op('Gather', [x, i]), values);
      return [undefined, ...next, next[0]];
    });
  },
  unrolledCell(g) {
    const { x, state, step } = recurrence(g);
    ensure(least(x.dims[0]) >= 3);
    const order = range(Math.min(least(x.dims[0]), 4));
    let latest = state;
    const outputs = g.pick([order, order, order.toReversed(), g.shuffled(order)]).map((i) => {
      latest = step(g, g.op('Gather', [x, scalar('int64', i)]), latest);
      return g.op('Unsqueeze', [latest[0], [0]]);
    });
    return g.op('Concat', outputs, { axis: 0 });
  },
};

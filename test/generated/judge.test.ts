// The judge must let rounding pass, and nothing else.
import { expect, test } from 'vitest';
import { tensor } from './graph/graph.mjs';
import { parseGraph } from './graph/text.mjs';
import { Judge } from './oracle/judge.mjs';

const ULP = 2 ** -23;

test.each([
  ['a last bit of a function', 'y = Exp(x)', [0], [1 + ULP], 'right'],
  ['a hundred of them', 'y = Exp(x)', [0], [1 + 100 * ULP], 'wrong'],
  ['a last bit of what only moves', 'y = Neg(x)', [-1], [1 + ULP], 'wrong'],
  ['a small element beside a large one', 'y = Mul(x, x)', [1000, 0.001], [1e6, 1.001e-6], 'wrong'],
  ['the last bit of terms that cancel', 'y = ReduceSum(x)', [1000.1, -1000], [0.1], 'right'],
  ['a NaN for a number', 'y = Tanh(x)', [1], [Number.NaN], 'wrong'],
  ['a number for a NaN', 'y = Sqrt(x)', [-1], [0], 'wrong'],
  ['the sign of an infinity', 'y = Reciprocal(x)', [-0], [Infinity], 'wrong'],
  ['a decision on a near tie', 'e = Exp(x) l = Log(e) y = Floor(l)', [3], [2], 'right'],
  ['a decision on an exact result', 'q = Div(x, float32[]{3}) y = Floor(q)', [6], [1], 'wrong'],
  ['a decision on an exact sum', 's = ReduceSum(x) y = Floor(s)', [1, 2], [2], 'wrong'],
])('%s', async (_, nodes, given, result, outcome) => {
  const graph = parseGraph(`opset 18 (x: float32[N]) { ${nodes} return y }`);
  const judge = await Judge.of({ ...graph, runs: [{ x: tensor('float32', [given.length], given) }] });
  expect(judge.verdictOn([[tensor('float32', [result.length], result)]]).outcome).toBe(outcome);
});

test.each([
  ['an output that rests on it', [0, 3], 'unstable'],
  ['no other output', [1, 4], 'wrong'],
])('a node that rounding can make fail excuses %s', async (_, [quotient, copy], outcome) => {
  const graph = parseGraph(`opset 18 (x: float32[1]) {
    e = Exp(x)
    l = Log(e)
    t = Sub(l, float32[]{1.9999999})
    i = Cast(t, to="int32")
    quotient = Div(int32[]{1}, i)
    copy = Identity(x)
    return quotient, copy
  }
  run x=float32[1]{3}`);
  const results = [tensor('int32', [1], [quotient]), tensor('float32', [1], [copy])];
  expect((await Judge.of(graph)).verdictOn([results]).outcome).toBe(outcome);
});

import { expect, test } from 'vitest';
import { producerOf } from '../../src/ir/graph.ts';
import { refuse } from '../../src/ir/op.ts';
import * as ops from '../../src/ops/index.ts';
import { canonicalize } from '../../src/rewrite/canonicalize.ts';
import { legalize } from '../../src/rewrite/legalize.ts';
import { Rewriter } from '../../src/rewrite/rewriter.ts';
import { defineRule } from '../../src/rewrite/rule.ts';
import { graph, opsOf, rewritten } from '../support/graphs.ts';

const cancelNeg = defineRule(
  'cancel-neg',
  ops.Neg,
  (node) => producerOf(node.input(0), ops.Neg)?.input(0) ?? refuse('it stands alone'),
);
const CHAIN = '(%x: float32[N]) { %a = Neg(%x) %b = Neg(%a) %c = Relu(%b) %d = Neg(%c) %e = Neg(%d) return %e }';

const forbidding = (...names) =>
  legalize({
    task: 'run here',
    objection: ({ op }) => (names.includes(op.name) ? { reason: `${op.name} is missing` } : undefined),
  });

function opsAfter(text, passes, options = {}) {
  const region = graph(text);
  new Rewriter(options).run(region, passes);
  return opsOf(region);
}

test('the trace has each rewrite and each refusal', () => {
  const events = [];
  const trace = ({ rule, refusal }) => events.push(refusal ?? rule);
  expect(opsOf(rewritten(CHAIN, canonicalize([cancelNeg]), { trace }))).toEqual(['Relu']);
  expect(events).toEqual(['it stands alone', 'cancel-neg', 'it stands alone', 'cancel-neg']);
});

test('stopAfter limits optional rewrites, and not legalising', () => {
  const passes = [canonicalize([cancelNeg]), forbidding('Relu')];
  expect(opsAfter(CHAIN, passes, { stopAfter: 1 })).toEqual(['Max', 'Neg', 'Neg']);
});

test('what a refusing rule built is discarded', () => {
  const hesitant = defineRule('hesitant', ops.Relu, (node, b) => b.op(ops.Exp, node.inputs) && refuse('no'));
  expect(opsAfter(CHAIN, [canonicalize([hesitant])])).toEqual(opsOf(graph(CHAIN)));
});

test('a rule that undoes itself comes to an end', () => {
  const swap = defineRule('swap', ops.Add, (node, b) => b.op(ops.Add, node.inputs.toReversed()));
  expect(opsAfter('(%x: int32[], %y: int32[]) { %z = Add(%x, %y) return %z }', [canonicalize([swap])])).toEqual([
    'Add',
  ]);
});

test('legalising decomposes again and again, inside regions too', () => {
  const text = `(%xs: float32[T, 2]) {
    %ys = Scan(%xs, states=0, sliced=1) (%x: float32[2]) { %y = HardSwish(%x) return %y } return %ys
  }`;
  const legal = rewritten(text, forbidding('HardSwish', 'HardSigmoid', 'Clip'));
  expect(opsOf(legal)).toEqual(['Scan', 'Mul', 'Add', 'Max', 'Min', 'Mul']);
});

test('legalising lists every obstacle at once', () => {
  const text = '(%x: float32[2], %axis: int64[]) { %a = Exp(%x) %b = Relu(%a) %c = CumSum(%b, %axis) return %c }';
  expect(() => opsAfter(text, [forbidding('Exp', 'Relu', 'CumSum')])).toThrow(
    /cannot run here, for 2 reasons:\n.*Exp is missing.*\n.*CumSum is missing; its axis is not a constant/,
  );
});

test('a signal cancels the run', () => {
  expect(() => opsAfter(CHAIN, [canonicalize([cancelNeg])], { signal: AbortSignal.abort() })).toThrow(/cancelled/);
});

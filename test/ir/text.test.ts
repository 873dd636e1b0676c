import { expect, test } from 'vitest';
import { interpret } from '../../src/interp/interpret.ts';
import { printGraph } from '../../src/ir/print.ts';
import { argumentsFor, graph } from '../support/graphs.ts';

test.each([
  '(%x: float32[N, 2*T + 1]) { %y = LeakyRelu(%x, alpha=0.1) %z = Slice(%y, [1], [9223372036854775807], [1], [2]) return %y, %z }',
  '(%x: float32["batch size", ?]) { %y = Clip(%x, _, float32[]{-Infinity}) %z = Cast(%y, to="int8") return %z }',
  '(%x: int32[2]) { %y = Add(%x, %x) return %y, string[2]{"a\\"#", ""}, float32[3]{NaN, -0, 1e-30} }',
  `(%h: float32[2], %xs: float32[T, 2]) {
    %last, %all = Scan(%h, %xs, states=1, sliced=1, reverse=true) (%s: float32[2], %x: float32[2]) {
      %n = Add(%s, %x) return %n, %n
    }
    %list = ListFromTensor(%all) %maybe = Optional(%list) %has = OptionalHasElement(%maybe)
    return %last, %all, %has
  }`,
])('what is printed parses back to the same graph (%#)', (text) => {
  const first = graph(text);
  const second = graph(printGraph(first));
  expect(printGraph(second)).toBe(printGraph(first));
  const args = argumentsFor(first);
  const expected = interpret(first, args);
  expect(interpret(second, args).map((result, i) => result.equals(expected[i]))).not.toContain(false);
});

test.each([
  ['(%x: float32[2]) {\n %y = Nope(%x) return %y }', /line 2: expected an operator/],
  ['(%x: float32[2]) { return %y }', /expected a value of this region/],
  ['() { return int32[2]{1} }', /expected 2 elements/],
  ['(%x: float32[2]) { %y = Relu(%x, alpha=1) return %y }', /Relu has no attribute 'alpha'/],
])('a fault is named (%#)', (text, message) => {
  expect(() => graph(text)).toThrow(message);
});

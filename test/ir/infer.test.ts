import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import * as dim from '../../src/dim/index.ts';
import { interpret } from '../../src/interp/interpret.ts';
import { Builder } from '../../src/ir/builder.ts';
import { setResults } from '../../src/ir/edit.ts';
import { formatType, tensorType } from '../../src/ir/types.ts';
import * as ops from '../../src/ops/index.ts';
import { graph, randomTensor } from '../support/graphs.ts';

const resultTypes = (region) => region.results.map((result) => formatType(result.type));

test('shape arithmetic resolves, and dimensions keep their names', () => {
  const region = graph(`(%x: float32[N, T, 6]) {
    %front = Shape(%x, end=1) %target = Concat(%front, int64[2]{-1, 3}, axis=0) %y = Reshape(%x, %target) return %y
  }`);
  expect(resultTypes(region)).toEqual(['float32[N, 2*T, 3]']);
});

test('so do a product of sizes, and a division that rounds up by way of negative numbers', () => {
  const region = graph(`(%x: float32[N, T]) {
    %shape = Shape(%x) %all = ReduceProd(%shape) %y = ConstantOfShape(%all)
    %t = Shape(%x, start=1) %minus = Neg(%t) %rest = Mod(%minus, int64[]{4}) %whole = Sub(%minus, %rest)
    %down = Div(%whole, int64[]{4}) %up = Neg(%down) %z = ConstantOfShape(%up) return %y, %z
  }`);
  const sizesAt = (T) =>
    region.results.map(({ shape }) => dim.substitute(shape[0], (s) => (s === dim.named('T') ? T : 3)));
  expect([sizesAt(8), sizesAt(9)]).toEqual([
    [24, 2],
    [27, 3],
  ]);
});

test("a loop's state widens only on the axes that change", () => {
  const region = graph(`(%n: int64[], %grows: float32[1, D], %stays: float32[N, 2]) {
    %a, %b = While(%n, true, %grows, %stays, states=2) (%i: int64[], %g: float32[?, ?], %s: float32[?, ?]) {
      %longer = Concat(%g, %g, axis=0) %same = Neg(%s) return bool[]{1}, %longer, %same
    }
    return %a, %b
  }`);
  expect(resultTypes(region)).toEqual(['float32[?, D]', 'float32[N, 2]']);
});

test('an ill-typed branch traps only when taken, and the If has the type of the other', () => {
  const b = new Builder();
  const [condition, x] = [tensorType('bool', []), tensorType('float32', [6])].map((type) => b.region.addParam(type));
  const reshaped = (dims) => (inner) => [inner.op(ops.Reshape, [x, dims])];
  setResults(b.region, ops.buildIf(b, condition, reshaped([4]), reshaped([2, 3])));
  const run = (taken) => interpret(b.region, [Tensor.scalar('bool', taken), randomTensor('float32', [6])]);
  expect(resultTypes(b.region)).toEqual(['float32[2, 3]']);
  expect(run(false)[0].dims).toEqual([2, 3]);
  expect(() => run(true)).toThrow(/differ: 6 and 4/);
});

const joining = (a, b, axis) => graph(`(%a: ${a}, %b: ${b}) { %y = Concat(%a, %b, axis=${axis}) return %y }`);

test.each([
  ['float32[2, 3]', 'float32[2, 4]', 0, 'shapes [2, 3] and [2, 4] cannot be joined on axis 0'],
  ['float32[2, 3]', 'float32[2]', 0, 'shapes [2, 3] and [2] cannot be joined'],
  ['float32[2, N]', 'float32[2, N + 1]', 0, 'cannot be joined'],
  ['float32[2]', 'float32[2]', 1, 'axis 1 is out of range for rank 1'],
  ['float32[2]', 'int32[2]', 0, 'mix float32 and int32'],
])('Concat refuses %s and %s on axis %i', (a, b, axis, message) => {
  expect(() => joining(a, b, axis)).toThrow(message);
});

test('what Concat cannot prove is checked when it runs', () => {
  const region = joining('float32[N, A]', 'float32[2, B]', 0);
  expect(resultTypes(region)).toEqual(['float32[N + 2, A]']);
  expect(() => interpret(region, [randomTensor('float32', [1, 3]), randomTensor('float32', [2, 4])])).toThrow(
    /cannot be joined/,
  );
});

import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { interpret } from '../../../src/interp/interpret.ts';
import {
  fitListsToOnnx,
  hoistPerStepWork,
  legalizeLists,
  recurrentToScans,
  resolveBranchRanks,
  scansToWhiles,
  unrollLoops,
} from '../../../src/passes/loops/index.ts';
import { argumentsFor } from '../../support/graphs.ts';
import { after, cleanUp, listLoop, SIZES } from './support.ts';

const lists = (ops) => ops.filter((name) => /List|Sequence/.test(name));
const count = (ops, name) => ops.filter((other) => other === name).length;

describe.each([
  ['fitListsToOnnx', fitListsToOnnx],
  ['legalizeLists', legalizeLists],
])('%s', (_, pass) => {
  const readBack = listLoop({ step: 'SequenceAt(%ys, 0)  %new = Add(%new, %sum)' });

  test('keeps a list that is read back in a tensor', () => expect(lists(after(readBack, pass).ops)).toEqual([]));

  test('finds the shape of a blank list, even one that only the loop knows', () => {
    const blank = (spelling) => listLoop(spelling).replace('(%T, %shape,', '(%T,');
    expect(lists(after(blank({}), pass).ops)).toEqual([]);
    expect(lists(after(blank({ h0: '1' }), pass).ops)).toEqual([]);
  });

  test.each([0, 1])('follows a growing list through an If, on %i', (c) => {
    const text = `(%c: bool[], %x: float32[B, 2]) {
      %empty = ListReserve(1, dtype="float32")
      %one = ListSet(%empty, 0, %x)
      %list = If(%c, %one, %x)
        (%l: list<float32[B, 2], 1>, %x: float32[B, 2]) { %m = ListSet(%l, 3, %x, grow=true)  return %m }
        (%l: list<float32[B, 2], 1>, %x: float32[B, 2]) { %m = SequenceInsert(%l, %x, 0)  return %m }
      %less = SequenceErase(%list, -2)
      %y = ConcatFromSequence(%less, axis=1)
      %n = SequenceLength(%list)
      return %y, %n
    }`;
    expect(lists(after(text, pass, { given: { c: Tensor.scalar('bool', c) } }).ops)).toEqual([]);
  });
});

describe("ONNX's sequences", () => {
  const grown = (item) => `(%x: float32[B, 2], %i: int64[]) {
    %start = SequenceConstruct(%x)
    %list = While(3, true, %start, states=1) (%i: int64[], %list: list<float32[B, 2], ?>) {
      %last = SequenceAt(%list, -1)
      %item = ${item}
      %more = SequenceInsert(%list, %item)
      return bool[]{1}, %more
    }
    %y = SequenceAt(%list, %i)
    return %y
  }`;

  test('go where their elements share a shape', () => {
    expect(lists(after(grown('Exp(%last)'), legalizeLists).ops)).toEqual([]);
  });

  test('stay for ONNX, and are refused for compiled code, where they do not', () => {
    const text = grown('Concat(%last, %last, axis=1)');
    expect(after(text, fitListsToOnnx).ops).toContain('SequenceInsert');
    expect(() => after(text, legalizeLists)).toThrow(/may differ in shape/);
  });

  test('go where their structure is static', () => {
    const text = `(%x: float32[B, 7]) {
      %parts = SplitToSequence(%x, 3, axis=1)
      %tail = SequenceAt(%parts, -1)
      %fewer = SequenceErase(%parts, 1)
      %more = SequenceInsert(%fewer, %tail, 0)
      %y = ConcatFromSequence(%more, axis=-1)
      return %y
    }`;
    expect(after(text, legalizeLists).ops).toEqual(['Split', 'Concat']);
  });

  test.each([0, 1, -1, -3])('go where they differ along one axis, at position %i', (i) => {
    const text = `(%x: float32[B, 6], %sizes: int64[N], %i: int64[]) {
      %parts = SplitToSequence(%x, %sizes, axis=1)
      %item = SequenceAt(%parts, %i)
      %more = SequenceInsert(%parts, %x, %i)
      %fewer = SequenceErase(%more, %i)
      %longer = SequenceInsert(%fewer, %item)
      %third = SequenceAt(%longer, 2)
      %y = ConcatFromSequence(%longer, axis=-1)
      %n = SequenceLength(%longer)
      return %y, %third, %n
    }`;
    const given = { sizes: Tensor.vector('int64', [1, 3, 2]), i: Tensor.scalar('int64', i) };
    const { ops, graph } = after(text, legalizeLists, { given });
    expect(lists(ops)).toEqual([]);
    const short = { ...given, sizes: Tensor.vector('int64', [1, 1, 2]) };
    expect(() => interpret(graph, argumentsFor(graph, {}, short))).toThrow(/do not add up/);
  });

  test('go where a split gives an unknown number of equal parts', () => {
    const text = `(%x: float32[B, 2*T + 2]) {
      %parts = SplitToSequence(%x, 2, axis=1)
      %y = ConcatFromSequence(%parts, axis=0)
      return %y
    }`;
    expect(lists(after(text, legalizeLists).ops)).toEqual([]);
  });
});

const scan = (body, { steps = 'T', attrs = '' } = {}) => `(%x: float32[${steps}, B, 3], %h: float32[B, 2]) {
  %last, %ys = Scan(%h, %x, states=1, sliced=1${attrs}) (%h: float32[B, 2], %x: float32[B, 3]) {
    ${body}
    return %next, %y
  }
  return %last, %ys
}`;
const CELL = `%both = Concat(%h, %x, axis=1)
  %z = Gemm(%both, random[2, 5], random[2], transB=true)
  %next = Tanh(%z)
  %o = MatMul(%next, random[2, 4])
  %y = Softmax(%o)`;

describe('hoistPerStepWork', () => {
  test.each(['', ', reverse=true'])('leaves only the product of the state%s', (attrs) => {
    const { inner, outer } = after(scan(CELL, { attrs }), hoistPerStepWork);
    expect(inner).toEqual(['MatMul', 'Add', 'Tanh']);
    expect(outer).toEqual(['MatMul', 'Add', 'Scan', 'MatMul', 'Softmax']);
  });

  test.each([
    '%n = LayerNormalization(%p, random[2], random[2])',
    '%a = Hardmax(%p, axis=0)  %b = LpNormalization(%p)  %c = Add(%a, %b)  %n = LogCumSumExp(%c, axis=1)',
    '%n, %at = TopK(%p, [2], axis=1)',
    '%m = ReduceMean(%p, [-1])  %n = Sub(%p, %m)',
    '%m = ReduceMax(%p, keepdims=false)  %n = Mul(%m, %p)',
    '%r = Reshape(%p, [0, 1, 2])  %t = Transpose(%r, perm=[1, 0, 2])  %s = Squeeze(%t, [0])  %n = Relu(%s)',
    '%a, %b = Split(%p, axis=1, num_outputs=2)  %c = Slice(%x, [1], [2], [1])  %d = Concat(%c, %a, axis=1)  %n = Exp(%d)',
  ])('takes along %s', (work) => {
    const body = `%p = MatMul(%x, random[3, 2])  ${work}  %next = Sub(%n, %h)  %y = Neg(%h)`;
    expect(after(scan(body), hoistPerStepWork).inner).toEqual(['Sub', 'Neg']);
  });

  test('leaves a product that feeds the state, and work that follows no product', () => {
    const body =
      '%e = Exp(%x)  %s = ReduceSum(%e, [1])  %g = Mul(%h, %s)  %y = MatMul(%g, random[2, 2])  %next = Tanh(%y)';
    expect(after(scan(body), hoistPerStepWork).outer).toEqual(['Scan']);
  });

  test('leaves a result that broadcasting makes large', () => {
    const body = '%p = MatMul(%x, random[3, 2])  %w = Add(%p, random[9, 1, 2])  %y = Mul(%w, %h)  %next = Add(%h, %p)';
    expect(after(scan(body), hoistPerStepWork).inner).toEqual(['Add', 'Mul', 'Add']);
  });
});

describe.each(['', ', reverse=true'])('a Scan%s', (attrs) => {
  test('becomes a While, and that a Scan again', () => {
    expect(after(scan(CELL, { attrs }), scansToWhiles).ops).not.toContain('Scan');
    const again = after(scan(CELL, { attrs }), [scansToWhiles, cleanUp]);
    expect(again.outer).toEqual(['Scan']);
    expect(again.find('Scan').attrs.reverse).toBe(attrs !== '');
  });

  test.each([0, 1, 5])('unrolls at %i steps, with one product for the inputs', (steps) => {
    const { ops } = after(scan(CELL, { steps: String(steps), attrs }), [hoistPerStepWork, unrollLoops]);
    expect(ops).not.toContain('Scan');
    expect(count(ops, 'Tanh')).toBe(steps);
    if (steps > 1) expect([count(ops, 'MatMul'), count(ops, 'Concat')]).toEqual([steps + 2, 1]);
  });

  test.each([0, 2, 4])('unrolls where the data stops it at %i of a known length', (n) => {
    const text = scan(CELL, { steps: '4', attrs }).replace(') {', ', %n: int64[1]) { %x = Slice(%x, [0], %n)');
    const given = { n: Tensor.vector('int64', [n]) };
    expect(after(text, unrollLoops, { given }).ops).not.toContain('Scan');
  });
});

describe('unrolling', () => {
  test('takes a recurrent operator through its Scan', () => {
    const text = `(%x: float32[3, B, 2]) {
      %y, %h = GRU(%x, random[2, 6, 2], random[2, 6, 2], random[2, 12], hidden_size=2, direction="bidirectional")
      return %y, %h
    }`;
    expect(count(after(text, [recurrentToScans, unrollLoops]).ops, 'Tanh')).toBe(6);
  });

  test('names the shape that it needs', () => {
    expect(() => after(scan(CELL), unrollLoops)).toThrow(/`shapes: { x: \['T', 'B', 3\] }`, with a number for T/);
    expect(() => after(scan(CELL, { steps: '?' }), unrollLoops)).toThrow(
      /x: \['STEPS', 'B', 3\] }`, with a number for STEPS/,
    );
  });

  test('has a limit', () => {
    expect(() => after(scan(CELL, { steps: '1000000' }), unrollLoops)).toThrow(/`limits: { unrolling: N }`/);
  });
});

describe('resolveBranchRanks', () => {
  const text = (use) => `(%x: float32[B, 2, T]) {
    %dims = Shape(%x, start=2)
    %one = Equal(%dims, 1)
    %u = If(%one, %x) (%x: float32[B, 2, T]) { %s = Squeeze(%x, [2])  return %s } (%x: float32[B, 2, T]) { return %x }
    %e = Exp(%u)
    %y = ${use}
    %z = Neg(%y)
    return %z
  }`;
  const ranked = (graph) => graph.allNodes().every(({ outputs }) => outputs.every((output) => output.tensor.shape));

  test('turns the branch that cannot work into a check', () => {
    const { graph, ops } = after(text('Gemm(%e, random[2, 3])'), resolveBranchRanks, { sizes: [SIZES[1]] });
    expect(ops).toEqual(['Shape', 'Equal', 'Assert', 'Squeeze', 'Exp', 'Gemm', 'Neg']);
    expect(ranked(graph)).toBe(true);
    expect(() => interpret(graph, argumentsFor(graph, SIZES[0]))).toThrow(/Gemm takes matrices/);
  });

  test('keeps both branches where both work, as far as their ranks differ', () => {
    const { graph, outer } = after(text('Flatten(%e)'), resolveBranchRanks);
    expect(outer).toEqual(['Shape', 'Equal', 'If', 'Neg']);
    expect(ranked(graph)).toBe(true);
  });

  test('leaves an If whose ranks agree', () => {
    expect(after(text('Abs(%e)').replace('Squeeze(%x, [2])', 'Neg(%x)'), resolveBranchRanks).outer).toContain('Exp');
  });
});

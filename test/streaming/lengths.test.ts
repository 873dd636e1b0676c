// With lengths, each row of a padded batch gives what it gives alone.
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Tensor } from '../../src/base/tensor.ts';
import { cloneModel } from '../../src/ir/model.ts';
import { compile, load, runReference, toOnnx, verify } from '../../src/node/index.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { modelFrom } from '../compile/support.ts';
import { fixture, readCase } from '../support/cases.ts';
import { argumentsFor, expectClose, feedsOf, randomTensor } from '../support/graphs.ts';
import { onnxruntimeRunner } from '../support/onnxruntime.ts';
import { join, loaded, part } from './support.ts';

const counts = (lengths) => ({ type: 'int32', data: Int32Array.from(lengths), dims: [lengths.length] });

async function enginesFor(model) {
  const runner = await compile(model);
  return [await onnxruntimeRunner(model), async (feeds) => runner.run(feeds)];
}

const CASES = readdirSync(fixture('lengths')).flatMap((name) => [[name], [name, [3, 7, 3]]]);

test.each(CASES)('%s %j', async (name, shape) => {
  const { path, options, sets } = readCase('lengths', name);
  const [[input], [output]] = [Object.keys(sets[0].in), Object.keys(sets[0].out)];
  const rows = sets.map((set) => set.in[input]);
  const padded = rows.map((row) => join([row, toOutput(randomTensor('float32', [1, 7 - row.dims[1], 3]))], 1));
  const model = await load(path, { ...options, lengths: 'n', shapes: Array.isArray(shape) ? { x: shape } : {} });
  expect([...model.notices, ...(await toOnnx(model)).report.notices]).toEqual([]);
  const expected = sets.map((set) => set.out[output]);
  for (const run of await enginesFor(model)) {
    const results = await run({ [input]: join(padded, 0), n: counts(rows.map(({ dims }) => dims[1])) });
    expectClose(results[output], join(expected, 0));
  }
});

const X = '%x: float32[T, N, 3]';
const gru = (x, direction = 'forward') => {
  const count = direction === 'bidirectional' ? 2 : 1;
  return `GRU(${x}, random[${count}, 9, 3], random[${count}, 9, 3], random[${count}, 18], hidden_size=3, direction="${direction}")`;
};
const scan = (reverse) => `%h = Gather(%x, int64[]{0})
  %last, %all = Scan(%h, %x, states=1, sliced=1, reverse=${reverse}) (%s: float32[N, 3], %v: float32[N, 3]) {
    %m = MatMul(%s, random[3, 3]) %sum = Add(%m, %v) %next = Sin(%sum) return %next, %next }
  %l = Unsqueeze(%last, int64[1]{0}) return %l, %all`;

// Time is the first axis of every result, and the batch the last but one.
test.each([
  ['a custom cell', scan(false)],
  ['a custom cell that runs backwards', scan(true)],
  [
    'the last step of both directions',
    `%y, %h = ${gru('%x', 'bidirectional')} %l = Gather(%y, int64[1]{-1}) return %y, %l`,
  ],
  [
    'a reversal',
    `%r = Slice(%x, int64[1]{-1}, int64[1]{-2147483647}, int64[1]{0}, int64[1]{-1}) %t = Tanh(%r) %y, %h = ${gru('%t')}`,
  ],
  [
    'a stride',
    `%c = Transpose(%x, perm=[1, 2, 0]) %d = Conv(%c, random[3, 3, 3], random[3], strides=[2], pads=[1, 1])
     %t = Transpose(%d, perm=[2, 0, 1]) %y, %h = ${gru('%t', 'reverse')}`,
  ],
  ['a mean that is taken off', `%m = ReduceMean(%x, int64[1]{0}) %d = Sub(%x, %m) %y, %h = ${gru('%d')}`],
  ...['Sum', 'Mean', 'Max', 'Min', 'Prod', 'L1', 'L2', 'LogSumExp', 'SumSquare'].map((kind) => [
    `Reduce${kind} over time`,
    `%y, %h = ${gru('%x')} %m = Reduce${kind}(%y, int64[1]{0})`,
  ]),
  ...['SumSquare', 'LogSumExp'].map((kind) => [
    `a mean over time, after Reduce${kind} over the units`,
    `%y, %h = ${gru('%x')} %u = Reduce${kind}(%y, int64[1]{3}) %m = ReduceMean(%u, int64[1]{0})`,
  ]),
  [
    'the position of each step, counted from the start',
    `%s = Shape(%x) %o = Expand(float32[]{1}, %s) %p = CumSum(%o, int64[]{0}) %d = Div(%x, %p) %y, %h = ${gru('%d')}`,
  ],
  ...['GlobalAveragePool', 'GlobalMaxPool'].map((op) => [
    `${op} over time`,
    `%y, %h = ${gru('%x')} %s = Squeeze(%y, int64[1]{1}) %c = Transpose(%s, perm=[1, 2, 0]) %p = ${op}(%c)
     %m = Transpose(%p, perm=[2, 0, 1])`,
  ]),
  ['the position of the greatest', `%y, %h = ${gru('%x')} %m = ArgMax(%y, axis=0)`],
  ['a running sum from the end', `%y, %h = ${gru('%x')} %m = CumSum(%y, int64[]{0}, reverse=true)`],
  [
    'attention over the steps',
    `%y, %h = ${gru('%x')} %s = Squeeze(%y, int64[1]{1}) %v = Transpose(%s, perm=[1, 0, 2]) %e = MatMul(%v, random[3, 1])
     %w = Softmax(%e, axis=1) %t = Transpose(%w, perm=[0, 2, 1]) %p = MatMul(%t, %v) %o = Transpose(%p, perm=[1, 0, 2])`,
  ],
])('%s', async (_, nodes) => {
  const source = modelFrom(X, nodes);
  const [alone, lengths] = [await onnxruntimeRunner(source, { optimize: false }), [4, 9, 1, 6]];
  const { x } = feedsOf(source, argumentsFor(source.graph, { T: 9, N: 4 }));
  const model = await loaded(source, { lengths: 'n' });
  expect(model.notices).toEqual([]);
  for (const run of await enginesFor(model)) {
    const results = await run({ x, n: counts(lengths) });
    for (const [row, length] of lengths.entries()) {
      const expected = await alone({ x: part(part(x, 1, row, row + 1), 0, 0, length) });
      for (const [name, want] of Object.entries(expected))
        expectClose(part(part(results[name], want.dims.length - 2, row, row + 1), 0, 0, want.dims[0]), want);
    }
  }
});

test.each([
  [`%d = Hardmax(%x, axis=0) %y, %h = ${gru('%d')}`, /Hardmax.*mixed the padding/],
  [`%y, %h = ${gru('%x')} %m = Hardmax(%y, axis=0)`, /Hardmax.*counts the padding.*`accept: \['padding-seen'\]`/s],
  [
    `%y, %h = ${gru('%x')} %s = Shape(%y, end=1) %n = Cast(%s, to="float32") %m = Div(%h, %n)`,
    /Cast.*counts the padding/,
  ],
  ...[
    ['ReduceSum', '%o = Expand(float32[]{1}, %s) %w = ReduceSum(%o, int64[1]{0}) %m = Div(%h, %w)'],
    ['Softmax', '%o = Expand(float32[]{1}, %s) %w = Softmax(%o, axis=0) %m = Mul(%y, %w)'],
    ['Range', '%t = Gather(%s, int64[]{0}) %m = Range(%t, int64[]{0}, int64[]{-1})'],
    ['Sub', '%t = Gather(%s, int64[]{0}) %a = ArgMax(%y, axis=0) %m = Sub(%t, %a)'],
  ].map(([op, nodes]) => [`%y, %h = ${gru('%x')} %s = Shape(%y) ${nodes}`, new RegExp(`${op}.*counts the padding`)]),
  [`%d = Concat(%x, %x, axis=0) %y, %h = ${gru('%d')}`, /Concat.*mixed the padding/],
  ['%y = Tanh(%x)', /no recurrence/],
])('%s is refused', async (nodes, message) => {
  await expect(loaded(modelFrom(X, nodes), { lengths: 'n' })).rejects.toThrow(message);
});

test('what counts the padding may be accepted', async () => {
  const source = modelFrom(X, `%y, %h = ${gru('%x')} %m = Hardmax(%y, axis=0)`);
  const model = await loaded(source, { lengths: 'n', accept: ['padding-seen'] });
  expect(model.notices).toMatchObject([{ code: 'padding-seen', level: 'warning' }]);
});

test.each([0, -1, 6])('a length of %i for 5 steps is an error in every engine', async (length) => {
  const source = modelFrom(X, `%y, %h = ${gru('%x')}`);
  const { x } = feedsOf(source, argumentsFor(source.graph, { T: 5, N: 2 }));
  const model = await loaded(source, { lengths: 'n' });
  for (const run of [...(await enginesFor(model)), async (feeds) => runReference(model, feeds)])
    await expect(run({ x, n: counts([2, length]) })).rejects.toThrow(
      /each length in 'n' must be from 1|Invalid value.*in sequence_lens/,
    );
});

test.each([
  ['keras', 'k3.16_right_padded'],
  ['recurrences', 'mask-right-padded'],
])('%s/%s holds its rows to the promise that they are padded on the right', async (family, name) => {
  const { path, options, sets } = readCase(family, name);
  const model = await load(path, options);
  const inputs = Object.entries(sets[0].in);
  const [input, x] = inputs.find(([, { type }]) => type === 'bool') ?? inputs[0];
  const zeros = toOutput(Tensor.zeros(x.type, x.dims.with(1, 1)));
  const feeds = { ...sets[0].in, [input]: join([zeros, part(x, 1, 0, x.dims[1] - 1)], 1) };
  for (const run of await enginesFor(model)) await expect(run(feeds)).rejects.toThrow(/padding on the left/);
});

test.each(readdirSync(fixture('lengths')))(
  'verify holds %s to its source, with padding after each row',
  async (name) => {
    const { path, options } = readCase('lengths', name);
    const model = await load(path, { ...options, lengths: 'n' });
    const statusOf = async (subject) =>
      (await verify(subject, { samples: 1 })).checks.find(({ stage }) => stage === 'lengths').status;
    expect(await statusOf(model)).toBe('passed');
    const deaf = cloneModel(model.withoutLengths.model);
    deaf.graph.addParam(model.graph.params.at(-1).type);
    expect(await statusOf({ ...model, graph: deaf.graph })).toBe('failed');
  },
);

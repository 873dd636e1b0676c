// The `rnn` option, judged by onnxruntime's own RNN, GRU and LSTM.
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { load, toOnnx } from '../../../src/node/index.ts';
import { modelOf } from '../../support/graphs.ts';
import { expectSameInOnnxruntime, listLoop } from './support.ts';

const GATES = { RNN: 1, GRU: 3, LSTM: 4 };
const LEFT = { scan: ['Scan'], loop: ['Loop'], unroll: [] };
const loopsIn = ({ operators }) => ['RNN', 'GRU', 'LSTM', 'Scan', 'Loop'].filter((name) => name in operators);

/** One operator of 2 units, on 3 rows. */
function operator(op, { steps = '4', direction = 'forward', lengths = '_', bare = false, attrs = '', outputs = '' }) {
  const [d, rows] = [direction === 'bidirectional' ? 2 : 1, 2 * GATES[op]];
  const [state, bias, peepholes] = bare ? '___' : ['%s', `random[${d}, ${2 * rows}]`, `random[${d}, 6]`];
  const rest = op === 'LSTM' ? `, ${bare ? '_' : `random[${d}, 3, 2]`}, ${peepholes}` : '';
  const all = op === 'LSTM' ? '%y, %h, %c' : '%y, %h';
  return `(%x: float32[${steps}, 3, 5], %s: float32[${d}, 3, 2], %n: int32[3]) {
    ${all} = ${op}(%x, random[${d}, ${rows}, 5], random[${d}, ${rows}, 2], ${bias}, ${lengths}, ${state}${rest},
      hidden_size=2, direction="${direction}"${attrs && `, ${attrs}`})
    return ${outputs || all}
  }`;
}

const BOTH = 'bidirectional';
const CASES = {
  'no optional operand': ['RNN', { bare: true }],
  'peepholes, a clip and coupled gates': ['LSTM', { direction: BOTH, attrs: 'clip=0.6, input_forget=true' }],
  'ragged lengths': ['GRU', { direction: 'reverse', lengths: 'int32[3]{2, 4, 1}', attrs: 'linear_before_reset=true' }],
  'equal lengths': ['GRU', { direction: BOTH, lengths: 'int32[3]{4, 4, 4}', outputs: '%y' }],
  'short lengths': ['RNN', { direction: BOTH, lengths: 'int32[3]{3, 3, 3}' }],
  'fed lengths, one of them zero': ['LSTM', { direction: BOTH, lengths: '%n' }],
  'one step': ['GRU', { direction: BOTH, steps: '1' }],
  'only the cell state': ['LSTM', { direction: 'reverse', outputs: '%c' }],
  'other activations': [
    'GRU',
    { attrs: 'activations=["HardSigmoid", "ScaledTanh"], activation_alpha=[0.3, 0.8], activation_beta=[0.4, 1.5]' },
  ],
};

describe.each(Object.keys(LEFT))('rnn: %s', (rnn) => {
  test.each(Object.keys(CASES))('%s', async (name) => {
    const given = { n: Tensor.vector('int32', [3, 0, 4]) };
    const { report } = await expectSameInOnnxruntime(operator(...CASES[name]), { rnn }, { given });
    expect(loopsIn(report)).toEqual(LEFT[rnn]);
  });

  test('takes a custom loop over lists', async () => {
    const text = listLoop({ step: 'Sin(%sum)' }).replace('[T, B, 3]', '[3, B, 3]');
    expect(loopsIn((await expectSameInOnnxruntime(text, { rnn })).report)).toEqual(LEFT[rnn]);
  });

  test.each(Object.keys(GATES))('gives %s back when converted again', async (op) => {
    const { bytes } = await toOnnx(modelOf(operator(op, { direction: BOTH })), { rnn });
    const { report } = await toOnnx(await load(bytes));
    expect([loopsIn(report), report.operators[op]]).toEqual([[op], 1]);
  });
});

test.each(['scan', 'loop'])('rnn: %s keeps the time axis open, with or without optimising', async (rnn) => {
  const text = operator('LSTM', { direction: BOTH, steps: 'T' });
  for (const optimize of [true, false]) {
    const { report } = await expectSameInOnnxruntime(text, { rnn, optimize }, { sizes: [{ T: 1 }, { T: 6 }] });
    expect(loopsIn(report)).toEqual(LEFT[rnn]);
  }
});

test('unrolling multiplies the inputs once, joins once, and grows evenly', async () => {
  const unroll = async (steps) => (await toOnnx(modelOf(operator('LSTM', { steps })), { rnn: 'unroll' })).report;
  const [four, eight, twelve] = [await unroll('4'), await unroll('8'), await unroll('12')];
  const { MatMul = 0, Gemm = 0, Concat } = twelve.operators;
  expect([MatMul + Gemm, Concat]).toEqual([13, 1]);
  expect(twelve.nodes - eight.nodes).toBe(eight.nodes - four.nodes);
});

test.each([0, 2, 4])('unrolling takes a counted loop that its data stops at %i of 4 steps', async (n) => {
  const step = 'Cast(%t, to="float32")  %new = Mul(%new, %sum)';
  const text = listLoop({ bound: 'Min(%T32, %n)', step }).replace('[T, B, 3]', '[4, B, 3]');
  const given = { n: Tensor.scalar('int32', n) };
  expect(loopsIn((await expectSameInOnnxruntime(text, { rnn: 'unroll' }, { given })).report)).toEqual([]);
});

test('unrolling names the input that counts the steps', async () => {
  const text = `(%x: float32[2], %n: int64[]) {
    %y = While(%n, true, %x, states=1) (%i: int64[], %x: float32[2]) { %s = Sin(%x)  return bool[]{1}, %s }
    return %y
  }`;
  await expect(toOnnx(modelOf(text), { rnn: 'unroll' })).rejects.toThrow('`pins: { n: N }`');
});

test('unrolling names the shape that it needs, and an unknown form is refused', async () => {
  const model = modelOf(operator('GRU', { steps: 'T' }));
  await expect(toOnnx(model, { rnn: 'unroll' })).rejects.toThrow("`shapes: { x: ['T', 3, 5] }`, with a number for T");
  await expect(toOnnx(model, { rnn: 'flat' })).rejects.toMatchObject({ code: 'usage' });
});

describe('fixing the time axis', () => {
  async function warnings(text, options) {
    const { bytes } = await toOnnx(modelOf(text));
    return (await toOnnx(await load(bytes, options))).report.notices.map(({ message }) => message);
  }
  const open = (spelling) => operator('GRU', { steps: 'T', direction: BOTH, ...spelling });

  test.each([{ shapes: { x: [7, 3, 5] } }, { dims: { T: 7 } }])(
    'of a backward recurrence warns: %j',
    async (options) => {
      expect(await warnings(open(), options)).toEqual([expect.stringContaining("backwards along axis 0 of 'x'")]);
    },
  );

  test('warns where an importer has built the size in', async () => {
    const text = open({ steps: '7' }).replace(') {', ') { %x = Reshape(%x, [7, 3, 5])');
    const model = modelOf(text);
    model.inputs[0].fixedAxes = [0];
    expect((await toOnnx(model)).report.notices[0].message).toContain("backwards along axis 0 of 'x'");
  });

  test('is silent going forwards, with lengths, for another axis, and where the source fixes it', async () => {
    expect(await warnings(open({ direction: 'forward' }), { dims: { T: 7 } })).toEqual([]);
    expect(await warnings(open({ lengths: '%n' }), { dims: { T: 7 } })).toEqual([]);
    expect(await warnings(open({ steps: '4', bare: true }).replace('4, 3, 5', '4, B, 5'), { dims: { B: 4 } })).toEqual(
      [],
    );
  });
});

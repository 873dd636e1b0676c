import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { describeRecurrence } from '../../../src/passes/recurrent/index.ts';
import { toOnnx } from '../../../src/pipelines/convert.ts';
import { modelOf } from '../../support/graphs.ts';
import { raised } from './support.ts';

const lengths = (dtype, ...values) => Tensor.vector(dtype, values);

/** An RNN of 4 units as a Scan. Its step may be given more to do, and more to read. */
function loop({
  before = '',
  input = '%in = Identity(%xt)',
  step = '',
  next = '%new',
  out = next,
  slice = '%mask',
  type = 'bool[B, 1]',
}) {
  return `(%x: float32[T, B, 3], %h0: float32[B, 4], %ids: int64[T, B], %mask: bool[T, B, 1], %n: int64[B, 1]) {
    ${before}
    %last, %y = Scan(%h0, %x, ${slice}, %n, states=1, sliced=2)
      (%h: float32[B, 4], %xt: float32[B, 3], %s: ${type}, %n: int64[B, 1]) {
        ${input}
        %xw = MatMul(%in, random[3, 4])
        %hr = MatMul(%h, random[4, 4])
        %sum = Add(%xw, %hr)
        %new = Tanh(%sum)
        ${step}
        return ${next}, ${out}
      }
    return %y, %last
  }`;
}

describe('what else a step does', () => {
  const adding = (term) => ({ step: `%term = ${term}\n%q = Add(%term, %hr)\n%p = Tanh(%q)`, next: '%p' });

  test.each([
    ['looks its input up', { slice: '%ids', type: 'int64[B]', input: '%in = Gather(random[3, 3], %s)' }],
    ['normalises its input', { input: '%in = Softmax(%xt, axis=1)' }],
    ['squashes its input', { input: '%in = Sin(%xt)' }],
    ['classifies its output', { step: '%z = MatMul(%new, random[4, 2])\n%p = Softmax(%z, axis=1)', out: '%p' }],
    [
      'looks its projected input up',
      {
        before: '%rows = Gather(random[3, 4], %ids)',
        slice: '%rows',
        type: 'float32[B, 4]',
        ...adding('Identity(%s)'),
      },
    ],
    ['adds its input to its output', { step: '%p = Add(%new, %xw)', out: '%p' }],
  ])('leaves it where it %s', (_, parts) => {
    expect(raised(loop(parts)).forms).toEqual(['RNN']);
  });

  test.each([
    ['from inside the cell', { out: '%sum' }],
    ['from inside the cell', { out: '%h' }],
    ['uses Softmax', { step: '%p = Softmax(%sum, axis=0)', next: '%p' }],
    ['applies Sin', { step: '%p = Sin(%sum)', next: '%p' }],
    ['no weight matrix', { step: '%q = Add(%xw, %h)\n%p = Tanh(%q)', next: '%p' }],
    ['adds an input with no weight matrix', adding('Sin(%xw)')],
    [
      'adds an input with no weight matrix',
      {
        before: '%rows = Gather(float32[3, 4]{Infinity, 0, 0, 0, 1, 2, 3, 4, 4, 3, 2, 1}, %ids)',
        slice: '%rows',
        type: 'float32[B, 4]',
        ...adding('Identity(%s)'),
      },
    ],
    ['no weight matrix for the state', adding('Add(%xw, %h)')],
  ])('keeps the Scan, and says "%s"', (reason, parts) => {
    expect(raised(loop(parts))).toMatchObject({ forms: ['Scan'], details: expect.stringContaining(reason) });
  });
});

describe('masks', () => {
  const masked = { step: '%kept = Where(%s, %new, %h)', next: '%kept' };
  const flags = (...values) => Tensor.of('bool', [3, 2, 1], values);
  const constant = (values) =>
    loop({ ...masked, slice: `bool[3, 2, 1]{${values}}` })
      .replace(/\bT\b/g, '3')
      .replace(/\bB\b/g, '2');
  const positions = (start, comparison) => ({
    before: `%dims = Shape(%x)\n%T = Gather(%dims, 0)\n%end = Add(%T, ${start})\n%t = Range(${start}, %end, 1)`,
    slice: '%t',
    type: 'int64[]',
    step: `%runs = ${comparison}(%s, %n)\n%kept = Where(%runs, %new, %h)`,
    next: '%kept',
  });

  test('that are fed become lengths only on the promise that they have no gaps', () => {
    expect(raised(loop(masked)).details).toContain('`assumeRightPadded`');
    const given = { mask: flags(1, 0, 1, 0, 0, 0) };
    expect(raised(loop(masked), { assumeRightPadded: true, given }).details).toBe('4 units, forward, lengths');
  });

  test('that are constant become lengths if they have no gaps', () => {
    expect([...raised(constant('1, 1, 1, 0, 0, 0')).operators[0].input(4).constant.numbers()]).toEqual([2, 1]);
    expect(raised(constant('1, 1, 0, 0, 1, 0'), { assumeRightPadded: true }).details).toBe('its mask has gaps');
  });

  test.each([
    [0, 'Less', 'RNN'],
    [0, 'LessOrEqual', 'Scan'],
    [0, 'GreaterOrEqual', 'Scan'],
    [1, 'Less', 'Scan'],
  ])('from positions that start at %i, by %s, give %s', (start, comparison, form) => {
    const given = { n: Tensor.of('int64', [4, 1], [2, 0, -1, 9]) };
    expect(raised(loop(positions(start, comparison)), { sizes: [{ T: 3, B: 4 }], given }).forms).toEqual([form]);
  });

  test('must hold the state still', () => {
    const resets = loop({ step: '%kept = Where(%s, %new, float32[]{0})', next: '%kept' });
    expect(raised(resets, { assumeRightPadded: true }).details).toBe('a masked step changes its state');
  });
});

describe('directions', () => {
  const rnn = (x, { n = '_', units = 4, attrs = '' } = {}) =>
    `RNN(${x}, random[1, ${units}, 3], random[1, ${units}, ${units}], _, ${n}, hidden_size=${units}${attrs})`;
  const flip = (x, axis = 0) => `Slice(${x}, int64[1]{-1}, int64[1]{-1000000000000}, int64[1]{${axis}}, int64[1]{-1})`;
  const pair = ({ reverse = flip, forward = {}, backward = forward, perm = '0, 1, 2' } = {}) =>
    raised(
      `(%x: float32[3, B, 3], %n: int32[B], %m: int32[B]) {
        %n64 = Cast(%n, to="int64")
        %f, %fh = ${rnn('%x', forward)}
        %back = ${reverse('%x')}
        %b, %bh = ${rnn('%back', backward)}
        %fs = Squeeze(%f, int64[1]{1})
        %bs = Squeeze(%b, int64[1]{1})
        %again = ${reverse('%bs')}
        %both = Concat(%fs, %again, axis=2)
        %y = Transpose(%both, perm=[${perm}])
        return %y
      }`,
      { given: { n: lengths('int32', 2, 0), m: lengths('int32', 3, 1) } },
    );
  const byLength = (x) => `ReverseSequence(${x}, %n64, time_axis=0, batch_axis=1)`;
  const directions = ({ operators }) => operators.map(({ attrs }) => attrs.direction);

  test('merge, and leave no reversal or join', () => {
    expect(pair().ops).toEqual(['RNN', 'Transpose', 'Reshape']);
    expect(pair({ reverse: byLength, forward: { n: '%n' } }).ops).toEqual(['RNN', 'Transpose', 'Reshape']);
    expect(pair({ perm: '1, 0, 2' }).ops).toEqual(['RNN', 'Transpose', 'Reshape']);
    expect(pair({ perm: '2, 0, 1' }).ops).not.toContain('Concat');
    expect(directions(pair({ backward: { attrs: ', activations=["Relu"]' } }))).toEqual(['bidirectional']);
  });

  test.each([
    [0, 1, 2, 'B', true],
    [0, 1, 2, 1, true],
    [0, 1, 0, 'B', false],
    [1, 0, 2, 'B', false],
    [0, 0, 2, 'B', false],
  ])('%i and %i, joined on axis %i with a batch of %s, need no Concat: %s', (first, second, axis, batch, isSpared) => {
    const text = `(%x: float32[T, ${batch}, 3]) {
      %y, %h = RNN(%x, random[2, 4, 3], random[2, 4, 4], hidden_size=4, direction="bidirectional")
      %first = Gather(%y, ${first}, axis=1)
      %second = Gather(%y, ${second}, axis=1)
      %both = Concat(%first, %second, axis=${axis})
      return %both
    }`;
    expect(
      raised(text, {
        sizes: [
          { T: 3, B: 2 },
          { T: 0, B: 2 },
        ],
      }).ops.includes('Concat'),
    ).toBe(!isSpared);
  });

  test.each([
    ['widths', { backward: { units: 2 } }],
    ['clips', { backward: { attrs: ', clip=0.5' } }],
    ['lengths', { reverse: byLength, forward: { n: '%m' }, backward: { n: '%n' } }],
  ])('stay apart where their %s differ', (_, parts) => {
    expect(directions(pair(parts))).toEqual(['forward', 'reverse']);
  });

  test.each([
    ['the padding too', { forward: { n: '%n' } }],
    ['less than the operator reads', { reverse: byLength }],
    ['by other lengths', { reverse: byLength, forward: { n: '%m' } }],
    ['the batch', { reverse: (x) => flip(x, 1) }],
  ])('are not made of a reversal of %s', (_, parts) => {
    expect(directions(pair(parts))).toEqual(['forward', 'forward']);
  });

  test.each([
    ['forward', -1, '_', true],
    ['reverse', 0, '_', true],
    ['forward', 0, '_', false],
    ['reverse', -1, '_', false],
    ['forward', -1, '%n', false],
  ])('going %s, step %i with lengths %s is the last state: %s', (direction, step, n, isLast) => {
    const text = `(%x: float32[T, B, 3], %n: int32[B]) {
      %y, %h = ${rnn('%x', { n, attrs: `, direction="${direction}"` })}
      %one = Gather(%y, ${step})
      return %one
    }`;
    expect(raised(text).ops.includes('Gather')).toBe(!isLast);
  });
});

describe('an LSTM with a projection', () => {
  const projected = (width, initial) => `(%x: float32[T, 2, 3], %h0: float32[2, ${width}], %c0: float32[2, 4]) {
    %zeros = ConstantOfShape(int64[2]{2, ${width}})
    %h, %c, %y = Scan(${initial}, %c0, %x, states=2, sliced=1) (%h: float32[2, ${width}], %c: float32[2, 4], %xt: float32[2, 3]) {
      %both = Concat(%xt, %h, axis=1)
      %all = Gemm(%both, random[${3 + width}, 16], random[16])
      %a, %g = Split(%all, int64[2]{12, 4}, axis=1, num_outputs=2)
      %gates = Sigmoid(%a)
      %i, %f, %o = Split(%gates, axis=1, num_outputs=3)
      %fresh = Tanh(%g)
      %kept = Mul(%f, %c)
      %added = Mul(%i, %fresh)
      %cell = Add(%kept, %added)
      %squashed = Tanh(%cell)
      %m = Mul(%o, %squashed)
      %new = MatMul(%m, random[4, ${width}])
      return %new, %cell, %new
    }
    return %h, %c, %y
  }`;

  test.each([
    [3, '%zeros', '4 units, forward'],
    [4, '%zeros', '4 units, forward'],
    [2, '%zeros', 'projects 4 units to 2'],
    [3, '%h0', 'does not start at zero'],
  ])('to %i units from %s: %s', (width, initial, detail) => {
    expect(raised(projected(width, initial)).details).toContain(detail);
  });
});

test("a conversion's report says what each recurrence became", async () => {
  const lines = async (parts) => (await toOnnx(modelOf(loop(parts)))).report.recurrences.map(describeRecurrence);
  expect(await lines({})).toEqual(['RNN (4 units, forward)']);
  expect(await lines({ step: '%p = Sin(%sum)', next: '%p' })).toEqual([
    "stays a Scan, because it applies Sin, which is none of the operators' activations",
  ]);
});

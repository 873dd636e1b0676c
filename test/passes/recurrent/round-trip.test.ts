// Lowering an operator to Scan and simplifying gives the operator back.
import { describe, expect, test } from 'vitest';
import { Tensor } from '../../../src/base/tensor.ts';
import { RECURRENT_OPS } from '../../../src/ops/index.ts';
import { canonicalize } from '../../../src/rewrite/canonicalize.ts';
import { decompose } from '../../../src/rewrite/legalize.ts';
import { raised } from './support.ts';

const lower = canonicalize([{ ...decompose, roots: RECURRENT_OPS }]);

const GATES = { RNN: 1, GRU: 3, LSTM: 4 };

function operator({ kind, direction, attrs = '', lengths = '_', bias = true, initial = true, peepholes, fed, uses }) {
  const [d, g] = [direction === 'bidirectional' ? 2 : 1, GATES[kind]];
  const results = ['%y', '%h', '%c'].slice(0, kind === 'LSTM' ? 3 : 2);
  const operands = [
    fed ? '%x, %w, %r' : `%x, random[${d}, ${g * 4}, 3], random[${d}, ${g * 4}, 4]`,
    bias ? `random[${d}, ${g * 8}]` : '_',
    lengths,
    initial ? '%h0' : '_',
    ...(kind === 'LSTM' ? [initial ? '%c0' : '_', peepholes ? `random[${d}, 12]` : '_'] : []),
  ];
  return `(%x: float32[T, 2, 3], %n: int32[2], %h0: float32[${d}, 2, 4], %c0: float32[${d}, 2, 4],
      %w: float32[${d}, ${g * 4}, 3], %r: float32[${d}, ${g * 4}, 4]) {
    ${results} = ${kind}(${operands}, hidden_size=4, direction="${direction}"${attrs && `, ${attrs}`})
    return ${uses ?? results}
  }`;
}

const VARIANTS = [
  {},
  { bias: false, initial: false },
  { lengths: '%n' },
  { lengths: '%n', initial: false },
  { lengths: 'int32[2]{3, 1}' },
  { lengths: '%n', uses: '%h' },
  { attrs: 'clip=0.75' },
  { fed: true },
];
const OWN_VARIANTS = {
  RNN: [],
  GRU: [{ attrs: 'linear_before_reset=true' }, { attrs: 'linear_before_reset=true, clip=0.5', lengths: '%n' }],
  LSTM: [{ peepholes: true }, { attrs: 'input_forget=true' }, { peepholes: true, attrs: 'clip=0.5', uses: '%c' }],
};

function expectRoundTrip(spec) {
  const options = { first: [lower], given: { n: Tensor.vector('int32', [2, 0]) } };
  const { forms, operators, ops } = raised(operator(spec), options);
  expect(forms).toEqual([spec.kind]);
  expect(operators[0].attrs.direction).toBe(spec.direction);
  expect(operators[0].input(0).name).toBe('x');
  if (spec.initial === false) expect(ops).not.toContain('Split');
  return operators[0];
}

const DIRECTIONS = ['forward', 'reverse', 'bidirectional'];

// Each variant meets every direction, in one operator or another.
describe.each(Object.keys(GATES).map((kind, k) => ({ kind, k })))('$kind', ({ kind, k }) => {
  const specs = [...VARIANTS, ...OWN_VARIANTS[kind]].map((variant, i) => ({
    ...variant,
    direction: DIRECTIONS[(i + k) % 3],
  }));
  test.each(specs)('%o', (spec) => {
    expectRoundTrip({ kind, ...spec });
  });
});

test.each([
  ['RNN', ['Relu'], [0], [0]],
  ['RNN', ['Elu'], [0.5], [0]],
  ['RNN', ['Affine'], [0.5], [0.25]],
  ['GRU', ['HardSigmoid', 'Softsign'], [0.25, 0], [0.5, 0]],
  ['GRU', ['Sigmoid', 'LeakyRelu'], [0, 0.125], [0, 0]],
  ['GRU', ['Tanh', 'Affine'], [0, 1], [0, 0]],
  ['LSTM', ['Sigmoid', 'Softplus', 'ThresholdedRelu'], [0, 0, 0.25], [0, 0, 0]],
  ['LSTM', ['HardSigmoid', 'ScaledTanh', 'Affine'], [0.25, 1.5, 2], [0.25, 0.5, 1]],
])('%s with %j', (kind, names, alpha, beta) => {
  const attrs = `activations=${JSON.stringify(names)}, activation_alpha=[${alpha}], activation_beta=[${beta}]`;
  expect(expectRoundTrip({ kind, direction: 'forward', attrs }).attrs.activations).toEqual(names);
});

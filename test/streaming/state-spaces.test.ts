// Against the outputs of PyTorch, as record/state_spaces.py ran it.
import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { compile, load } from '../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../support/cases.ts';
import { expectGraphStreams, expectStreams } from './support.ts';

/** TorchScript names no outputs, and gives no shapes. */
async function loadFile(name, file, options = {}) {
  const shapes = { 'scripted.pt': { x: ['batch', 'time', 4] }, 'traced.pt': { x: [2, 6, 4] } }[file];
  return load(fixture('state-spaces', name, file), { shapes, ...options });
}

const AS_STREAM = { stream: true, timeAxes: { x: 1 } };

describe.each(readdirSync(fixture('state-spaces')))('%s', (name) => {
  const { model, others, sets, states } = readCase('state-spaces', name);

  test.each([model, ...others])('runs whole from %s, and streams with a state of fixed size', async (file) => {
    const whole = await loadFile(name, file);
    const compiled = await compile(whole);
    await expectCaseResults({ sets }, (feeds) => ({ y: compiled.run(feeds)[whole.outputs[0].name] }));
    const expected = { [whole.outputs[0].name]: sets[0].out.y };
    const plan = await expectStreams(await loadFile(name, file, AS_STREAM), sets[0].in, expected);
    expect(plan.latency).toBe(0);
    expect(plan.states.filter(({ grows }) => grows)).toEqual([]);
    expect(plan.states.filter(({ shape }) => shape.length > 1)).toHaveLength(states);
  });
});

test.each(['min-gru-products', 'min-gru-logs', 'min-gru-paper'])('a long stream of %s does not drift', async (name) => {
  const stream = (await compile(await loadFile(name, 'scripted.pt', AS_STREAM))).createStream();
  const x = { type: 'float32', dims: [1, 20000, 4], data: new Float32Array(80000).fill(0.5) };
  // Under a steady input the state settles within a few steps.
  const [{ data }] = Object.values(stream.push({ x }));
  for (let i = 0; i < 4; i++) expect(data[data.length - 4 + i]).toBeCloseTo(data[400 + i], 5);
});

describe('what only looks like a linear recurrence streams as it stands', () => {
  const X = '%x: float32[N, T, 3]';
  const attending = (weights) =>
    `%k = Transpose(%x, perm=[0, 2, 1]) %raw = MatMul(%x, %k) %scores = Mul(%raw, 0.1) ${weights} %y = MatMul(%w, %x)`;

  test.each([
    '%w = Trilu(%scores, int64[]{-1}, upper=false)',
    '%w = Trilu(%scores, int64[]{1}, upper=false)',
    '%bent = Tanh(%scores) %w = Trilu(%bent, upper=false)',
    '%squares = Mul(%scores, %scores) %w = Trilu(%squares, upper=false)',
    '%past = Trilu(%scores, upper=false) %w = Trilu(%past, int64[]{-3})',
  ])('%s', (weights) => expectGraphStreams(X, attending(weights), { options: AS_STREAM, T: 12 }));

  test('with a table of factors for the queries', () =>
    expectGraphStreams(
      '%x: float32[N, 12, 3]',
      attending('%past = Trilu(%scores, upper=false) %w = Mul(%past, random[12, 1])'),
      { options: AS_STREAM },
    ));

  test.each([
    ['across the channels', 2, '%kept', ''],
    ['with another divisor', 1, '%a', ''],
    ['that leaves out each term itself', 1, '%kept', ', exclusive=true'],
  ])('a running sum %s', (_, axis, divisor, attrs) =>
    expectGraphStreams(
      X,
      `%a = Sigmoid(%x) %logs = Log(%a) %sums = CumSum(%logs, ${axis}) %kept = Exp(%sums)
       %terms = Div(%x, ${divisor}) %total = CumSum(%terms, ${axis}${attrs}) %y = Mul(%kept, %total)`,
      { options: AS_STREAM, T: 8 },
    ),
  );
});

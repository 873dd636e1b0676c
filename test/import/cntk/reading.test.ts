import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { UnspoolError } from '../../../src/base/errors.ts';
import { components } from '../../../src/import/cntk/components.ts';
import { formatType } from '../../../src/ir/types.ts';
import { load, runReference, toOnnx } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';

const pathOf = (name) => readCase('cntk', name).path;
const refused = (name) => fixture('refused', 'cntk', name);
const inputsOf = ({ inputs, graph }) => inputs.map(({ name }, i) => `${name}: ${formatType(graph.params[i].type)}`);
const outputsOf = ({ outputs }) => outputs.map(({ name }) => name);
const failure = (code, message) => ({ code, message: expect.stringMatching(message) });

describe('inputs and outputs', () => {
  test('each sequence axis is a symbol of its own, before the batch', async () => {
    expect(inputsOf(await load(pathOf('attention'))).sort()).toEqual([
      'source: float32[source, batch, 2]',
      'x: float32[sequence, batch, 2]',
    ]);
  });

  test('a checkpoint loses its criteria and labels, unless they are asked for', async () => {
    const model = await load(pathOf('checkpoint'));
    expect([inputsOf(model), outputsOf(model)]).toEqual([['x: float32[batch, 3]'], ['scores']]);
    expect(model.notices[0].message).toMatch(/'loss', 'error'/);
    const whole = await load(pathOf('checkpoint'), { outputs: ['loss'] });
    expect(inputsOf(whole)).toContain('labels: float32[batch, 2]');
  });

  test('the two parts of a cut model give the whole', async () => {
    const recorded = readCase('cntk', 'checkpoint');
    const front = await load(recorded.path, { outputs: ['hidden'] });
    const back = await load(recorded.path, { inputs: ['hidden'] });
    expect(inputsOf(back)).toEqual(['hidden: float32[batch, 4]']);
    await expectCaseResults(recorded, async (feeds) => runReference(back, await runReference(front, feeds)));
  });

  test('a recurrence takes fixed sizes', async () => {
    const recorded = readCase('cntk', 'gru_bidirectional');
    const model = await load(recorded.path, { dims: { sequence: 4, batch: 3 } });
    await expectCaseResults({ ...recorded, sets: recorded.sets.slice(0, 1) }, (feeds) => runReference(model, feeds));
  });

  test.each([
    ['checkpoint', { outputs: ['score'] }, 'unknown-name', /'scores'/],
    ['checkpoint', { outputs: ['W'] }, 'unknown-name', /several values/],
    ['checkpoint', { lengths: 'n' }, 'unsupported', /these have 0/],
    ['attention', { lengths: 'n' }, 'unsupported', /these have 2/],
    ['lstm_last', { lengths: 'y' }, 'usage', /a name of their own/],
    ['lstm_last', { lengths: 'n', stream: true }, 'usage', /takes no lengths/],
  ])('%s refuses %j', async (name, options, code, message) => {
    await expect(load(pathOf(name), options)).rejects.toMatchObject(failure(code, message));
  });
});

test('two directions over the same lengths become one operator', async () => {
  const { report } = await toOnnx(await load(pathOf('gru_bidirectional'), { lengths: 'n' }));
  expect(report.recurrences).toMatchObject([{ form: 'GRU', detail: '3 units, bidirectional, lengths' }]);
});

describe('files that cannot be read', () => {
  test('a v1 file is told how to become v2', async () => {
    await expect(load(refused('version1.dnn'))).rejects.toMatchObject(failure('unsupported', /v1.*load_model/s));
  });

  test('all unsupported operators are listed, and can be cut away', async () => {
    const error = await load(refused('operators.cntk')).catch((caught) => caught);
    expect(error).toMatchObject(failure('unsupported', /UserFunction is not supported: at 'custom'/));
    expect(error.message).toMatch(/RandomDistribution is not supported: at 'noise'/);
    expect((await load(refused('operators.cntk'), { keepBlocked: true })).obstacles).toHaveLength(2);
    expect(outputsOf(await load(refused('operators.cntk'), { outputs: ['before'] }))).toEqual(['before']);
  });

  test.each(['stack_lstm', 'large_form'])('%s, cut off', async (name) => {
    const bytes = readFileSync(pathOf(name));
    for (let length = 32; length < bytes.length - 100; length += 97)
      await expect(load(bytes.subarray(0, length))).rejects.toMatchObject({ code: 'invalid-model' });
  });

  test.each(['distant_steps', 'slices', 'convolutions'])('%s, with one byte changed', async (name) => {
    const bytes = readFileSync(pathOf(name));
    const errors = [];
    for (let trial = 1; trial <= 40; trial++) {
      const damaged = Uint8Array.from(bytes);
      damaged[(trial * 7919) % bytes.length] ^= 1 << (trial % 8);
      await load(damaged).catch((error) => errors.push(error));
    }
    expect(errors.length).toBeGreaterThan(10);
    expect(errors.filter((error) => !(error instanceof UnspoolError) || error.code === 'internal')).toEqual([]);
  });
});

test('components come after what they depend on, however deep the graph', () => {
  const edges = { a: ['b', 'e'], b: ['c'], c: ['d', 'b'], d: ['d'], e: ['c', 'd'] };
  expect(components(['a'], (name) => edges[name])).toEqual([['d'], ['b', 'c'], ['e'], ['a']]);
  expect(components([100_000], (n) => (n > 0 ? [n - 1] : []))).toHaveLength(100_001);
});

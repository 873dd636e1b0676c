// What record/tensorflow/checks.py took from TensorFlow: where it raises, and what it gives elsewhere.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { bench, compile, load, runReference, toOnnx } from '../../../src/node/index.ts';
import { expectCaseResults, fixture, readCase } from '../../support/cases.ts';
import { expectClose } from '../../support/graphs.ts';
import { onnxruntimeRunner } from '../../support/onnxruntime.ts';

const FAMILY = 'tensorflow-checks';
const open = (path, options) => load(fixture(FAMILY, path), options);
const codes = ({ notices }) => notices.map(({ code }) => code);
const { feeds, results } = JSON.parse(readFileSync(fixture(FAMILY, 'assertions', 'verdicts.json'), 'utf8'));
const vector = (numbers) => ({ type: 'float32', data: Float32Array.from(numbers, Number), dims: [numbers.length] });

const MESSAGES = {
  plain: /assertion failed: x must not be négative/,
  looked_up: /an index is negative/,
  shifted: /an index is negative/,
  counted_down: /an index is negative/,
  shaped: /must have the shape \[2\]/,
};

async function expectVerdicts(name, model) {
  const compiled = await compile(model);
  const written = await onnxruntimeRunner(model);
  for (const [i, feed] of feeds.entries()) {
    const given = { [model.inputs[0].name]: vector(feed) };
    const runs = [() => runReference(model, given), () => compiled.run(given)];
    const wanted = results[name][i];
    if (!wanted) for (const run of runs) expect(run, `[${feed}]`).toThrow(MESSAGES[name] ?? /x must/);
    else
      for (const outputs of [...runs.map((run) => run()), await written(given)])
        expect(Object.values(outputs)[0].data, `[${feed}]`).toEqual(vector(wanted).data);
  }
}

describe.each(Object.keys(results))('the assertion %s', (name) => {
  test('in functions', async () => expectVerdicts(name, await open('assertions', { signature: name })));
  test('in frames', async () => expectVerdicts(name, await open('assertions/frames.pb', { outputs: [`${name}_y`] })));
});

test('a Flex operator checks too', async () => expectVerdicts('shaped', await open('assertions/shaped.tflite')));

test('ONNX holds nothing of an assertion, and a note says so unless it was proved', async () => {
  for (const signature of ['guarded', 'in_branch', 'in_loop', 'proved']) {
    const { report } = await toOnnx(await open('assertions', { signature }));
    expect(report.operators).toEqual({ Mul: 1 });
    expect(codes(report)).toEqual(signature === 'proved' ? [] : ['assertions-left-out']);
  }
});

test('a stream checks the assertions before a loop and in its step', async () => {
  const { path, sets } = readCase('tensorflow', 'checked_recurrence');
  const compiled = await compile(await load(path, { stream: true, timeAxes: { x: 0 } }));
  const push = (...numbers) => compiled.createStream().push({ x: { ...vector(numbers), dims: [1, 1, 3] } });
  expectClose(push(1, 0, 2).y, { ...sets[0].out.y, data: sets[0].out.y.data.slice(0, 3), dims: [1, 1, 3] });
  expect(() => push(1, -1, 0)).toThrow(/x must not be negative/);
  expect(() => push(1, Infinity, 0)).toThrow(/the sum must be finite/);
});

test('bench finds inputs that the assertions accept', async () => {
  const model = await load(readCase('tensorflow', 'checked_recurrence').path);
  expect((await bench(model, { seconds: 0.01, profile: false })).latency).toBeDefined();
});

test('an assertion that the shapes given fail is an error in converting', async () => {
  const model = await open('assertions', { signature: 'shaped', shapes: { x: [3] } });
  await expect(toOnnx(model)).rejects.toThrow(MESSAGES.shaped);
});

test('an assertion about something else adds no input', async () => {
  const { inputs } = await open('assertions/frames.pb', { outputs: ['about_other_y'] });
  expect(inputs).toEqual([{ name: 'x:0' }]);
});

test('an assertion that cannot be read is left out only by consent', async () => {
  const options = { outputs: ['unreadable_y'] };
  await expect(open('assertions/frames.pb', options)).rejects.toThrow(/Dawsn.*`accept: \['unchecked-assertion'\]`/s);
  const model = await open('assertions/frames.pb', { ...options, accept: ['unchecked-assertion'] });
  expect(codes(model)).toContain('unchecked-assertion');
  expect([...runReference(model, { 'x:0': vector([9]) }).unreadable_y.data]).toEqual([18]);
});

test.each([
  ['graph.pb', 'narrow', 'y', /'kernel' is float32\[4, 4\] in the graph, and float32\[4, 2\] in the weights/],
  ['graph.pb', 'double', 'y', /float32\[4, 4\] in the graph, and float64\[4, 4\]/],
  ['own.meta', 'double', 'y', /float32\[4, 4\] in the graph, and float64\[4, 4\]/],
  ['own.meta', 'wide', 'z', /'parts' is float32\[4, 4\] in the graph, and float32\[4, 6\]/],
])('%s refuses the checkpoint %s', async (graph, other, output, message) => {
  const using = (name) =>
    open(`checkpoints/${graph}`, { weights: fixture(FAMILY, 'checkpoints', name), outputs: [output] });
  await using('own');
  await expect(using(other)).rejects.toThrow(message);
});

test('a variable that was frozen is still assigned', async () => {
  const recorded = readCase(FAMILY, 'frozen_assignments');
  await expectCaseResults(recorded, async (given) => runReference(await load(recorded.path, recorded.options), given));
});

test('a seed needs consent, unless its numbers reach no result', async () => {
  await expect(open('seeds/model.pb')).rejects.toThrow(/RandomUniform.*`accept: \['random-seed'\]`/s);
  expect(codes(await open('seeds/model.pb', { accept: ['random-seed'] }))).toContain('random-seed');
  expect(codes(await open('seeds/model.pb', { pins: { rate: 0 } }))).not.toContain('random-seed');
});

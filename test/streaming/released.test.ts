// What users stored with a release still opens: a stream's ONNX file, and its saved state.
import { readdirSync, readFileSync } from 'node:fs';
import { deserialize } from 'node:v8';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { compile, load, toOnnx } from '../../src/node/index.ts';
import { referenceStream } from '../../src/pipelines/run-stream.ts';
import { modelFrom } from '../compile/support.ts';
import { fixture, readCase } from '../support/cases.ts';
import { expectClose } from '../support/graphs.ts';
import { INPUT } from './networks.ts';

/** Their streams now lag less, or keep less. */
const CHANGED = ['streams.dilated', 'streams.dilated-int8', 'stateful.tflite', 'stateful.variables'];

function expectGoesOn(stream, { feeds, state, pushes }, label) {
  stream.setState(state);
  for (const expected of pushes) {
    const results = stream.push(feeds);
    expect(Object.keys(results)).toEqual(Object.keys(expected));
    for (const [port, tensor] of Object.entries(expected)) expectClose(results[port], tensor, { label });
  }
}

function takes(model, { state }) {
  try {
    referenceStream(model).setState(state);
    return true;
  } catch (error) {
    expect(error.message).toMatch(/no state of this model/);
    return false;
  }
}

const timingOf = ({ stream }) => JSON.stringify([stream.inputs, stream.outputs]);

describe.each(readdirSync(fixture('released')))('what %s saved goes on where it stopped', (release) => {
  const files = readdirSync(fixture('released', release));

  test.each(files.flatMap((file) => file.match(/.*(?=\.onnx$)/) ?? []))('%s', async (name) => {
    const saved = deserialize(readFileSync(fixture('released', release, `${name}.v8`)));
    const { path, options } = readCase(...name.split('.'));
    const legacyState = CHANGED.includes(name);
    if (legacyState) expect(takes(await load(path, { ...options, stream: true }), saved)).toBe(false);
    const stored = await load(fixture('released', release, `${name}.onnx`));
    const remade = await load(path, { ...options, stream: true, legacyState });
    for (const model of [stored, remade]) expectGoesOn((await compile(model)).createStream(), saved);
  });

  test('in seeded networks, and no stream mistakes it for a state of another layout', async () => {
    for (const saved of deserialize(gunzipSync(readFileSync(fixture('released', release, 'networks.v8.gz'))))) {
      const { bytes } = await toOnnx(modelFrom(INPUT, saved.text), { optimize: false });
      const options = { stream: true, timeAxes: { x: 2 } };
      const legacy = await load(bytes, { ...options, legacyState: true });
      expectGoesOn(referenceStream(legacy), saved, saved.text);
      const plain = await load(bytes, options);
      const isAlike = timingOf(plain) === timingOf(legacy) && !/ConvInteger|CumSum/.test(saved.text);
      if (isAlike || takes(plain, saved)) expectGoesOn(referenceStream(plain), saved, saved.text);
    }
  });
});

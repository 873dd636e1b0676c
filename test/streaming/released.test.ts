// What users stored with a release still opens: a stream's ONNX file, and its saved state.
import { readdirSync, readFileSync } from 'node:fs';
import { deserialize } from 'node:v8';
import { expect, test } from 'vitest';
import { compile, load } from '../../src/node/index.ts';
import { referenceStream } from '../../src/pipelines/run-stream.ts';
import { fixture, readCase } from '../support/cases.ts';
import { expectClose } from '../support/graphs.ts';

const STORED = readdirSync(fixture('released')).flatMap((release) =>
  readdirSync(fixture('released', release))
    .filter((file) => file.endsWith('.onnx'))
    .map((file) => [release, file.slice(0, -'.onnx'.length)]),
);

test.each(STORED)('the stream that %s saved of %s goes on where it stopped', async (release, name) => {
  const { feeds, state, pushes } = deserialize(readFileSync(fixture('released', release, `${name}.v8`)));
  const { path, options } = readCase(...name.split('.'));
  const stored = await load(fixture('released', release, `${name}.onnx`));
  const remade = await load(path, { ...options, stream: true });
  // One that now lags less remembers other things, and must not mistake the old state for those.
  const isAlike = remade.stream.latency === stored.stream.latency;
  if (!isAlike) expect(() => referenceStream(remade).setState(state)).toThrow(/no state of this model/);
  for (const model of isAlike ? [stored, remade] : [stored]) {
    const stream = (await compile(model)).createStream();
    stream.setState(state);
    for (const expected of pushes) {
      const results = stream.push(feeds);
      expect(Object.keys(results)).toEqual(Object.keys(expected));
      for (const [port, tensor] of Object.entries(expected)) expectClose(results[port], tensor);
    }
  }
});

// Checks that Silero's own TorchScript streams, and gives PyTorch's probabilities chunk by chunk.
//
//   npm run check:silero -- silero_vad.jit
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { decodeNpz } from '../src/codec/npy.ts';
import { compile, load } from '../src/node/index.ts';

const TOLERANCE = 1e-4;

const recorded = decodeNpz(readFileSync(new URL('../test/fixtures/silero-speech.npz', import.meta.url)));
const samples = Float32Array.from(recorded.get('samples').data, (sample) => sample / 2 ** 15);

for (const sr of [16000, 8000]) {
  const wanted = [...recorded.get(`${sr}`).data];
  assert(Math.min(...wanted) < 0.1 && Math.max(...wanted) > 0.9, 'the recording lacks speech or silence');
  const audio = samples.filter((_, i) => i % (16000 / sr) === 0);
  const chunk = audio.length / wanted.length;
  const model = await compile(await load(process.argv[2], { pins: { sr }, shapes: { x: [1, chunk] }, stream: true }));
  const stream = model.createStream();
  const errors = wanted.map((probability, i) => {
    const x = { type: 'float32', dims: [1, chunk], data: audio.subarray(i * chunk, (i + 1) * chunk) };
    return Math.abs(stream.push({ x }).output_0.data[0] - probability);
  });
  console.log(`${sr} Hz: ${errors.length} chunks differ by at most ${Math.max(...errors).toExponential(1)}`);
  assert(Math.max(...errors) <= TOLERANCE);
}

// The plugin under Vite, with a live denoiser's few lines. scripts/apps has the other bundlers.
import { readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { build, createServer } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import unspool from '../../src/bundlers/vite.ts';
import { folderOf } from '../support/files.ts';
import { onnxFile, onnxGraph } from '../support/onnx.ts';
import { INDEX, outcomeOf } from './models.ts';
import { openFolder, openUrl, soon } from './support.ts';

const modelOf = (op, shape) => onnxFile(onnxGraph(`x: float32[${shape}]`, [`y = ${op}(x)`], 'y'));

async function served(at, options) {
  const server = await createServer({
    root: at(),
    logLevel: 'silent',
    plugins: [unspool(options)],
    server: { host: '127.0.0.1', port: 0 },
  });
  onTestFinished(() => server.close());
  return openUrl((await server.listen()).resolvedUrls.local[0]);
}

const building = (at, options) => build({ root: at(), logLevel: 'silent', plugins: [unspool(options)] });

async function built(at, options) {
  await building(at, options);
  return openFolder(at('dist'));
}

const SMALL_APP = {
  'index.html': INDEX,
  'm.onnx': modelOf('Neg', 1),
  'main.js': `import { load } from './m.onnx?unspool';
    globalThis.outcome = load().then((model) => model.run({ x: { data: Float32Array.of(4), dims: [1] } }).y.data[0]);`,
};

test('the page follows a change to the model', async () => {
  const at = folderOf(SMALL_APP);
  const page = await served(at);
  expect(await outcomeOf(page)).toBe(-4);
  writeFileSync(at('m.onnx'), modelOf('Sqrt', 1));
  await soon(() => outcomeOf(page).catch(() => undefined)).toBe(2);
});

test('a model is compiled again only once it has changed', async () => {
  const at = folderOf(SMALL_APP);
  async function compiledAt() {
    await building(at);
    const [folder] = readdirSync(at('node_modules/.cache/unspool'));
    return statSync(at('node_modules/.cache/unspool', folder, 'entry.json')).mtimeMs;
  }
  const first = await compiledAt();
  expect(await compiledAt()).toBe(first);
  writeFileSync(at('m.onnx'), modelOf('Sqrt', 1));
  expect(await compiledAt()).toBeGreaterThan(first);
});

test('a link to a folder is followed anew in each build', async () => {
  const main = "import './current?unspool';";
  const at = folderOf({
    'index.html': INDEX,
    'main.js': main,
    'a/m.onnx': modelOf('Neg', 1),
    'b/m.onnx': modelOf('Neg', 7),
  });
  for (const [folder, type] of [
    ['a', 'float32[1]'],
    ['b', 'float32[7]'],
  ]) {
    rmSync(at('current'), { force: true });
    symlinkSync(folder, at('current'));
    await building(at);
    expect(readFileSync(at('current.unspool.d.ts'), 'utf8')).toContain(type);
  }
});

test.each([
  ['development', 48000, served, {}],
  ['a build', 44100, built, {}],
  ['a single file', 16000, built, { singleFile: true }],
])('in %s, a worklet plays what the model makes of a tone at %d Hz', async (_, rate, open, options) => {
  const at = folderOf({
    'index.html': INDEX,
    'm.onnx': modelOf('Neg', '1, 129, 2'),
    'main.js': `import { createNode } from './m.onnx?unspool';
      async function main() {
        const context = new OfflineAudioContext(1, 12000, ${rate});
        const tone = new OscillatorNode(context, { frequency: 440 });
        const node = await createNode(context);
        tone.connect(node).connect(context.destination);
        tone.start();
        return [node.latency, [...(await context.startRendering()).getChannelData(0)]];
      }
      globalThis.outcome = main();`,
  });
  const models = { 'm.onnx': { stft: { size: 256, hop: 128 }, worklet: true, sampleRate: 16000, ...options } };
  const [latency, samples] = await outcomeOf(await open(at, { models }));
  const errors = samples.map((sample, i) => Math.abs(sample + Math.sin(2 * Math.PI * 440 * (i / rate - latency))));
  expect(latency).toBeLessThan(0.025);
  expect(Math.max(...errors.slice(3000))).toBeLessThan(2e-3);
});

test('a worklet keeps two channels apart, and reports on each', async () => {
  const at = folderOf({
    'index.html': INDEX,
    'm.onnx': onnxFile(onnxGraph('x: float32[1, 256]', ['y = Neg(x)', 'peak = ReduceMax(x)'], 'y; peak')),
    'main.js': `import { createNode } from './m.onnx?unspool';
      async function main() {
        const context = new OfflineAudioContext(2, 1024, 16000);
        const buffer = context.createBuffer(2, 1024, 16000);
        [0.25, 0.5].forEach((level, channel) => buffer.getChannelData(channel).fill(level));
        const source = new AudioBufferSourceNode(context, { buffer });
        const peaks = [0, 1].map(() => Promise.withResolvers());
        const onResults = ({ peak }, channel) => peaks[channel].resolve(peak.data[0]);
        const node = await createNode(context, { channels: 2, onResults });
        source.connect(node).connect(context.destination);
        source.start();
        const played = await context.startRendering();
        return Promise.all(peaks.map(async ({ promise }, channel) => [played.getChannelData(channel)[600], await promise]));
      }
      globalThis.outcome = main();`,
  });
  const framing = { frames: { x: { size: 256, hop: 256 } }, overlapAdd: { y: 256 } };
  expect(await outcomeOf(await built(at, { ...framing, worklet: true, sampleRate: 16000 }))).toEqual([
    [-0.25, 0.25],
    [-0.5, 0.5],
  ]);
});

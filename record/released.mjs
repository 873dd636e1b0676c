// Records what a release stores for its users, which every later one must open: streams as ONNX, and their saved states.
//   npm run script -- record/released.mjs BUILT_CHECKOUT NAME
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { serialize } from 'node:v8';
import { gzipSync } from 'node:zlib';
import { toOnnx as written } from '../src/pipelines/convert.ts';
import { modelFrom } from '../test/compile/support.ts';
import { INPUT, networkOf } from '../test/streaming/networks.ts';

const [checkout, release] = process.argv.slice(2);
const { compile, load, sampleFeeds, toOnnx } = await import(pathToFileURL(resolve(checkout, 'dist/lib/node.js')));
const fixtures = new URL('../test/fixtures/', import.meta.url).pathname;
const folder = join(fixtures, 'released', release);
mkdirSync(folder, { recursive: true });

/** The state after some pushes, and what the next ones give. */
async function interrupted(model, feeds) {
  const stream = (await compile(model)).createStream();
  for (let i = 0; i < 3; i++) stream.push(feeds);
  const state = stream.getState();
  return { feeds, state, pushes: [0, 1, 2].map(() => stream.push(feeds)) };
}

const CASES = {
  streams: ['causal', 'causal-graph', 'padded-spectrogram', 'dilated', 'dilated-int8'],
  stateful: ['lstm', 'tflite', 'variables'],
};

for (const name of Object.entries(CASES).flatMap(([family, names]) => names.map((each) => `${family}/${each}`))) {
  const spec = JSON.parse(readFileSync(join(fixtures, name, 'case.json'), 'utf8'));
  const path = join(fixtures, name, spec.model);
  const model = await load(path, { ...spec.options, stream: true });
  const feeds = sampleFeeds(await load(path, spec.options), { variant: 1 });
  const stem = join(folder, name.replace('/', '.'));
  writeFileSync(`${stem}.onnx`, (await toOnnx(model)).bytes);
  writeFileSync(`${stem}.v8`, serialize(await interrupted(model, feeds)));
}

// Seeded networks, of those that the release can stream. Each is kept as text, since its seed may come to mean another.
const x = { type: 'float32', dims: [1, 2, 7], data: Float32Array.from({ length: 14 }, (_, i) => Math.sin(i * i + 1)) };
const RUNNING_SUMS = [
  `%l = Mul(%x, float32[]{0.01}) %c = CumSum(%l, int64[]{2}) %k = Exp(%c) %d = Div(%x, %k) %s = CumSum(%d, int64[]{2})
   %y = Mul(%k, %s)`,
  `%n = Shape(%x) %o = Expand(float32[]{1}, %n) %k = CumSum(%o, int64[]{2}) %s = CumSum(%x, int64[]{2}) %y = Div(%s, %k)`,
];
const seeded = Array.from({ length: 700 }, (_, i) => networkOf(1000 + i).text).filter(
  (text) => !text.includes('Range') && text.split('\n').length >= 5,
);
const networks = [];
for (const text of [...RUNNING_SUMS, ...seeded]) {
  if (networks.length === 62) break;
  const { bytes } = await written(modelFrom(INPUT, text), { optimize: false });
  const model = await load(bytes, { stream: true, timeAxes: { x: 2 } }).catch(() => undefined);
  if (model) networks.push({ text, ...(await interrupted(model, { x })) });
}
writeFileSync(join(folder, 'networks.v8.gz'), gzipSync(serialize(networks)));

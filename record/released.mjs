// Records what a release stores for its users, which every later one must open: streams as ONNX, and their saved states.
//   node record/released.mjs BUILT_CHECKOUT NAME
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { serialize } from 'node:v8';

const [checkout, release] = process.argv.slice(2);
const { compile, load, sampleFeeds, toOnnx } = await import(pathToFileURL(resolve(checkout, 'dist/lib/node.js')));
const fixtures = new URL('../test/fixtures/', import.meta.url).pathname;
const folder = join(fixtures, 'released', release);
mkdirSync(folder, { recursive: true });

const STREAMS = ['causal', 'causal-graph', 'padded-spectrogram', 'dilated'].map((name) => `streams/${name}`);

for (const name of [...STREAMS, 'stateful/lstm']) {
  const spec = JSON.parse(readFileSync(join(fixtures, name, 'case.json'), 'utf8'));
  const path = join(fixtures, name, spec.model);
  const model = await load(path, { ...spec.options, stream: true });
  const stream = (await compile(model)).createStream();
  const feeds = sampleFeeds(await load(path, spec.options), { variant: 1 });
  for (let i = 0; i < 3; i++) stream.push(feeds);
  const state = stream.getState();
  const pushes = [0, 1, 2].map(() => stream.push(feeds));
  const stem = join(folder, name.replace('/', '.'));
  writeFileSync(`${stem}.onnx`, (await toOnnx(model)).bytes);
  writeFileSync(`${stem}.v8`, serialize({ feeds, state, pushes }));
}

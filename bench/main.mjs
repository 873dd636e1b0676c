#!/usr/bin/env node
// Times compiled models beside onnxruntime-web and onnxruntime-node, in one process and in alternating rounds, so
// that the ratios hold on a noisy machine. The peers run our ONNX of each model, and the outputs are compared first.
// usage: npm run bench -- [MODEL…] [--threads N] [--target T] [--relaxed-simd] [--size N, for dynamic dimensions]
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { toOutput } from '../dist/api/tensors.js';
import { isFloat } from '../dist/base/dtype.js';
import { Tensor } from '../dist/base/tensor.js';
import { formatTable } from '../dist/cli/terminal.js';
import { compile, load, toOnnx } from '../dist/node/index.js';
import { MODELS, random } from './models.mjs';

const [WARM_UP_MS, ROUND_MS, ROUNDS] = [600, 40, 9];

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: 'string', default: '1' },
    target: { type: 'string' },
    size: { type: 'string', default: '1' },
    'relaxed-simd': { type: 'boolean' },
  },
});
const threads = Number(flags.threads);

// Loaded in the same way, the two packages would share one backend.
const require = createRequire(import.meta.url);
const PEERS = {
  'ort-web': await import(pathToFileURL(require.resolve('onnxruntime-web').replace(/\.js$/, '.mjs'))),
  'ort-node': require('onnxruntime-node'),
};
PEERS['ort-web'].env.wasm.numThreads = threads;

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

function feedFor({ type, dims }) {
  const sizes = dims.map((extent) => (typeof extent === 'number' ? extent : Number(flags.size)));
  return toOutput(Tensor.generate(type, sizes, () => (isFloat(type) ? random() : 1)));
}

async function microseconds(call, duration) {
  const start = performance.now();
  let calls = 0;
  for (; performance.now() - start < duration; calls++) {
    const result = call();
    if (result instanceof Promise) await result;
  }
  return (1000 * (performance.now() - start)) / calls;
}

function requireAgreement(ours, theirs) {
  for (const [name, { data }] of Object.entries(theirs)) {
    const near = (want, i) =>
      Math.abs(Number(ours[name].data[i]) - Number(want)) <= 1e-3 * (1 + Math.abs(Number(want)));
    if (!data.every(near)) throw new Error(`the output ${name} differs from onnxruntime's`);
  }
}

async function measure(model) {
  const runner = await compile(model, { threads, target: flags.target, relaxedSimd: flags['relaxed-simd'] });
  const feeds = Object.fromEntries(runner.inputs.map((input) => [input.name, feedFor(input)]));
  const { bytes } = await toOnnx(model);
  const calls = [() => runner.run(feeds)];
  for (const ort of Object.values(PEERS)) {
    const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: threads, logSeverityLevel: 3 });
    const tensors = mapValues(feeds, ({ type, data, dims }) => new ort.Tensor(type, data, dims));
    requireAgreement(runner.run(feeds), await session.run(tensors));
    calls.push(() => session.run(tensors));
  }
  for (const call of calls) await microseconds(call, WARM_UP_MS);
  const times = calls.map(() => []);
  for (let round = 0; round < ROUNDS; round++)
    for (const [i, call] of calls.entries()) times[i].push(await microseconds(call, ROUND_MS));
  runner.dispose();
  const ratio = (rounds) => median(rounds.map((time, round) => time / times[0][round]));
  return [
    median(times[0]).toFixed(1),
    ...times.slice(1).map((rounds) => `${median(rounds).toFixed(1)} (${ratio(rounds).toFixed(2)}x)`),
  ];
}

const rows = [['µs a call', 'unspool', ...Object.keys(PEERS)]];
for (const name of positionals.length > 0 ? positionals : Object.keys(MODELS))
  rows.push([name, ...(await measure(Object.hasOwn(MODELS, name) ? MODELS[name]() : await load(name)))]);
console.log(formatTable(rows, ''));
// The peers' threads would keep the process alive.
process.exit(0);

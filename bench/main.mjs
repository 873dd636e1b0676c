// Times compiled models beside onnxruntime-web and onnxruntime-node, in one process and in alternating rounds, so
// that the ratios hold on a noisy machine. The peers run our ONNX of each model, and the outputs are compared first.
// usage: npm run bench -- [MODEL…] [--threads N] [--target T] [--no-relaxed-simd] [--size N, for dynamic dimensions]
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { isFloat } from '../src/base/dtype.ts';
import { Tensor } from '../src/base/tensor.ts';
import { formatTable } from '../src/cli/terminal.ts';
import { compile, load, toOnnx } from '../src/node/index.ts';
import { toOutput } from '../src/pipelines/tensors.ts';
import { MODELS, random } from './models.mjs';
import { compareRounds, mapValues, race, requireAgreement } from './timing.mjs';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    threads: { type: 'string', default: '1' },
    target: { type: 'string' },
    size: { type: 'string', default: '1' },
    'no-relaxed-simd': { type: 'boolean' },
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

function feedFor({ type, dims }) {
  const sizes = dims.map((extent) => (typeof extent === 'number' ? extent : Number(flags.size)));
  return toOutput(Tensor.generate(type, sizes, () => (isFloat(type) ? random() : 1)));
}

async function measure(model) {
  const runner = await compile(model, { threads, target: flags.target, relaxedSimd: !flags['no-relaxed-simd'] });
  const feeds = Object.fromEntries(runner.inputs.map((input) => [input.name, feedFor(input)]));
  const { bytes } = await toOnnx(model);
  const calls = [() => runner.run(feeds)];
  for (const ort of Object.values(PEERS)) {
    const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: threads, logSeverityLevel: 3 });
    const tensors = mapValues(feeds, ({ type, data, dims }) => new ort.Tensor(type, data, dims));
    requireAgreement(runner.run(feeds), await session.run(tensors));
    calls.push(() => session.run(tensors));
  }
  const times = await race(calls);
  runner.dispose();
  return compareRounds(times);
}

const rows = [['µs a call', 'unspool', ...Object.keys(PEERS)]];
for (const name of positionals.length > 0 ? positionals : Object.keys(MODELS))
  rows.push([name, ...(await measure(Object.hasOwn(MODELS, name) ? MODELS[name]() : await load(name)))]);
console.log(formatTable(rows, '').join('\n'));
// The peers' threads would keep the process alive.
process.exit(0);

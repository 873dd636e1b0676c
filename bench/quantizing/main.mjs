// Holds `quantize` to onnxruntime's and TensorFlow's quantisers in error and size, and to float32 in speed.
//
//   npm run script -- bench/quantizing/main.mjs [resnet] [minilm] [silero] [spotter] [--cases FOLDER] [--no-timing]
//
// Each model is calibrated on some inputs, and judged on others. The cases are made on first use, with espeak-ng and
// the Python at $BENCH_PYTHON, which needs requirements.txt from this folder.
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as ort from 'onnxruntime-node';
import { relativeError } from '../../src/base/quantization.ts';
import { decodeNpz } from '../../src/codec/npy.ts';
import { compile, load, toModule, toOnnx } from '../../src/node/index.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { hasCortexM4, runOnCortexM4 } from '../../test/support/cortex-m4.mjs';
import { SETS } from '../sets.mjs';
import { ownFile, runTool, supply } from '../supplies.mjs';
import { mapValues, median, race, ratioOf, timerFor } from '../timing.mjs';

const published = (name) => Object.values(SETS).find(({ models }) => models[name]).models[name];

const python = (script, ...args) =>
  runTool(process.env.BENCH_PYTHON ?? 'python3', ownFile(`quantizing/${script}`), ...args);

const CASES = {
  resnet: { make: (folder) => python('networks.py', 'resnet', folder) },
  minilm: {
    async make(folder) {
      copyFileSync(await published('minilm').file(), join(folder, 'model.onnx'));
      python('networks.py', 'minilm', folder);
    },
  },
  silero: {
    states: { state: 'stateN' },
    // onnxruntime's quantiser does not look into the branch for each sample rate.
    async make(folder) {
      const { file, pins, shapes } = published('silero-vad');
      writeFileSync(join(folder, 'model.onnx'), (await toOnnx(await load(await file(), { pins, shapes }))).bytes);
      python('networks.py', 'silero', folder);
    },
  },
  spotter: { file: 'model.keras', make: (folder) => python('spotter.py', folder) },
};

const arraysIn = (folder) =>
  readdirSync(folder).map((name) => Object.fromEntries(decodeNpz(readFileSync(join(folder, name)))));

const callsOf = ({ expected, ...feeds }) =>
  Array.from({ length: expected.dims[0] }, (_, i) => mapValues(feeds, (stack) => toOutput(stack.row(i))));

const FIRST_STATE = { type: 'float32', dims: [2, 1, 128], data: new Float32Array(256) };

/** Of the first output, with the state fed back within each file. */
async function errorOf(run, output, held, states = {}) {
  const actual = [];
  for (const arrays of held) {
    let state = mapValues(states, () => FIRST_STATE);
    for (const feeds of callsOf(arrays)) {
      const results = await run({ ...feeds, ...state });
      state = mapValues(states, (name) => results[name]);
      actual.push([...results[output].data]);
    }
  }
  return relativeError(
    held.flatMap(({ expected }) => [...expected.data]),
    actual.flat(),
  );
}

async function inOnnxruntime(bytes) {
  const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: 1, logSeverityLevel: 3 });
  return (feeds) => session.run(mapValues(feeds, ({ type, data, dims }) => new ort.Tensor(type, data, dims)));
}

const percent = (share) => `${(100 * share).toFixed(2)}%`;

async function onCortexM4(model, manners, feed) {
  const folder = mkdtempSync(join(tmpdir(), 'unspool-'));
  const rows = {};
  for (const [manner, options] of Object.entries({ float32: {}, ...manners })) {
    const files = await toModule(model, { ...options, target: 'c', cpu: 'scalar' });
    const call = { input: 'features', output: 'scores', feed, outputBytes: 48 };
    const { flash, ram, instructions, bytes } = runOnCortexM4(files, folder, call);
    rows[manner] = { flash, ram, instructions, best: Math.max(...new Float32Array(bytes.buffer)) };
  }
  rmSync(folder, { recursive: true });
  console.table(rows);
}

async function compare(name, folder, { timing, targets }) {
  const { file = 'model.onnx', states } = CASES[name];
  const [calibration, held] = ['calibration', 'held'].map((part) => arraysIn(join(folder, part)));
  const model = await load(join(folder, file), states && { stream: true, states });
  const [{ name: output }] = model.outputs;
  const calibrate = calibration.map((arrays) => mapValues(arrays, toOutput));
  const manners = { 'on the fly': { quantize: 'int8' }, calibrated: { quantize: 'int8', calibrate } };
  const peers = JSON.parse(readFileSync(join(folder, 'peers.json')));
  const rows = mapValues(peers, ({ bytes, error }) => ({ bytes, error: percent(error) }));
  const feeds = { ...callsOf(held[0])[0], ...mapValues(states ?? {}, () => FIRST_STATE) };
  for (const target of targets) {
    const make = async (options) => {
      if (target === 'onnx') {
        const { bytes } = await toOnnx(model, options);
        return { bytes: bytes.length, run: await inOnnxruntime(bytes) };
      }
      return compile(model, { ...options, target });
    };
    const exact = timing && (await make({}));
    for (const [manner, options] of Object.entries(manners)) {
      const { bytes, run } = await make(options);
      const row = { ...(bytes && { bytes }), error: percent(await errorOf(run, output, held, states)) };
      const times =
        timing && (await race({ exact: timerFor(() => exact.run(feeds)), own: timerFor(() => run(feeds)) }, 1));
      const speed = times && {
        µs: Math.round(median(times.own)),
        'over float32': `${ratioOf(times.exact, times.own).toFixed(2)}x`,
      };
      rows[`unspool, ${manner}, ${target}`] = { ...row, ...speed };
    }
  }
  console.log(name);
  console.table(rows);
  if (name === 'spotter' && hasCortexM4()) await onCortexM4(model, manners, feeds.features);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  allowNegative: true,
  options: {
    cases: { type: 'string' },
    timing: { type: 'boolean', default: true },
    targets: { type: 'string', default: 'onnx,wasm,native' },
  },
});
for (const name of positionals.length > 0 ? positionals : Object.keys(CASES)) {
  const make = (path) => {
    mkdirSync(path, { recursive: true });
    return CASES[name].make(path);
  };
  const folder = values.cases ? join(values.cases, name) : await supply(`quantizing-${name}`, make);
  await compare(name, folder, { timing: values.timing, targets: values.targets.split(',') });
}

// Holds `quantize` to onnxruntime's and TensorFlow's quantisers in error and size, and to float32 in speed.
//
//   npm run script -- bench/quantizing/main.mjs [resnet] [minilm] [silero] [spotter]
//     [--hosts onnxruntime,native,node,chromium] [--no-timing] [--cases FOLDER]
//
// Each model is calibrated on some inputs, and judged on others. The cases are made on first use, with espeak-ng and
// the Python at $BENCH_PYTHON, which needs requirements.txt from this folder.
import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import * as ort from 'onnxruntime-node';
import { launchChromium, serveFolder } from '../../scripts/chromium.mjs';
import { quantized } from '../../src/analysis/quantize/index.ts';
import { relativeError } from '../../src/base/quantization.ts';
import { decodeNpz } from '../../src/codec/npy.ts';
import { compile, load, toModule, toOnnx } from '../../src/node/index.ts';
import { toOutput } from '../../src/pipelines/tensors.ts';
import { writeAll } from '../../test/support/c-driver.mjs';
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

const MANNERS = ['on the fly', 'calibrated'];

async function onCortexM4(forms, feed, folder) {
  const rows = {};
  for (const [manner, model] of Object.entries(forms)) {
    const files = await toModule(model, { target: 'c', cpu: 'scalar' });
    const call = { input: 'features', output: 'scores', feed, outputBytes: 48 };
    const { flash, ram, instructions, bytes } = runOnCortexM4(files, folder, call);
    rows[manner] = { flash, ram, instructions, 'best score': Math.max(...new Float32Array(bytes.buffer)) };
  }
  console.table(rows);
}

/** Each gives a function that runs a model, and for a file its size. */
const HOSTS = {
  async onnxruntime(model) {
    const { bytes } = await toOnnx(model);
    return { bytes: bytes.length, run: await inOnnxruntime(bytes) };
  },
  native: (model) => compile(model, { target: 'native' }),
  node: (model) => compile(model),
};

async function timeHere(runners, feeds) {
  return race(
    mapValues(runners, ({ run }) => timerFor(() => run(feeds))),
    1,
  );
}

async function inPage({ names, feeds }) {
  const served = (path) => import(path);
  const { race, timerFor } = await served('/timing.mjs');
  const timers = {};
  for (const name of names) {
    const model = await (await served(`/${name}/model.mjs`)).load();
    timers[name] = timerFor(() => model.run(feeds));
  }
  return race(timers, 1);
}

async function timeInChromium(models, feeds, folder) {
  for (const [name, model] of Object.entries(models)) writeAll(join(folder, name), await toModule(model));
  copyFileSync(ownFile('timing.mjs'), join(folder, 'timing.mjs'));
  writeFileSync(join(folder, 'index.html'), '<!doctype html>');
  const server = await serveFolder(folder, { isolated: true });
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    await page.goto(server.url);
    return await page.evaluate(inPage, { names: Object.keys(models), feeds });
  } finally {
    await browser.close();
    server.close();
  }
}

const speedOf = (times, manner) =>
  times && {
    µs: Math.round(median(times[manner])),
    'over float32': `${ratioOf(times.float32, times[manner]).toFixed(2)}x`,
  };

async function compare(name, folder, { timing, hosts }, scratch) {
  const { file = 'model.onnx', states } = CASES[name];
  const [calibration, held] = ['calibration', 'held'].map((part) => arraysIn(join(folder, part)));
  const model = await load(join(folder, file), states && { stream: true, states });
  const [{ name: output }] = model.outputs;
  const calibrate = calibration.map((arrays) => mapValues(arrays, toOutput));
  const feeds = { ...callsOf(held[0])[0], ...mapValues(states ?? {}, () => FIRST_STATE) };
  const formsFor = async (consumer) => ({
    float32: model,
    'on the fly': await quantized(model, { quantize: 'int8' }, consumer),
    calibrated: await quantized(model, { quantize: 'int8', calibrate }, consumer),
  });
  const compiled = await formsFor('compiled');
  const peers = JSON.parse(readFileSync(join(folder, 'peers.json')));
  const rows = mapValues(peers, ({ bytes, error }) => ({ bytes, error: percent(error) }));
  for (const host of hosts.filter((each) => each in HOSTS)) {
    const runners = {};
    for (const [manner, form] of Object.entries(host === 'onnxruntime' ? await formsFor('onnx') : compiled))
      if (timing || manner !== 'float32') runners[manner] = await HOSTS[host](form);
    const times = timing && (await timeHere(runners, feeds));
    for (const manner of MANNERS) {
      const { bytes, run } = runners[manner];
      const error = percent(await errorOf(run, output, held, states));
      rows[`unspool, ${manner}, in ${host}`] = { ...(bytes && { bytes }), error, ...speedOf(times, manner) };
    }
  }
  if (timing && hosts.includes('chromium')) {
    const times = await timeInChromium(compiled, feeds, scratch);
    for (const manner of MANNERS) rows[`unspool, ${manner}, in chromium`] = speedOf(times, manner);
  }
  console.log(name);
  console.table(rows);
  if (name === 'spotter' && hasCortexM4()) await onCortexM4(compiled, feeds.features, scratch);
}

const { values, positionals } = parseArgs({
  allowPositionals: true,
  allowNegative: true,
  options: {
    cases: { type: 'string' },
    timing: { type: 'boolean', default: true },
    hosts: { type: 'string', default: 'onnxruntime,native,node,chromium' },
  },
});
for (const name of positionals.length > 0 ? positionals : Object.keys(CASES)) {
  const make = (path) => {
    mkdirSync(path, { recursive: true });
    return CASES[name].make(path);
  };
  const folder = values.cases ? join(values.cases, name) : await supply(`quantizing-${name}`, make);
  const scratch = mkdtempSync(join(tmpdir(), 'unspool-'));
  await compare(name, folder, { timing: values.timing, hosts: values.hosts.split(',') }, scratch);
  rmSync(scratch, { recursive: true });
}

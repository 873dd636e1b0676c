// Compares transformers.js on unspool/ort with the stock package: its results, its first visit, a later visit and
// its steady state. A visit is a new process or browser, timed from before the import to the first result.
//
//     node bench/transformers/main.mjs FOLDER [--in node|page] [--tasks embed,listen,write] [--dtypes fp32,fp16,q8,q4]
//       [--engines stock,wasm,native] [--threads N] [--seconds S]
//
// FOLDER has @huggingface/transformers installed, and the models of tasks.mjs under models/OWNER/NAME. It needs a
// build and espeak-ng.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { spoken } from '../../scripts/speech.mjs';
import { inNode, inPage } from './engines.mjs';
import { TASKS } from './tasks.mjs';

const SUFFIXES = { fp32: '', fp16: '_fp16', q8: '_quantized', q4: '_q4' };
const ENTRIES = { stock: undefined, wasm: 'unspool/ort', native: 'unspool/ort/native' };

const text = (value) => ({ type: 'string', default: value });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    in: text('node'),
    tasks: text(`${Object.keys(TASKS)}`),
    dtypes: text(`${Object.keys(SUFFIXES)}`),
    engines: text(`${Object.keys(ENTRIES)}`),
    threads: text('1'),
    seconds: text('1'),
  },
});
const folder = resolve(positionals[0]);
const sound = spoken('The weather is fine today, so we will walk to the market and buy some apples.');

function settingsFor(task, dtype) {
  const data = join(folder, 'models', TASKS[task].model, `onnx/model${SUFFIXES[dtype]}.onnx_data`);
  const session_options = { intraOpNumThreads: Number(values.threads) };
  return { task, sound, options: { dtype, session_options, use_external_data_format: existsSync(data) } };
}

function agreement(result, stock) {
  if (typeof result === 'string') return result === stock ? 'the same text' : JSON.stringify([result, stock]);
  return `within ${Math.max(...result.map((value, i) => Math.abs(value - stock[i]))).toExponential(1)}`;
}

async function measure(engine, settings) {
  const profile = mkdtempSync(join(tmpdir(), 'unspool-visits-'));
  try {
    const first = await engine.visit({ ...settings, seconds: 0 }, profile);
    return { first, later: await engine.visit({ ...settings, seconds: Number(values.seconds) }, profile) };
  } finally {
    rmSync(profile, { recursive: true });
  }
}

function describe({ first, later }, stock) {
  const ms = (time) => time.toFixed(time < 100 ? 1 : 0);
  const total = (visit) => visit.first - visit.start;
  const ratio = (ours, theirs) => (theirs ? ` (${(ours / theirs).toFixed(2)}x)` : '');
  const steps = (visit) => [visit.imported - visit.start, visit.loaded - visit.imported, visit.first - visit.loaded];
  const visitOf = (visit, peer) =>
    `${steps(visit).map(Math.round).join('+')}=${ms(total(visit))}${ratio(total(visit), peer && total(peer))}`;
  const both = (key) => `${Math.round(first[key])}, ${Math.round(later[key])}`;
  return [
    `first ${visitOf(first, stock?.first)}`,
    `later ${visitOf(later, stock?.later)}`,
    `steady ${ms(later.steady)}${ratio(later.steady, stock?.later.steady)}`,
    'held' in first
      ? `held ${both('held')} (besides downloads ${both('heldBesidesDownloads')})`
      : `${Math.round(later.megabytes)} MB`,
    stock && agreement(later.result, stock.later.result),
  ].filter(Boolean);
}

const names = values.engines.split(',').filter((name) => values.in === 'node' || name !== 'native');
const engines = new Map();
for (const name of names)
  engines.set(name, values.in === 'node' ? inNode(folder, ENTRIES[name]) : await inPage(folder, name === 'stock'));

console.log('Milliseconds to import + load + run, and their share of the stock time.');
for (const task of values.tasks.split(',')) {
  for (const dtype of values.dtypes.split(',')) {
    let stock;
    for (const [name, engine] of engines) {
      const label = `${task} ${dtype} ${name}:`.padEnd(20);
      try {
        const visits = await measure(engine, settingsFor(task, dtype));
        console.log(label, describe(visits, stock).join('  '));
        if (name === 'stock') stock = visits;
      } catch (error) {
        console.log(label, /^.*Error.*$/m.exec(error.message)?.[0].slice(0, 400) ?? error.message);
        process.exitCode = 1;
      }
    }
  }
}
for (const engine of engines.values()) await engine.close();

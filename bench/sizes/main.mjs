// Shows that ten times the model costs at most about ten times the time and memory to convert, in each format:
// npm run script -- bench/sizes/main.mjs [FORMAT…] [--layers N]. What a model of one layer costs is taken off both sides.
// Keras's formats need h5py, in python3 or in the interpreter that PYTHON names.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { network, WRITERS } from './formats.mjs';

const COMMAND = fileURLToPath(new URL('../../dist/bin/unspool.js', import.meta.url));
const PROBE = new URL('probe.mjs', import.meta.url).href;
const MOST_GROWTH = 15;

function costOf(files, depth) {
  const folder = mkdtempSync(join(tmpdir(), 'unspool-sizes-'));
  try {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    }
    const args = ['--import', PROBE, COMMAND, 'convert', Object.keys(files)[0], '-o', 'out.onnx', '--quiet', '--json'];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: folder, encoding: 'utf8' });
    if (status !== 0) throw new Error(stderr);
    if (JSON.parse(stdout).operators.Relu !== depth) throw new Error('layers have gone missing');
    return JSON.parse(stderr);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const { values, positionals } = parseArgs({ options: { layers: { type: 'string' } }, allowPositionals: true });
const usual = Number(values.layers ?? 300);
const networks = [1, usual, 10 * usual].map(network);
console.log(`| Format | CPU seconds, ${usual} and ${10 * usual} layers | Growth | Peak MB | Growth |`);
console.log('| --- | ---: | ---: | ---: | ---: |');
for (const format of positionals.length > 0 ? positionals : Object.keys(WRITERS)) {
  const models = networks.map(WRITERS[format]);
  if (models.includes(undefined)) {
    console.log(`| ${format} | skipped: no h5py | | | |`);
    continue;
  }
  const costs = models.map((files, i) => costOf(files, networks[i].layers.length));
  const cells = Object.entries({ seconds: 2, megabytes: 0 }).flatMap(([measure, digits]) => {
    const [least, small, large] = costs.map((cost) => cost[measure]);
    const growth = (large - least) / (small - least);
    if (growth > MOST_GROWTH) process.exitCode = 1;
    return [`${small.toFixed(digits)}, ${large.toFixed(digits)}`, `${growth.toFixed(1)}×`];
  });
  console.log(`| ${[format, ...cells].join(' | ')} |`);
}

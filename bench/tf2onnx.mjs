// Times `unspool convert` against tf2onnx, as whole processes, on SavedModels with random weights.
//
//   python -m venv .venv && .venv/bin/pip install -r bench/requirements-tf2onnx.txt
//   node bench/tf2onnx.mjs --python .venv/bin/python [--models lstm,MobileNetV2] [--no-peer] [--folder DIR]
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const { values: options } = parseArgs({
  options: {
    python: { type: 'string', default: 'python3' },
    models: { type: 'string', default: 'lstm,MobileNetV2,ResNet50' },
    folder: { type: 'string', default: 'out/tf2onnx' },
    'no-peer': { type: 'boolean' },
  },
});
const RUNS = 3;
const UNSPOOL = fileURLToPath(new URL('../dist/bin/unspool.js', import.meta.url));

const EXPORT = `
import sys, tf_keras as keras
name, folder = sys.argv[1:]
keras.utils.set_random_seed(0)
if name == "lstm":
    model = keras.Sequential([keras.Input([None, 8]), keras.layers.LSTM(16), keras.layers.Dense(4)])
else:
    model = getattr(keras.applications, name)(weights=None)
model.save(folder)`;

// Node cannot see what a child used, and Python can.
const MEASURE = `
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps({"wall": time.perf_counter() - start, "cpu": used.ru_utime + used.ru_stime, "peak": peak}))`;

const python = (...args) => execFileSync(options.python, ['-c', ...args], { stdio: 'pipe', maxBuffer: 2 ** 28 });
const measure = (...command) => JSON.parse(python(MEASURE, ...command));
const megabytes = (bytes) => Math.round(bytes / 1e5) / 10;
const describe = ({ wall, cpu, peak }) => `${wall.toFixed(2)} s, ${cpu.toFixed(2)} s of CPU, ${megabytes(peak)} MB`;

function sizeOf(folder) {
  const entries = readdirSync(folder, { recursive: true }).map((path) => statSync(join(folder, path)));
  return entries.reduce((total, entry) => total + (entry.isFile() ? entry.size : 0), 0);
}

for (const name of options.models.split(',')) {
  const folder = join(options.folder, name);
  if (!existsSync(folder)) python(EXPORT, name, folder);
  const flags = (tool) => ['--saved-model', folder, '--opset', '18', '--output', `${folder}.${tool}.onnx`];
  const runs = Array.from({ length: RUNS }, () => measure(process.execPath, UNSPOOL, 'convert', ...flags('unspool')));
  const ours = runs.sort((a, b) => a.wall - b.wall)[RUNS >> 1];
  const size = sizeOf(folder);
  console.log(`${name} (${megabytes(size)} MB)`);
  console.log(`  unspool  ${describe(ours)} (the aim is under ${megabytes(150e6 + 3 * size)} MB)`);
  if (options['no-peer']) continue;
  const peer = measure(options.python, '-m', 'tf2onnx.convert', ...flags('tf2onnx'));
  const ratio = (key) => `${(peer[key] / ours[key]).toFixed(1)}x`;
  console.log(`  tf2onnx  ${describe(peer)}`);
  console.log(`  ratios   ${ratio('wall')} in time, ${ratio('cpu')} in CPU, ${ratio('peak')} in memory`);
}

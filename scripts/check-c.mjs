// Builds the C of recorded cases with each compiler that is installed, with warnings as errors, and checks its answers.
// Then links a streaming GRU for a Cortex-M4. A case is a folder with case.json, and with inN.npy and outN.npy in each set.
// usage: npm run check:c -- [FOLDER…] [--only BUILD,…] [--every N, to take a sample of the cases]
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { decodeNpy } from '../src/codec/npy.ts';
import { load, toModule } from '../src/node/index.ts';
import { findToolchain } from '../src/node/toolchain.ts';
import { toOutput } from '../src/pipelines/tensors.ts';
import { buildDriver, isInstalled, WARNINGS, writeAll } from '../test/support/c-driver.mjs';
import { CORTEX_M4 } from '../test/support/cortex-m4.mjs';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: 'string' }, every: { type: 'string', default: '1' } },
});

const own = (await findToolchain().catch(() => undefined))?.level.processor ?? 'generic';
const NATIVE = process.arch === 'x64' ? '-march=native' : '-mcpu=native';
const SANITIZERS = ['-fsanitize=address,undefined,float-cast-overflow', '-fno-sanitize-recover=all'];
const BUILDS = {
  gcc: { compiler: 'gcc', cpu: 'generic', options: ['-O2'] },
  clang: { compiler: 'clang', cpu: own, options: ['-O2', NATIVE] },
  ...(own === 'avx512' && { avx2: { compiler: 'gcc', cpu: 'avx2', options: ['-O2', '-mavx2', '-mfma'] } }),
  plain: { compiler: 'gcc', cpu: 'generic', options: ['-O1', '-pedantic', '-DUNSPOOL_PLAIN_C'] },
  scalar: { compiler: 'clang', cpu: 'scalar', options: ['-O2', '-pedantic'] },
  // Without vector instructions every lane is an access of its own, which the sanitizers can see.
  sanitizers: { compiler: 'gcc', cpu: 'generic', options: ['-O0', ...SANITIZERS] },
  aarch64: { compiler: 'aarch64-linux-gnu-gcc', cpu: 'neon', options: ['-O2', '-static'], emulator: 'qemu-aarch64' },
};

const casesIn = (folder) =>
  existsSync(join(folder, 'case.json'))
    ? [folder]
    : readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
        entry.isDirectory() ? casesIn(join(folder, entry.name)) : [],
      );

function isWanted(name, ...programs) {
  if (flags.only && !flags.only.split(',').includes(name)) return false;
  const missing = programs.filter((program) => program && !isInstalled(program));
  if (missing.length > 0) console.log(`SKIPPED: ${name}, for want of ${missing.join(' and ')}`);
  return missing.length === 0;
}

async function readCase(folder) {
  const spec = JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8'));
  const tensors = (set, side, names) =>
    names.map((_, i) => toOutput(decodeNpy(readFileSync(join(folder, set, `${side}${i}.npy`)))));
  const extents = (text) =>
    `${text}`.split(',').flatMap((size) => (size === '' ? [] : /^\d+$/.test(size) ? Number(size) : size));
  const model = await load(join(folder, spec.model), {
    shapes: Object.fromEntries(Object.entries(spec.shapes ?? {}).map(([name, text]) => [name, extents(text)])),
    signature: spec.signature,
    ...(spec.needsNames && { inputs: spec.inputs, outputs: spec.outputs }),
  });
  const inOrder = (ports, names, given) =>
    ports.map(({ name }, i) => given[names.includes(name) ? names.indexOf(name) : i]);
  const calls = spec.sets.map((set) => inOrder(model.inputs, spec.inputs, tensors(set, 'in', spec.inputs)));
  const expected = spec.sets.map((set) => inOrder(model.outputs, spec.outputs, tensors(set, 'out', spec.outputs)));
  return { ...spec, model, calls, expected };
}

function compare({ error, outputs }, expected, { rtol, atol }) {
  if (error) throw new Error(error);
  for (const [i, want] of expected.entries()) {
    const near = (a, b) => Object.is(a, b) || Math.abs(a - b) <= atol + rtol * Math.abs(b);
    const same =
      `${outputs[i].dims}` === `${want?.dims}` &&
      want.data.every((x, k) => near(Number(outputs[i].data[k]), Number(x)));
    if (want && !same) throw new Error(`output ${i} is wrong`);
  }
}

async function checkCases(scratch) {
  const builds = Object.entries(BUILDS).filter(([name, { compiler, emulator }]) => isWanted(name, compiler, emulator));
  const folders = positionals.flatMap(casesIn).filter((_, i) => i % Number(flags.every) === 0);
  if (builds.length === 0) return;
  const passed = new Map(builds.map(([name]) => [name, 0]));
  let tried = 0;
  for (const folder of folders) {
    const libraries = new Map();
    let recorded;
    try {
      recorded = await readCase(folder);
      for (const cpu of new Set(builds.map(([, build]) => build.cpu)))
        libraries.set(cpu, await toModule(recorded.model, { target: 'c', cpu, externalWeights: true }));
    } catch (error) {
      if (!error.code || error.code === 'internal') throw error;
      console.log(`SKIPPED: ${folder}, which does not compile: ${error.reason?.split('\n')[0]}`);
      continue;
    }
    tried++;
    for (const [name, build] of builds) {
      try {
        const replies = buildDriver(libraries.get(build.cpu), scratch, build)(recorded.calls);
        for (const [i, reply] of replies.entries()) compare(reply, recorded.expected[i], recorded);
        passed.set(name, passed.get(name) + 1);
      } catch (error) {
        console.log(`FAILED: ${name} on ${folder}: ${error.message.slice(0, 1500)}`);
        process.exitCode = 1;
      }
    }
  }
  if (tried === 0) throw new Error(`No case in ${positionals.join(', ')} compiles.`);
  for (const [name, count] of passed) console.log(`${name}: ${count} of ${tried} cases pass`);
}

const FIRMWARE = `#include "model.h"
static unsigned char workspace[MODEL_WORKSPACE_BYTES];
static model_state state;
float sensor[16];
volatile float result;

void _start(void) {
  model_context context = {.workspace = workspace, .workspace_bytes = sizeof workspace};
  const model_inputs inputs = {{sensor, {1, 1, 16}}};
  model_outputs outputs;
  model_reset(&state);
  for (;;)
    if (model_step(&context, &state, &inputs, &outputs) == MODEL_OK) result = outputs.khz.data[0];
}
`;

async function linkForCortexM4(scratch) {
  const model = await load(fileURLToPath(new URL('../examples/pitch/pitch.keras', import.meta.url)), { stream: true });
  writeAll(scratch, [...(await toModule(model, { target: 'c', cpu: 'scalar' })), ['firmware.c', FIRMWARE]]);
  const options = ['-Os', '-fstack-usage', '-nostartfiles', '--specs=nano.specs', '-Wl,--gc-sections'];
  const call = (program, ...args) => execFileSync(`arm-none-eabi-${program}`, args, { cwd: scratch, encoding: 'utf8' });
  call('gcc', ...WARNINGS, ...CORTEX_M4, ...options, 'firmware.c', 'model.c', '-o', 'firmware', '-lm');
  const [text, data, bss] = call('size', 'firmware').split('\n')[1].trim().split(/\s+/).map(Number);
  const [, weights] = /WEIGHTS_BYTES (\d+)/.exec(readFileSync(join(scratch, 'model.h'), 'utf8'));
  const frames = readdirSync(scratch)
    .filter((name) => name.endsWith('.su'))
    .flatMap((name) => readFileSync(join(scratch, name), 'utf8').match(/(?<=\t)\d+/g));
  const stack = frames.reduce((total, frame) => total + Number(frame), 0);
  console.log(
    `cortex-m4: ${text + data} bytes of flash, ${weights} of them weights; ${data + bss} of RAM; under ${stack} of stack`,
  );
}

const scratch = mkdtempSync(join(tmpdir(), 'check-c-'));
try {
  if (positionals.length > 0) await checkCases(scratch);
  else console.log('SKIPPED: the cases, since no folder was named');
  if (isWanted('cortex-m4', 'arm-none-eabi-gcc')) await linkForCortexM4(scratch);
} finally {
  rmSync(scratch, { recursive: true });
}

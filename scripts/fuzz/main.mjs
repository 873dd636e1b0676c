// Mutation testing of the readers: npm run fuzz -- [FORMAT…] [--count N] [--from N] [--keep DIR]
// A damaged model must be read, or refused with our own error, within caps on time and memory.
// --keep saves an input for each fault, as a folder that the command can be pointed at.
import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { serialize } from 'node:v8';
import { repaired } from './checksums.mjs';
import { seedsByFormat } from './seeds.mjs';
import { inputNumbered } from './trial.mjs';

const STUCK_SECONDS = 90;
const TRIAL = fileURLToPath(new URL('trial.mjs', import.meta.url));
const options = { count: { type: 'string' }, from: { type: 'string' }, keep: { type: 'string' } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const [first, count] = [Number(flags.from ?? 0), Number(flags.count ?? 200)];

/** The verdicts in order, from a process that is replaced whenever an input hangs or crashes it. */
async function* verdicts(seedFile, seeds) {
  for (let number = first; number < first + count; ) {
    const start = number;
    const args = ['--max-old-space-size=1024', '--single-threaded-gc', TRIAL, seedFile, number, first + count];
    const child = spawn(process.execPath, [...process.execArgv, ...args], { stdio: ['ignore', 'pipe', 'ignore'] });
    const exit = new Promise((resolve) => child.on('exit', (code, signal) => resolve(signal ?? code)));
    const watchdog = setTimeout(() => child.kill('SIGKILL'), STUCK_SECONDS * 1000);
    // They are told ahead of the verdict, so that an input which crashes can be kept as it was tried.
    const repairs = [];
    for await (const line of createInterface({ input: child.stdout })) {
      watchdog.refresh();
      const { repair, ...verdict } = JSON.parse(line);
      if (repair) repairs.push(repair);
      else yield [number++, { ...verdict, repairs: repairs.splice(0) }];
    }
    const status = await exit;
    clearTimeout(watchdog);
    // A busy machine can stall any input, so one counts as a hang only where it also stalls a process of its own.
    if (status === 0 || (status === 'SIGKILL' && number > start)) continue;
    const what = status === 'SIGKILL' ? 'a hang' : `a crash (${status})`;
    const fault = `${what} for ${inputNumbered(seeds, number).name}`;
    yield [number++, { outcome: 'fault', fault, repairs }];
  }
}

function keep(folder, { files, model, options }) {
  for (const [name, bytes] of Object.entries({ ...files, 'case.json': JSON.stringify({ model, options }) })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytes);
  }
}

const wantsOnnx = positionals.length === 0 || positionals.includes('onnx');
const formats = await seedsByFormat(wantsOnnx ? Math.min(Math.ceil(count / 10), 150) : 0);
const scratch = mkdtempSync(join(tmpdir(), 'unspool-fuzz-'));
const faults = new Set();
try {
  for (const format of positionals.length > 0 ? positionals : Object.keys(formats)) {
    const [seeds, seedFile] = [formats[format], join(scratch, format)];
    if (!seeds) throw new Error(`The formats are ${Object.keys(formats).join(', ')}.`);
    writeFileSync(seedFile, serialize(seeds));
    const tally = { 'stopped by a checksum': 0, refused: 0, read: 0, converted: 0, fault: 0 };
    for await (const [number, { outcome, fault, repairs, message = '' }] of verdicts(seedFile, seeds)) {
      tally[outcome]++;
      if (!fault || faults.has(fault)) continue;
      faults.add(fault);
      console.log(`  ${format}-${number}: ${fault}: ${message.split('\n')[0].slice(0, 120)}`);
      if (flags.keep)
        keep(join(flags.keep, `${format}-${number}`), repairs.reduce(repaired, inputNumbered(seeds, number)));
    }
    const counts = Object.entries(tally).map(([outcome, times]) => `${times} ${outcome}`);
    console.log(`${format}, from ${seeds.length} models: ${counts.join(', ')}`);
  }
} finally {
  rmSync(scratch, { recursive: true });
}
process.exitCode = faults.size > 0 ? 1 : 0;

// The hosts in Node. Each times a specimen's module beside its peers, and gives the rounds by each one's name.
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { Tensor } from '../src/base/tensor.ts';
import { encodeNpz } from '../src/codec/npy.ts';
import { flags } from './specimens.mjs';
import { ownFile, python } from './supplies.mjs';
import { onnxruntimeTimer, race, timerFor } from './timing.mjs';

// Loaded in the same way, onnxruntime's two packages would share one backend.
const require = createRequire(import.meta.url);
export const importWeb = () => import(pathToFileURL(require.resolve('onnxruntime-web').replace(/\.js$/, '.mjs')));

/** A timer for a runtime in a process of its own, unless that cannot run the model. */
async function pythonTimer(runtime, { folder, feeds, threads, isTflite }) {
  const tensors = Object.values(feeds).map(({ type, dims, data }, i) => [`input${i}`, new Tensor(type, dims, data)]);
  writeFileSync(join(folder, 'feeds.npz'), encodeNpz(new Map(tensors)));
  const args = [ownFile('peer.py'), runtime, isTflite ? 'model.tflite' : 'model.onnx', 'feeds.npz', threads];
  const peer = spawn(await python(), args, { cwd: folder });
  let complaint = '';
  peer.stderr.on('data', (text) => {
    complaint += text;
  });
  const answers = createInterface({ input: peer.stdout })[Symbol.asyncIterator]();
  const timer = async (duration) => {
    peer.stdin.write(`${duration}\n`);
    return Number((await answers.next()).value);
  };
  if (await timer(1)) return Object.assign(timer, { release: () => peer.stdin.end() });
  console.error(`${runtime} does not run it: ${complaint.trim().split('\n').at(-1)}`);
}

async function withModule({ folder, feeds, threads }, peersOf) {
  const model = await (await import(pathToFileURL(join(folder, 'model.mjs')))).load();
  try {
    return await race({ unspool: timerFor(() => model.run(feeds)), ...(await peersOf(model)) }, threads);
  } finally {
    model.dispose();
  }
}

export const timeNatively = (specimen) =>
  withModule(specimen, async (model) => {
    const file = join(specimen.folder, 'model.onnx');
    const timers = { 'onnxruntime-node': await onnxruntimeTimer(require('onnxruntime-node'), file, specimen, model) };
    const others = flags['only-onnxruntime'] ? [] : ['OpenVINO', ...(specimen.isTflite ? ['LiteRT'] : [])];
    for (const runtime of others) {
      const timer = await pythonTimer(runtime, specimen);
      if (timer) timers[runtime] = timer;
    }
    return timers;
  });

export const timeInNode = (specimen) =>
  withModule(specimen, async (model) => {
    const ort = await importWeb();
    ort.env.wasm.numThreads = specimen.threads;
    const bytes = readFileSync(join(specimen.folder, 'model.onnx'));
    return { 'onnxruntime-web': await onnxruntimeTimer(ort, bytes, specimen, model) };
  });

// One visit in a process of its own. It reads its settings from the standard input.
import { readFileSync } from 'node:fs';
import Module, { createRequire } from 'node:module';
import { join } from 'node:path';
import { visit } from './tasks.mjs';

const settings = JSON.parse(readFileSync(0, 'utf8'));
const { folder, alias } = settings;

// This does what an override in package.json does, so that one installation serves every engine.
const resolve = Module._resolveFilename;
Module._resolveFilename = (name, ...rest) =>
  alias && name === 'onnxruntime-node' ? alias : resolve.call(Module, name, ...rest);

const start = performance.now();
const transformers = createRequire(join(folder, 'package.json'))('@huggingface/transformers');
Object.assign(transformers.env, { allowRemoteModels: false, localModelPath: join(folder, 'models') });
const outcome = await visit(transformers, settings, start);
console.log(JSON.stringify({ ...outcome, megabytes: process.resourceUsage().maxRSS / 1000 }));

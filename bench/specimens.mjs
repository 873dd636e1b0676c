// From the command line to models that are ready to be timed.
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { modelIn } from '../src/api/handles.ts';
import { isFloat } from '../src/base/dtype.ts';
import { seededStream } from '../src/base/random.ts';
import { Tensor } from '../src/base/tensor.ts';
import { load, toModule, toOnnx } from '../src/node/index.ts';
import { toOutput } from '../src/pipelines/tensors.ts';
import { SETS } from './sets.mjs';
import { mapValues } from './timing.mjs';

export const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    host: { type: 'string', multiple: true },
    threads: { type: 'string', default: '1' },
    precision: { type: 'string' },
    'no-relaxed-simd': { type: 'boolean' },
    'only-onnxruntime': { type: 'boolean' },
    'software-gpu': { type: 'boolean' },
    shape: { type: 'string', multiple: true, default: [] },
    pin: { type: 'string', multiple: true, default: [] },
  },
});

const TOLERANCE = 1e-3;
const ROUNDED_TOLERANCE = 0.05;

const pairsOf = (settings) => Object.fromEntries(settings.map((setting) => setting.split('=')));

function ownModel(path) {
  const pins = mapValues(pairsOf(flags.pin), Number);
  const shapes = mapValues(pairsOf(flags.shape), (dims) => dims.split(',').map(Number));
  return { file: async () => path, shapes, pins, values: pins };
}

/** A word names a set, one of its models, or a file. */
export function setNamed(word) {
  if (Object.hasOwn(SETS, word)) return SETS[word];
  const set = Object.values(SETS).find(({ models }) => Object.hasOwn(models, word));
  return { hosts: set?.hosts ?? ['native', 'node'], models: { [word]: set?.models[word] ?? ownModel(word) } };
}

/** A size that is still open is 1. */
function feedsFor(model, { values = {} }) {
  const next = seededStream(1);
  const feedFor = ({ name }, position) => {
    const { dtype: type, shape } = modelIn(model).graph.params[position];
    const sizes = shape.map((extent) => (typeof extent === 'number' ? extent : 1));
    const given = [values[name] ?? []].flat();
    const valueAt = (i) => given[i % given.length] ?? (isFloat(type) ? next() - 0.5 : 1);
    return [name, toOutput(Tensor.generate(type, sizes, valueAt))];
  };
  return Object.fromEntries(model.inputs.map(feedFor));
}

/**
 * Runs `action` on a folder that holds the model's module for a target, and `model.onnx`. That is the model's own file,
 * or else our conversion of it. A TFLite model is there as `model.tflite` too.
 */
export async function withSpecimen(entry, target, action) {
  const path = await entry.file();
  const shaped = await load(path, { shapes: entry.shapes });
  const { format } = shaped.source;
  const feeds = feedsFor(shaped, entry);
  const shapes = entry.isOpen ? undefined : mapValues(feeds, ({ dims }) => dims);
  const model = await load(path, { shapes, pins: entry.pins });
  const threads = Number(flags.threads);
  const { precision } = flags;
  const relaxedSimd = flags['no-relaxed-simd'] ? false : undefined;
  const folder = mkdtempSync(join(tmpdir(), 'unspool-bench-'));
  try {
    for (const [name, content] of await toModule(model, { target, threads, precision, relaxedSimd }))
      writeFileSync(join(folder, name), content);
    if (format === 'onnx' || format === 'tflite') copyFileSync(path, join(folder, `model.${format}`));
    if (format !== 'onnx') writeFileSync(join(folder, 'model.onnx'), (await toOnnx(model)).bytes);
    const tolerance = Math.max(entry.tolerance ?? TOLERANCE, precision ? ROUNDED_TOLERANCE : 0);
    return await action({ folder, feeds, threads, tolerance, isTflite: format === 'tflite' });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

// Reads the folder of a case from each line of stdin, and answers with a line of JSON: how unspool fares on it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import * as ort from 'onnxruntime-node';
import { modelIn } from '../../../src/api/handles.ts';
import { isFloat } from '../../../src/base/dtype.ts';
import { isError } from '../../../src/base/errors.ts';
import { Tensor } from '../../../src/base/tensor.ts';
import { decodeNpz } from '../../../src/codec/npy.ts';
import { compile, load, runReference, toOnnx } from '../../../src/node/index.ts';
import { compileOrDefer } from '../../../src/pipelines/compile-for.ts';
import { toOutput } from '../../../src/pipelines/tensors.ts';

class Verdict extends Error {
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

const isRefusal = (error) => isError(error, 'unsupported', 'needs-constant', 'unknown-rank', 'limit');

function readCase(folder) {
  const spec = JSON.parse(readFileSync(join(folder, 'case.json'), 'utf8'));
  const tensors = [...decodeNpz(readFileSync(join(folder, 'data.npz')))];
  const side = (prefix) =>
    tensors.flatMap(([key, x]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), x]] : []));
  const options = { ...spec.options, weights: spec.options.weights && join(folder, spec.options.weights) };
  return { ...spec, path: join(folder, spec.model), options, inputs: side('0/in/'), outputs: side('0/out/') };
}

function difference({ type, dims, data }, want, tolerance) {
  if (`${type}[${dims}]` !== `${want.dtype}[${want.dims}]`) return `${type}[${dims}] for ${want.dtype}[${want.dims}]`;
  const got = new Tensor(type, dims, data).values();
  const wanted = [...want.values()];
  const size = isFloat(type) && Math.max(1, ...wanted.filter(Number.isFinite).map(Math.abs));
  const isNear = (x, y) => size && Number.isFinite(y) && Math.abs(x - y) <= tolerance * (size + Math.abs(y));
  const at = wanted.findIndex((y, i) => got[i] !== y && !Object.is(got[i], y) && !isNear(got[i], y));
  return at < 0 ? undefined : `${got[at]} for ${wanted[at]} at ${at}`;
}

async function inOnnxruntime(model, feeds) {
  const { bytes } = await toOnnx(model);
  try {
    const session = await ort.InferenceSession.create(bytes, { intraOpNumThreads: 1, logSeverityLevel: 4 });
    const tensors = Object.entries(feeds).map(([name, { type, data, dims }]) => [
      name,
      new ort.Tensor(type, data, dims),
    ]);
    return await session.run(Object.fromEntries(tensors), { logSeverityLevel: 4 }).finally(() => session.release());
  } catch (error) {
    throw new Verdict('does not run', error.message);
  }
}

async function inWebAssembly(model, feeds) {
  const runnerFor = await compileOrDefer(modelIn(model), compile);
  return (await runnerFor(feeds)).run(feeds);
}

const ENGINES = { interpreter: runReference, onnxruntime: inOnnxruntime, WebAssembly: inWebAssembly };

async function check({ path, options, inputs, outputs, tolerances, version, loads }) {
  let message;
  const model = await load(path, options).catch((error) => {
    if (!loads && isError(error, 'invalid-model'))
      throw new Verdict('dropped', `Keras cannot load it, and ${error.reason}`);
    if (!error.hint?.includes('kerasVersion')) throw error;
    message = 'once it was told the version';
    return load(path, { ...options, kerasVersion: version });
  });
  const feeds = Object.fromEntries(inputs.map(([name, x]) => [name, toOutput(x)]));
  const count = model.outputs.length;
  if (count !== outputs.length) throw new Verdict('wrong', `there are ${count} outputs`);
  let refusal;
  for (const [engine, run] of Object.entries(ENGINES)) {
    try {
      const results = await run(model, feeds);
      for (const [i, [name, want]] of outputs.entries()) {
        // A SavedModel's outputs have names and no order.
        const fault = difference(results[options.signature ? name : model.outputs[i].name], want, tolerances[i]);
        if (fault) throw new Verdict('wrong', `output ${i} is ${fault}`);
      }
    } catch (error) {
      error.engine = engine;
      if (!isRefusal(error)) throw error;
      refusal ??= error;
    }
  }
  if (refusal) throw refusal;
  return { kind: 'right', message };
}

function verdictOn(error) {
  const where = error.engine ? `${error.engine}: ` : '';
  if (!isRefusal(error)) return { kind: error.kind ?? 'crash', message: where + error.message };
  return { kind: 'refused', message: where + (error.cause?.[0] ?? error).reason };
}

for await (const folder of createInterface({ input: process.stdin }))
  console.log(JSON.stringify(await check(readCase(folder)).catch(verdictOn)));

// Runs ONNX's backend tests in this process, against the built package.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { gunzipSync } from 'node:zlib';
import { readAll, sourceOf } from '../src/base/bytes.ts';
import { isFloat } from '../src/base/dtype.ts';
import { TensorProto } from '../src/codec/onnx/schema.ts';
import { decodeTensor } from '../src/codec/onnx/tensors.ts';
import { decode } from '../src/codec/protobuf/decode.ts';
import { message } from '../src/codec/protobuf/schema.ts';
import { tarMembers } from '../src/codec/tar.ts';
import { interpret } from '../src/interp/interpret.ts';
import * as unspool from '../src/node/index.ts';
import { fromOutput, toOutput } from '../src/pipelines/tensors.ts';
import { LiteRt } from './litert/client.mjs';

const USAGE = `usage: conformance.mjs ARCHIVE.tar.gz [FILTER] [--engine ENGINE] [--opset N] [--at-least N] [--verbose]

ENGINE is one of:
  reference     the interpreter, on the model as it was imported (the default)
  rewritten     the interpreter, on the model after a conversion to ONNX
  onnxruntime   onnxruntime, on the model after a conversion to ONNX
  wasm          the compiled module
  native        the compiled addon
  litert        LiteRT with XNNPACK and without, on the model after a conversion to TFLite
  micro         TensorFlow Lite Micro, on the same. For these two, PYTHON names an interpreter that has them.
  webgpu        the compiled shaders

FILTER is a regular expression for the cases' names. A case that the engine refuses is skipped, so --at-least says how
many must pass.`;

const [RTOL, ATOL] = [1e-3, 1e-4];
const NEWEST_OPSET_OF_ONNXRUNTIME = 26;

/** The cases that no engine is expected to pass, by name. */
const OUT_OF_SCOPE = [
  [/image_decoder/, 'decoding images is out of scope'],
  [/test_bernoulli|test_training_dropout(?!_zero_ratio)/, "the expected values come from NumPy's random numbers"],
  // For these, test/ops/network holds us to onnxruntime.
  [/resize_downsample_scales_\w+_align_corners/, 'it expects a fractional output size, which onnxruntime does not use'],
  [
    /maxunpool_export_with_output_shape/,
    'it expects indices into the default shape, and onnxruntime into the given one',
  ],
];

class Skip extends Error {}

const SequenceProto = message('SequenceProto', { tensor_values: [3, TensorProto, 'repeated'] });
const OptionalProto = message('OptionalProto', { tensor_value: [3, TensorProto], sequence_value: [5, SequenceProto] });

function decodeDatum(bytes, { kind, dtype }) {
  const list = (proto) => ({ kind: 'list', dtype, items: proto.tensor_values.map((item) => decodeTensor(item)) });
  if (kind === 'tensor') return decodeTensor(decode(TensorProto, bytes));
  if (kind === 'list') return list(decode(SequenceProto, bytes));
  const { tensor_value: tensor, sequence_value: sequence } = decode(OptionalProto, bytes);
  return { kind, content: tensor ? decodeTensor(tensor) : sequence && list(sequence) };
}

function compare(given, wanted) {
  const [got, want] = [given, wanted].map((datum) => (datum.kind === 'optional' ? datum.content : datum));
  if (got?.kind !== want?.kind) throw new Error(`got ${got?.kind}, expected ${want?.kind}`);
  if (want?.kind === 'list') {
    if (got.items.length !== want.items.length)
      throw new Error(`${got.items.length} items, expected ${want.items.length}`);
    for (const [i, item] of want.items.entries()) compare(got.items[i], item);
  } else if (want) {
    const [is, should] = [got, want].map(({ dtype, dims }) => `${dtype}[${dims}]`);
    if (is !== should) throw new Error(`got ${is}, expected ${should}`);
    // One step of bfloat16 is more than the usual tolerance. ONNX's own runner allows it two.
    const rtol = want.dtype === 'bfloat16' ? 2 ** -6 : RTOL;
    const near = (x, y) => Object.is(x, y) || (Number.isFinite(y) && Math.abs(x - y) <= ATOL + rtol * Math.abs(y));
    const [xs, ys] = [got.values(), want.values()];
    for (let i = 0; i < want.size; i++) {
      if (xs[i] === ys[i] || (isFloat(want.dtype) && near(xs[i], ys[i]))) continue;
      throw new Error(`WRONG VALUES: element ${i} is ${xs[i]}, expected ${ys[i]}`);
    }
  }
}

/** Turns a refusal into a skip, for engines that need not take every model. */
async function unlessRefused(action) {
  try {
    return await action();
  } catch (error) {
    throw ['unsupported', 'needs-constant', 'unknown-rank'].includes(error.code) ? new Skip(error.reason) : error;
  }
}

/** Runs a function of named tensors, as users call one. */
async function byName(model, args, run) {
  const feeds = args.map((arg, i) => [model.inputs[i].name, toOutput(arg)]);
  const results = await run(Object.fromEntries(feeds));
  return model.outputs.map(({ name }) => fromOutput(results[name]));
}

function requirePlainPorts({ graph }, dtypes) {
  const odd = [...graph.params, ...graph.results].find(
    ({ type }) => type.kind !== 'tensor' || !dtypes.test(type.dtype),
  );
  if (odd) throw new Skip(`the engine's interface has no ${odd.type.kind} of ${odd.dtype}`);
}

const convert = (model, { opset }) =>
  (opset ? unlessRefused : (action) => action())(() =>
    unspool.toOnnx(model, { opset, accept: ['not-in-onnxruntime'] }),
  );

async function inOnnxruntime(bytes, model, args) {
  const ort = await import('onnxruntime-node');
  const quiet = { logSeverityLevel: 4 };
  const settings = { ...quiet, graphOptimizationLevel: 'disabled', intraOpNumThreads: 1 };
  const session = await ort.InferenceSession.create(bytes, settings);
  const native = ([name, { type, data, dims }]) => [name, new ort.Tensor(type, data, dims)];
  const run = (feeds) => session.run(Object.fromEntries(Object.entries(feeds).map(native)), quiet);
  return byName(model, args, run).finally(() => session.release());
}

/** Each gives a model's results for its arguments, or throws a `Skip`. */
const ENGINES = {
  reference: (model, args) => interpret(model.graph, args),
  rewritten: async (model, args, options) =>
    interpret((await unspool.load((await convert(model, options)).bytes)).graph, args),
  async onnxruntime(model, args, { opset, original, check }) {
    requirePlainPorts(model, /^(float(32|64)|u?int(8|16|32|64)|bool|string)$/);
    const isTooNew = model.carried.opset > NEWEST_OPSET_OF_ONNXRUNTIME;
    const { bytes, report } = await convert(model, {
      opset: opset ?? (isTooNew ? NEWEST_OPSET_OF_ONNXRUNTIME : opset),
    });
    try {
      return check(await inOnnxruntime(bytes, model, args));
    } catch (error) {
      const warning = report.notices.find(({ message }) => /^onnxruntime cannot[^,]*$|may fail/.test(message));
      if (warning) throw new Skip(`as the conversion warned, ${warning.message}`);
      // Only the same failure shows that the fault is onnxruntime's.
      const gist = ({ message }) => message.replace(/'[^']*'/g, '');
      const own = await inOnnxruntime(original, model, args)
        .then(check)
        .then(() => undefined, gist);
      throw own === gist(error) ? new Skip(`onnxruntime fails on the original too: ${error.message}`) : error;
    }
  },
  wasm: compiledTo('wasm'),
  native: compiledTo('native'),
  webgpu: compiledTo('webgpu'),
  litert: inLiteRt({}, ['builtin', 'xnnpack']),
  micro: inLiteRt({ micro: true }, ['micro']),
};

function inLiteRt(options, runtimes) {
  let python;
  return async (model, args, { check }) => {
    requirePlainPorts(model, /^(float(16|32|64)|u?int(8|16|32|64)|bool)$/);
    const written = await unlessRefused(() => unspool.toTflite(model, options));
    python ??= new LiteRt();
    let results;
    for (const runtime of runtimes) results = check(await byName(model, args, python.open(written, runtime).run));
    return results;
  };
}

function compiledTo(target) {
  return async (model, args) => {
    requirePlainPorts(model, /^(float(16|32|64)|u?int(8|16|32|64)|bool|string)$/);
    const runner = await unlessRefused(() => unspool.compile(model, { target }));
    return byName(model, args, (feeds) => runner.run(feeds)).finally(runner.dispose);
  };
}

async function runCase(name, files, engine, options) {
  const reason = OUT_OF_SCOPE.find(([pattern]) => pattern.test(name))?.[1];
  if (reason) throw new Skip(reason);
  const original = files.get(`${name}/model.onnx`);
  const model = await unspool.load(original);
  const foreign = model.graph.allNodes().find((node) => node.op.name === 'Foreign');
  if (foreign) throw new Skip(`${foreign.attrs.label} is not in the default domain`);
  for (let set = 0; files.has(`${name}/test_data_set_${set}/output_0.pb`); set++) {
    const file = (side, i) => files.get(`${name}/test_data_set_${set}/${side}_${i}.pb`);
    const args = model.graph.params.map(({ type }, i) => decodeDatum(file('input', i), type));
    const check = (results) => {
      for (const [i, { name: output }] of model.outputs.entries()) {
        const declared = model.carried.outputTypes.get(output);
        const kind = declared.optional_type ? 'optional' : declared.sequence_type ? 'list' : 'tensor';
        compare(results[i], decodeDatum(file('output', i), { kind, dtype: results[i].dtype }));
      }
      return results;
    };
    check(await engine(model, args, { ...options, original, check }));
  }
}

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: {
    engine: { type: 'string', default: 'reference' },
    opset: { type: 'string' },
    'at-least': { type: 'string', default: '1' },
    verbose: { type: 'boolean', short: 'v' },
  },
});
const [[archive, filter = ''], { engine }] = [positionals, values];
if (!archive || !Object.hasOwn(ENGINES, engine)) {
  console.error(USAGE);
  process.exit(2);
}

const members = tarMembers(sourceOf(gunzipSync(readFileSync(archive))));
const files = new Map([...members].map(([path, content]) => [path, readAll(content)]));
const names = [...files.keys()].flatMap((path) => /^(.*)\/model\.onnx$/.exec(path)?.[1] ?? []);
const counts = { passed: 0, failed: 0, skipped: 0 };
for (const name of names.filter((each) => new RegExp(filter).test(each)).sort()) {
  try {
    await runCase(name, files, ENGINES[engine], { opset: values.opset && Number(values.opset) });
    counts.passed++;
    if (values.verbose) console.log(`ok\t${name}`);
  } catch (error) {
    const skipped = error instanceof Skip;
    counts[skipped ? 'skipped' : 'failed']++;
    const why = values.verbose && !skipped ? error.stack : error.message.replace(/\s+/g, ' ').slice(0, 240);
    console.log(`${skipped ? 'skip' : 'FAIL'}\t${name}\t${why}`);
  }
}
console.log(`${counts.passed} passed, ${counts.failed} failed, ${counts.skipped} skipped`);
const tooFew = counts.passed < Number(values['at-least']);
if (tooFew) console.log(`FAIL\tat least ${values['at-least']} must pass`);
process.exitCode = Number(counts.failed > 0 || tooFew);

import { compareEither, verifyEither } from '../analysis/verify/either.ts';
import type { Verification, VerifyOptions } from '../analysis/verify/index.ts';
import type { Module } from '../analysis/verify/pairs.ts';
import { fail } from '../base/errors.ts';
import { encodeNpz } from '../codec/npy.ts';
import { compileAny } from '../node/compile.ts';
import { openerFor } from '../node/load.ts';
import { installedRuntimes } from '../node/onnxruntime.ts';
import type { OnnxOptions } from '../pipelines/convert.ts';
import { expectedOf, feedsFor } from '../pipelines/data/feeds.ts';
import { portsOf } from '../pipelines/data/ports.ts';
import type { ImportedModel } from '../pipelines/import.ts';
import { loadWith } from '../pipelines/load.ts';
import { fromOutput } from '../pipelines/tensors.ts';
import { moduleAt, portsOfModule, withOwnErrors } from './compiled.ts';
import { readData } from './data/read.ts';
import { type Format, requireOptionsOf } from './file-formats.ts';
import { callOptionsFor, type Invocation, loadModelFor } from './invocation.ts';
import { importLayers } from './layers.ts';
import { type QuantizeFlags, quantizedBy } from './quantize.ts';
import { describeVerification, withoutBytes } from './verification.ts';

export interface VerifyFlags
  extends Pick<VerifyOptions, 'samples' | 'seed' | 'rtol' | 'atol'>,
    Pick<OnnxOptions, 'opset' | 'rnn' | 'avoidOps' | 'standardOps' | 'static' | 'int32' | 'optimize'>,
    QuantizeFlags {
  readonly input?: readonly string[];
  readonly expect?: readonly string[];
  readonly engine?: 'wasm' | 'native' | 'webgpu';
  readonly storeWeights?: 'float16' | 'int8';
  readonly threads?: number | 'auto';
  readonly save?: string;
  readonly to?: Format;
  readonly micro?: boolean;
}

const HOW_TO_RECORD = [
  'this does not check the import itself. Only results from the original framework can:',
  "  np.savez('in.npz', **inputs)               # arrays, by the names that unspool inspect shows",
  "  np.savez('out.npz', **model(**inputs))     # or however your framework runs it",
  '  unspool verify MODEL --input in.npz --expect out.npz',
];

/** The options for reading a model belong to the first. The other shares only those that decide what is computed. */
async function loadOther({ flags, files }: Invocation<VerifyFlags>, path: string): Promise<ImportedModel> {
  const custom = await importLayers(flags.layers, files);
  const options = { ...custom, limits: flags.limit, accept: flags.accept, resetState: flags.resetState };
  return loadWith(openerFor(files.noteInput), path, options, { sharedPins: flags.pin });
}

async function saveReproduction(
  invocation: Invocation<VerifyFlags>,
  { finding }: Verification,
  path: string,
): Promise<string[]> {
  if (!finding?.reproduction) return [];
  const { bytes, feeds } = finding.reproduction;
  const tensors = Object.entries(feeds).map(([name, feed]) => [name, fromOutput(feed)] as const);
  const files = new Map([
    [path, bytes],
    [`${path.replace(/\.onnx$/, '')}.npz`, encodeNpz(new Map(tensors))],
  ]);
  await invocation.files.write(files);
  return [...files.keys()];
}

async function verifyAll(invocation: Invocation<VerifyFlags>, paths: readonly string[]) {
  const { flags } = invocation;
  const data = await readData(invocation.files, flags.input);
  const recorded = flags.expect && (await readData(invocation.files, flags.expect));
  const modules = await Promise.all(paths.map(moduleAt));
  const isAlone = paths.length === 1 && !modules[0];
  const making = [
    'save',
    'to',
    'micro',
    'opset',
    'rnn',
    'avoidOps',
    'standardOps',
    'static',
    'int32',
    'engine',
    'threads',
    'storeWeights',
    'quantize',
    'calibrate',
    'maxError',
  ] as const;
  if (!isAlone && (flags.optimize === false || making.some((flag) => flags[flag] !== undefined)))
    fail('usage', 'the options for writing, compiling and --save are for one model that is not compiled yet');

  const { to: format = 'onnx' } = flags;
  requireOptionsOf(format, flags);

  // The options for reading belong to the first that is no module.
  const first = modules.indexOf(undefined);
  const model = first < 0 ? undefined : await loadModelFor({ ...invocation, path: paths[first] }, data);
  const open = (path: string, i: number) => modules[i] ?? (model && i === first ? model : loadOther(invocation, path));
  const [subject, other] = await Promise.all(paths.map(open));
  const ports = model ? portsOf(model) : portsOfModule(subject as Module);
  const feeds = flags.input && feedsFor(ports, data, flags, invocation.terminal);
  const expected = recorded && expectedOf(ports, recorded, flags, invocation.terminal);
  const { samples, seed, rtol, atol, engine: target, threads, storeWeights } = flags;
  const options = { ...callOptionsFor(invocation), samples, seed, rtol, atol, feeds, expected };
  const runtimes = isAlone ? installedRuntimes() : [];
  const forms = { [format]: flags, compile: { target, threads, storeWeights }, compiler: compileAny, runtimes };
  const made = model && (await quantizedBy(invocation, model, target ? 'compiled' : format, feeds));
  const result = await withOwnErrors(paths[modules.findIndex(Boolean)], () =>
    other
      ? compareEither(subject, other, options)
      : verifyEither(made?.model ?? subject, { ...options, ...forms, reproduce: Boolean(flags.save) }),
  );
  return { result, isAlone, runtimes, quantization: made?.quantization };
}

export async function verify(invocation: Invocation<VerifyFlags>): Promise<void> {
  const { flags, terminal, path, operands } = invocation;
  if (flags.expect && !flags.input) fail('usage', '--expect needs the inputs that gave those outputs, with --input');
  const { result, isAlone, runtimes, quantization } = await verifyAll(invocation, [path, ...operands]);

  const files = flags.save ? await saveReproduction(invocation, result, flags.save) : [];
  terminal.result({ ...withoutBytes(result), quantization, files }, describeVerification(result));
  if (files.length > 0)
    terminal.say(`wrote a small model that shows it: unspool verify ${files[0]} --input ${files[1]}`);
  else if (flags.save && !result.passed) terminal.say('no small model could be made that shows it.', 'warning');
  if (isAlone && result.checks.some(({ stage, status }) => stage === 'recorded' && status === 'failed'))
    terminal.say(
      'to find where the import departs from the original, record inner results too, and name them with --outputs.',
      'note',
    );
  if (isAlone && flags.to !== 'tflite' && runtimes.length === 0)
    terminal.say('install onnxruntime-node to have the file run there too.', 'note');
  const isRounded = result.checks.some(
    ({ status, outputs }) => status === 'failed' && outputs.some(({ labels }) => labels),
  );
  if (isRounded)
    terminal.say('where weights are rounded, say how much error you allow with --atol and --rtol.', 'note');
  if (isAlone && !flags.expect) terminal.say(HOW_TO_RECORD, 'note');
  if (!result.passed) process.exitCode = 1;
}

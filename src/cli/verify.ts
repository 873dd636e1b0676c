import { fromOutput, toOutput } from '../api/tensors.ts';
import type { OnnxOptions } from '../api/to-onnx.ts';
import { compareModels, type Verification, type VerifyOptions, verify as verifyModel } from '../api/verify/index.ts';
import { fail } from '../base/errors.ts';
import { encodeNpz } from '../codec/npy.ts';
import type { Model } from '../ir/model.ts';
import { compile } from '../node/compile.ts';
import { load } from '../node/load.ts';
import { installedRuntimes } from '../node/onnxruntime.ts';
import { feedsFor, readArrays, withPortNames } from './feeds.ts';
import { callOptionsFor, type Invocation, loadModelFor } from './invocation.ts';
import { writeOutputs } from './outputs.ts';
import { describeVerification, withoutBytes } from './verification.ts';

export interface VerifyFlags
  extends Pick<VerifyOptions, 'samples' | 'seed' | 'rtol' | 'atol'>,
    Pick<OnnxOptions, 'opset' | 'rnn' | 'avoidOps' | 'int32' | 'optimize'> {
  readonly input?: readonly string[];
  readonly expect?: readonly string[];
  readonly engine: 'wasm' | 'native';
  readonly threads?: number;
  readonly save?: string;
}

const HOW_TO_RECORD = [
  'this does not check the import itself. Only results from the original framework can:',
  "  np.savez('in.npz', **inputs)               # arrays, by the names that unspool inspect shows",
  "  np.savez('out.npz', **model(**inputs))     # or however your framework runs it",
  '  unspool verify MODEL --input in.npz --expect out.npz',
];

/** The options for reading a model belong to the first. The other shares only the pins of inputs that it has too. */
async function loadOther({ flags }: Invocation<VerifyFlags>, path: string): Promise<Model> {
  const other = await load(path, { limits: flags.limit });
  const shared = Object.entries(flags.pin ?? {}).filter(([name]) => other.inputs.some((port) => port.name === name));
  return shared.length > 0 ? load(path, { limits: flags.limit, pins: Object.fromEntries(shared) }) : other;
}

async function saveReproduction({ finding }: Verification, path: string): Promise<string[]> {
  if (!finding?.reproduction) return [];
  const { bytes, feeds } = finding.reproduction;
  const tensors = Object.entries(feeds).map(([name, feed]) => [name, fromOutput(feed)] as const);
  const files = new Map([
    [path, bytes],
    [`${path.replace(/\.onnx$/, '')}.npz`, encodeNpz(new Map(tensors))],
  ]);
  await writeOutputs(files);
  return [...files.keys()];
}

export async function verify(invocation: Invocation<VerifyFlags>): Promise<void> {
  const { flags, terminal, operands } = invocation;
  const [otherPath] = operands;
  if (otherPath && flags.save) fail('usage', '--save is for one model, and two are named');
  if (flags.expect && !flags.input) fail('usage', '--expect needs the inputs that gave those outputs, with --input');
  const arrays = readArrays(flags.input);
  const recorded = flags.expect && readArrays(flags.expect);
  const model = await loadModelFor(invocation, Object.fromEntries(arrays));
  const feeds = flags.input && feedsFor(model, arrays, terminal);
  const expected =
    recorded &&
    Object.fromEntries(withPortNames(model, 'output', recorded).map(([name, array]) => [name, toOutput(array)]));
  const { samples, seed, rtol, atol, engine: target, threads } = flags;
  const options = { ...callOptionsFor(invocation), samples, seed, rtol, atol, feeds, expected };
  const runtimes = otherPath ? [] : installedRuntimes();
  const result = otherPath
    ? await compareModels(model, await loadOther(invocation, otherPath), options)
    : await verifyModel(model, {
        ...options,
        onnx: flags,
        compile: { target, threads },
        compiler: compile,
        runtimes,
        reproduce: Boolean(flags.save),
      });

  const files = flags.save ? await saveReproduction(result, flags.save) : [];
  terminal.result({ ...withoutBytes(result), files }, describeVerification(result));
  if (files.length > 0)
    terminal.say(`wrote a small model that shows it: unspool verify ${files[0]} --input ${files[1]}`);
  else if (flags.save && !result.passed) terminal.say('no small model could be made that shows it.', 'warning');
  if (result.checks.some(({ stage, status }) => stage === 'recorded' && status === 'failed'))
    terminal.say(
      'to find where the import departs from the original, record inner results too, and name them with --outputs.',
      'note',
    );
  if (!otherPath && runtimes.length === 0)
    terminal.say('install onnxruntime-node to have the file run there too.', 'note');
  if (!otherPath && !expected) terminal.say(HOW_TO_RECORD, 'note');
  if (!result.passed) process.exitCode = 1;
}

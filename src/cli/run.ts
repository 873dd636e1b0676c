import { legible } from '../base/byte-strings.ts';
import type { Tensor } from '../base/tensor.ts';
import type { Precision } from '../compile/legalize/precision.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import { formatShape } from '../ir/types.ts';
import { compileAny } from '../node/compile.ts';
import { compileFor } from '../pipelines/compile-for.ts';
import { feedsFor } from '../pipelines/data/feeds.ts';
import { portsOf } from '../pipelines/data/ports.ts';
import type { ImportedModel } from '../pipelines/import.ts';
import { checkReferenceOptions, runReference } from '../pipelines/reference.ts';
import { referenceStream, runThroughAny } from '../pipelines/run-stream.ts';
import { type Feeds, fromOutput, type Results, withSavedState } from '../pipelines/tensors.ts';
import { readData } from './data/read.ts';
import { encodeSound, runsForSound } from './data/sound-run.ts';
import { encodeOutputs, FORMATS } from './data/write.ts';
import { callOptionsFor, type Invocation, loadModelFor } from './invocation.ts';
import { formatNamedBy } from './outputs.ts';
import { type QuantizeFlags, quantizedBy } from './quantize.ts';
import { formatTable } from './terminal.ts';

export interface RunFlags extends QuantizeFlags {
  readonly input?: readonly string[];
  readonly output?: string;
  readonly maxSteps?: number;
  readonly threads?: number | 'auto';
  readonly precision?: Precision;
  readonly engine: 'wasm' | 'native' | 'webgpu' | 'reference';
}

const ELEMENTS_SHOWN = 10;

function summarize(tensor: Tensor): string {
  const values = tensor.values();
  const show = (value: unknown) =>
    typeof value === 'number'
      ? String(Number(value.toPrecision(5)))
      : typeof value === 'string'
        ? legible(value)
        : String(value);
  const first = (length: number) => Array.from({ length }, (_, i) => show(values[i])).join(' ');
  if (values.length <= ELEMENTS_SHOWN) return first(values.length);
  if (tensor.dtype === 'string') return `${first(4)} …`;
  let min = Infinity;
  let max = -Infinity;
  let total = 0;
  for (let i = 0; i < values.length; i++) {
    const value = Number(values[i]);
    min = Math.min(min, value);
    max = Math.max(max, value);
    total += value;
  }
  return `${first(4)} …  min ${show(min)}, max ${show(max)}, mean ${show(total / values.length)}`;
}

/** It runs feeds of the same shapes as these, each from the model's saved state. */
async function runnerFor(
  invocation: Invocation<RunFlags>,
  model: ImportedModel,
  feeds: Feeds,
): Promise<(feeds: Feeds) => Results | Promise<Results>> {
  const { engine, threads = 1, maxSteps, precision } = invocation.flags;
  const options = { ...callOptionsFor(invocation), maxSteps, precision };
  if (engine === 'reference') checkReferenceOptions({ threads, precision });
  if (model.stream) {
    const runner =
      engine === 'reference' ? undefined : await compileAny(model, { ...options, target: engine, threads });
    return (given) => runThroughAny(runner?.createStream() ?? referenceStream(model, options), given);
  }
  if (engine === 'reference') return (given) => runReference(model, given, options);
  // A model that kept its state would take no feed for it.
  const all = withSavedState(model, feeds);
  const build = (specialized: Model) => compileAny(specialized, { ...options, target: engine, threads, feeds: all });
  const runner = await compileFor({ ...model, kept: undefined }, all, build);
  return (given) => runner.run(withSavedState(model, given));
}

export async function run(invocation: Invocation<RunFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const format = formatNamedBy(flags.output ?? '', FORMATS);
  const data = await readData(invocation.files, flags.input);
  const source = await loadModelFor(invocation, data);
  const ports = portsOf(source);
  const delay = source.stream?.delay ?? 0;
  const runs = format === 'wav' ? runsForSound(data, ports, delay, flags) : [data];
  const feeds = runs.map((each) => feedsFor(ports, each, flags, terminal));
  const { model, quantization } = await quantizedBy(invocation, source, 'compiled', feeds[0]);
  const execute = await runnerFor(invocation, model, feeds[0]);
  const made = (await Promise.all(feeds.map(execute))).map((results) =>
    ownPorts(source, ports.outputs)
      .filter(({ name }) => Object.hasOwn(results, name))
      .map((port) => ({ port, tensor: fromOutput(results[port.name]) })),
  );
  if (flags.output) {
    const bytes = await (format === 'wav'
      ? encodeSound(made, data, delay, flags)
      : encodeOutputs(made[0], format, flags));
    await invocation.files.write(new Map([[flags.output, bytes]]));
  }
  const outputs = made[0].map(({ port: { name }, tensor }) => ({
    name,
    type: tensor.dtype,
    dims: tensor.dims,
    summary: summarize(tensor),
  }));
  const rows = outputs.map(({ name, type, dims, summary }) => [name, type + formatShape(dims), summary]);
  terminal.result(
    { engine: flags.engine, file: flags.output, quantization, outputs },
    flags.output ? undefined : formatTable(rows, ''),
  );
}

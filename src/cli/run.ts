import { legible } from '../base/byte-strings.ts';
import { fail } from '../base/errors.ts';
import type { Tensor } from '../base/tensor.ts';
import { quoteAll } from '../base/text.ts';
import { encodeNpy, encodeNpz } from '../codec/npy.ts';
import type { Precision } from '../compile/legalize/precision.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import { formatShape } from '../ir/types.ts';
import { compile } from '../node/compile.ts';
import { compileFor } from '../pipelines/compile-for.ts';
import type { ImportedModel } from '../pipelines/import.ts';
import { checkReferenceOptions, runReference } from '../pipelines/reference.ts';
import { referenceStream, runThrough } from '../pipelines/run-stream.ts';
import { type Feeds, fromOutput, type Results, withSavedState } from '../pipelines/tensors.ts';
import { feedsFor, portsOf, readArrays } from './feeds.ts';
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
  readonly engine: 'wasm' | 'native' | 'reference';
}

const ELEMENTS_SHOWN = 10;

function summarize(tensor: Tensor): string {
  const values = Array.from(tensor.values(), (value) => (typeof value === 'string' ? legible(value) : value));
  const show = (value: unknown) => (typeof value === 'number' ? String(Number(value.toPrecision(5))) : String(value));
  if (values.length <= ELEMENTS_SHOWN) return values.map(show).join(' ');
  const first = `${values.slice(0, 4).map(show).join(' ')} …`;
  if (tensor.dtype === 'string') return first;
  const numbers = values.map(Number);
  const [min, max] = [Math.min, Math.max].map((pick) => numbers.reduce((a, b) => pick(a, b)));
  return `${first}  min ${show(min)}, max ${show(max)}, mean ${show(numbers.reduce((a, b) => a + b) / numbers.length)}`;
}

async function execute(invocation: Invocation<RunFlags>, model: ImportedModel, feeds: Feeds): Promise<Results> {
  const { engine, threads = 1, maxSteps, precision } = invocation.flags;
  const options = { ...callOptionsFor(invocation), maxSteps, precision };
  if (engine === 'reference') checkReferenceOptions({ threads, precision });
  if (model.stream) {
    const runner = engine === 'reference' ? undefined : await compile(model, { ...options, target: engine, threads });
    return runThrough(runner?.createStream() ?? referenceStream(model, options), feeds);
  }
  if (engine === 'reference') return runReference(model, feeds, options);
  // A model that kept its state would take no feed for it.
  const all = withSavedState(model, feeds);
  const build = (specialized: Model) => compile(specialized, { ...options, target: engine, threads, feeds: all });
  return (await compileFor({ ...model, kept: undefined }, all, build)).run(all);
}

function encodeOnly(tensors: ReadonlyMap<string, Tensor>): Uint8Array {
  const [only] = tensors.values();
  if (tensors.size === 1) return encodeNpy(only);
  return fail(
    'usage',
    `a .npy file holds one array, and the model gives ${tensors.size}: ${quoteAll([...tensors.keys()])}`,
    {
      hint: 'Give a name that ends in .npz, or choose one with --outputs.',
    },
  );
}

export async function run(invocation: Invocation<RunFlags>): Promise<void> {
  const { flags, terminal } = invocation;
  const format = formatNamedBy(flags.output ?? '', ['npz', 'npy']);
  const arrays = readArrays(invocation.files, flags.input);
  const source = await loadModelFor(invocation, Object.fromEntries(arrays));
  const feeds = feedsFor(portsOf(source), arrays, terminal);
  const { model, quantization } = await quantizedBy(invocation, source, 'compiled', feeds);
  const results = await execute(invocation, model, feeds);
  const tensors = new Map(
    ownPorts(model, model.outputs)
      .filter(({ name }) => Object.hasOwn(results, name))
      .map(({ name }) => [name, fromOutput(results[name])]),
  );
  if (flags.output)
    await invocation.files.write(
      new Map([[flags.output, format === 'npy' ? encodeOnly(tensors) : encodeNpz(tensors)]]),
    );
  const outputs = [...tensors].map(([name, tensor]) => ({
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

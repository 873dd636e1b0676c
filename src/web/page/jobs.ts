// What the worker can do.
import { zipSync } from 'fflate';
import { bench } from '../../analysis/bench/index.ts';
import { survey } from '../../analysis/diagram/index.ts';
import { toModule } from '../../analysis/measured.ts';
import type { StorageReport } from '../../analysis/storage-error.ts';
import { verify, verifyWritten } from '../../analysis/verify/index.ts';
import { encodeText, readAll } from '../../base/bytes.ts';
import { fail } from '../../base/errors.ts';
import { option } from '../../base/option-names.ts';
import { PORTS_AS_THEY_ARE } from '../../export/common/ports.ts';
import type { Model } from '../../ir/model.ts';
import { describeRecurrence } from '../../passes/recurrent/index.ts';
import { toOnnxFiles } from '../../pipelines/convert.ts';
import { expectedOf } from '../../pipelines/data/feeds.ts';
import { portsOf } from '../../pipelines/data/ports.ts';
import { COMPILING, CONVERTING, PORTS } from '../../pipelines/flags/table.ts';
import { withPortsAsAsked } from '../../pipelines/ports.ts';
import { toTfliteFiles } from '../../pipelines/tflite.ts';
import { modelsAmong } from './models.ts';
import type { Flags, Given, Request } from './request.ts';
import { describeQuantization, describeStorage } from './rounding.ts';
import { feedsIn, flagsOf, type Reporter, readData, type Workbench } from './workbench.ts';

/** One file as it is, or several in an archive. */
function pack(stem: string, files: ReadonlyMap<string, string | Uint8Array>): File {
  const entries = [...files].map(([name, data]) => [name, typeof data === 'string' ? encodeText(data) : data] as const);
  const [name, bytes] =
    entries.length === 1 ? entries[0] : [`${stem}.zip`, zipSync(Object.fromEntries(entries), { level: 0 })];
  return new File([bytes as Uint8Array<ArrayBuffer>], name, { type: 'application/octet-stream' });
}

/** How the file is written. */
function writing({ flags, model: { name: stem } }: Request, call: Reporter) {
  const { to: format = 'onnx' } = flags;
  const name = `${stem}.${format}`;
  const options = { ...flagsOf(flags, CONVERTING, PORTS), ...call, externalDataName: `${name}.data` };
  return {
    format,
    name,
    options,
    write: (model: Model) => (format === 'tflite' ? toTfliteFiles : toOnnxFiles)(model, options),
  };
}

/** The options that change how compiled code computes, and not only what is saved. */
const running = ({ threads, precision, relaxedSimd, storeWeights, maxSteps }: Flags) => ({
  threads,
  precision,
  relaxedSimd,
  storeWeights,
  maxSteps,
});

/** Unless another is asked for, the one that the saved module would run on. A browser cannot run C. */
const engineOf = ({ engine, target }: Flags) => engine ?? (target === 'webgpu' ? target : undefined);

const checking = ({ samples, seed, rtol, atol }: Flags) => ({ samples, seed, rtol, atol });

export const jobsOn = (workbench: Workbench, call: Reporter) => ({
  async find(given: Given) {
    return modelsAmong(await workbench.files(given), Object.keys(given.files));
  },

  /** Draws the model, and the file that would be saved. */
  async survey(request: Request) {
    const { model, inputs } = await workbench.read(request, call);
    const { format, options, write } = writing(request, call);
    const made = model.obstacles.length === 0 ? await workbench.made(request, call, format) : { model };
    const saved = { title: format === 'onnx' ? 'ONNX' : 'TFLite', write: () => write(made.model) };
    const { diagram, inspection } = survey(model, options, model.obstacles.length === 0 ? saved : undefined);
    const recurrences = inspection.recurrences.map(describeRecurrence);
    return { diagram, inspection, inputs, recurrences, rounding: describeQuantization(made.quantization) };
  },

  async convert(request: Request) {
    const { format, name, options, write } = writing(request, call);
    const { model } = await workbench.made(request, call, format);
    const written = write(model);
    const { report } = written;
    const checks = { ...checking(request.flags), ...call, [format]: options };
    const verification = request.flags.verify ? await verifyWritten(model, written, checks) : undefined;
    const files = [[name, written.file] as const, ...written.externalData].map(
      ([path, data]) => [path, readAll(data)] as const,
    );
    return { file: verification?.passed === false ? undefined : pack(name, new Map(files)), report, verification };
  },

  async compile(request: Request) {
    const { flags } = request;
    const { model, quantization } = await workbench.made(request, call, 'compiled');
    let storage: StorageReport | undefined;
    const onStorage = (report: StorageReport) => {
      storage = report;
    };
    const options = { ...flagsOf(flags, COMPILING, PORTS), sampleRate: flags.sampleRate, ...call, onStorage };
    const all = await toModule(withPortsAsAsked(model, options), options);
    const { name } = request.model;
    const script = flags.singleFile && !flags.worklet && all.get('model.mjs');
    const files = script ? new Map([[`${name}.mjs`, script]]) : all;
    return {
      file: pack(name, files),
      names: [...files.keys()],
      rounding: [...describeQuantization(quantization), ...describeStorage(storage)],
    };
  },

  async verify(request: Request) {
    const { flags } = request;
    if (flags.expect && !flags.input)
      fail('usage', `${option('expected')} needs the inputs that gave those outputs, as ${option('feeds')}`);
    const { format, options } = writing(request, call);
    const engine = engineOf(flags);
    const target = engine === 'reference' ? undefined : engine;
    const { model } = await workbench.made(request, call, target ? 'compiled' : format);
    const ports = portsOf(model);
    const feeds = flags.input && (await feedsIn(flags.input, model, flags, call));
    const expected = flags.expect && expectedOf(ports, await readData(flags.expect, ports.outputs), flags, call);
    // The stages go by the model's own names and layouts.
    const forms = {
      [format]: { ...options, ...PORTS_AS_THEY_ARE },
      compile: { ...running(flags), target },
    };
    return verify(model, { ...checking(flags), ...call, ...forms, feeds, expected });
  },

  async time(request: Request) {
    const { flags } = request;
    const { model } = await workbench.made(request, call, 'compiled');
    const feeds = flags.input && (await feedsIn(flags.input, model, flags, call));
    const { seconds, seed, profile } = flags;
    const engine = engineOf(flags);
    return bench(model, { ...running(flags), engine, seconds, seed, profile, ...call, feeds, extent: 1 });
  },
});

export type Jobs = ReturnType<typeof jobsOn>;
export type ResultOf<Job extends keyof Jobs> = Awaited<ReturnType<Jobs[Job]>>;

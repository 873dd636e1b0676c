// From a request to the model that it means. The worker keeps the last of each step, since most requests repeat them.
import { loadToDraw } from '../../analysis/diagram/index.ts';
import type { QuantizationReport } from '../../analysis/quantize/report.ts';
import { locate } from '../../base/errors.ts';
import type { ModelFiles } from '../../base/files.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import { sameName } from '../../base/text.ts';
import type { ConsumerName } from '../../passes/quantize/consumers.ts';
import { type Data, dataIn, joinData } from '../../pipelines/data/contents.ts';
import { feedsFor, type Listener } from '../../pipelines/data/feeds.ts';
import { type DataPort, portsOf } from '../../pipelines/data/ports.ts';
import { type Flag, keyOf } from '../../pipelines/flags/flag.ts';
import { loadOptionsFrom } from '../../pipelines/flags/reading.ts';
import { DATA, QUANTIZING, READING, STREAMING, TENSORFLOW } from '../../pipelines/flags/table.ts';
import type { ImportedModel } from '../../pipelines/import.ts';
import { type LoadOptions, loadWith } from '../../pipelines/load.ts';
import type { CallOptions } from '../../pipelines/options.ts';
import type { Feeds } from '../../pipelines/tensors.ts';
import { openAll, openAmong } from './models.ts';
import type { Flags, Given, Request } from './request.ts';

/** What a job tells the page as it goes. */
export type Reporter = CallOptions & Listener;

/** The values of some groups of the table. */
export const flagsOf = (flags: Flags, ...groups: Record<string, Flag>[]): Flags =>
  Object.fromEntries(
    Object.entries(flags).filter(([key]) => groups.flatMap(Object.values).some((flag) => keyOf(flag) === key)),
  );

/** Gives the last result again, for as long as the key is the same. */
class Last<T> {
  #key?: string;
  #result?: Promise<T>;

  get(parts: unknown, make: () => Promise<T>): Promise<T> {
    const key = JSON.stringify(parts, (_, part) =>
      part instanceof File ? [part.name, part.size, part.lastModified] : part,
    );
    if (key !== this.#key || !this.#result) this.#result = make();
    this.#key = key;
    return this.#result;
  }
}

/** A file that is called as one of the ports is for that one. */
export async function readData(files: readonly File[], ports: readonly DataPort[]): Promise<Data> {
  const read = async (file: File) => {
    const port = ports.find(({ name }) => sameName(name, file.name.replace(/\.(?!npz$)\w+$/, '')));
    return dataIn(file.name, new Uint8Array(await file.arrayBuffer()), port?.name);
  };
  return joinData(await Promise.all(files.map(read)));
}

export async function feedsIn(
  files: readonly File[],
  model: ImportedModel,
  flags: Flags,
  listener: Listener,
): Promise<Feeds> {
  const ports = portsOf(model);
  return feedsFor(ports, await readData(files, ports.inputs), flags, listener);
}

export interface Made {
  readonly model: ImportedModel;
  readonly quantization?: QuantizationReport;
}

export class Workbench {
  readonly #files = new Last<ModelFiles>();
  readonly #plain = new Last<ImportedModel>();
  readonly #shaped = new Last<ImportedModel>();
  readonly #quantized = new Last<Made>();

  files({ revision, files }: Given): Promise<ModelFiles> {
    return this.#files.get(revision, () => openAll(files));
  }

  /** The model, which may have obstacles, and the inputs that can be given a shape. */
  async read(request: Request, call: Reporter): Promise<{ model: ImportedModel; inputs: DataPort[] }> {
    const all = await this.files(request);
    const load = (flags: Flags, more: LoadOptions) =>
      loadWith((path) => openAmong(all, String(path)), request.model.path, {
        ...loadOptionsFrom(flags),
        ...call,
        ...more,
      });
    const keyFor = (flags: Flags) => [request.revision, request.model.path, flags];
    const reading = flagsOf(request.flags, READING, TENSORFLOW, STREAMING);
    // Streaming and lengths add inputs and change others, so the model is first read without them.
    const { shape, dim, lengths, ...plainly } = flagsOf(reading, READING, TENSORFLOW);
    const plain = this.#plain.get(keyFor(plainly), () => loadToDraw((more) => load(plainly, more)));
    const inputsOf = (model: ImportedModel) => portsOf(model).inputs.filter(({ isState }) => !isState);
    const inputs = await plain.then(inputsOf, () => undefined);
    const boxes = Object.entries(request.shapes).filter(([name]) => inputs?.some((port) => port.name === name) ?? true);
    const flags = boxes.length > 0 ? { ...reading, shape: { ...shape, ...Object.fromEntries(boxes) } } : reading;
    const isPlain = Object.keys(flags).length === Object.keys(plainly).length;
    const model = await (isPlain ? plain : this.#shaped.get(keyFor(flags), () => load(flags, { keepBlocked: true })));
    return { model, inputs: inputs ?? inputsOf(model).filter(({ name }) => name !== lengths) };
  }

  /** The model as it is to be written or compiled. */
  async made(request: Request, call: Reporter, consumer: ConsumerName): Promise<Made> {
    const { model } = await this.read(request, call);
    const { flags } = request;
    failOnObstacles(model.obstacles, 'read the model');
    const { quantize, maxError, calibrate: files, maxSteps } = flags;
    if ((quantize ?? maxError ?? files) === undefined) return { model };
    const settings = flagsOf(flags, READING, TENSORFLOW, STREAMING, QUANTIZING, DATA);
    // The largest error is that of the module, so it counts what compiling will round too.
    const rounding = consumer === 'compiled' && { precision: flags.precision, storeWeights: flags.storeWeights };
    return this.#quantized.get(
      [request.revision, request.model, request.shapes, settings, maxSteps, consumer, rounding],
      async () => {
        const feedsOf = (file: File) =>
          feedsIn([file], model, flags, call).then(
            (feeds) => [file.name, feeds] as const,
            (error) => Promise.reject(locate(error, { file: file.name })),
          );
        const calibrate = files && new Map(await Promise.all(files.map(feedsOf)));
        let quantization: QuantizationReport | undefined;
        const onQuantization = (report: QuantizationReport) => {
          quantization = report;
        };
        const { quantized } = await import('../../analysis/quantize/index.ts');
        const options = { ...call, ...rounding, quantize, calibrate, maxError, maxSteps, onQuantization };
        return { model: await quantized(model, options, consumer), quantization };
      },
    );
  }
}

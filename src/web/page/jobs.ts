// What the worker can do. Each request says everything, so that a new worker can take over after a cancel.
import { zipSync } from 'fflate';
import { bench } from '../../analysis/bench/index.ts';
import { survey } from '../../analysis/diagram/index.ts';
import { toModule } from '../../analysis/measured.ts';
import { verify } from '../../analysis/verify/index.ts';
import { encodeText, readAll } from '../../base/bytes.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import { type OnnxOptions, toOnnx } from '../../pipelines/convert.ts';
import type { ImportedModel } from '../../pipelines/import.ts';
import { type LoadOptions, loadWith } from '../../pipelines/load.ts';
import type { CallOptions } from '../../pipelines/options.ts';
import type { Opener } from '../../pipelines/read/sources.ts';
import { openSource } from '../../pipelines/read/sources.ts';
import type { Files } from './files.ts';

/** `model` and `weights` are paths among the files. Where they are left out, they are looked for. */
export type Reading = Omit<LoadOptions, 'weights'> & { readonly model?: string; readonly weights?: string };

export interface Request {
  /** It changes when the files or the way to read them do. */
  readonly revision: number;
  readonly files: Files;
  readonly reading: Reading;
  readonly onnx: OnnxOptions;
  readonly singleFile: boolean;
}

let loaded: { readonly revision: number; readonly model: ImportedModel } | undefined;

/** Opens a path as Node would: as that file, with the others of its folder beside it. */
const openerAmong =
  (files: Files): Opener =>
  async (source) => {
    if (typeof source !== 'string') return openSource(source);
    const name = source.slice(source.lastIndexOf('/') + 1);
    const parent = source.slice(0, -name.length);
    const beside = Object.entries(files).flatMap(([path, file]) =>
      path.startsWith(parent) ? [[path.slice(parent.length), file]] : [],
    );
    const { folder } = await openSource(Object.fromEntries(beside));
    return { label: name, folder, name, file: await folder.open(name) };
  };

async function modelFor({ revision, files, reading }: Request, call: CallOptions): Promise<ImportedModel> {
  if (loaded?.revision !== revision) {
    loaded = undefined;
    const options = { ...reading, ...call, keepBlocked: true };
    loaded = { revision, model: await loadWith(openerAmong(files), reading.model ?? files, options) };
  }
  return loaded.model;
}

async function wholeModelFor(request: Request, call: CallOptions): Promise<ImportedModel> {
  const model = await modelFor(request, call);
  failOnObstacles(model.obstacles, 'read the model');
  return model;
}

/** The name of the file or folder that was given, without an extension. */
const stemOf = ({ files, reading }: Request): string =>
  (reading.model ?? Object.keys(files)[0]).split(/[/.]/)[0] || 'model';

/** One file as it is, or several in an archive. */
function pack(stem: string, files: ReadonlyMap<string, string | Uint8Array>): File {
  const entries = [...files].map(([name, data]) => [name, typeof data === 'string' ? encodeText(data) : data] as const);
  const [name, bytes] =
    entries.length === 1 ? entries[0] : [`${stem}.zip`, zipSync(Object.fromEntries(entries), { level: 0 })];
  return new File([bytes as Uint8Array<ArrayBuffer>], name, { type: 'application/octet-stream' });
}

const onnxOptionsOf = ({ onnx, reading }: Request, call: CallOptions): OnnxOptions => ({
  ...onnx,
  accept: reading.accept,
  ...call,
});

export const jobs = {
  async survey(request: Request, call: CallOptions) {
    return survey(await modelFor(request, call), onnxOptionsOf(request, call));
  },

  async convert(request: Request, call: CallOptions) {
    const name = `${stemOf(request)}.onnx`;
    const options = { ...onnxOptionsOf(request, call), externalDataName: `${name}.data` };
    const { bytes, externalData, report } = await toOnnx(await wholeModelFor(request, call), options);
    const beside = [...externalData].map(([path, data]) => [path, readAll(data)] as const);
    return { file: pack(name, new Map([[name, bytes], ...beside])), report };
  },

  async compile(request: Request, call: CallOptions) {
    const files = await toModule(await wholeModelFor(request, call), { singleFile: request.singleFile, ...call });
    return { file: pack(stemOf(request), files), names: [...files.keys()] };
  },

  async verify(request: Request, call: CallOptions) {
    return verify(await wholeModelFor(request, call), { onnx: onnxOptionsOf(request, {}), ...call });
  },

  async time(request: Request, call: CallOptions) {
    return bench(await wholeModelFor(request, call), call);
  },
};

export type Jobs = typeof jobs;

// What the worker can do. Each request says everything, so that a new worker can take over after a cancel.
import { zipSync } from 'fflate';
import { toModule } from '../../api/compile.ts';
import { survey } from '../../api/diagram.ts';
import { load } from '../../api/index.ts';
import type { LoadedModel, LoadOptions } from '../../api/load.ts';
import type { CallOptions } from '../../api/options.ts';
import { type OnnxOptions, toOnnx } from '../../api/to-onnx.ts';
import { encodeText, readAll } from '../../base/bytes.ts';
import { failOnObstacles } from '../../base/obstacles.ts';
import type { Files } from './files.ts';

export interface Request {
  /** It changes when the files or the way to read them do. */
  readonly revision: number;
  readonly files: Files;
  readonly reading: LoadOptions;
  readonly onnx: OnnxOptions;
  readonly singleFile: boolean;
}

let loaded: { readonly revision: number; readonly model: LoadedModel } | undefined;

async function modelFor({ revision, files, reading }: Request, call: CallOptions): Promise<LoadedModel> {
  if (loaded?.revision !== revision) {
    loaded = undefined;
    loaded = { revision, model: await load(files, { ...reading, ...call, keepBlocked: true }) };
  }
  return loaded.model;
}

async function wholeModelFor(request: Request, call: CallOptions): Promise<LoadedModel> {
  const model = await modelFor(request, call);
  failOnObstacles(model.obstacles, 'read the model');
  return model;
}

/** The name of the file or folder that was given, without an extension. */
const stemOf = ({ files }: Request): string => Object.keys(files)[0].split(/[/.]/)[0] || 'model';

/** One file as it is, or several in an archive. */
function pack(stem: string, files: ReadonlyMap<string, string | Uint8Array>): File {
  const entries = [...files].map(([name, data]) => [name, typeof data === 'string' ? encodeText(data) : data] as const);
  const [name, bytes] =
    entries.length === 1 ? entries[0] : [`${stem}.zip`, zipSync(Object.fromEntries(entries), { level: 0 })];
  return new File([bytes as Uint8Array<ArrayBuffer>], name, { type: 'application/octet-stream' });
}

export const jobs = {
  async survey(request: Request, call: CallOptions) {
    return survey(await modelFor(request, call), { ...request.onnx, ...call });
  },

  async convert(request: Request, call: CallOptions) {
    const name = `${stemOf(request)}.onnx`;
    const options = { ...request.onnx, ...call, externalDataName: `${name}.data` };
    const { bytes, externalData, report } = await toOnnx(await wholeModelFor(request, call), options);
    const beside = [...externalData].map(([path, data]) => [path, readAll(data)] as const);
    return { file: pack(name, new Map([[name, bytes], ...beside])), report };
  },

  async compile(request: Request, call: CallOptions) {
    const files = await toModule(await wholeModelFor(request, call), { singleFile: request.singleFile, ...call });
    return { file: pack(stemOf(request), files), names: [...files.keys()] };
  },
};

export type Jobs = typeof jobs;

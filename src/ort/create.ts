// InferenceSession.create: reads an ONNX model and compiles it. No other format's importer is in this bundle.

import { getOrInsert } from '../base/arrays.ts';
import { readAll, sourceOf } from '../base/bytes.ts';
import { fail, locate } from '../base/errors.ts';
import { containedPath, type ModelFiles, memoryFolder } from '../base/files.ts';
import { Notices } from '../base/notices.ts';
import { ModelProto } from '../codec/onnx/schema.ts';
import { decode } from '../codec/protobuf/decode.ts';
import { encode } from '../codec/protobuf/encode.ts';
import { importOnnx } from '../import/onnx/index.ts';
import { MAX_THREADS } from '../pipelines/compile.ts';
import { importModel } from '../pipelines/import.ts';
import type { Opener } from '../pipelines/read/sources.ts';
import type { Env } from './env.ts';
import { compileGeneral } from './general.ts';
import { graphFor, signatureOf } from './ports.ts';
import { Session } from './session.ts';
import { type Recipe, Variants } from './variants.ts';

type FileSource = string | URL | Blob | ArrayBufferLike | ArrayBufferView;

/** onnxruntime's options. Any may be given, and those named here have an effect. */
export interface SessionOptions {
  /** Files that the model refers to by `path`. Those left out are looked for beside it. */
  readonly externalData?: readonly (string | { readonly path: string; readonly data: FileSource })[];
  /** Sizes for symbolic dimensions, by name. */
  readonly freeDimensionOverrides?: Readonly<Record<string, number>>;
  readonly intraOpNumThreads?: number;
  /** From 3 on, there are no warnings. */
  readonly logSeverityLevel?: number;
  readonly [option: string]: unknown;
}

/** What differs between Node and a browser. */
export interface Platform {
  readonly open: Opener;
  readonly env: Env;
  readonly cores: number;
}

export interface SessionFactory {
  /** For `instanceof`. A session is made by `create`. */
  [Symbol.hasInstance](value: unknown): value is Session;
  create(model: FileSource, options?: SessionOptions): Promise<Session>;
  create(model: ArrayBufferLike, byteOffset: number, byteLength?: number, options?: SessionOptions): Promise<Session>;
}

const isBuffer = (source: unknown): source is ArrayBufferLike =>
  Object.prototype.toString.call(source).endsWith('ArrayBuffer]');

/** Bytes are copied, since the model may be compiled again after its caller has reused them. */
async function openFile(open: Opener, source: FileSource): Promise<Required<ModelFiles>> {
  const view = isBuffer(source) ? new Uint8Array(source) : source;
  const files = await open(
    ArrayBuffer.isView(view) ? new Uint8Array(view.buffer, view.byteOffset, view.byteLength).slice() : view,
  );
  const { label, name, file } = files;
  return name !== undefined && file ? { ...files, name, file } : fail('io', 'there is no such file', { file: label });
}

async function openModel(open: Opener, source: FileSource, { externalData = [] }: SessionOptions) {
  const files = await openFile(open, source);
  const given = await Promise.all(
    externalData.map(async (entry) => {
      const { path, data } = typeof entry === 'string' ? { path: entry, data: entry } : entry;
      return [containedPath(path), (await openFile(open, data)).file] as const;
    }),
  );
  const named = memoryFolder(new Map(given));
  const beside = files.folder;
  // Each is opened once, however often the model is imported.
  const opened = new Map<string, ReturnType<typeof beside.open>>();
  const folder: ModelFiles['folder'] = {
    list: beside.list,
    open: (path) => getOrInsert(opened, path, async () => (await named.open(path)) ?? beside.open(path)),
  };
  return { ...files, folder, file: sourceOf(readAll(files.file)) };
}

async function partsOfSession({ open, env, cores }: Platform, source: FileSource, options: SessionOptions) {
  const files = await openModel(open, source, options);
  try {
    const proto = decode(ModelProto, readAll(files.file));
    const graph = proto.graph ?? fail('invalid-model', 'the model has no graph');
    const signature = signatureOf(graph, options.freeDimensionOverrides ?? {});
    const isQuiet = (options.logSeverityLevel ?? 0) >= 3 || env.logLevel === 'error' || env.logLevel === 'fatal';
    const recipe: Recipe = {
      ...signature,
      options: {
        threads: Math.min(options.intraOpNumThreads || env.wasm.numThreads || 1, cores, MAX_THREADS),
        relaxedSimd: env.wasm.simd === 'relaxed',
      },
      readerFor(feeds = {}) {
        const changed = graphFor(graph, feeds);
        const file = changed ? encode(ModelProto, { ...proto, graph: changed }) : files.file;
        return (facts) => importModel({ importer: importOnnx, format: 'onnx', files: { ...files, file } }, facts);
      },
      notify: new Notices({ onWarning: (message) => isQuiet || console.warn(`unspool: ${message}`) }).notify,
    };
    return [signature, await compileGeneral(recipe), new Variants(recipe)] as const;
  } catch (error) {
    throw locate(error, { file: files.label });
  }
}

export function sessionClass(platform: Platform): SessionFactory {
  class InferenceSession extends Session {
    static async create(source: FileSource, second?: number | SessionOptions, length?: number, last?: SessionOptions) {
      if (typeof second !== 'number')
        return new InferenceSession(...(await partsOfSession(platform, source, second ?? {})));
      if (!isBuffer(source)) throw new TypeError('a byte offset goes with an ArrayBuffer');
      return new InferenceSession(
        ...(await partsOfSession(platform, new Uint8Array(source, second, length), last ?? {})),
      );
    }
  }
  return InferenceSession as Omit<SessionFactory, typeof Symbol.hasInstance> as SessionFactory;
}

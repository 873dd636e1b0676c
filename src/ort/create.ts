// InferenceSession.create: opens an ONNX model, and finds or compiles its code.

import { sum } from '../base/arrays.ts';
import { locate } from '../base/errors.ts';
import { openRequired } from '../base/files.ts';
import { Notices, type Notify } from '../base/notices.ts';
import { MAX_THREADS, type ThreadCount } from '../loop-ir/machine.ts';
import { type CompiledAhead, isCompiledAhead, partsOfModule } from './ahead.ts';
import { Cache } from './cache/cache.ts';
import { ModelCode } from './code.ts';
import { isRefused } from './compiler/interface.ts';
import { type ExternalData, type FileSource, type HeldModel, isBuffer, openModel, withExternalData } from './files.ts';
import { General } from './general.ts';
import type { Platform } from './platform.ts';
import { signatureOf } from './ports.ts';
import { Session } from './session.ts';
import { Variants } from './variants.ts';
import { gpuProviderFor, type ProviderOptions } from './webgpu.ts';

/** onnxruntime's options. Any may be given, and those named here have an effect. */
export interface SessionOptions extends ProviderOptions {
  /** Files that the model refers to by `path`. Those left out are looked for beside it. */
  readonly externalData?: ExternalData;
  /** Sizes for symbolic dimensions, by name. */
  readonly freeDimensionOverrides?: Readonly<Record<string, number>>;
  readonly intraOpNumThreads?: number;
  /** From 3 on, there are no warnings. */
  readonly logSeverityLevel?: number;
  readonly [option: string]: unknown;
}

export interface SessionFactory {
  /** For `instanceof`. A session is made by `create`. */
  [Symbol.hasInstance](value: unknown): value is Session;
  create(model: FileSource | CompiledAhead, options?: SessionOptions): Promise<Session>;
  create(model: ArrayBufferLike, byteOffset: number, byteLength?: number, options?: SessionOptions): Promise<Session>;
}

/** A smaller model has too little work to pay for starting threads. */
const WORTH_THREADS_BYTES = 2 ** 23;

const ON_GPU = { threads: 1, webgpu: true };

function threadsFor(
  { env, host, target }: Platform,
  { file, external }: HeldModel,
  options: SessionOptions,
): ThreadCount {
  const chosen = options.intraOpNumThreads || env.wasm.numThreads;
  if (chosen) return Math.min(chosen, host.cores, MAX_THREADS);
  const bytes = sum([file, ...external.values()].map(({ size }) => size));
  return bytes < WORTH_THREADS_BYTES ? 1 : target.usualThreads(host.cores);
}

async function openCache({ env, host }: Platform, notify: Notify): Promise<Cache | undefined> {
  const { maxBytes } = env.cache;
  const complain = (error: unknown): undefined => {
    notify('not-cached', `what is compiled cannot be kept for next time: ${(error as Error).message}`);
  };
  const storage = maxBytes > 0 ? await host.openStorage().catch(complain) : undefined;
  return storage && new Cache(storage, maxBytes, complain);
}

async function partsOfSession(
  platform: Platform,
  source: FileSource | CompiledAhead,
  options: SessionOptions,
): Promise<ConstructorParameters<typeof Session>> {
  if (isCompiledAhead(source)) return partsOfModule(source);
  const { env, host, target } = platform;
  const isQuiet = (options.logSeverityLevel ?? 0) >= 3 || env.logLevel === 'error' || env.logLevel === 'fatal';
  const { notify } = new Notices({ onWarning: (message) => isQuiet || console.warn(`unspool: ${message}`) });
  const { label, file, folder } = await openModel(host, source);
  const gpu = await gpuProviderFor(platform, options);
  const cache = await openCache(platform, notify);
  const model: HeldModel = { label, file: await host.hold(file, cache), external: new Map() };
  const code = new ModelCode(model, target, cache, gpu);
  try {
    const description = await code.describe();
    const beside = withExternalData(host, folder, options.externalData ?? []);
    for (const path of description.paths)
      model.external.set(path, await host.hold(await openRequired(beside, path), cache));

    const signature = signatureOf(description, options.freeDimensionOverrides ?? {});
    const { inputs } = signature;
    const shapes = Object.fromEntries(inputs.flatMap(({ name, shape }) => (shape ? [[name, shape]] : [])));
    const onProcessor = { threads: threadsFor(platform, model, options), relaxedSimd: env.wasm.simd !== 'fixed' };
    const onGpu = gpu && (await code.general(ON_GPU, shapes));
    const usesGpu = onGpu && !(gpu.mayFallBack && isRefused(onGpu) && onGpu.code === 'unsupported');
    const emitOptions = usesGpu ? ON_GPU : onProcessor;
    const started = usesGpu ? onGpu : await code.general(onProcessor, shapes);
    const expectsVariants = isRefused(started) || started.scalars.length > 0 || signature.defaults.size > 0;
    if (expectsVariants) await code.copyFiles();
    else code.putFilesAway();
    const general = isRefused(started) ? undefined : new General(started, inputs);
    return [
      signature,
      general,
      new Variants({ ...signature, code, options: emitOptions, notify, mayInterpret: gpu?.mayFallBack ?? true }),
    ];
  } catch (error) {
    await code.close();
    throw locate(error, { file: label });
  }
}

export function sessionClass(platform: Platform): SessionFactory {
  class InferenceSession extends Session {
    /** Programs from before `release`, such as @xenova/transformers, free a session through this. */
    readonly handler = { dispose: () => this.release() };

    static async create(
      source: FileSource | CompiledAhead,
      second?: number | SessionOptions,
      length?: number,
      last?: SessionOptions,
    ) {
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

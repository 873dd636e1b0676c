// One model's code, from the cache or else from the compiler.
import type { ByteSource } from '../base/bytes.ts';
import { isError } from '../base/errors.ts';
import { Instance } from '../runtime/instance.ts';
import { withAnyStrings } from '../runtime/model.ts';
import { runnerOf } from '../runtime/runner.ts';
import { cachingRunner } from '../runtime/state/caching.ts';
import type { Plan } from '../runtime/webgpu/plan.ts';
import { bytesOfPart, type Cache, type Entry } from './cache/cache.ts';
import {
  type Compiled,
  type Compiler,
  type Description,
  type EmitOptions,
  type Executable,
  isRefused,
  type Job,
  type Refused,
  type Shapes,
  type Summary,
  type Variant,
} from './compiler/interface.ts';
import type { HeldModel } from './files.ts';
import type { HeldFile, Target } from './platform.ts';
import type { GpuProvider } from './webgpu.ts';

export interface Started {
  readonly runner: Executable;
  /** The scalar inputs that must be fed as scalars. */
  readonly scalars: readonly string[];
}

type Outcome<Code> = Compiled<Code> | Refused;

const isPlan = (code: unknown): code is Plan => Object.hasOwn(Object(code), 'shaders');

export class ModelCode<Code = unknown> {
  readonly #model: HeldModel;
  readonly #target: Target<Code>;
  readonly #cache: Cache | undefined;
  readonly #gpu: GpuProvider | undefined;
  #compiler: Promise<Compiler<Code>> | undefined;
  /** Settles when nothing more is on its way to the cache. */
  #stored: Promise<unknown> = Promise.resolve();

  constructor(model: HeldModel, target: Target<Code>, cache: Cache | undefined, gpu?: GpuProvider) {
    this.#gpu = gpu;
    this.#model = model;
    this.#target = target;
    this.#cache = cache;
  }

  async describe(): Promise<Description> {
    const describe = async () => (await this.#loadCompiler()).describe();
    return this.#cache?.remember(['description', this.#model.file.digest], describe) ?? describe();
  }

  async general(options: EmitOptions, shapes: Shapes): Promise<Started | Refused> {
    const outcome = await this.#obtain(options, ['general', shapes], (compiler, job) => compiler.general(job, shapes));
    // It holds the whole file, and is unlikely to be needed again.
    if (!isRefused(outcome)) this.#compiler = undefined;
    return outcome;
  }

  variant(options: EmitOptions, variant: Variant): Promise<Started | Refused> {
    // Pins are the user's data, which is not ours to store.
    const task = Object.keys(variant.pins).length > 0 ? undefined : ['variant', variant];
    return this.#obtain(options, task, (compiler, job) => compiler.variant(job, variant));
  }

  async interpreter(options: EmitOptions, variant: Variant): Promise<Executable> {
    return (await this.#loadCompiler()).interpreter(await this.#jobFor(options), variant);
  }

  /** Makes sure that no file is still the caller's. */
  async copyFiles(): Promise<void> {
    for (const file of this.#files) await file.read();
  }

  /** For files that are unlikely to be needed again. The session may run meanwhile. */
  putFilesAway(): void {
    for (const file of this.#files) this.#stored = this.#stored.then(() => file.putAway?.());
  }

  async close(): Promise<void> {
    this.#compiler = undefined;
    await this.#stored;
    for (const file of this.#files) file.close?.();
  }

  get #files(): HeldFile[] {
    return [this.#model.file, ...this.#model.external.values()];
  }

  async #loadCompiler(): Promise<Compiler<Code>> {
    const { label, file } = this.#model;
    await this.#stored;
    this.#compiler ??= this.#target.compilerFor({ label, content: await file.read() });
    return this.#compiler;
  }

  async #jobFor(options: EmitOptions): Promise<Job> {
    const files = new Map<string, ByteSource>();
    for (const [path, file] of this.#model.external) files.set(path, await file.read());
    return { options, files };
  }

  /** What has no `task` is not kept. */
  async #obtain(
    options: EmitOptions,
    task: unknown,
    ask: (compiler: Compiler<Code>, job: Job) => Promise<Outcome<Code>>,
  ): Promise<Started | Refused> {
    const compile = async () => ask(await this.#loadCompiler(), await this.#jobFor(options));
    const cache = this.#cache;
    if (!cache || !task) return this.#start(await compile());

    const key = [this.#files.map(({ digest }) => digest), this.#target.identity(), options, task];
    const entry = await cache.get<Summary<Code> | Refused>(key);
    try {
      if (entry) return await this.#start(await outcomeIn(entry));
    } catch (error) {
      // Compiling mends any other.
      if (isError(error, 'limit')) throw error;
    }
    return this.#startAndKeep(await compile(), cache, key);
  }

  async #startAndKeep(outcome: Outcome<Code>, cache: Cache, key: unknown): Promise<Started | Refused> {
    if (isRefused(outcome)) {
      await cache.put(key, outcome);
      return outcome;
    }
    const { summary, binary, fill, weights } = outcome;
    const keep = (packed: Uint8Array) => cache.put(key, summary, [binary, packed]);
    if (weights) {
      const started = await this.#start(outcome);
      // A browser takes seconds to store a large model, which can run meanwhile.
      this.#stored = this.#stored.then(() => keep(weights));
      return started;
    }
    // A run may move the segment, so they are stored from there before any.
    async function fillAndKeep(segment: Uint8Array): Promise<void> {
      await fill(segment);
      await keep(segment.subarray(0, summary.weightBytes));
    }
    return this.#start({ summary, binary, fill: fillAndKeep });
  }

  async #start(outcome: Outcome<Code>): Promise<Started | Refused> {
    if (isRefused(outcome)) return outcome;
    const { manifest, code, scalars } = outcome.summary;
    if (this.#gpu && isPlan(code)) return { runner: await this.#gpu.start(manifest, code, outcome.fill), scalars };
    const engine = await this.#target.start(code as Code, outcome.binary, outcome.fill);
    const runnerOn = manifest.cacheCells ? cachingRunner : runnerOf;
    return { runner: withAnyStrings(manifest, engine, (inner) => runnerOn(new Instance(manifest, inner))), scalars };
  }
}

async function outcomeIn<Code>({ value, parts: [binary, weights] }: Entry<Summary<Code> | Refused>) {
  return isRefused(value) ? value : { summary: value, binary: await bytesOfPart(binary), fill: weights.copyTo };
}

// WebAssembly, compiled in a worker so that a page goes on answering.
import { fail } from '../../base/errors.ts';
import { Turns } from '../../runtime/turns.ts';
import { copyOfFile, mapPieces } from '../cache/pieces.ts';
import type { Compiler, Job, ModelSource, WasmLayout } from '../compiler/interface.ts';
import type { Target } from '../platform.ts';
import { wasmTarget } from '../wasm.ts';
import { type Answer, type Question, receivedError, type Task } from './messages.ts';

/** A program's models come in quick succession, and a worker that has compiled one is quicker at the next. */
const IDLE_MS = 2000;

/** Gives nothing where the worker has failed. */
function nextMessage<T>(worker: Worker): Promise<T | undefined> {
  return new Promise((resolve) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = (event) => {
      event.preventDefault();
      resolve(undefined);
    };
  });
}

/** A page's policy may forbid workers, or its bundler may have left the file behind. */
async function startWorker(): Promise<Worker | undefined> {
  try {
    // Bundlers find the file by this very spelling.
    const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    return (await nextMessage(worker)) ? worker : undefined;
  } catch {
    return undefined;
  }
}

/** Starts the worker when there is work, and ends it, with all its memory, when there has been none for a while. */
class CompilingWorker {
  #worker: Worker | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  readonly #turns = new Turns();

  /** Gives nothing where no worker starts. A question is large, so it is written only when its turn has come. */
  ask(write: () => Promise<Question>): Promise<Answer | undefined> {
    return this.#turns.take(() => this.#askNow(write));
  }

  async #askNow(write: () => Promise<Question>): Promise<Answer | undefined> {
    clearTimeout(this.#timer);
    this.#worker ??= await startWorker();
    if (!this.#worker) return undefined;
    try {
      const question = await write();
      const files = [question.model, ...question.external.map(([, bytes]) => bytes)];
      this.#worker.postMessage(
        question,
        files.map(({ buffer }) => buffer),
      );
      return (await nextMessage<Answer>(this.#worker)) ?? fail('internal', 'the worker that compiles has stopped');
    } finally {
      this.#timer = setTimeout(() => this.#stop(), IDLE_MS);
    }
  }

  #stop(): void {
    this.#worker?.terminate();
    this.#worker = undefined;
  }
}

function compilerIn(worker: CompilingWorker, source: ModelSource): Compiler<WasmLayout> {
  let local: Promise<Compiler<WasmLayout>> | undefined;
  function here(): Promise<Compiler<WasmLayout>> {
    local ??= wasmTarget.compilerFor(source);
    return local;
  }

  let handedBack: Uint8Array | undefined;
  async function questionFor(files: Job['files'], task: Task): Promise<Question> {
    const model = handedBack ?? (await copyOfFile(source.content));
    handedBack = undefined;
    const external: [string, Uint8Array][] = [];
    for (const [path, file] of files) external.push([path, await copyOfFile(file)]);
    return { label: source.label, model, external, task };
  }

  /** Gives nothing where there is no worker. */
  async function ask<T>(files: Job['files'], task: Task): Promise<T | undefined> {
    const answer = local ? undefined : await worker.ask(() => questionFor(files, task));
    if (!answer) return undefined;
    if ('error' in answer) throw receivedError(answer.error);
    const { result, weights, model } = answer;
    handedBack = model;
    if (!weights) return result as T;
    const fill = (segment: Uint8Array) =>
      mapPieces(weights.length, (start, end) => segment.set(weights.subarray(start, end), start));
    return { ...result, fill, weights } as T;
  }

  return {
    describe: async () => (await ask(new Map(), ['describe'])) ?? (await here()).describe(),
    general: async (job, shapes) =>
      (await ask(job.files, ['general', job.options, shapes])) ?? (await here()).general(job, shapes),
    variant: async (job, variant) =>
      (await ask(job.files, ['variant', job.options, variant])) ?? (await here()).variant(job, variant),
    interpreter: async (job, variant) => (await here()).interpreter(job, variant),
  };
}

export function webTarget(): Target<WasmLayout> {
  // A worker has no page to hold up.
  if (!globalThis.document) return wasmTarget;
  const worker = new CompilingWorker();
  return { ...wasmTarget, compilerFor: async (source) => compilerIn(worker, source) };
}

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const LOADER = new URL('../../scripts/typescript.mjs', import.meta.url);
const STUCK_SECONDS = 120;
/** Addons are never unloaded, so a worker does not last. */
const CALLS_PER_WORKER = 10_000;

/** Calls the functions of worker.mjs, in a process that is replaced whenever it dies or hangs. */
export class Sandbox {
  #cache = mkdtempSync(join(tmpdir(), 'unspool-'));
  #worker;
  #calls = 0;

  /** Gives one of `{ value }`, `{ unjudged }`, `{ error }` and `{ crash }`. */
  async call(...message) {
    if (++this.#calls % CALLS_PER_WORKER === 0) this.#stop();
    this.#worker ??= this.#start();
    const { child, ended } = this.#worker;
    const watchdog = setTimeout(() => child.kill('SIGKILL'), STUCK_SECONDS * 1000);
    const reply = await new Promise((resolve) => {
      child.once('message', resolve);
      ended.then(resolve);
      child.send(message, () => {});
    });
    clearTimeout(watchdog);
    if (reply.crash) this.#worker = undefined;
    return reply;
  }

  close() {
    this.#stop();
    rmSync(this.#cache, { recursive: true, force: true });
  }

  #start() {
    const child = fork(new URL('worker.mjs', import.meta.url), {
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      execArgv: [`--import=${LOADER}`, '--max-old-space-size=2048', '--max-semi-space-size=64', '--single-threaded-gc'],
      // The second lets onnxruntime read the opset that it has and has not yet released.
      env: { ...process.env, XDG_CACHE_HOME: this.#cache, ALLOW_RELEASED_ONNX_OPSET_ONLY: '0' },
    });
    return { child, ended: once(child, 'exit').then(([status, signal]) => ({ crash: signal ?? `status ${status}` })) };
  }

  #stop() {
    this.#worker?.child.kill();
    this.#worker = undefined;
  }
}

// Starting a WebAssembly module that has threads.
import { fail } from '../../base/errors.ts';
import type { Engine } from '../instance.ts';
import { hostCores } from './cores.ts';
import type { Binary, Code, Linked } from './wasm.ts';

/** It is plain JSON. */
export interface Threading {
  readonly workers: number;
  /** Where present, there are no more threads than cores, and this cell tells the program how many. */
  readonly threadsCell?: number;
  /** A shared memory reserves its maximum at once. So a model starts with the first, and moves on as it outgrows each. */
  readonly maxima: readonly number[];
  /** Where the limits of the imported memory lie in a binary, and the bytes that make it one that is not shared. */
  readonly unshared: { readonly at: number; readonly limits: readonly number[] };
  /** The cell that tells why the model trapped, and its value where the memory could not grow. */
  readonly full: { readonly cell: number; readonly value?: number };
}

type Exports = Engine & { readonly memory: WebAssembly.Memory; stop(): void };

/** Settles once the worker runs, or has failed to. It keeps `held` for as long as it runs. Deno's port cannot be closed. */
function spawnWorker(
  module: WebAssembly.Module,
  memory: WebAssembly.Memory,
  index: number,
  held: object,
): Promise<unknown> {
  // A worker never calls the runtime, so any function does for that import.
  const work =
    '({module,memory,index},port)=>{' +
    'const{work}=new WebAssembly.Instance(module,{env:{memory,runtime:Error}}).exports;' +
    "port.postMessage('ready');work(index);port.close?.()}";
  const started = new Promise<object>((settle) => {
    const heard = () => settle(held);
    if (globalThis.process?.versions?.node) {
      const { Worker } = globalThis.process.getBuiltinModule('node:worker_threads');
      const script = `const { workerData, parentPort } = require('node:worker_threads'); (${work})(workerData, parentPort)`;
      const worker = new Worker(script, { eval: true, execArgv: [], workerData: { module, memory, index } });
      worker.on('error', heard).once('message', () => {
        worker.unref();
        heard();
      });
    } else {
      const url = URL.createObjectURL(
        new Blob([`onmessage = ({ data }) => (${work})(data, self)`], { type: 'text/javascript' }),
      );
      Object.assign(new Worker(url), { onerror: heard, onmessage: heard }).postMessage({ module, memory, index });
      URL.revokeObjectURL(url);
    }
  });
  // A worker that is late or cannot start is not missed: the calling thread takes its parts.
  return started.catch(() => {});
}

export function linkThreads(initial: number, { workers, threadsCell, maxima, unshared, full }: Threading): Linked {
  const PAGE_BYTES = 65536;
  const canSpawn = globalThis.process?.versions?.node || (globalThis.crossOriginIsolated && globalThis.Worker);
  /** The maxima that are still to come. It is absent once the model is on one thread. */
  let untried = canSpawn ? [...maxima] : undefined;
  if (threadsCell) workers = canSpawn ? Math.min(workers, hostCores() - 1) : 0;

  // Made out here, where its callback cannot keep the engine alive.
  const reaper = new FinalizationRegistry<() => void>((stop) => stop());

  function newMemory(pages: number): WebAssembly.Memory {
    let memory: WebAssembly.Memory | undefined;
    try {
      if (untried) memory = new WebAssembly.Memory({ initial: pages, maximum: untried.shift(), shared: true });
    } catch {
      untried = undefined;
    }
    return memory ?? new WebAssembly.Memory({ initial: pages });
  }

  let binary: Code;
  function suited(given: Code): Code {
    binary = given;
    if (untried) return binary;
    if (binary instanceof WebAssembly.Module) fail('usage', 'this host has no threads: compile the model without them');
    const copy = new Uint8Array(binary);
    copy.set(unshared.limits, unshared.at);
    return copy;
  }

  /** V8 does not count a shared memory when it decides whether to collect. It counts this, which is never touched. */
  function addBallast(memory: WebAssembly.Memory): void {
    try {
      if (untried) Object.assign(memory, { ballast: new ArrayBuffer(memory.buffer.byteLength) });
    } catch {}
  }

  function start(instance: WebAssembly.Instance, module: WebAssembly.Module): Engine {
    /** Absent once it is disposed of, so that nothing which is still waiting keeps the memory. */
    let current: Exports | undefined;
    const live = () => current as Exports;

    function adopt({ exports }: WebAssembly.Instance): void {
      current = exports as unknown as Exports;
      addBallast(current.memory);
      reaper.register(engine, current.stop, current);
    }

    function spawnAll(): Promise<unknown> {
      const length = current && untried ? workers : 0;
      return Promise.all(Array.from({ length }, (_, i) => spawnWorker(module, live().memory, i + 1, reaper)));
    }

    function dispose(): void {
      addBallast(live().memory);
      reaper.unregister(live());
      live().stop();
      current = undefined;
    }

    /** Gives true where the call ran out of memory, and the model has moved to a larger one. */
    function attempt(name: 'prepare' | 'run'): boolean {
      try {
        live()[name]();
        return false;
      } catch (trap) {
        const { buffer } = live().memory;
        const cells = new Int32Array(buffer);
        if (!untried?.length || cells[full.cell] !== full.value) throw trap;
        const memory = newMemory(buffer.byteLength / PAGE_BYTES);
        new Uint8Array(memory.buffer).set(new Uint8Array(buffer));
        new Int32Array(memory.buffer)[full.cell] = 0;
        const moved = new WebAssembly.Instance(untried ? module : new WebAssembly.Module(suited(binary) as Binary), {
          env: { ...env, memory },
        });
        dispose();
        adopt(moved);
        spawnAll();
        return true;
      }
    }

    const engine: Engine = {
      get memory() {
        return live().memory;
      },
      prepare() {
        while (attempt('prepare'));
      },
      run: () => attempt('run'),
      dispose,
      // A model that is disposed of straight away needs no workers.
      ready: Promise.resolve().then(spawnAll),
    };
    adopt(instance);
    return engine;
  }

  const memory = newMemory(initial);
  if (threadsCell) new Int32Array(memory.buffer)[threadsCell] = workers + 1;
  const env = { memory };
  return { segment: new Uint8Array(memory.buffer), env, suited, start };
}

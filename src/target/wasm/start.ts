// Starting a WebAssembly module. These functions are written into model.mjs as their own source text, so each
// must use nothing from outside itself.
import type { ImportBuiltin } from '../module/loader.ts';
import type { Engine } from '../module/runtime.ts';

type Binary = Uint8Array<ArrayBuffer>;

export function firstAccepted(binaries: readonly Binary[]): Binary {
  return binaries.find((binary, i) => i === binaries.length - 1 || WebAssembly.validate(binary)) as Binary;
}

export function importsWith(weights: Uint8Array, descriptor: WebAssembly.MemoryDescriptor): WebAssembly.Imports {
  const memory = new WebAssembly.Memory(descriptor);
  new Uint8Array(memory.buffer).set(weights);
  return { env: { memory } };
}

export function engineOf({ instance }: WebAssembly.WebAssemblyInstantiatedSource): Engine {
  return instance.exports as unknown as Engine;
}

/** A worker that is late or cannot start is not missed: the calling thread takes its parts. */
export function engineWithWorkers(
  { module, instance }: WebAssembly.WebAssemblyInstantiatedSource,
  count: number,
  importBuiltin: ImportBuiltin,
): Engine {
  const { memory, prepare, run, dismiss } = instance.exports as unknown as Engine & { dismiss(): void };
  const reaper = new FinalizationRegistry<() => void>((stop) => stop());
  const work = `({ module, memory }, port) => {
    const { work } = new WebAssembly.Instance(module, { env: { memory } }).exports;
    port.postMessage('ready');
    work();
    port.close();
  }`;

  async function hire(settle: () => void): Promise<void> {
    // A running worker keeps its handlers, and they keep the registry.
    const heard = () => reaper && settle();
    if (globalThis.process?.versions?.node) {
      const { Worker } = await importBuiltin('node:worker_threads');
      const script = `const { workerData, parentPort } = require('node:worker_threads'); (${work})(workerData, parentPort)`;
      const worker = new Worker(script, { eval: true, execArgv: [], workerData: { module, memory } });
      worker.on('error', heard).once('message', () => {
        worker.unref();
        heard();
      });
    } else if (globalThis.crossOriginIsolated) {
      const url = URL.createObjectURL(
        new Blob([`onmessage = ({ data }) => (${work})(data, self)`], { type: 'text/javascript' }),
      );
      Object.assign(new Worker(url), { onerror: heard, onmessage: heard }).postMessage({ module, memory });
      URL.revokeObjectURL(url);
    } else {
      settle();
    }
  }
  const workers = Array.from(
    { length: count },
    () => new Promise<void>((settle) => hire(settle).catch(() => settle())),
  );
  const engine = { memory, prepare, run, dispose: dismiss, ready: Promise.all(workers) };
  reaper.register(engine, dismiss);
  return engine;
}

// WebAssembly, compiled in the calling thread.
import { shortageIn } from '../base/shortages.ts';
import { startCode } from '../runtime/load/start.ts';
import { hasRelaxedSimd } from '../runtime/load/wasm.ts';
import type { WasmLayout } from './compiler/interface.ts';
import type { Target } from './platform.ts';

export const wasmTarget: Target<WasmLayout> = {
  identity: () => ['wasm', hasRelaxedSimd()],
  // As onnxruntime-web chooses. Each is a worker, which takes time and memory to start.
  usualThreads: (cores) => Math.min(Math.ceil(cores / 2), 4),
  compilerFor: async (source) => (await import('./compiler/wasm.ts')).wasmCompiler(source),
  start: (layout, binary, fill) =>
    startCode({ ...layout, binary }, fill).catch((error) => {
      throw shortageIn(error) ?? error;
    }),
};

// The library's way to start WebAssembly. backend/wasm/files.ts writes the same steps into model.mjs.
import type { Engine } from '../instance.ts';
import { type Binary, instantiate, linkAlone, linkCallback } from './wasm.ts';
import { linkThreads, type Threading } from './workers.ts';

/** It is plain data, so it may be cached, or sent from a worker. */
export interface WasmCode {
  readonly binary: Binary;
  /** The pages that its memory starts with. */
  readonly pages: number;
  readonly threading?: Threading;
  readonly callsRuntime?: boolean;
}

/** `writeWeights` may give a promise. */
export async function startCode(
  { binary, pages, threading, callsRuntime }: WasmCode,
  writeWeights: (segment: Uint8Array) => unknown,
  imports: WebAssembly.ModuleImports = {},
): Promise<Engine> {
  const plain = threading ? linkThreads(pages, threading) : linkAlone(pages);
  const linked = callsRuntime ? linkCallback(plain) : plain;
  return instantiate({ ...linked, env: { ...linked.env, ...imports } }, binary, writeWeights);
}

// What differs between Node and a browser, and between WebAssembly and native code.
import type { ByteSource } from '../base/bytes.ts';
import type { ThreadCount } from '../loop-ir/machine.ts';
import type { Opener } from '../pipelines/read/sources.ts';
import type { Engine } from '../runtime/instance.ts';
import type { Cache, Storage } from './cache/cache.ts';
import type { Compiler, ModelSource, WeightFiller } from './compiler/interface.ts';
import type { Env } from './env.ts';

/** A file of a model. A session keeps it, since it may have to compile again. */
export interface HeldFile {
  readonly size: number;
  /** Absent where there is no cache. */
  readonly digest?: string;
  /** Its content, which fits the digest, and is no longer the caller's to change. */
  read(): Promise<ByteSource>;
  /** Frees the memory that it takes, if it can then be read from somewhere else. It does not fail. */
  putAway?(): Promise<void>;
  close?(): void;
}

export interface Host {
  readonly open: Opener;
  hold(file: ByteSource, cache: Cache | undefined): Promise<HeldFile>;
  /** Fails where there is nowhere to keep anything. */
  openStorage(): Promise<Storage>;
  requestDevice(): Promise<GPUDevice>;
  /** How many threads can share memory and run at once. */
  readonly cores: number;
}

/** `Code` is plain JSON. */
export interface Target<Code> {
  /** What its code depends on, besides the model and the options. */
  identity(): unknown;
  /** For a large model, where the user has not chosen. */
  usualThreads(cores: number): ThreadCount;
  compilerFor(source: ModelSource): Promise<Compiler<Code>>;
  start(code: Code, binary: Uint8Array<ArrayBuffer>, fill: WeightFiller): Promise<Engine>;
}

export interface Platform {
  readonly env: Env;
  readonly host: Host;
  readonly target: Target<unknown>;
}

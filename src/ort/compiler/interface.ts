// What a session asks of the compiler, and what it gets. The answers are plain data, which can be kept or sent.
import type { ByteSource } from '../../base/bytes.ts';
import type { DType } from '../../base/dtype.ts';
import type { ErrorCode } from '../../base/errors.ts';
import type { ThreadCount } from '../../loop-ir/machine.ts';
import type { Feeds, OutputTensor, Results } from '../../pipelines/tensors.ts';
import type { WasmCode } from '../../runtime/load/start.ts';
import type { Manifest } from '../../runtime/manifest.ts';
import type { Runner } from '../../runtime/runner.ts';

import type { Plan } from '../../runtime/webgpu/plan.ts';

export interface ModelSource {
  /** How messages name it. */
  readonly label: string;
  readonly content: ByteSource;
}

export interface Port {
  readonly name: string;
  readonly isTensor: boolean;
  readonly type: DType;
  /** A string is a size that may vary, and is empty where it has no name. Absent where the rank is unknown. */
  readonly shape?: readonly (number | string)[];
}

/** What a model's file declares. */
export interface Description {
  /** Those that have an initializer are among them. */
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly initializers: readonly string[];
  /** The paths of its external data. */
  readonly paths: readonly string[];
}

export interface EmitOptions {
  readonly threads: ThreadCount;
  readonly relaxedSimd?: boolean;
  /** For WebGPU, in place of the target's processor. */
  readonly webgpu?: boolean;
}

export interface Job {
  /** The external data, by path. */
  readonly files: ReadonlyMap<string, ByteSource>;
  readonly options: EmitOptions;
}

export type Shapes = Readonly<Record<string, readonly (number | string)[]>>;

/** The feeds that a variant serves. */
export interface Variant {
  /** Each input that is fed, with its rank and the sizes that the file fixes. */
  readonly ranks: Shapes;
  readonly shapes: Shapes;
  /** The inputs that become constants. */
  readonly pins: Readonly<Record<string, OutputTensor>>;
}

/** Writes the weights to the start of the memory that they will stay in. */
export type WeightFiller = (segment: Uint8Array) => void | Promise<void>;

export interface Compiled<Code> {
  readonly summary: Summary<Code>;
  readonly binary: Uint8Array<ArrayBuffer>;
  readonly fill: WeightFiller;
  /** What `fill` writes, where a worker has packed it already. */
  readonly weights?: Uint8Array;
}

export interface Summary<Code> {
  readonly manifest: Manifest;
  /** What the target needs to start the binary, or the plan for a GPU. */
  readonly code: Code | Plan;
  readonly weightBytes: number;
  /** The scalar inputs that must be fed as scalars. */
  readonly scalars: readonly string[];
}

/** The `Code` of WebAssembly. */
export type WasmLayout = Omit<WasmCode, 'binary'>;

/** Why a model does not compile with so little known of its feeds. */
export interface Refused {
  readonly code: ErrorCode;
  readonly reason: string;
}

export const isRefused = (outcome: object): outcome is Refused => 'reason' in outcome;

export interface Executable {
  /** Absent for the interpreter. */
  readonly outputs?: Runner['outputs'];
  run(feeds: Feeds): Results | Promise<Results>;
  dispose(): void;
}

export interface Compiler<Code> {
  describe(): Promise<Description>;
  /** For all feeds of these shapes. It fails where no feeds would help. */
  general(job: Job, shapes: Shapes): Promise<Compiled<Code> | Refused>;
  variant(job: Job, variant: Variant): Promise<Compiled<Code> | Refused>;
  interpreter(job: Job, variant: Variant): Promise<Executable>;
}

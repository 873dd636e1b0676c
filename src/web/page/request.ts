// What the page asks of its worker. Each request says everything, so that a new worker can take over after a cancel.
import type { BenchOptions } from '../../analysis/bench/index.ts';
import type { QuantizeOptions } from '../../analysis/quantize/options.ts';
import type { VerifyOptions } from '../../analysis/verify/index.ts';
import type { ShapeSpec } from '../../import/options.ts';
import type { BuildOptions } from '../../pipelines/compile.ts';
import type { OnnxOptions } from '../../pipelines/convert.ts';
import type { DataFlags } from '../../pipelines/data/options.ts';
import type { ReadingFlags } from '../../pipelines/flags/reading.ts';
import type { TfliteOptions } from '../../pipelines/tflite.ts';
import type { Files } from './files.ts';

/** The values of the table's flags, as the command has them, but for files in place of the paths of data. */
export interface Flags
  extends ReadingFlags,
    OnnxOptions,
    TfliteOptions,
    BuildOptions,
    DataFlags,
    Pick<QuantizeOptions, 'quantize' | 'maxError'>,
    Pick<VerifyOptions, 'samples' | 'seed' | 'rtol' | 'atol'>,
    Pick<BenchOptions, 'engine' | 'seconds' | 'profile'> {
  readonly to?: 'onnx' | 'tflite';
  readonly verify?: boolean;
  readonly calibrate?: readonly File[];
  readonly input?: readonly File[];
  readonly expect?: readonly File[];
}

export interface Settings {
  readonly flags: Flags;
  /** What the inputs' boxes hold. Another flag may just have taken such an input away. */
  readonly shapes: Readonly<Record<string, ShapeSpec>>;
}

export interface Given {
  /** It changes when the files do. */
  readonly revision: number;
  readonly files: Files;
}

/** A model among the files. */
export interface Choice {
  /** Of its file or folder. It is empty for all the files together. */
  readonly path: string;
  /** What is saved is called so. */
  readonly name: string;
}

export interface Request extends Given, Settings {
  readonly model: Choice;
}

// From the flags that say how a model is read to the options of `load`.
import type { PinValue, ShapeSpec } from '../../import/options.ts';
import type { Frame } from '../../passes/streaming/index.ts';
import type { LoadOptions } from '../load.ts';
import { parseNames } from './notation.ts';

export interface ReadingFlags extends Pick<LoadOptions, 'stft' | 'spectralOutput'> {
  readonly inputs?: string;
  readonly outputs?: string;
  readonly signature?: string;
  readonly tag?: string;
  readonly member?: string;
  readonly shape?: Record<string, ShapeSpec>;
  readonly dim?: Record<string, number>;
  readonly pin?: Record<string, PinValue>;
  readonly type?: Record<string, string>;
  readonly lengths?: string;
  readonly assumeRightPadded?: boolean;
  readonly resetState?: boolean;
  readonly stream?: boolean;
  readonly legacyState?: boolean;
  readonly timeAxis?: Record<string, number>;
  readonly state?: Record<string, string>;
  readonly frame?: Record<string, Frame>;
  readonly overlapAdd?: Record<string, number>;
  readonly dequantize?: boolean;
  readonly format?: string;
  readonly weights?: string;
  readonly kerasVersion?: string;
  readonly limit?: Record<string, number>;
  readonly accept?: readonly string[];
  readonly concrete_function?: number;
  readonly use_default?: readonly string[];
  readonly ignore_default?: readonly string[];
  readonly customOps?: Readonly<Record<string, string>>;
}

export function loadOptionsFrom(flags: ReadingFlags): LoadOptions {
  const inputs = parseNames(flags.inputs);
  const outputs = parseNames(flags.outputs);
  const { signature, tag, format, weights, dim: dims, pin: pins } = flags;
  return {
    inputs: inputs.names,
    outputs: outputs.names,
    shapes: { ...inputs.shapes, ...flags.shape },
    signature,
    tag,
    member: flags.member,
    format,
    weights,
    dims,
    pins,
    types: flags.type,
    assumeRightPadded: flags.assumeRightPadded,
    resetState: flags.resetState,
    lengths: flags.lengths,
    stream: flags.stream,
    legacyState: flags.legacyState,
    timeAxes: flags.timeAxis,
    states: flags.state,
    frames: flags.frame,
    overlapAdd: flags.overlapAdd,
    stft: flags.stft,
    spectralOutput: flags.spectralOutput,
    dequantize: flags.dequantize,
    kerasVersion: flags.kerasVersion,
    concreteFunction: flags.concrete_function,
    useDefaults: flags.use_default,
    ignoreDefaults: flags.ignore_default,
    customOps: flags.customOps,
  };
}

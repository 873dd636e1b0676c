// The calls that make something of a model quantise it first, where their options ask.
import type * as timing from '../analysis/bench/index.ts';
import { quantized } from '../analysis/quantize/index.ts';
import type { QuantizeOptions } from '../analysis/quantize/options.ts';
import type * as storage from '../analysis/storage-error.ts';
import { isModule } from '../analysis/verify/either.ts';
import type * as verifying from '../analysis/verify/index.ts';
import { fail } from '../base/errors.ts';
import { option } from '../base/option-names.ts';
import type * as compiling from '../pipelines/compile.ts';
import type * as onnx from '../pipelines/convert.ts';
import { type ModulePortOptions, withPortsAsAsked } from '../pipelines/ports.ts';
import type * as tflite from '../pipelines/tflite.ts';
import { type LoadedModel, modelIn, type Verifiable } from './handles.ts';

export interface OnnxOptions extends onnx.OnnxOptions, QuantizeOptions {}
export interface TfliteOptions extends tflite.TfliteOptions, QuantizeOptions {}
export interface CompileOptions extends compiling.CompileOptions, ModulePortOptions, QuantizeOptions {}
export interface ModuleOptions extends storage.ModuleOptions, ModulePortOptions, QuantizeOptions {}
export interface BenchOptions extends timing.BenchOptions, QuantizeOptions {}
export interface VerifyOptions extends verifying.VerifyOptions, QuantizeOptions {}

export const toCompile = async (model: LoadedModel, options?: ModuleOptions | BenchOptions) =>
  withPortsAsAsked(await quantized(modelIn(model), options, 'compiled'), options);

/** It is quantised as for a file, unless a target is named. */
export async function toVerify(model: Verifiable, options: VerifyOptions = {}) {
  if (!isModule(model))
    return quantized(
      modelIn(model),
      options,
      options.compile?.target ? 'compiled' : options.tflite ? 'tflite' : 'onnx',
    );
  return options.quantize ? fail('usage', `${option('quantize')} is for a model that is not compiled yet`) : model;
}

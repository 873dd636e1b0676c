// What storing the weights narrowed does to them, and to the outputs.

import { restoring, type StoredWeights } from '../backend/module/storage.ts';
import type { OnStored } from '../backend/wasm/backend.ts';
import { type CompiledWasm, startWasm } from '../backend/wasm/build.ts';
import { UnspoolError } from '../base/errors.ts';
import { relativeError } from '../base/quantization.ts';
import { joinWeights } from '../compile/memory/plan.ts';
import type { Model } from '../ir/model.ts';
import type { BuildOptions } from '../pipelines/compile.ts';
import { unstamped } from '../runtime/load/files.ts';
import type { WeightWriter } from '../runtime/load/weights.ts';
import { createRunner } from '../runtime/model.ts';
import { type OutputError, outputErrors } from './output-error.ts';
import { candidateFeeds } from './samples/index.ts';

export interface StorageReport {
  readonly bytes: { readonly stored: number; readonly expanded: number };
  /** The relative error of the tensor of weights that suffers most. */
  readonly weights: number;
  /** On seeded inputs. Empty where the model ran on none, and `whyNoOutputs` then says why. */
  readonly outputs: readonly OutputError[];
  readonly whyNoOutputs?: string;
}

export interface ModuleOptions extends BuildOptions {
  /** Hears of the error that `storeWeights` causes. Measuring it runs the model twice. */
  readonly onStorage?: (report: StorageReport) => void;
}

async function errorsOnSamples(model: Model, compiled: CompiledWasm, stored: StoredWeights): Promise<OutputError[]> {
  const threading = compiled.threading && { ...compiled.threading, workers: 0 };
  const start = async (writer?: WeightWriter) =>
    createRunner(compiled.manifest, await startWasm({ ...compiled, threading }, writer));
  const runners = [await start(), await start(restoring(stored))];
  return outputErrors(model, candidateFeeds(model), async () => runners);
}

async function measureStorage(model: Model, compiled: CompiledWasm, stored: StoredWeights): Promise<StorageReport> {
  const exact = joinWeights(compiled.weights);
  const restored = new Uint8Array(stored.total);
  restoring(stored)(restored);
  const errors = compiled.weights.tensors
    .filter(({ tensor }) => tensor.dtype === 'float32')
    .map(({ offset, tensor }) => {
      const floatsIn = ({ buffer }: Uint8Array) => new Float32Array(buffer, offset, tensor.size);
      return relativeError(floatsIn(exact), floatsIn(restored));
    });
  const report = {
    bytes: { stored: unstamped(stored.file).length, expanded: stored.total },
    weights: errors.reduce((a, b) => Math.max(a, b), 0),
  };
  try {
    return { ...report, outputs: await errorsOnSamples(model, compiled, stored) };
  } catch (error) {
    if (!(error instanceof UnspoolError)) throw error;
    return { ...report, outputs: [], whyNoOutputs: error.reason };
  }
}

export const storageReporter =
  (model: Model, { onStorage }: ModuleOptions): OnStored =>
  async (compiled, stored) =>
    onStorage?.(await measureStorage(model, compiled, stored));

// What storing the weights narrowed does to them, and to the outputs.

import type { ModuleFiles } from '../backend/module/script.ts';
import { restoring, type StoredWeights } from '../backend/module/storage.ts';
import { type CompiledWasm, startWasm } from '../backend/wasm/build.ts';
import { sameItems } from '../base/arrays.ts';
import { UnspoolError } from '../base/errors.ts';
import { Tensor } from '../base/tensor.ts';
import { joinWeights } from '../compile/memory/plan.ts';
import { relativeError } from '../compile/weights/narrow.ts';
import { type Model, ownPorts } from '../ir/model.ts';
import { type BuildOptions, toModule } from '../pipelines/compile.ts';
import { withSavedState } from '../pipelines/tensors.ts';
import { unstamped } from '../runtime/load/files.ts';
import type { WeightWriter } from '../runtime/load/weights.ts';
import { createRunner } from '../runtime/model.ts';
import type { NumericTensor } from '../runtime/tensors.ts';
import { candidateFeeds } from './samples/index.ts';

interface OutputError {
  readonly name: string;
  /** The root mean square of the difference, over that of the output. Both are absent where its shape changed. */
  readonly relative?: number;
  /** The largest difference in any element. */
  readonly absolute?: number;
}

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

function differenceOf(name: string, ...tensors: [NumericTensor, NumericTensor]): OutputError {
  if (!sameItems(tensors[0].dims, tensors[1].dims)) return { name };
  const [exact, rounded] = tensors.map(({ type, dims, data }) =>
    Float64Array.from(new Tensor(type, dims, data).values(), Number),
  );
  const absolute = exact.reduce(
    (most, x, i) => (Object.is(x, rounded[i]) ? most : Math.max(most, Math.abs(x - rounded[i]))),
    0,
  );
  return { name, relative: relativeError(exact, rounded), absolute };
}

async function outputErrors(model: Model, compiled: CompiledWasm, stored: StoredWeights): Promise<OutputError[]> {
  const threading = compiled.threading && { ...compiled.threading, workers: 0 };
  const start = async (writer?: WeightWriter) =>
    createRunner(compiled.manifest, await startWasm({ ...compiled, threading }, writer));
  const runners = [await start(), await start(restoring(stored))];
  let failure: unknown;
  for (const feeds of candidateFeeds(model)) {
    try {
      const [exact, rounded] = runners.map((runner) => runner.run(withSavedState(model, feeds)));
      return ownPorts(model, model.outputs).map(({ name }) => differenceOf(name, exact[name], rounded[name]));
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure ?? new UnspoolError('invalid-input', 'no sizes were found that the model accepts');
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
    return { ...report, outputs: await outputErrors(model, compiled, stored) };
  } catch (error) {
    if (!(error instanceof UnspoolError)) throw error;
    return { ...report, outputs: [], whyNoOutputs: error.reason };
  }
}

/** `toModule`, which also tells `onStorage` what storing the weights does. */
export const toMeasuredModule = (model: Model, options: ModuleOptions = {}): Promise<ModuleFiles> =>
  toModule(model, options, async (compiled, stored) =>
    options.onStorage?.(await measureStorage(model, compiled, stored)),
  );

// The standalone module: model.mjs, which holds the shaders, its types, and the weights.
import type { Manifest } from '../../runtime/manifest.ts';
import { type Calls, declarationsWith } from '../module/declarations.ts';
import { BUN_FILE, bunFile, placesScript } from '../module/places.ts';
import { quote } from '../module/quote.ts';
import { type ModuleFiles, moduleScript, tableOf, type Use } from '../module/script.ts';
import { ownFile } from '../module/stamp.ts';
import { restoringScript, storeWeights } from '../module/storage.ts';
import type { CompiledWebGpu } from './backend.ts';

const WEIGHTS = 'model.bin';

const CALLS: Calls = {
  model: `  readonly device: GPUDevice;
  /** Calls take their turns. Arrays are copied at once, but leave a GPUBuffer as it is until this settles. */
  run<Kept extends keyof Outputs = never>(
    inputs: { [Name in keyof Inputs]: Inputs[Name] | OnDevice<Inputs[Name]> },
    options?: { /** Each of these comes in a new buffer, which is the caller's to destroy. */ keepOnDevice?: readonly Kept[] },
  ): Promise<{ [Name in keyof Outputs]: Name extends Kept ? OnDevice<Outputs[Name]> : Outputs[Name] }>;
  /** Where a shape depends on the data, this runs the model. */
  outputShapes(inputs: Inputs): Promise<{ [Name in keyof Outputs]: Outputs[Name]['dims'] }>;
`,
  stream: `  /** Takes any length, and gives what the completed steps made, which may be nothing. The state stays on the device. */
  push(inputs: StreamInputs): Promise<StreamOutputs>;
  /** Ends the sequence, gives the rest, and starts again. */
  flush(): Promise<StreamOutputs>;
  reset(): void;
  getState(): Promise<StreamState>;
  setState(state: StreamState): Promise<void>;
`,
  options: `  /** By default the model requests one of its own. */
  device?: GPUDevice;
`,
  more: `
/** A tensor whose elements lie at the start of a buffer, as they would in their typed array. */
export type OnDevice<Host> = Omit<Host, 'data'> & { buffer: GPUBuffer };
`,
};

/** An expression for the model on `engine`, as `createGpuModel` makes it in the library. */
function modelOn({ states, stream }: Manifest, use: Use): string {
  if (!stream) return `${use(states ? 'keepStateOnDevice' : 'gpuRunner')}(engine)`;
  const kinds = stream.outputs.map(({ kind }) => kind);
  return `${use('withGpuStreams')}(engine, ${tableOf(kinds, use)})`;
}

export function webGpuFiles({ manifest, plan, weights }: CompiledWebGpu): ModuleFiles {
  const stored = storeWeights(weights, undefined);
  const loading = (use: Use) => {
    const fetching = (target: string) =>
      `await ${use('streamInto')}(${target}, own, files['${WEIGHTS}'] ?? beside('${WEIGHTS}'), onProgress)`;
    return `const plan = ${quote(plan)};
const own = ${quote(ownFile(WEIGHTS, stored.file))};${stored.pieces ? `\nconst pieces = ${quote(stored.pieces)};` : ''}
${placesScript([WEIGHTS], use)}
export const load = async ({ files = {}, onProgress, device } = {}) =>
  modelOn(await ${use('startPlan')}(manifest, plan, device ?? await ${use('requestDevice')}(), async ${restoringScript(stored, fetching, use)}));`;
  };
  return new Map<string, string | Uint8Array>([
    [WEIGHTS, stored.file],
    [BUN_FILE, bunFile([WEIGHTS])],
    ['model.d.mts', declarationsWith(CALLS, manifest, [WEIGHTS])],
    ['model.mjs', moduleScript(manifest, loading, modelOn)],
  ]);
}
